/* Opening the engine, and its table of operations. */
#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"
#include "profile/engine/hbase/apart.h"
#include "profile/engine/hbase/entries.h"
#include "profile/engine/hbase/format.h"
#include "profile/engine/hbase/journal.h"
#include "profile/engine/hbase/passes.h"
#include "profile/engine/hbase/schema.h"
#include "profile/engine/hbase/spaces.h"
#include "profile/engine/hbase/traces.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    BACKGROUND_CONNECTIONS = 12,
};

static void close_engine(struct engine *engine)
{
    struct hbase *hbase = hbase_of(engine);
    lease_close(hbase->lease);
    garbage_free(hbase->garbage);
    gateway_close(hbase->gateway);
    gateway_close(hbase->background);
    free(hbase);
}

static void leave_to_tend(struct engine *engine)
{
    (void)engine;
}

static struct engine_snapshot *no_snapshot(struct engine *engine)
{
    (void)engine;
    return NULL;
}

static enum facet_code get(struct engine *engine, struct engine_snapshot *session,
                           struct engine_space *space, struct engine_key key, struct arena *arena,
                           struct facet_slice *value, struct facet_error *err)
{
    *value = slice_make(NULL, 0);
    if (scope_is_overdue()) {
        return scope_overdue_error(err);
    }
    if (space->kind == SPACE_META && !slice_starts_with(key.row, SLICE(ENGINE_META_BULK))) {
        return schema_get(hbase_of(engine), key.row, arena, value, err);
    }
    if (space->kind == SPACE_ENTRIES || space->kind == SPACE_META) {
        return entries_get(session, space, key.row, arena, value, err);
    }
    return key.row.size == 0 ? FACET_OK : images_get(session, space, key, arena, value, err);
}

static enum facet_code already_durable(struct engine *engine, struct facet_error *err)
{
    (void)engine, (void)err;
    return FACET_OK;
}

/* Only the count of row numbers is known: Thrift tells no sizes. */
static void space_stats(struct engine *engine, struct engine_space *space,
                        struct engine_space_stats *stats)
{
    *stats = (struct engine_space_stats){0};
    if (space->layout == ENGINE_FLAT) {
        stats->estimated_entries = spaces_numbers_taken(hbase_of(engine), space);
    }
}

static void stats(struct engine *engine, struct engine_stats *stats)
{
    *stats =
        (struct engine_stats){.round_trips = gateway_stats(hbase_of(engine)->gateway).round_trips};
}

static const struct engine_ops ops = {
    .close = close_engine,
    .space_open = spaces_open,
    .space_close = spaces_close,
    .destroy_unopened = leave_to_tend,
    .snapshot_take = no_snapshot,
    .snapshot_release = session_close,
    .get = get,
    .cursor_open = cursor_open,
    .cursor_seek = cursor_seek,
    .cursor_next = cursor_next,
    .cursor_close = cursor_close,
    .commit = schema_commit,
    .sync = already_durable,
    .tend = garbage_collect,
    .space_stats = space_stats,
    .stats = stats,
};

static bool session_is_stale(const struct engine_snapshot *session)
{
    return session->stale;
}

static int64_t now_ms(struct engine *engine)
{
    return hbase_of(engine)->clock_offset + clock_uptime_ms((struct clock){0});
}

static const struct engine_coordination coordination = {
    .space_assign = spaces_assign,
    .next_number = spaces_next_number,
    .revision = images_revision,
    .session_open = session_open,
    .session_is_stale = session_is_stale,
    .want = session_want,
    .expect = session_expect,
    .commit_rows = commit_rows,
    .write_bulk = entries_write_bulk,
    .load = entries_load,
    .put_apart = apart_put,
    .swap_apart = apart_swap,
    .fence = passes_fence,
    .clear_doubts = traces_clear_doubts,
    .remove_keys = traces_remove_keys,
    .remove_dropped = garbage_collect_all,
    .name_tables = traces_name_tables,
    .sweep = passes_sweep,
    .schema_read = schema_read,
    .schema_adopt = lease_adopt,
    .schema_changed = lease_await_change,
    .schema_await = lease_await_agreement,
    .lock = schema_lock,
    .unlock = schema_unlock,
    .lease = lease_id,
    .lease_is_held = lease_is_held,
    .leads = lease_leads,
    .lease_ms = lease_length_ms,
    .now_ms = now_ms,
};

