/* Where a put starts, and so does a delete, an increment or an append: alone or in a batch. */
#include "base/error.h"
#include "profile/db.h"
#include "profile/limits.h"
#include "profile/write/alias.h"
#include "profile/write/column.h"
#include "profile/write/erased.h"
#include "profile/write/txn_private.h"
#include "profile/write/write.h"

enum {
    /* Enough to share a commit's cost, and few enough that other writers soon get their rows, */
    MUTATIONS_A_COMMIT = 512,
    CHANGES_A_COMMIT = 1536, /* and that the transaction stays in the processor's cache. */
    /* Where rows ascend, an edit's memory serves the next, and an index takes many entries of one
     * value far faster than a few. */
    ASCENDING_MUTATIONS_A_COMMIT = 2048,
    ASCENDING_CHANGES_A_COMMIT = 24576,
    LEAST_PRELOADED_ROWS = 32,
};

struct run {
    struct facet_slice table;
    const struct profile_mutation *mutations;
    size_t count;
    struct arena *arena;
    struct profile_result *results;
    bool table_usable;
    bool *committed;        /* For each mutation, since an engine may commit some rows only. */
    size_t *appended_bytes; /* Of the values in a batch's results so far; NULL for a mutate. */
    struct profile_txn **waiting;
};

static enum facet_code holds(struct profile_edit *edit, const struct profile_condition *condition,
                             bool *met, struct facet_error *err)
{
    enum profile_test test = condition->test;
    struct profile_column *column = NULL;
    *met = true;
    if (test == PROFILE_ALWAYS) {
        return FACET_OK;
    }
    CHECK(profile_edit_column(edit, condition->column, &column, err));
    bool present = profile_edit_has_current(edit, column, &column->head);
    if (!present || test == PROFILE_ABSENT || test == PROFILE_PRESENT) {
        *met = test == (present ? PROFILE_PRESENT : PROFILE_ABSENT);
        return FACET_OK;
    }
    int order = 0;
    CHECK(column_compare_value(edit, column, &column->head.newest, condition->value, &order, err));
    if (order == 0) {
        *met = test == PROFILE_EQUAL || test == PROFILE_LESS_OR_EQUAL ||
               test == PROFILE_GREATER_OR_EQUAL;
    } else if (order < 0) {
        *met = test == PROFILE_NOT_EQUAL || test == PROFILE_LESS || test == PROFILE_LESS_OR_EQUAL;
    } else {
        *met = test == PROFILE_NOT_EQUAL || test == PROFILE_GREATER ||
               test == PROFILE_GREATER_OR_EQUAL;
    }
    return FACET_OK;
}

static enum facet_code apply(struct profile_edit *edit, const struct profile_mutation *mutation,
                             struct arena *arena, size_t *appended_bytes,
                             struct profile_result *result, struct facet_error *err)
{
    *result = (struct profile_result){0};
    CHECK(holds(edit, &mutation->condition, &result->applied, err));
    if (!result->applied) {
        return FACET_OK;
    }
    /* A family may have to go in several commits, and the first must not precede a refusal. */
    for (size_t i = 1; i < mutation->change_count; i++) {
        const struct profile_change *change = &mutation->changes[i];
        const struct profile_family *family = NULL;
        if (change->action == PROFILE_DELETE && change->column.size > 0 &&
            memchr(change->column.data, ':', change->column.size) == NULL) {
            CHECK(profile_table_family(edit->table, change->column, &family, err));
        }
    }
    result->outcomes = ARENA_NEW(arena, struct profile_outcome, mutation->change_count);
    for (size_t i = 0; i < mutation->change_count; i++) {
        struct profile_outcome *outcome = &result->outcomes[i];
        CHECK(profile_edit_apply(edit, &mutation->changes[i], outcome, err));
        if (mutation->changes[i].action == PROFILE_APPEND) {
            outcome->value =
                *appended_bytes < MAX_PAGE_BYTES ? outcome->value : slice_make(NULL, 0);
            *appended_bytes += outcome->value.size;
        }
        if (outcome->value.data != NULL) {
            outcome->value = arena_copy(arena, outcome->value);
        }
    }
    return profile_edit_observe(edit, err);
}

static void want_column(const struct profile_view *view, const struct profile_table *table,
                        struct facet_slice name)
{
    struct facet_slice family, qualifier;
    bool one = slice_split(name, ':', &family, &qualifier);
    for (size_t i = 0; i < table->family_count; i++) {
        if (name.size == 0 || slice_equal(family, table->families[i].name)) {
            profile_view_want(view, table->families[i].current,
                              one ? qualifier : slice_make(NULL, 0));
        }
    }
}

