/* The space's *head* says how far the journals are published, and changes only by a swap. Two reads
 * of the journals may differ in order, so each attempt has positions of its own:
 *
 *   1. Read the head, and the journals from its cursor.
 *   2. Swap the head for one that reserves positions.
 *   3. Write the records there. Readers stop before them.
 *   4. Swap the head for one with the new cursor and end.
 *
 * An attempt that takes too long is revoked: a swap makes its last step fail, and its positions are
 * emptied for good. docs/internals/storage-format.md draws the bytes. */
#include "coproc/feed/publish.h"

#include "base/error.h"
#include "coproc/feed/record.h"
#include "profile/journal.h"
#include "profile/write/apart.h"

#include <sodium.h>
#include <unistd.h>

enum {
    NOTE_TAG = 'p',
    COMMITS_AN_ATTEMPT = 8192,
    BYTES_AN_ATTEMPT = 4 * 1024 * 1024,
    LARGE_RECORD_BYTES = 16 * 1024,
    ATTEMPT_MS = 2000, /* Doubled after each that was revoked, lest none ever be in time. */
    MOST_DOUBLINGS = 5,
    BRIEFLY_US = 250000,
    POLL_US = 5000,
    CLOCK_SLACK_MS = 1000,
};

struct head {
    struct facet_slice stored; /* A NULL pointer until the first attempt. */
    uint64_t version;
    uint64_t caught_up; /* 1 more than the version that an attempt began from and left nothing. */
    uint64_t revoked;   /* Attempts, since the last that succeeded. */
    struct feed_published published;
    struct facet_slice cursor;

    /* The attempt under way: */
    uint64_t first;
    struct facet_slice streams; /* A varint for each of its positions. Empty if there is none. */
    int64_t deadline_ms;
};

struct attempt {
    const struct profile_view *view;
    const struct feed *feed;
    struct arena arena;
    struct head head;

    struct engine_tail tail;
    struct buffer streams;
    struct engine_entry *records;
    size_t count, commits, bytes;
    bool done;
};

void feed_note_record(struct profile_txn *txn, const struct feed *feed, struct facet_slice value)
{
    uint32_t stream = htobe32(feed->stream);
    profile_txn_note(txn, NOTE_TAG, feed->records, slice_make(&stream, sizeof(stream)), value);
}

/* The head */

static enum facet_code read_head(struct attempt *attempt, struct facet_error *err)
{
    struct head *head = &attempt->head;
    *head = (struct head){.published.end = 1};
    CHECK(profile_view_get(attempt->view, attempt->feed->records,
                           (struct engine_key){.row = SLICE_EMPTY}, &attempt->arena, &head->stored,
                           err));
    if (head->stored.data == NULL) {
        return FACET_OK;
    }
    struct decoder in = {.rest = head->stored};
    decode_u64(&in);
    head->version = decode_varint(&in);
    head->caught_up = decode_varint(&in);
    head->revoked = decode_varint(&in);
    head->published.end = decode_varint(&in);
    head->published.large_end = decode_varint(&in);
    head->published.largest = decode_varint(&in);
    head->cursor = decode_sized(&in);
    head->first = decode_varint(&in);
    head->streams = decode_sized(&in);
    head->deadline_ms = decode_i64(&in);
    return decode_done(&in) && head->published.end > 0
               ? FACET_OK
               : error_set(err, FACET_CORRUPT, "the head of a change feed is damaged");
}

enum facet_code feed_journal_cursor(const struct profile_view *view, struct profile_space *records,
                                    struct arena *arena, struct facet_slice *cursor,
                                    struct facet_error *err)
{
    struct attempt look = {view, .feed = &(struct feed){.records = records}};
    enum facet_code rc = read_head(&look, err);
    *cursor = look.head.cursor.size > 0 ? arena_copy(arena, look.head.cursor) : SLICE_EMPTY;
    arena_fini(&look.arena);
    return rc;
}

