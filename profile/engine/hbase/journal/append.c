/* Writing this server's journal. A commit is sent only once its record and all the earlier ones are
 * in HBase. So nothing that has landed lies beyond a gap, and a reader may stop at the first. */
#include "base/memory.h"
#include "profile/engine/hbase/entries.h"
#include "profile/engine/hbase/journal/private.h"

enum {
    /* Then a thread sends the earlier records itself: their gateway may have fallen silent. */
    WAIT_FOR_EARLIER_US = 200000,
    DIRECTORY_KEPT_US = 60000000,
};

/* The records of one append. It is listed until they are in HBase and its thread is done. */
struct run {
    struct place first;
    size_t count;
    int64_t time;
    struct arena arena;
    struct changes puts;
    bool arrived, confirmed, released;
    TAILQ_ENTRY(run) link;
};

struct unsent_outcome {
    struct place place;
    enum outcome outcome;
};

static struct engine_space *rows_of(const struct journal_append *append)
{
    return append->intents[0].commit->rows;
}

static void remove_run(struct writer *writer, struct run *run)
{
    TAILQ_REMOVE(&writer->runs, run, link);
    arena_fini(&run->arena);
    free(run);
}

static void remove_finished_runs(struct writer *writer)
{
    for (struct run *run = TAILQ_FIRST(&writer->runs), *next; run != NULL; run = next) {
        next = TAILQ_NEXT(run, link);
        if (run->released && (run->arrived || run->first.journal != writer->next.journal)) {
            remove_run(writer, run);
        }
    }
}

void writer_fini(struct writer *writer)
{
    writer->next.journal = 0;
    remove_finished_runs(writer);
    buffer_fini(&writer->outcomes);
    arena_fini(&writer->arena);
}

static bool is_ready(const struct writer *writer, const struct engine_snapshot *session)
{
    return writer->lease == session->use.id &&
           clock_steady_us() - writer->directory_read_us < DIRECTORY_KEPT_US;
}

/* Each lease has a journal of its own, which the others close once the lease has gone. */
static enum facet_code open_journal(struct writer *writer, struct engine_snapshot *session,
                                    const struct engine_space *rows, struct facet_error *err)
{
    uint32_t journal = 0;
    if (writer->lease != session->use.id) {
        CHECK(directory_add(session, rows, &journal, err));
    }
    struct arena arena = {0};
    struct directory directory;
    enum facet_code rc = directory_read(session, rows, &arena, &directory, err);
    pthread_mutex_lock(&writer->lock);
    if (journal != 0) {
        writer->lease = session->use.id;
        writer->next = (struct place){journal, 1};
        writer->stuck = 0;
    }
    if (rc == FACET_OK) {
        struct arena former = writer->arena;
        writer->arena = arena;
        arena = former;
        writer->directory = directory;
        writer->directory_read_us = clock_steady_us();
    }
    pthread_mutex_unlock(&writer->lock);
    arena_fini(&arena);
    return rc;
}

static enum facet_code make_ready(struct writer *writer, const struct journal_append *append,
                                  struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    if (!is_ready(writer, append->session)) {
        pthread_mutex_lock(&writer->opening);
        if (!is_ready(writer, append->session)) {
            rc = open_journal(writer, append->session, rows_of(append), err);
        }
        pthread_mutex_unlock(&writer->opening);
    }
    return rc;
}

static uint64_t first_undecided(const struct writer *writer)
{
    const struct run *run = TAILQ_FIRST(&writer->runs);
    while (run != NULL && run->first.journal != writer->next.journal) {
        run = TAILQ_NEXT(run, link);
    }
    uint64_t first = run != NULL ? run->first.number : writer->next.number;
    return writer->stuck != 0 && writer->stuck < first ? writer->stuck : first;
}

/* If the row has changed since the commit's base, the commit does not land. */
static enum facet_code keep_former_row(const struct journal_append *append,
                                       struct journal_intent *intent, struct facet_error *err)
{
    const struct engine_row_commit *commit = intent->commit;
    for (size_t i = 0; i < commit->write_count; i++) {
        const struct engine_write *write = &commit->writes[i];
        if (write->action == ENGINE_NOTE && write->entry.key.data[0] == ENGINE_PAIR_TAG) {
            return past_encode_row(append->session, commit->rows, commit->row, append->arena,
                                   &intent->former, err);
        }
    }
    return FACET_OK;
}

