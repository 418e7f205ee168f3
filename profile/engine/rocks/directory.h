/* The directory around a database, or around its backups: its format mark and its lock. */
#ifndef PROFILE_ENGINE_ROCKS_DIRECTORY_H
#define PROFILE_ENGINE_ROCKS_DIRECTORY_H

#include "facet_types.h"

enum {
    DATA_FORMAT = 1
};

enum directory_kind {
    DIRECTORY_OF_DATA,
    DIRECTORY_OF_BACKUPS,
};

/* Of data, unless it is marked otherwise. */
enum directory_kind directory_kind_of(const char *path);

/* Creates and marks the directory if it is missing or empty, checks its format, and locks it until
 * the caller closes *lock. Readers share the lock with each other but not with a writer. */
enum facet_code directory_claim(const char *path, enum directory_kind kind, bool read_only,
                                int *lock, struct facet_error *err);

enum facet_code directory_check_outside(const char *path, const char *origin,
                                        struct facet_error *err);

/* For a copy of the store in `origin`: creates the directory if it is missing, refuses one that
 * holds anything or lies inside `origin`, and locks it until the caller closes *lock. */
enum facet_code directory_claim_empty(const char *path, const char *origin, int *lock,
                                      struct facet_error *err);

/* Until this, no store opens a directory that was claimed empty and then filled. */
enum facet_code directory_mark(int directory, enum directory_kind kind, struct facet_error *err);

#endif
