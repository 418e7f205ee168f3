/* One row inside a transaction, and the observers that watch it change. */
#ifndef PROFILE_WRITE_EDIT_H
#define PROFILE_WRITE_EDIT_H

#include "base/map.h"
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
    bool upkeep; /* The store's own doing (expiry, alter), which a hook cannot veto. */
    /* Upkeep too. The row is being erased: changes that observers apply are ignored, and what they
     * stage must not mention it, except to delete. */
    bool erasing;

    struct profile_row stored; /* Zeroed if the row is new. */
    struct profile_row record; /* For `stage`: as it will be stored; zeroed if the row goes. */

    struct profile_column **columns; /* In the order loaded. */
    size_t column_count;
    struct profile_step *steps; /* Of all the row's mutations in this transaction. */
    size_t step_count;
    size_t first_step; /* Of the mutation that `before` is looking at. */

    struct map columns_by_name;
};

/* Starts or returns the edit of a row that the transaction has locked. */
enum facet_code profile_edit_open(struct profile_txn *txn, const struct profile_table *table,
                                  struct facet_slice row, struct profile_edit **edit,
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

/* Loads a column by "family:qualifier". */
enum facet_code profile_edit_column(struct profile_edit *edit, struct facet_slice name,
                                    struct profile_column **column, struct facet_error *err);

/* Whether the column's `head` or `prior` has a live version. */
bool profile_edit_has_current(const struct profile_edit *edit, const struct profile_column *column,
                              const struct profile_head *head);

/* Loads the value of `column->stored.newest` or `column->head.newest` if it is a MOB. */
enum facet_code profile_edit_value(struct profile_edit *edit, const struct profile_column *column,
                                   struct profile_version *version, struct facet_error *err);

/* How far an attachment that logs commits has got: its space's id, and the next position there. */
struct profile_log_end {
    uint64_t space, position;
};

struct profile_erased {
    struct facet_slice row;
    /* It was merged into an erased row. The key may be someone else's by now, so only what came
     * before `end` goes. */
    bool merged;
    struct profile_log_end end;
};

/* One kind of attachment. Any callback may be NULL. A failure leaves nothing written. */
struct profile_observer {
    const char *kind;
    void *context;
    bool every_table; /* Called last for every table, with no attachment (NULL). */

    /* Checks the configuration and sets `attachment->state`, for each new definition of the table.
     * A failure refuses the schema change, or the opening of the store. */
    enum facet_code (*open)(void *context, const struct profile_table *table,
                            struct profile_attachment *attachment, struct facet_error *err);
    void (*close)(void *context, struct profile_attachment *attachment);

    /* Before a put, increment or append is applied: may give it another column or value, in the
     * transaction's arena. May load columns. */
    enum facet_code (*redirect)(const struct profile_attachment *attachment,
                                struct profile_edit *edit, struct profile_change *change,
                                struct facet_error *err);

    /* After a mutation's changes, in attachment order, even if they left no step. May load columns
     * and apply changes, whose steps later observers see; the arrays move when it does. */
    enum facet_code (*before)(void *context, const struct profile_attachment *attachment,
                              struct profile_edit *edit, struct facet_error *err);

    /* Once for each row that changed, when it is final. May stage writes and defer callbacks, but
     * neither load columns nor apply changes. */
    enum facet_code (*stage)(void *context, const struct profile_attachment *attachment,
                             struct profile_edit *edit, struct facet_error *err);

    /* For a shared engine: the value that the rows call for under a key of one of the attachment's
     * spaces, in `arena`. Leaves *value alone if they call for none. */
    enum facet_code (*derive)(const struct profile_view *view, const struct profile_table *table,
                              const struct profile_attachment *attachment, size_t space,
                              struct facet_slice key, struct arena *arena,
                              struct facet_slice *value, struct facet_error *err);

    /* At every sweep, with no view open: removes what the attachment no longer keeps. */
    enum facet_code (*sweep)(void *context, struct profile_db *db, struct facet_slice table,
                             struct facet_error *err);

    /* Once `rows` (distinct) have been erased, which `view` sees: removes what the
     * attachment's spaces still say of them, in transactions of its own. The rows may have been
     * deleted long before, or never have existed. The spaces' files are rewritten afterwards. */
    enum facet_code (*erase)(void *context, const struct profile_attachment *attachment,
                             const struct profile_view *view, const struct profile_table *table,
                             const struct profile_erased *rows, size_t count,
                             struct facet_error *err);

    /* In the phase PROFILE_ORDERED, after the commit's own records. One attachment of a table at
     * most has this. */
    struct profile_log_end (*log_end)(const struct profile_attachment *attachment);
};

#endif