static void put_notes(const struct journal_intent *intent, struct buffer *notes)
{
    const struct engine_row_commit *commit = intent->commit;
    notes->size = 0;
    if (intent->former.data != NULL) {
        note_put(notes, &(struct engine_note){ENGINE_KEPT_TAG, commit->rows->id, commit->row,
                                              intent->former});
    }
    for (size_t i = 0; i < commit->write_count; i++) {
        const struct engine_write *write = &commit->writes[i];
        if (write->action == ENGINE_NOTE) {
            note_put(notes, &(struct engine_note){write->entry.key.data[0], write->space->id,
                                                  write->entry.row, write->entry.value});
        }
    }
}

static void take_outcomes(struct writer *writer, struct arena *arena, struct changes *changes)
{
    const struct unsent_outcome *unsent = (const struct unsent_outcome *)writer->outcomes.data;
    for (size_t i = 0; i < writer->outcomes.size / sizeof(*unsent); i++) {
        if (!directory_has_trimmed(&writer->directory, unsent[i].place)) {
            outcome_put(unsent[i].place, unsent[i].outcome, arena, changes);
        }
    }
    writer->outcomes.size = 0;
}

/* With the lock held. A commit takes the name of the row's last record out of the guard, so that
 * record's outcome goes with this one. */
static void begin_run(struct writer *writer, struct journal_append *append, struct changes *changes)
{
    struct run *run = append->run = memory_zeroed(1, sizeof(*run));
    *run = (struct run){writer->next, append->count, .time = hbase_now_ms(append->session->hbase)};
    uint64_t undecided = first_undecided(writer);
    struct buffer notes = {0};
    take_outcomes(writer, append->arena, changes);
    for (size_t i = 0; i < append->count; i++, writer->next.number++) {
        struct guard_swap *swap = append->intents[i].swap;
        swap->place = writer->next;
        put_notes(&append->intents[i], &notes);
        record_put(&(struct record){swap->place, swap->base.last, undecided, run->time,
                                    swap->base.revision, swap->row, buffer_slice(&notes),
                                    .timestamp = run->time},
                   &run->arena, &run->puts);
        if (!directory_has_trimmed(&writer->directory, swap->base.last)) {
            outcome_put(swap->base.last, LANDED, append->arena, changes);
        }
    }
    buffer_fini(&notes);
    changes_add(changes, append->arena, run->puts.items, run->puts.count);
    TAILQ_INSERT_TAIL(&writer->runs, run, link);
}

static bool holds_back(const struct run *earlier, const struct run *run)
{
    return !earlier->arrived && earlier->first.journal == run->first.journal;
}

/* With the lock held. Copies the puts of the earlier runs that are not in HBase after a wait. */
static void await_earlier(struct writer *writer, const struct run *run, struct arena *arena,
                          struct changes *late)
{
    int64_t deadline_us = clock_steady_us() + WAIT_FOR_EARLIER_US;
    for (bool waits = true; waits;) {
        const struct run *earlier = TAILQ_FIRST(&writer->runs);
        while (earlier != run && !holds_back(earlier, run)) {
            earlier = TAILQ_NEXT(earlier, link);
        }
        waits = earlier != run && !earlier->released &&
                clock_wait_until(&writer->arrived, &writer->lock, deadline_us);
    }
    for (const struct run *earlier = TAILQ_FIRST(&writer->runs); earlier != run;
         earlier = TAILQ_NEXT(earlier, link)) {
        for (size_t i = 0; holds_back(earlier, run) && i < earlier->puts.count; i++) {
            struct gateway_change *copy = ARENA_PUSH(arena, late->items, late->count);
            *copy = earlier->puts.items[i];
            copy->row = arena_copy(arena, copy->row);
            copy->cell.qualifier = arena_copy(arena, copy->cell.qualifier);
            copy->cell.value = arena_copy(arena, copy->cell.value);
        }
    }
}

static enum facet_code send(const struct journal_append *append, struct changes changes,
                            struct facet_error *err)
{
    return entries_write(append->session, rows_of(append)->entries_table.text, changes.items,
                         changes.count, err);
}