/* Leaves `attempt->head` alone unless it has swapped it. */
static enum facet_code swap_head(struct attempt *attempt, struct head next, bool *swapped,
                                 struct facet_error *err)
{
    uint64_t nonce = 0; /* Two servers may otherwise write the same bytes. */
    randombytes_buf(&nonce, sizeof(nonce));
    struct buffer out = {0};
    codec_put_u64(&out, nonce);
    codec_put_varint(&out, ++next.version);
    codec_put_varint(&out, next.caught_up);
    codec_put_varint(&out, next.revoked);
    codec_put_varint(&out, next.published.end);
    codec_put_varint(&out, next.published.large_end);
    codec_put_varint(&out, next.published.largest);
    codec_put_sized(&out, next.cursor);
    codec_put_varint(&out, next.first);
    codec_put_sized(&out, next.streams);
    codec_put_i64(&out, next.deadline_ms);
    next.stored = arena_copy(&attempt->arena, buffer_slice(&out));
    buffer_fini(&out);
    CHECK(profile_swap_apart(attempt->view, attempt->feed->records,
                             &(struct engine_entry){SLICE_EMPTY, .value = next.stored},
                             attempt->head.stored, (int64_t)next.version, swapped, err));
    attempt->head = *swapped ? next : attempt->head;
    return FACET_OK;
}

/* Swaps in a head that reserves `streams` from `first` on, and if it can, writes the attempt's
 * records there. *next is then that head without the reservation. */
static enum facet_code fill(struct attempt *attempt, struct head *next, int64_t rank, bool *filled,
                            struct facet_error *err)
{
    uint64_t doublings = next->revoked < MOST_DOUBLINGS ? next->revoked : MOST_DOUBLINGS;
    next->deadline_ms = profile_shared_now(attempt->view) + (ATTEMPT_MS << doublings);
    CHECK(swap_head(attempt, *next, filled, err));
    if (!*filled) {
        return FACET_OK;
    }
    struct decoder streams = {.rest = next->streams};
    for (size_t i = 0; i < attempt->count; i++) {
        struct feed stream = {.stream = (uint32_t)decode_varint(&streams)};
        attempt->records[i].row =
            feed_key(&stream, next->first + i, ARENA_NEW(&attempt->arena, struct feed_key, 1));
    }
    *next = attempt->head;
    next->published.end = next->first + attempt->count;
    next->streams = SLICE_EMPTY;
    return profile_put_apart(attempt->view, attempt->feed->records, attempt->records,
                             attempt->count, rank, err);
}

/* The removals outrank its records, should those still arrive. */
static enum facet_code revoke_attempt(struct attempt *attempt, struct facet_error *err)
{
    struct head next = attempt->head;
    for (struct decoder in = {.rest = next.streams}; in.rest.size > 0 && !in.failed;) {
        decode_varint(&in);
        *ARENA_PUSH(&attempt->arena, attempt->records, attempt->count) = (struct engine_entry){0};
    }
    bool ours = false;
    next.revoked++;
    CHECK(fill(attempt, &next, profile_shared_now(attempt->view), &ours, err));
    return ours ? swap_head(attempt, next, &ours, err) : FACET_OK;
}

/* An attempt */

static enum facet_code take_notes(struct engine_tail *tail, const struct engine_record *commit,
                                  struct facet_error *err)
{
    (void)err;
    struct attempt *attempt = tail->context;
    for (size_t i = 0; i < commit->note_count; i++) {
        const struct engine_note *note = &commit->notes[i];
        if (note->tag == NOTE_TAG && note->space == attempt->feed->records->id) {
            codec_put_varint(&attempt->streams, decode_u32(&(struct decoder){.rest = note->key}));
            struct facet_slice value = arena_copy(&attempt->arena, note->value);
            *ARENA_PUSH(&attempt->arena, attempt->records, attempt->count) =
                (struct engine_entry){.value = value};
            attempt->bytes += value.size;
        }
    }
    tail->full = ++attempt->commits >= COMMITS_AN_ATTEMPT || attempt->bytes >= BYTES_AN_ATTEMPT;
    return FACET_OK;
}

static void note_large(const struct attempt *attempt, struct feed_published *published)
{
    for (size_t i = 0; i < attempt->count; i++) {
        size_t size = attempt->records[i].value.size;
        if (size > LARGE_RECORD_BYTES) {
            published->large_end = published->end;
            published->largest = size > published->largest ? size : published->largest;
        }
    }
}

/* A trim passes a cursor only if the head has moved on since, or if it began before the feed did.
 * Then it took none of the feed's records, and nothing has been published. */
