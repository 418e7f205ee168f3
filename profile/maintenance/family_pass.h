/* The store's own passes over cells: sweeping what has expired, and carrying out an alter. Both go
 * through the write path, so indexes and hooks see them. */
#ifndef PROFILE_MAINTENANCE_FAMILY_PASS_H
#define PROFILE_MAINTENANCE_FAMILY_PASS_H

#include "base/buffer.h"
#include "profile/db.h"

enum family_pass_scope {
    FAMILY_PASS_DUE,          /* The columns that hold an expired version. */
    FAMILY_PASS_EVERY_COLUMN, /* Also moves values between tiers, or empties a family being dropped.
                               */
};

/* Brings a family's stored columns in line with its settings, a stretch at a time. */
struct family_pass {
    struct facet_slice table, family;
    enum family_pass_scope scope;
    int64_t started;
    bool dry_run;                     /* Only counts the rows. */
    struct buffer from_row, from_key; /* Where the next stretch begins. */
    bool ended;
    uint64_t rows, removed; /* Rows met and versions removed, so far. */
};

/* After a failure only `removed` still holds. */
enum facet_code family_pass_step(struct profile_db *db, struct family_pass *pass,
                                 struct facet_error *err);
void family_pass_fini(struct family_pass *pass);

/* A whole pass. */
enum facet_code family_pass_run(struct profile_db *db, struct facet_slice table,
                                struct facet_slice family, enum family_pass_scope scope,
                                struct facet_error *err);

#endif
