/* The methods of the change feed, which docs/guides/feed.md describes. `watch` also reads a
 * segment's stream. */
#include "base/digest.h"
#include "base/error.h"
#include "coproc/segments/read.h"
#include "profile/limits.h"
#include "rpc/methods/cells.h"

enum {
    /* Roughly what a record or a change adds to a reply beside its stored bytes. With this charge
     * a page also stays within the items that one message may have. */
    ITEM_BYTES = 64,
};

static enum facet_code run_enable(struct rpc_call *call, struct facet_error *err)
{
    return feed_enable(call->store->db, call->table,
                       wire_get_int(call->params, "retention", FEED_RETENTION_UNSAID), err);
}

static enum facet_code run_disable(struct rpc_call *call, struct facet_error *err)
{
    return feed_disable(call->store->db, call->table, err);
}

static enum facet_code run_describe(struct rpc_call *call, struct facet_error *err)
{
    const struct profile_table *table = NULL;
    struct feed feed;
    CHECK(profile_view_definition(rpc_view(call), call->table, &table, err));
    bool enabled = feed_of(table, &feed);
    wire_bool(wire_key(&call->result, "enabled"), enabled);
    if (enabled) {
        wire_int(wire_key(&call->result, "retention"), feed.retention_seconds);
    }
    return FACET_OK;
}

/* In the form that `mutate` takes, so that a consumer can apply it to a copy. */
static void write_change(struct buffer *out, const struct feed_change *change)
{
    static const char *const ops[] = {[PROFILE_STEP_PUT] = "put",
                                      [PROFILE_STEP_DELETE] = "delete",
                                      [PROFILE_STEP_EXPIRE] = "expire"};
    struct wire_list map = wire_open_map(out);
    wire_text(wire_key(&map, "op"), ops[change->kind]);
    wire_bytes(wire_key(&map, "column"), change->column);
    if (change->time == change->max_time) {
        wire_int(wire_key(&map, "time"), change->time);
    } else {
        if (change->time != INT64_MIN) {
            wire_int(wire_key(&map, "since"), change->time);
        }
        if (change->max_time != INT64_MAX) {
            wire_int(wire_key(&map, "until"), change->max_time + 1);
        }
    }
    if (change->value.data != NULL) {
        wire_bytes(wire_key(&map, "value"), change->value);
    }
    if (change->newest_only) {
        wire_bool(wire_key(&map, "newest_only"), true);
    }
}

struct watching {
    struct wire_list records;
    struct facet_slice row; /* Unless it is empty, the others' records are passed over. */
};

static enum facet_code write_record(struct feed_page *page, const struct feed_record *record,
                                    struct facet_error *err)
{
    struct watching *watching = page->context;
    page->bytes -= ITEM_BYTES + (int64_t)(record->row.size + record->changes.size);
    if (watching->row.size > 0 && !slice_equal(record->row, watching->row)) {
        return FACET_OK;
    }
    struct wire_list map = wire_open_map(wire_item(&watching->records));
    wire_text(wire_key(&map, "cursor"), page->next.text);
    page->records--;
    if (page->find != NULL && record->row.size > 0) {
        struct segment_change change = segments_change_in(record);
        page->bytes -= ITEM_BYTES;
        wire_bytes(wire_key(&map, "row"), record->row);
        wire_text(wire_key(&map, "change"), change.enters ? "enter" : "leave");
        wire_int(wire_key(&map, "time"), change.time);
        return FACET_OK;
    }
    wire_int(wire_key(&map, "committed"), record->time);
    if (record->row.size == 0) {
        page->bytes -= ITEM_BYTES;
        wire_bool(wire_key(&map, "erased"), true);
        if (record->changes.size == sizeof(struct key_digest)) {
            const struct key_digest *key = (const void *)record->changes.data;
            wire_text(wire_key(&map, "salt"), digest_hex(key->salt, sizeof(key->salt)).text);
            wire_text(wire_key(&map, "digest"), digest_hex(key->hash, sizeof(key->hash)).text);
        }
        return FACET_OK;
    }
    wire_bytes(wire_key(&map, "row"), record->row);
    if ((record->flags & FEED_MORE) != 0) {
        wire_bool(wire_key(&map, "continues"), true);
    }
    if ((record->flags & FEED_ROW_GONE) != 0) {
        wire_bool(wire_key(&map, "row_gone"), true);
    }
    struct wire_list changes = wire_open_array(wire_key(&map, "changes"));
    for (struct facet_slice rest = record->changes; rest.size > 0; page->bytes -= ITEM_BYTES) {
        struct feed_change change;
        CHECK(feed_next_live_change(page, &rest, &change, err));
        write_change(wire_item(&changes), &change);
    }
    return FACET_OK;
}