static enum facet_code close_gaps(struct writer *writer, const struct journal_append *append,
                                  struct facet_error *err)
{
    struct run *run = append->run;
    struct changes late = {0};
    pthread_mutex_lock(&writer->lock);
    run->arrived = true;
    pthread_cond_broadcast(&writer->arrived);
    await_earlier(writer, run, append->arena, &late);
    pthread_mutex_unlock(&writer->lock);
    if (late.count == 0) {
        return FACET_OK;
    }
    CHECK(send(append, late, err));
    pthread_mutex_lock(&writer->lock);
    for (struct run *earlier = TAILQ_FIRST(&writer->runs); earlier != run;
         earlier = TAILQ_NEXT(earlier, link)) {
        earlier->arrived |= holds_back(earlier, run);
    }
    pthread_cond_broadcast(&writer->arrived);
    pthread_mutex_unlock(&writer->lock);
    return FACET_OK;
}

enum facet_code journals_write(struct journal_append *append, const struct gateway_change *entries,
                               size_t count, struct facet_error *err)
{
    struct writer *writer = &rows_of(append)->journals->writer;
    struct changes changes = {0};
    CHECK(make_ready(writer, append, err));
    for (size_t i = 0; i < append->count; i++) {
        CHECK(keep_former_row(append, &append->intents[i], err));
    }
    changes_add(&changes, append->arena, entries, count);
    pthread_mutex_lock(&writer->lock);
    if (writer->lease == append->session->use.id) {
        begin_run(writer, append, &changes);
    }
    pthread_mutex_unlock(&writer->lock);
    /* Without a run the session's lease has been replaced, and then this fails. */
    CHECK(session_vouch(append->session, FACET_OK, err));
    CHECK(send(append, changes, err));
    return close_gaps(writer, append, err);
}

/* With the lock held. They only save readers a look at the rows, so they may be lost. */
static void queue_outcomes(struct writer *writer, const struct journal_append *append)
{
    for (size_t i = 0; !append->run->confirmed && i < append->count; i++) {
        const struct guard_swap *swap = append->intents[i].swap;
        const struct unsent_outcome unsent = {swap->place, swap->revision != 0 ? LANDED : LOST};
        if (!swap->unknown) {
            buffer_add(&writer->outcomes, slice_make(&unsent, sizeof(unsent)));
        } else if (swap->place.journal == writer->next.journal &&
                   (writer->stuck == 0 || swap->place.number < writer->stuck)) {
            writer->stuck = swap->place.number;
        }
    }
    append->run->confirmed = true;
}

enum facet_code journals_confirm(struct journal_append *append,
                                 const struct gateway_change *entries, size_t count,
                                 struct facet_error *err)
{
    struct writer *writer = &rows_of(append)->journals->writer;
    struct changes changes = {0};
    bool puts = false;
    changes_add(&changes, append->arena, entries, count);
    for (size_t i = 0; i < count; i++) {
        puts |= entries[i].action == GATEWAY_PUT;
    }
    pthread_mutex_lock(&writer->lock);
    queue_outcomes(writer, append);
    if (puts) {
        take_outcomes(writer, append->arena, &changes);
    }
    pthread_mutex_unlock(&writer->lock);
    return send(append, changes, err);
}

/* Its commits were never sent. The next append fills their numbers with records of no row. */
static void void_run(struct run *run, uint64_t undecided)
{
    arena_reset(&run->arena);
    run->puts = (struct changes){0};
    for (struct place place = run->first; place.number < run->first.number + run->count;
         place.number++) {
        record_put(&(struct record){place, .undecided = undecided, .time = run->time,
                                    .timestamp = run->time + 1},
                   &run->arena, &run->puts);
    }
}

void journals_release(struct journal_append *append)
{
    struct run *run = append->run;
    if (run == NULL) {
        return;
    }
    struct writer *writer = &rows_of(append)->journals->writer;
    pthread_mutex_lock(&writer->lock);
    queue_outcomes(writer, append);
    if (!run->arrived && run->first.journal == writer->next.journal) {
        void_run(run, first_undecided(writer));
        pthread_cond_broadcast(&writer->arrived);
    }
    run->released = true;
    remove_finished_runs(writer);
    pthread_mutex_unlock(&writer->lock);
}
