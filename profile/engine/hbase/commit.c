/* The steps of a write: doubt the entries and append to the journal, swap each row's guard, and
 * confirm the entries. */
#include "base/log.h"
#include "profile/engine/hbase/entries.h"
#include "profile/engine/hbase/journal.h"

#include <assert.h>

enum {
    /* Thrift has no call for many conditional writes, so a batch keeps several under way. */
    MAX_SENDERS = 8,
    ROWS_A_SENDER = 4,
};

/* What a row's writes come to for one key. A value with a NULL pointer removes it. */
struct outcome {
    const struct engine_space *space;
    struct facet_slice key, value;
};

struct row_plan {
    struct outcome **outcomes;
    size_t outcome_count;
    struct map by_key;
    struct guard_swap swap;
};

struct plan {
    struct engine_snapshot *session;
    struct arena arena;
    struct row_plan *rows;
    size_t count;
    const char *entries_table;
    struct journal_append append;

    _Atomic size_t next;  /* The row for a sender to take. */
    _Atomic bool failed;  /* Set by whoever fills `failure`. */
    pthread_mutex_t lock; /* Guards it. */
    struct facet_error failure;
};

/* They all get one timestamp, so only the last write to a key may be sent. */
static void note(struct plan *plan, struct row_plan *row, struct outcome outcome)
{
    struct buffer *name = &plan->session->key;
    buffer_set(name, outcome.space->prefix);
    buffer_add(name, outcome.key);
    struct map_slot *slot = map_claim(&row->by_key, &plan->arena, buffer_slice(name));
    if (slot->value == NULL) {
        slot->value = arena_alloc(&plan->arena, sizeof(outcome));
        *ARENA_PUSH(&plan->arena, row->outcomes, row->outcome_count) = slot->value;
    }
    *(struct outcome *)slot->value = outcome;
}

/* HBase deletes no ranges. If the row has changed since it was read, the swap fails anyway. */
static enum facet_code note_range(struct plan *plan, struct row_plan *row,
                                  const struct engine_write *write, struct facet_error *err)
{
    const struct engine_space *space = write->space;
    struct facet_slice from = write->entry.key, to = write->entry.value;
    if (space->layout == ENGINE_FLAT) {
        return error_set(err, FACET_UNSUPPORTED, "a range of entries cannot be deleted on HBase");
    }
    for (size_t i = 0; i < row->outcome_count; i++) {
        struct outcome *earlier = row->outcomes[i];
        if (earlier->space == space && slice_compare(from, earlier->key) <= 0 &&
            slice_compare(earlier->key, to) < 0) {
            earlier->value = slice_make(NULL, 0);
        }
    }
    struct gateway_column family = {.family = slice_of(space->family)};
    struct gateway_get get = {write->entry.row, {&family, 1, from, to, .keys_only = true}, 0};
    struct gateway_row stored;
    CHECK(session_vouch(plan->session,
                        gateway_get(plan->session->gateway, space->rows_table.text, &get,
                                    &plan->arena, &stored, err),
                        err));
    for (size_t i = 0; i < stored.count; i++) {
        note(plan, row, (struct outcome){space, .key = stored.cells[i].qualifier});
    }
    return FACET_OK;
}

static enum facet_code plan_row(struct plan *plan, const struct engine_row_commit *commit,
                                struct row_plan *row, struct facet_error *err)
{
    struct image *image = NULL;
    bool noted = false;
    CHECK(images_row(plan->session, commit->rows, commit->row, &image, err));
    for (size_t i = 0; i < commit->write_count; i++) {
        const struct engine_write *write = &commit->writes[i];
        const struct engine_entry *entry = &write->entry;
        struct facet_slice value = entry->value.size == 0 ? SLICE_EMPTY : entry->value;
        if (write->action == ENGINE_DELETE_RANGE) {
            CHECK(note_range(plan, row, write, err));
        } else if (write->action == ENGINE_NOTE) {
            noted = true;
        } else {
            note(plan, row,
                 (struct outcome){write->space,
                                  write->space->kind == SPACE_ENTRIES ? entry->row : entry->key,
                                  write->action == ENGINE_PUT ? value : slice_make(NULL, 0)});
        }
    }
    struct guard_swap *swap = &row->swap;
    if (noted) {
        *ARENA_PUSH(&plan->arena, plan->append.intents, plan->append.count) =
            (struct journal_intent){commit, .swap = swap};
    }
    *swap = (struct guard_swap){
        .gateway = plan->session->gateway,
        .table = commit->rows->rows_table.text,
        .row = commit->row,
        .base = image->guard,
        .record = image->guard.record,
        .changes = ARENA_NEW(&plan->arena, struct gateway_change, row->outcome_count + 1),
        .lease = plan->session->use.id,
    };
    for (size_t i = 0; i < row->outcome_count; i++) {
        const struct outcome *outcome = row->outcomes[i];
        if (outcome->space->kind == SPACE_ROWS && outcome->key.size == 0) {
            swap->record = outcome->value;
        } else if (outcome->space->kind != SPACE_ENTRIES) {
            swap->changes[swap->change_count++] = (struct gateway_change){
                outcome->value.data != NULL ? GATEWAY_PUT : GATEWAY_DELETE,
                .cell = {slice_of(outcome->space->family),
                         outcome->key.size == 0 ? SLICE_EMPTY : outcome->key, outcome->value, 0}};
        }
    }
    return FACET_OK;
}