static enum facet_code check_namespace(const char *name, struct facet_error *err)
{
    size_t size = 0;
    while (isalnum((unsigned char)name[size]) || name[size] == '_') {
        size++;
    }
    if (size == 0 || size > NAMESPACE_BYTES || name[size] != '\0') {
        return error_set(err, FACET_INVALID,
                         "'%s' is no namespace name: use 1 to %d letters, digits and _",
                         SHOWN(slice_of(name)), NAMESPACE_BYTES);
    }
    return FACET_OK;
}

/* A cell without a timestamp takes the region server's. */
static enum facet_code read_clock(struct hbase *hbase, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct gateway_column column = {SLICE(META_FAMILY), hbase_u64(&arena, hbase->writer)};
    struct gateway_change change = {
        GATEWAY_PUT, SLICE("clock"), {column.family, column.qualifier, SLICE_EMPTY, GATEWAY_NOW}};
    struct gateway_get get = {change.row, {.columns = &column, .column_count = 1}, 0};
    struct gateway_row row;
    TRY(gateway_write(hbase->background, hbase->meta.text, &change, 1, true, err));
    int64_t uptime = clock_uptime_ms((struct clock){0});
    TRY(gateway_get(hbase->background, hbase->meta.text, &get, &arena, &row, err));
    TRY(row.count == 1 ? FACET_OK : error_set(err, FACET_IO, "a cell that was put is missing"));
    hbase->clock_offset = row.cells[0].timestamp - uptime;
    change.action = GATEWAY_DELETE;
    rc = gateway_write(hbase->background, hbase->meta.text, &change, 1, true, err);
out:
    arena_fini(&arena);
    return hbase_outcome(rc, err);
}

static enum facet_code connect_engine(struct hbase *hbase, const struct hbase_options *options,
                                      struct facet_error *err)
{
    CHECK(check_namespace(options->name_space, err));
    if (sodium_init() < 0) {
        return error_set(err, FACET_IO, "cannot start libsodium");
    }
    randombytes_buf(&hbase->writer, sizeof(hbase->writer));
    snprintf(hbase->name_space, sizeof(hbase->name_space), "%s", options->name_space);
    snprintf(hbase->meta.text, sizeof(hbase->meta.text), "%s:meta", hbase->name_space);
    struct gateway_options resending = options->gateway;
    resending.resends = true;
    CHECK(gateway_open(&resending, &hbase->gateway, err));
    resending.connections = BACKGROUND_CONNECTIONS;
    CHECK(gateway_open(&resending, &hbase->background, err));
    CHECK(hbase_outcome(gateway_ping(hbase->gateway, err), err));
    CHECK(schema_prepare(hbase, err));
    CHECK(read_clock(hbase, err));
    CHECK(lease_open(options, hbase->meta.text, hbase->engine.patience_us, &hbase->lease, err));
    return format_upgrade(hbase, err);
}

enum facet_code hbase_open(const struct hbase_options *options, struct engine **engine,
                           struct facet_error *err)
{
    struct hbase *hbase = memory_zeroed(1, sizeof(*hbase));
    int64_t timeout_ms = options->gateway.timeout_ms;
    hbase->engine =
        (struct engine){.name = "HBase",
                        .capabilities = ENGINE_REGIONS | ENGINE_FAILOVER | ENGINE_JOURNALS,
                        .ops = &ops,
                        .coordination = &coordination,
                        .journals = &journals_operations,
                        .patience_us = (timeout_ms > 0 ? timeout_ms : DEFAULT_TIMEOUT_MS) * 1000,
                        .read_only = options->read_only};
    pthread_mutex_init(&hbase->spaces_lock, NULL);
    pthread_mutex_init(&hbase->garbage_lock, NULL);
    pthread_mutex_init(&hbase->replay_lock, NULL);
    enum facet_code rc = connect_engine(hbase, options, err);
    if (rc != FACET_OK) {
        close_engine(&hbase->engine);
        return rc;
    }
    *engine = &hbase->engine;
    return FACET_OK;
}
