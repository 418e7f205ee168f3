/* One row inside a transaction. */
#ifndef PROFILE_WRITE_EDIT_H
#define PROFILE_WRITE_EDIT_H

#include "base/map.h"
#include "profile/observer.h"
#include "profile/record.h"
#include "profile/write/txn.h"
#include "profile/write/write.h"

/* A column that the transaction has loaded. Loading drops the versions that have surely expired. */
struct profile_column {
    const struct profile_family *family;
    struct facet_slice name, qualifier; /* The name is "family:qualifier". */
    struct profile_head stored;         /* As committed, expired or not: what indexes reflect. */
    struct profile_head prior;          /* Before the mutation that `before` is looking at. */
    struct profile_head head;           /* With the changes so far. */
    struct column_work *work;           /* Private to this folder. */
};

/* Something that happened to the row. A change that changed nothing leaves no step. */
struct profile_step {
    enum profile_step_kind {
        PROFILE_STEP_PUT,    /* Also an increment or append, with the resulting value. */
        PROFILE_STEP_DELETE, /* One for each column that lost versions. */
        PROFILE_STEP_EXPIRE,
    } kind;
    struct profile_column *column;
    int64_t time, max_time;   /* A put's time twice; or the range that versions went from. */
    struct facet_slice value; /* Put; or the value that a delete matched, else a NULL pointer. */
    bool newest_only;         /* Delete: only the newest match went. */
};

/* Observers read these fields and change them only through the functions below. */
struct profile_edit {
    struct profile_txn *txn;
    const struct profile_table *table;
    struct facet_slice row;
    bool maintenance; /* The store's own doing (expiry, alter), which a hook cannot veto. */
    /* Maintenance too. The row is being erased: changes that observers apply are ignored, and what
     * they stage must not mention it, except to delete. */
    bool erasing;

    bool knows_erasure;    /* The next is loaded. */
    int64_t erased_before; /* See erased.h. */

    /* Where the row was found by a label, these two may have nothing but its number. */
    struct profile_row stored; /* Zeroed if the row is new. */
    struct profile_row record; /* For `stage`: as it will be stored; zeroed if the row goes. */

    struct profile_column **columns; /* In the order loaded. */
    size_t column_count;
    struct profile_step *steps; /* Of all the row's mutations in this transaction. */
    size_t step_count;
    size_t first_step; /* Of the mutation that `before` is looking at. */

    struct map columns_by_name;
    bool retired;
};

/* Starts or returns the edit of a row that the transaction has locked. */
enum facet_code profile_edit_open(struct profile_txn *txn, const struct profile_table *table,
                                  struct facet_slice row, struct profile_edit **edit,
                                  struct facet_error *err);

/* Gives the change the column and value that applying it would. */
enum facet_code profile_edit_redirect(struct profile_edit *edit, struct profile_change *change,
                                      struct facet_error *err);

/* Applies one change, which observers may only redirect. Its bytes must outlive the transaction.
 * After a failure the transaction must fail too. `outcome` may be NULL. */
enum facet_code profile_edit_apply(struct profile_edit *edit, const struct profile_change *change,
                                   struct profile_outcome *outcome, struct facet_error *err);

/* Ends a mutation: shows the steps since the last call to every observer's `before`. The
 * transaction does this for whatever steps are left when its body returns. */
enum facet_code profile_edit_observe(struct profile_edit *edit, struct facet_error *err);

/* The same for steps that one attachment made by itself, which only those after it see. */
enum facet_code profile_edit_observe_after(struct profile_edit *edit,
                                           const struct profile_attachment *attachment,
                                           struct facet_error *err);

/* Stages the edits so far, whose rows the transaction will not open again. Later ones then reuse
 * the memory of their columns and steps, so no callback may keep those. */
enum facet_code profile_edits_retire(struct profile_txn *txn, struct facet_error *err);

/* Loads a column by "family:qualifier". */
enum facet_code profile_edit_column(struct profile_edit *edit, struct facet_slice name,
                                    struct profile_column **column, struct facet_error *err);

/* Whether the column's `head` or `prior` has a live version. */
bool profile_edit_has_current(const struct profile_edit *edit, const struct profile_column *column,
                              const struct profile_head *head);

/* Loads the value of `column->stored.newest` or `column->head.newest` if it is a MOB. */
enum facet_code profile_edit_value(struct profile_edit *edit, const struct profile_column *column,
                                   struct profile_version *version, struct facet_error *err);

#endif