static enum facet_code recover_from_trim(struct attempt *attempt, struct facet_error *err)
{
    struct head next = attempt->head;
    if (next.published.end == 1) {
        next.cursor = SLICE_EMPTY;
        return swap_head(attempt, next, &(bool){false}, err);
    }
    struct facet_error gone = *err;
    CHECK(read_head(attempt, err));
    *err = gone;
    return attempt->head.version != next.version ? FACET_OK : gone.code;
}

/* Sets `done` if it has published all that the journals show. */
static enum facet_code make_attempt(struct attempt *attempt, struct facet_error *err)
{
    struct engine_tail *tail = &attempt->tail;
    struct head next = attempt->head;
    uint64_t base = next.version;
    buffer_set(&tail->cursor, next.cursor);
    if (profile_journal_read(attempt->view, attempt->feed->table, tail, err) != FACET_OK) {
        error_wrap(err, "cannot publish the feed");
        return err->code == FACET_GONE ? recover_from_trim(attempt, err) : err->code;
    }
    bool ours = true;
    if (attempt->count > 0) {
        uint64_t least = feed_position_at(attempt->view->now);
        next.first = least > next.published.end ? least : next.published.end;
        next.streams = buffer_slice(&attempt->streams);
        CHECK(fill(attempt, &next, FEED_RANK_RECORD, &ours, err));
        note_large(attempt, &next.published);
    }
    if (ours && !slice_equal(next.cursor, buffer_slice(&tail->cursor))) {
        next.cursor = buffer_slice(&tail->cursor);
        next.caught_up = tail->more ? next.caught_up : base + 1;
        next.revoked = 0;
        CHECK(swap_head(attempt, next, &ours, err));
    }
    attempt->done = !tail->more && (ours || attempt->count == 0);
    return FACET_OK;
}

/* Publishing */

struct goal {
    enum feed_effort effort;
    int64_t began_ms;
    uint64_t first_version; /* The head's when it began. */
    bool began, reached;
};

static enum facet_code take_step(struct attempt *attempt, struct goal *goal,
                                 struct facet_error *err)
{
    const struct head *head = &attempt->head;
    CHECK(read_head(attempt, err));
    goal->first_version = goal->began ? goal->first_version : head->version;
    goal->began = true;
    /* An attempt that began from a later head has read the journals after this call began. */
    goal->reached = goal->effort == FEED_LOOK ||
                    (goal->effort == FEED_BRIEFLY && head->caught_up > goal->first_version + 1);
    if (goal->reached) {
        return FACET_OK;
    }
    if (head->streams.size > 0 && profile_shared_now(attempt->view) > head->deadline_ms) {
        return revoke_attempt(attempt, err);
    }
    CHECK(head->streams.size == 0 ? make_attempt(attempt, err) : FACET_OK);
    int64_t held_since = attempt->tail.held_since;
    goal->reached = attempt->done && (goal->effort == FEED_BRIEFLY || held_since == 0 ||
                                      held_since > goal->began_ms + CLOCK_SLACK_MS);
    if (!goal->reached && !attempt->tail.more) {
        usleep(POLL_US);
    }
    return FACET_OK;
}

enum facet_code feed_publish(const struct profile_view *view, struct feed *feed,
                             enum feed_effort effort, struct facet_error *err)
{
    if (!feed_is_shared(view)) {
        return FACET_OK;
    }
    enum facet_code rc = FACET_OK;
    const struct engine *engine = profile_engine(view->db);
    struct goal goal = {engine->read_only ? FEED_LOOK : effort,
                        .began_ms = profile_shared_now(view)};
    int64_t deadline_us =
        clock_steady_us() + (effort == FEED_WHOLLY ? engine->patience_us : BRIEFLY_US);
    do {
        struct attempt attempt = {view, .feed = feed};
        attempt.tail =
            (struct engine_tail){.oldest = true, .visit = take_notes, .context = &attempt};
        rc = take_step(&attempt, &goal, err);
        feed->published = attempt.head.published;
        buffer_fini(&attempt.tail.cursor);
        buffer_fini(&attempt.streams);
        arena_fini(&attempt.arena);
    } while (rc == FACET_OK && !goal.reached && clock_steady_us() < deadline_us);
    feed->published.behind = !goal.reached;
    return rc == FACET_OK && !goal.reached && effort == FEED_WHOLLY
               ? error_set(err, FACET_BUSY, "the feed is too far behind its table; try again")
               : rc;
}