static void note_committed(struct profile_txn *txn, uint64_t commit, void *committed)
{
    (void)txn, (void)commit;
    *(bool *)committed = true;
}

static void want_columns(const struct profile_view *view, const struct profile_table *table,
                         void *context)
{
    const struct run *run = context;
    for (size_t i = 0; !profile_view_has(view, ENGINE_LOCAL_READS) && i < run->count; i++) {
        const struct profile_mutation *mutation = &run->mutations[i];
        if (mutation->condition.test != PROFILE_ALWAYS) {
            want_column(view, table, mutation->condition.column);
        }
        for (size_t j = 0; j < mutation->change_count; j++) {
            want_column(view, table, mutation->changes[j].column);
        }
    }
}

static bool only_deletes(const struct profile_mutation *mutation)
{
    bool only = true;
    for (size_t i = 0; only && i < mutation->change_count; i++) {
        only = mutation->changes[i].action == PROFILE_DELETE;
    }
    return only;
}

static void prepare_by_row(struct profile_txn *txn, const struct profile_table *table,
                           const struct profile_row_ref *ends, struct run *run)
{
    const struct profile_table *wanted = table;
    struct facet_slice *keys = ARENA_NEW(&txn->arena, struct facet_slice, run->count);
    profile_txn_allow_parts(txn);
    for (size_t i = 0; i < run->count; i++) {
        struct profile_row_ref row = {table, keys[i] = run->mutations[i].row};
        if (ends != NULL && ends[i].table != NULL && !only_deletes(&run->mutations[i])) {
            row = ends[i];
        }
        if (row.table != table && row.table != wanted) {
            want_columns(&txn->view, wanted = row.table, run);
        }
        profile_txn_for_row(txn, row.table, row.row);
        profile_txn_defer(txn, PROFILE_COMMITTED, note_committed, &run->committed[i]);
    }
    erased_expect(&txn->view, table->name, keys, run->count);
}

static bool changes_family(const struct profile_mutation *mutation,
                           const struct profile_family *family)
{
    for (size_t i = 0; i < mutation->change_count; i++) {
        struct facet_slice name, qualifier;
        slice_split(mutation->changes[i].column, ':', &name, &qualifier);
        if (slice_equal(name, family->name)) {
            return true;
        }
    }
    return false;
}

/* How many of the mutations, from the first on, are in the order of their rows. */
static size_t count_ascending(const struct profile_mutation *mutations, size_t count)
{
    size_t size = count > 0;
    while (size < count && slice_compare(mutations[size - 1].row, mutations[size].row) <= 0) {
        size++;
    }
    return size;
}

static bool starts_row(const struct run *run, size_t i)
{
    return i == 0 || !slice_equal(run->mutations[i - 1].row, run->mutations[i].row);
}

/* Rows that ascend are read in bulk, in the families that the first mutation changes. */
static void preload(struct profile_txn *txn, const struct profile_table *table,
                    const struct run *run)
{
    struct facet_slice *rows = arena_alloc(profile_txn_arena(txn), run->count * sizeof(*rows));
    size_t count = 0;
    for (size_t i = 0; i < run->count; i++) {
        if (starts_row(run, i)) {
            rows[count++] = run->mutations[i].row;
        }
    }
    if (count < LEAST_PRELOADED_ROWS) {
        return;
    }
    profile_view_preload(profile_txn_view(txn), table->rows, rows, count);
    for (size_t i = 0; i < table->family_count; i++) {
        if (changes_family(run->mutations, &table->families[i])) {
            profile_view_preload(profile_txn_view(txn), table->families[i].current, rows, count);
        }
    }
}

/* NULL if the first change names none. */
static const struct profile_family *first_family(const struct profile_table *table,
                                                 const struct profile_mutation *mutation)
{
    struct profile_mutation first = {.changes = mutation->changes,
                                     .change_count = mutation->change_count > 0};
    for (size_t i = 0; i < table->family_count; i++) {
        if (changes_family(&first, &table->families[i])) {
            return &table->families[i];
        }
    }
    return NULL;
}

