/* The limits of the data model. A refusal quotes the name in lower case and the number. */
#ifndef PROFILE_LIMITS_H
#define PROFILE_LIMITS_H

#include "base/error.h"

enum {
    MAX_KEY_BYTES = 4096, /* A row key, a qualifier or an indexed value. */
    MAX_VALUE_BYTES = 10000000,
    MAX_NAME_BYTES = 127, /* A table, a family, an index or a hook. */
    MAX_TABLES = 1000,
    MAX_FAMILIES = 32,
    MAX_ATTACHMENTS = 64, /* Indexes and hooks of one table. */
    MAX_SPLITS = 1000,
    MAX_COMMIT_BYTES = 512 * 1024 * 1024,
    MAX_COMMIT_DATA_BYTES = 512 * 1024 * 1024, /* A follower must get it in one reply. */
    MAX_ERASE_ROWS = 1000000,
    MAX_PAGE_CELLS = 20000,
    MAX_PAGE_BYTES = 4 * 1024 * 1024, /* A page ends with the cell that reaches it. */
    MAX_PAGE_WORK = 100000,           /* Entries visited for one page, returned or not. */
    MAX_FOLLOWERS = 16,
    MAX_ADDRESS_BYTES = 300, /* Of a server, as its primary lists it. */
    MAX_EPOCH = 1000000000,
};

/* A row key is neither empty nor too long. */
enum facet_code limit_check_row(struct facet_slice row, struct facet_error *err);

/* The name of a `what` holds only letters, digits and `marks`. */
enum facet_code limit_check_name(const char *what, struct facet_slice name, const char *marks,
                                 struct facet_error *err);

/* In place of MAX_COMMIT_BYTES, since many small puts can make a row that one must delete. */
#define MAX_DELETE_BYTES (UINT64_C(2) * 1024 * 1024 * 1024)

/* Leaves room to count in milliseconds. */
#define MAX_TTL_SECONDS (INT64_MAX / 4000)

#endif
