/* A transaction's insides, for this folder alone. */
#ifndef PROFILE_WRITE_TXN_PRIVATE_H
#define PROFILE_WRITE_TXN_PRIVATE_H

#include "profile/write/edit.h"
#include "profile/write/row_locks.h"

/* A way to commit rows that belong together, in place of committing each. */
struct txn_steps {
    enum facet_code (*commit)(struct profile_txn *txn, struct txn_steps *steps, bool *again,
                              struct facet_error *err);
    /* Once the attempt has given up its locks and its view. Returns its outcome, which was `rc`. */
    enum facet_code (*end)(struct profile_db *db, struct txn_steps *steps, enum facet_code rc,
                           struct facet_error *err);
};

/* Without ENGINE_MULTI_ROW_COMMITS: the writes, by row. */
struct txn_rows {
    struct engine_row_commit *commits;
    size_t count;
    struct map by_row;
    struct buffer name;
    bool in_parts, unowned;
    struct engine_write *bulk; /* To the meta space. They go first, whatever becomes of the rest. */
    size_t bulk_count;
    struct txn_steps *steps;
    bool ends_merge; /* It may edit the source of one that is pending. */
};

struct deferred {
    enum profile_phase phase;
    void (*callback)(struct profile_txn *txn, uint64_t commit, void *context);
    void *context;
    size_t owner;
};

struct profile_txn {
    struct profile_view view;
    struct profile_lookups lookups;
    struct row_lock_set locks;
    bool committed;
    bool lacks_notes;            /* There was no log when they were made. */
    bool keeps_thread;           /* It has a callback for PROFILE_RETURNING. */
    uint64_t commit;             /* Its number, once it has made one. */
    struct profile_txn *next;    /* Of those that share a commit. */
    _Atomic bool done;           /* It waited for one, which has ended, */
    struct facet_error *failure; /* and perhaps failed. */
    struct arena arena;
    size_t drawn_bytes;       /* From the shared pool. */
    bool large;               /* It has the turn to outgrow that pool. */
    bool only_deletes;        /* And so may grow to MAX_DELETE_BYTES. */
    struct buffer key, value; /* Scratch for encoding. */

    struct engine_write *writes;
    size_t write_count;
    struct profile_edit **edits;
    size_t edit_count, finished_count;
    struct arena reused; /* By edit after edit, once one has been retired. */
    struct map edits_by_row;
    struct deferred *deferred;
    size_t deferred_count;
    struct txn_slot {
        const void *owner;
        void *value;
    } * slots;
    size_t slot_count;
    struct txn_claim *claims;
    size_t claim_count;
    struct row_lock_set claim_locks;

    struct txn_rows rows;
    size_t owner; /* Which of those rows is being staged, from 1. */
};

/* What profile_transact was given, and what became of the last attempt. */
struct txn_attempt {
    const struct profile_row_name *rows;
    size_t count;
    profile_txn_body body;
    void *context;
    struct profile_txn **waiting;
    bool again;
};

/* Runs the body and finishes its edits. */
enum facet_code txn_prepare(struct profile_txn *txn, const struct txn_attempt *attempt,
                            struct facet_error *err);
void txn_run_deferred(struct profile_txn *txn, enum profile_phase phase, uint64_t commit);

static inline bool txn_commits_by_row(const struct profile_txn *txn)
{
    return !profile_view_has(&txn->view, ENGINE_MULTI_ROW_COMMITS);
}

/* claims.c. The locks that the first takes are held until views see the commit. */
enum facet_code txn_check_claims(struct profile_txn *txn, struct facet_error *err);
enum facet_code txn_check_claims_again(void *txn, struct facet_error *err);
void txn_release_claims(struct profile_txn *txn);

void txn_free(struct profile_txn *txn);

/* commit.c */
void txn_lock_rows(struct profile_db *db, struct profile_txn *txn,
                   const struct profile_row_name *rows, size_t count);