/* A call that waits runs again, and must then go on from where its first run began. */
static enum facet_code read_or_wait(struct rpc_call *call, struct feed_page *page,
                                    struct facet_error *err)
{
    int64_t wait_ms = wire_get_int(call->params, "wait", 0), wanted = page->records;
    if (wait_ms < 0) {
        return error_set(err, FACET_INVALID, "the wait is in milliseconds, and cannot be negative");
    }
    CHECK(limit_check("the wait in milliseconds", (uint64_t)wait_ms, "max_watch_wait_ms",
                      MAX_WATCH_WAIT_MS, err));
    struct rpc_wait *wait = wait_ms > 0 ? call->caller->wait : NULL;
    if (wait != NULL && wait->waiter.deadline_us != 0) {
        page->after = slice_of(wait->after.text);
    } else if (wait != NULL) {
        wait->waiter.deadline_us = clock_steady_us() + wait_ms * 1000;
    }
    CHECK(feed_read(call->store->db, call->table, page, err));
    page->more |= page->behind;
    if (wait != NULL && page->records == wanted && !page->more &&
        clock_steady_us() < wait->waiter.deadline_us) {
        wait->asked = true;
        wait->after = page->next;
        wait->waiter.seen = page->seen;
    }
    return FACET_OK;
}

static enum facet_code run_watch(struct rpc_call *call, struct facet_error *err)
{
    struct watching watching = {wire_open_array(wire_key(&call->result, "records")),
                                wire_get_bytes(call->params, "row")};
    struct feed_page page = {.after = wire_get_bytes(call->params, "after"),
                             .oldest = wire_get_bool(call->params, "oldest"),
                             .records = INT64_MAX,
                             .bytes = rpc_page_budgets(call).bytes,
                             .emit = write_record,
                             .context = &watching};
    CHECK(wire_member(call->params, "row") == NULL ? FACET_OK : limit_check_row(watching.row, err));
    CHECK(rpc_positive(call->params, "limit", &page.records, err));
    /* Taking it for "from now on" would hide a gap from a consumer that has lost its cursor. */
    if (page.after.size == 0 && wire_member(call->params, "after") != NULL) {
        return error_set(err, FACET_INVALID, "the cursor is empty");
    }
    if (wire_member(call->params, "segment") != NULL) {
        page.find = segments_find_stream;
        page.name = wire_get_bytes(call->params, "segment");
    }
    CHECK(read_or_wait(call, &page, err));
    wire_text(wire_key(&call->result, "after"), page.next.text);
    wire_bool(wire_key(&call->result, "more"), page.more);
    return FACET_OK;
}

static const struct rpc_param enable_params[] = {
    RPC_TABLE_PARAM,
    {"retention", RPC_INT,
     .help = "How many seconds a record is kept. Left out, a feed keeps its own, and a new one "
             "gets 7 days."},
    {0},
};

static const struct rpc_param watch_params[] = {
    RPC_TABLE_PARAM,
    {"segment", RPC_BYTES, .help = "Read this segment's enters and leaves, not the change feed."},
    {"row", RPC_BYTES, .help = "Only the records that have this key. A page may then have none."},
    {"after", RPC_BYTES, .help = "A record's cursor, or the `after` of the last result."},
    {"oldest", RPC_BOOL, .help = "Without `after`, begin with the oldest record, not at the end."},
    {"limit", RPC_INT, .help = "The most records for this page."},
    {"wait", RPC_INT,
     .help = "If there is no record yet, wait up to so many milliseconds for one."},
    {0},
};

#define CHANGE                                                                                     \
    "Change={op:'put'|'delete'|'expire' column:bytes time?:int since?:int until?:int "             \
    "value?:bytes newest_only?:bool}"
#define RECORD                                                                                     \
    "FeedRecord={cursor:text committed?:int row?:bytes changes?:[" CHANGE "] continues?:bool "     \
    "row_gone?:bool erased?:bool salt?:text digest?:text change?:'enter'|'leave' time?:int}"

const struct rpc_method rpc_feed_methods[] = {
    {"enable_feed", run_enable, enable_params, RPC_ADMIN, .writes = true,
     .help = "Start a table's change feed, or change its retention."},
    {"disable_feed", run_disable, rpc_table_params, RPC_ADMIN, .writes = true,
     .help = "Stop a table's change feed and remove its records."},
    {"describe_feed", run_describe, rpc_table_params, RPC_READ,
     .help = "Tell whether a table has a change feed, and its retention.",
     .result = "enabled:bool retention?:int"},
    {"watch", run_watch, watch_params, RPC_READ,
     .help = "Read a page of a table's change feed or a segment's stream, in commit order.",
     .result = "records:[" RECORD "] after:text more:bool"},
    {0},
};