static enum facet_code apply_run(struct profile_txn *txn, const struct profile_row_ref *ends,
                                 void *context, struct facet_error *err)
{
    struct run *run = context;
    const struct profile_table *table = NULL;
    run->table_usable = false;
    CHECK(profile_view_table(profile_txn_view(txn), run->table, &table, err));
    run->table_usable = true;
    bool ascends = false;
    if (!profile_view_has(profile_txn_view(txn), ENGINE_MULTI_ROW_COMMITS)) {
        prepare_by_row(txn, table, ends, run);
    } else if (run->count == 1) {
        txn->only_deletes = only_deletes(run->mutations);
    } else if (run->count > 1 && count_ascending(run->mutations, run->count) == run->count) {
        ascends = ends == NULL; /* An alias may lead back to a row. */
        preload(txn, table, run);
    }
    size_t own = 0, *appended_bytes = run->appended_bytes != NULL ? run->appended_bytes : &own;
    for (size_t i = 0; i < run->count; i++) {
        if (run->committed[i]) {
            continue;
        }
        bool aliased = ends != NULL && ends[i].table != NULL;
        if (aliased && !only_deletes(&run->mutations[i])) {
            CHECK(alias_apply(txn, table, ends[i], &run->mutations[i], run->arena, &run->results[i],
                              err));
            continue;
        }
        struct profile_edit *edit = NULL;
        CHECK(ascends && starts_row(run, i) ? profile_edits_retire(txn, err) : FACET_OK);
        CHECK(edit_open(txn, table, run->mutations[i].row, first_family(table, &run->mutations[i]),
                        &edit, err));
        edit->maintenance = aliased; /* No hook may give an alias a row. */
        CHECK(apply(edit, &run->mutations[i], run->arena, appended_bytes, &run->results[i], err));
    }
    return FACET_OK;
}

static enum facet_code commit_run(struct profile_db *db, struct run *run, struct facet_error *err)
{
    struct profile_row_name *rows = arena_alloc(run->arena, run->count * sizeof(*rows));
    for (size_t i = 0; i < run->count; i++) {
        rows[i] = (struct profile_row_name){run->table, run->mutations[i].row};
    }
    return alias_transact_shared(db, rows, run->count, want_columns, apply_run, run, run->waiting,
                                 err);
}

/* Parts may stop halfway and be sent again, when `newest_only` would take a second version. */
static bool only_deletes_families(const struct profile_mutation *mutation)
{
    bool only = mutation->condition.test == PROFILE_ALWAYS;
    for (size_t i = 0; only && i < mutation->change_count; i++) {
        struct facet_slice family, qualifier;
        only = mutation->changes[i].action == PROFILE_DELETE && !mutation->changes[i].newest_only &&
               !slice_split(mutation->changes[i].column, ':', &family, &qualifier);
    }
    return only;
}

static enum facet_code delete_in_parts(struct profile_db *db, const struct run *whole,
                                       struct profile_change change,
                                       struct profile_outcome *outcome, bool *begun,
                                       struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_delete_part part = {0};
    struct profile_mutation mutation = {whole->mutations->row, &change, .change_count = 1};
    change.part = &part;
    outcome->effect = PROFILE_UNCHANGED;
    do {
        struct profile_result result;
        bool committed = false;
        TRY(commit_run(db,
                       &(struct run){whole->table, &mutation, 1, whole->arena, &result,
                                     .committed = &committed},
                       err));
        if (result.outcomes[0].effect == PROFILE_CHANGED) {
            outcome->effect = PROFILE_CHANGED;
            *begun = true;
        }
        buffer_set(&part.from, buffer_slice(&part.next));
    } while (part.from.size > 0);
out:
    buffer_fini(&part.from);
    buffer_fini(&part.next);
    return rc;
}

/* A delete meets these only where each row commits by itself. */
static bool is_about_size(const struct facet_error *limit)
{
    return strstr(limit->message, "max_commit_bytes") != NULL ||
           strstr(limit->message, "hbase_frame_size") != NULL;
}

/* A gateway may take far less in a call than puts can add to a row, so there its delete goes in
 * parts. Any other limit, such as one that a hook meets, refuses it whole. */
static enum facet_code commit_one(struct profile_db *db, struct run *run, struct facet_error *err)
{
    const struct profile_mutation *mutation = run->mutations;
    enum facet_code rc = commit_run(db, run, err);
    if (rc == FACET_LIMIT && only_deletes(mutation) &&
        (strstr(err->message, "max_delete_bytes") != NULL ||
         strstr(err->message, "max_commit_data_bytes") != NULL)) {
        error_wrap(err, "delete fewer columns or times at once, or erase the row");
    }
    if (rc != FACET_LIMIT || !is_about_size(err) || !only_deletes_families(mutation)) {
        return rc;
    }
    struct profile_outcome *outcomes =
        ARENA_NEW(run->arena, struct profile_outcome, mutation->change_count);
    bool begun = false;
    for (size_t i = 0; i < mutation->change_count; i++) {
        rc = delete_in_parts(db, run, mutation->changes[i], &outcomes[i], &begun, err);
        if (rc != FACET_OK && begun) {
            error_wrap(err, "the row is deleted only in part");
            return err->code = error_leaves_doubt(rc) ? rc : FACET_IO;
        }
        CHECK(rc);
    }
    *run->results = (struct profile_result){.applied = true, .outcomes = outcomes};
    return mutation->change_count > 0 ? FACET_OK : rc;
}

