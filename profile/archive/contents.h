/* The list of what an archive holds, which is its file log/CONTENTS. A file counts only as far as
 * the list says, so a crash while appending is no damage, and a file that is cut short is. */
#ifndef PROFILE_ARCHIVE_CONTENTS_H
#define PROFILE_ARCHIVE_CONTENTS_H

#include "profile/engine/engine.h"

#define ARCHIVE_FOLDER "log"
#define ARCHIVE_CONTENTS "CONTENTS"

/* A file of records, as the store's log encodes them. */
struct archive_file {
    uint64_t number;
    uint64_t first, last; /* Positions. */
    uint64_t bytes;
};

/* A backup that a chain's records continue. */
struct archive_base {
    uint32_t id;
    uint64_t position; /* It holds every record up to this one, and perhaps more. */
    int64_t time_ms;   /* It holds none that is later. */
};

/* An unbroken stretch of one history. A new one begins where the store's log does not continue the
 * archive: after a gap, a restore, or a failover that lost writes. */
struct archive_chain {
    uint64_t epoch, position; /* Of its last record. */
    int64_t until_ms;         /* It has every record up to this time. */
    struct archive_base *bases;
    size_t base_count;
    struct archive_file *files;
    size_t file_count;
};

/* Starts zeroed. Every list is oldest first. */
struct archive_contents {
    struct store_id store;
    uint64_t last_number;    /* Of any file so far. */
    uint64_t erasures_bytes; /* The file ERASURES only grows, and has had this size. */
    struct archive_chain *chains;
    size_t chain_count;
    struct arena arena;
};

static inline struct archive_chain *archive_last_chain(const struct archive_contents *contents)
{
    return contents->chain_count == 0 ? NULL : &contents->chains[contents->chain_count - 1];
}

struct archive_name {
    char text[32];
};

/* Inside the folder. */
struct archive_name archive_file_name(uint64_t number);

/* The file without its checksum. False if it is damaged. */
bool archive_contents_decode(struct facet_slice stored, struct archive_contents *contents);

/* `folder` is the open ARCHIVE_FOLDER. One that holds no records yet may lack the list. */
enum facet_code archive_contents_read(int folder, struct archive_contents *contents,
                                      struct facet_error *err);
enum facet_code archive_contents_write(int folder, const struct archive_contents *contents,
                                       struct facet_error *err);

/* For a new backup's id, which is that of a listed one if those were deleted. */
void archive_contents_forget_from(struct archive_contents *contents, uint32_t id);

/* Forgets the backups that are not among `ids`, and the records that no other one needs. */
void archive_contents_prune(struct archive_contents *contents, const uint32_t *ids, size_t count);

/* Deletes the files of records that the list does not name. */
enum facet_code archive_remove_unlisted(int folder, const struct archive_contents *contents,
                                        struct facet_error *err);

void archive_contents_fini(struct archive_contents *contents);

#endif