/* Commits it and those that follow it, unless they were made under a schema that has gone. */
enum facet_code txn_commit(struct profile_txn *first, bool *again, struct facet_error *err);
/* False if it must commit by itself. Otherwise another thread may have it until it is finished. */
bool txn_wait_for_commit(struct profile_txn *txn);

/* commit_rows.c */
void txn_stage_by_row(struct profile_txn *txn, const struct profile_space *space,
                      const struct engine_write *write);
enum facet_code txn_run_by_row(struct profile_txn *txn, struct txn_attempt *attempt,
                               struct facet_error *err);
/* With the locks given up: ends or awaits a merge that the attempt has made or met. */
enum facet_code txn_end_by_row(struct profile_txn *txn, struct txn_attempt *attempt,
                               enum facet_code rc, struct facet_error *err);

/* For txn_steps. A row is named by its place among the commits. */
size_t txn_commit_of(struct profile_txn *txn, const struct profile_space *rows,
                     struct facet_slice row);
/* Forgets its writes and callbacks so far. */
void txn_discard_row(struct profile_txn *txn, size_t row);
/* Sets *again if it has changed since it was read. */
enum facet_code txn_commit_row(struct profile_txn *txn, size_t row, bool with_claims, bool *again,
                               struct facet_error *err);

/* Stages a write without copying it: its bytes must last as long as the transaction. */
void txn_stage(struct profile_txn *txn, enum engine_action action,
               const struct profile_space *space, struct engine_entry entry);

/* The same for an entry that comes or goes with that value, with its note. */
void txn_stage_entry(struct profile_txn *txn, enum engine_action action,
                     const struct profile_space *space, struct engine_entry entry);

/* Moves a scratch buffer's content into the arena, leaving it empty. */
struct facet_slice txn_keep(struct profile_txn *txn, struct buffer *scratch);

/* Of the prepared writes. Each is stored with its row's key, which in memory they share. */
enum facet_code txn_check_data_size(const struct profile_txn *txn, struct facet_error *err);

/* Frees the arena, and lets a transaction go on that waits for memory. */
void txn_free_memory(struct profile_txn *txn);
/* Only the latter, so that its thread can run another. */
void txn_leave_budget(struct profile_txn *txn);

/* For each open edit, stages the row's columns and record, and runs the observers' last step. */
enum facet_code edits_finish(struct profile_txn *txn, struct facet_error *err);

/* As profile_edit_open, for a write that is `likely` to change that family. It may be NULL. */
enum facet_code edit_open(struct profile_txn *txn, const struct profile_table *table,
                          struct facet_slice row, const struct profile_family *likely,
                          struct profile_edit **edit, struct facet_error *err);

/* row_record.c */
struct row_change {
    const struct profile_family **families; /* Those with a column that changed. */
    size_t family_count;
    bool reshaped;  /* A column came or went, */
    int64_t gained; /* and so many more came. */
};

enum facet_code edit_find_row(struct profile_edit *edit, const struct profile_family *likely,
                              struct facet_error *err);
enum facet_code edit_stage_row(struct profile_edit *edit, const struct row_change *change,
                               struct facet_error *err);

/* Loads a column, also of a family that is being dropped. `stored` is its head if the caller has
 * read that already, and otherwise NULL. */
enum facet_code edit_load_column(struct profile_edit *edit, const struct profile_family *family,
                                 struct facet_slice qualifier, const struct profile_head *stored,
                                 struct profile_column **column, struct facet_error *err);

/* For its columns and steps. */
static inline struct arena *edit_arena(const struct profile_edit *edit)
{
    struct profile_txn *txn = edit->txn;
    return txn->edits[0]->retired ? &txn->reused : &txn->arena;
}
/* Sets `erased_before`, which only a put that brings its own time needs. */
enum facet_code edit_load_erasure(struct profile_edit *edit, struct facet_error *err);

void edit_add_step(struct profile_edit *edit, struct profile_step step);

#endif
