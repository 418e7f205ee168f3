/* The archive: a directory of backups to which the server adds its log, so that the store can be
 * restored as it was at any time. */
#ifndef PROFILE_ARCHIVE_ARCHIVE_H
#define PROFILE_ARCHIVE_ARCHIVE_H

#include "profile/db.h"

struct archive;

/* The store must keep a log. This fails only for a directory that can never serve. One that is out
 * of order is tried again, and a backup is made whenever the log continues none. */
enum facet_code archive_start(struct profile_db *db, const char *directory,
                              struct archive **archive, struct facet_error *err);

/* Adds the last records first. Accepts NULL. */
void archive_stop(struct archive *archive);

/* As profile_backup. If the directory is that of `archive`, which may be NULL, a restore can go on
 * from this backup, and `keep` prunes the log too. */
enum facet_code archive_backup(struct archive *archive, struct profile_db *db,
                               const char *directory, uint32_t keep, struct engine_backup *made,
                               struct facet_error *err);

struct archive_status {
    bool restorable;           /* Its newest records continue a backup. */
    int64_t from_ms, until_ms; /* Then, the times between which that chain can be restored. */
    uint64_t position, bytes;
    int64_t age_ms;             /* Since it last had all of this server's records. */
    struct facet_error failure; /* FACET_OK unless the last attempt failed. */
};

/* Never waits for the directory. */
struct archive_status archive_status(struct archive *archive);

#endif