enum facet_code profile_mutate(struct profile_db *db, struct facet_slice table,
                               const struct profile_mutation *mutation, struct arena *arena,
                               struct profile_result *result, struct facet_error *err)
{
    return profile_mutate_shared(db, table, mutation, arena, result, NULL, err);
}

enum facet_code profile_mutate_shared(struct profile_db *db, struct facet_slice table,
                                      const struct profile_mutation *mutation, struct arena *arena,
                                      struct profile_result *result, struct profile_txn **waiting,
                                      struct facet_error *err)
{
    bool committed = false;
    enum facet_code rc = commit_one(
        db, &(struct run){table, mutation, 1, arena, result, false, &committed, NULL, waiting},
        err);
    result->applied = rc == FACET_OK && result->applied;
    return rc;
}

static bool blames_a_mutation(const struct run *run, enum facet_code rc)
{
    return rc != FACET_OK && run->table_usable && !error_leaves_doubt(rc) && rc != FACET_CORRUPT;
}

static const struct facet_error *keep_error(struct arena *arena, const struct facet_error *err)
{
    struct facet_error *kept = arena_alloc(arena, sizeof(*kept));
    *kept = *err;
    return kept;
}

/* A refusal spoils its whole commit, so those mutations are tried again one by one. */
static enum facet_code commit_singly(struct profile_db *db, const struct run *run,
                                     struct facet_error *err)
{
    for (size_t i = 0; i < run->count; i++) {
        if (run->committed[i]) {
            continue;
        }
        struct run one = {run->table,
                          &run->mutations[i],
                          1,
                          run->arena,
                          &run->results[i],
                          false,
                          &run->committed[i],
                          .appended_bytes = run->appended_bytes};
        enum facet_code rc = commit_one(db, &one, err);
        if (blames_a_mutation(&one, rc)) {
            run->results[i] = (struct profile_result){.error = keep_error(run->arena, err)};
        } else {
            CHECK(rc);
        }
        run->committed[i] = true; /* Or refused: either way it has its result. */
    }
    return FACET_OK;
}

/* A batch that has written some rows cannot be refused as a whole, so each other row is. */
static enum facet_code refuse_the_rest(const struct run *all, struct facet_error *err)
{
    if (error_leaves_doubt(err->code) || memchr(all->committed, true, all->count) == NULL) {
        return err->code;
    }
    const struct facet_error *kept = keep_error(all->arena, err);
    for (size_t i = 0; i < all->count; i++) {
        if (!all->committed[i]) {
            all->results[i] = (struct profile_result){.error = kept};
        }
    }
    return FACET_OK;
}

static size_t count_within(const struct profile_mutation *mutations, size_t count,
                           size_t most_mutations, size_t most_changes)
{
    size_t size = 0;
    for (size_t changes = 0; size < count && size < most_mutations && changes < most_changes;) {
        changes += mutations[size++].change_count;
    }
    return size;
}

enum facet_code profile_batch(struct profile_db *db, struct facet_slice table,
                              const struct profile_mutation *mutations, size_t count,
                              struct arena *arena, struct profile_result *results,
                              struct facet_error *err)
{
    /* A shared engine's round trips cost more than any cache saves. */
    bool local = engine_has(profile_engine(db), ENGINE_MULTI_ROW_COMMITS);
    bool *committed = ARENA_NEW(arena, bool, count), refused = false;
    size_t done = 0, appended_bytes = 0;
    do {
        const struct profile_mutation *next = mutations + done;
        size_t left = count - done;
        size_t usual =
            count_within(next, left, MUTATIONS_A_COMMIT, local ? CHANGES_A_COMMIT : SIZE_MAX);
        size_t large =
            count_within(next, left, ASCENDING_MUTATIONS_A_COMMIT, ASCENDING_CHANGES_A_COMMIT);
        large = local && !refused ? count_ascending(next, large) : 0;
        size_t size = large > usual ? large : usual;
        struct run run = {table,
                          next,
                          size,
                          arena,
                          results + done,
                          false,
                          committed + done,
                          .appended_bytes = &appended_bytes};
        enum facet_code rc = commit_run(db, &run, err);
        if (rc == FACET_OK) {
            memset(run.committed, true, size);
        } else if (blames_a_mutation(&run, rc) && size > usual) {
            refused = true; /* So that few need a commit of their own. */
            continue;
        } else if (!blames_a_mutation(&run, rc) || commit_singly(db, &run, err) != FACET_OK) {
            return refuse_the_rest(
                &(struct run){table, mutations, count, arena, results, .committed = committed},
                err);
        }
        done += size;
    } while (done < count);
    return FACET_OK;
}