/* Doubts the entries of every row, or confirms those of the rows that landed. */
static enum facet_code write_entries(struct plan *plan, bool confirming, struct facet_error *err)
{
    struct arena *arena = &plan->arena;
    struct gateway_change *changes = NULL;
    size_t count = 0;
    int64_t now = hbase_now_ms(plan->session->hbase);
    for (size_t j = 0; j < plan->count; j++) {
        const struct row_plan *row = &plan->rows[j];
        const struct guard_swap *swap = &row->swap;
        for (size_t i = 0; (!confirming || swap->revision != 0) && i < row->outcome_count; i++) {
            const struct outcome *entry = row->outcomes[i];
            if (entry->space->kind == SPACE_ENTRIES) {
                struct gateway_change change =
                    confirming ? entry_confirmation(entry->space, entry->key, entry->value,
                                                    swap->revision, arena)
                               : entry_doubt(entry->space, entry->key, swap->row,
                                             swap->base.revision, now, arena);
                *ARENA_PUSH(arena, changes, count) = change;
            }
        }
    }
    if (plan->append.count == 0) {
        return entries_write(plan->session, plan->entries_table, changes, count, err);
    }
    return (confirming ? journals_confirm : journals_write)(&plan->append, changes, count, err);
}

static void *send_rows(void *context)
{
    struct plan *plan = context;
    for (size_t at; !plan->failed && (at = plan->next++) < plan->count;) {
        struct facet_error err;
        if (plan->rows[at].swap.table == NULL ||
            guard_swap(plan->session->hbase, &plan->rows[at].swap, &err) == FACET_OK) {
            continue;
        }
        /* A refusal invites another attempt, so it must not hide a write of unknown fate. */
        pthread_mutex_lock(&plan->lock);
        if (!plan->failed || !error_leaves_doubt(plan->failure.code)) {
            plan->failure = err;
        }
        plan->failed = true;
        pthread_mutex_unlock(&plan->lock);
    }
    return NULL;
}

static enum facet_code swap_rows(struct plan *plan, struct facet_error *err)
{
    pthread_t senders[MAX_SENDERS - 1];
    size_t started = 0;
    while (started < COUNT_OF(senders) && (started + 2) * ROWS_A_SENDER <= plan->count &&
           pthread_create(&senders[started], NULL, send_rows, plan) == 0) {
        started++;
    }
    send_rows(plan);
    while (started > 0) {
        pthread_join(senders[--started], NULL);
    }
    if (!plan->failed) {
        return FACET_OK;
    }
    *err = plan->failure;
    plan->session->stale |= err->code == FACET_CONFLICT;
    return err->code;
}

static enum facet_code contend(struct plan *plan, engine_check check, void *context,
                               struct facet_error *err)
{
    struct map own = {0};
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->rows[i].outcome_count > 0) {
            map_claim(&own, &plan->arena, plan->rows[i].swap.row)->value = plan;
        }
    }
    plan->session->contenders = &own;
    enum facet_code rc = check(context, err);
    plan->session->contenders = NULL;
    return rc;
}

enum facet_code commit_rows(struct engine_snapshot *session, struct engine_row_commit *commits,
                            size_t count, engine_check check, void *context,
                            struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct plan plan = {.session = session, .count = count, .lock = PTHREAD_MUTEX_INITIALIZER};
    plan.rows = ARENA_NEW(&plan.arena, struct row_plan, count);
    plan.append = (struct journal_append){session, .arena = &plan.arena};
    for (size_t i = 0; i < count; i++) {
        if (commits[i].write_count > 0) {
            const char *table = commits[i].rows->entries_table.text;
            assert(plan.entries_table == NULL || plan.entries_table == table);
            plan.entries_table = table;
            TRY(plan_row(&plan, &commits[i], &plan.rows[i], err));
        }
    }
    TRY(write_entries(&plan, false, err));
    TRY(check == NULL ? FACET_OK : contend(&plan, check, context, err));
    rc = swap_rows(&plan, err);
    for (size_t i = 0; i < count; i++) {
        commits[i].landed = commits[i].write_count == 0 || plan.rows[i].swap.revision != 0;
    }
    struct facet_error unconfirmed;
    if (rc == FACET_OK && write_entries(&plan, true, &unconfirmed) != FACET_OK) {
        log_line("the entries of a write stay in doubt: %s", unconfirmed.message);
    }
out:
    journals_release(&plan.append);
    arena_fini(&plan.arena);
    return rc;
}
