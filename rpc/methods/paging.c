#include "rpc/methods/paging.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/held_views.h"
#include "profile/journal.h"
#include "rpc/methods/cells.h"

/* No varint begins so, and therefore no cursor that lacks the fields below. */
#define MARK SLICE("\x80\0")

/* After the mark: three varints, and the read's own cursor. */
struct cursor {
    uint64_t rows_space; /* Truncating a table gives it another. */
    uint64_t held;       /* A view, or 0. */
    bool split;          /* The page before returned a part of a row. */
    struct facet_slice own;
};

static struct cursor cursor_of(const struct rpc_call *call)
{
    struct cursor plain = {.own = wire_get_bytes(call->params, "cursor")}, cursor;
    if (!slice_starts_with(plain.own, MARK)) {
        return plain;
    }
    struct decoder in = {.rest = slice_after(plain.own, MARK.size)};
    cursor.rows_space = decode_varint(&in);
    cursor.held = decode_varint(&in);
    cursor.split = decode_varint(&in) != 0;
    cursor.own = in.rest;
    return in.failed || in.rest.size == 0 ? plain : cursor;
}

/* A caller that sets the size of its pages takes rows in parts on purpose. */
static bool takes_parts(const struct rpc_call *call)
{
    return wire_member(call->params, "page_cells") != NULL ||
           wire_member(call->params, "page_work") != NULL;
}

static bool wants_whole_rows(const struct rpc_call *call)
{
    return wire_member(call->params, "strict") == NULL && !takes_parts(call);
}

static enum facet_code snapshot_has_ended(const char *besides, struct facet_error *err)
{
    return error_set(
        err, FACET_GONE,
        "the snapshot was ended by an erasure, a restart, %s%d idle minutes or %d later "
        "snapshots; read again from the start",
        besides, HELD_VIEW_IDLE_MS / 60000, MAX_HELD_VIEWS);
}

/* Without snapshots, the pages still leave out the same merges, so each person is in one row. */
static enum facet_code share_pin(const struct profile_view *view, const struct profile_table *table,
                                 const struct cursor *cursor, struct facet_error *err)
{
    enum facet_code rc = cursor->own.size == 0 || profile_view_resume_pin(view, table, cursor->held)
                             ? profile_view_pin_merges(view, table, err)
                             : FACET_GONE;
    return rc == FACET_GONE
               ? snapshot_has_ended(
                     "a change of server, the table's first merge, too many merges, ", err)
               : rc;
}

enum facet_code rpc_paging_open(struct rpc_call *call, struct facet_slice name,
                                const struct profile_table **table, struct facet_error *err)
{
    struct profile_view *view = &call->view;
    struct cursor cursor = cursor_of(call);
    bool snapshot = wire_get_bool(call->params, "snapshot");
    if (cursor.held == 0 || !profile_view_resume(call->store->db, cursor.held, view)) {
        profile_view_open(call->store->db, view);
        if (cursor.own.size > 0 && profile_view_has(view, ENGINE_SNAPSHOTS) && snapshot) {
            return snapshot_has_ended("", err);
        }
    }
    CHECK(profile_view_table(view, name, table, err));
    if (cursor.rows_space != 0 && cursor.rows_space != (*table)->rows->id) {
        return error_set(
            err, FACET_CONFLICT,
            "table '%s' was truncated or replaced between pages; read again from the start",
            SHOWN(name));
    }
    /* Each page pins the entries anew, so `by` may name a row as it is after a merge. */
    bool shares = snapshot && wire_member(call->params, "by") == NULL;
    return shares && profile_view_meets_merges(view, *table) ? share_pin(view, *table, &cursor, err)
                                                             : FACET_OK;
}

enum facet_code rpc_paging_page(const struct rpc_call *call, struct profile_page *page,
                                struct facet_error *err)
{
    CHECK(rpc_page(call, page, err));
    struct cursor cursor = cursor_of(call);
    page->after = cursor.own.size > 0 ? cursor.own : page->after;
    /* In a held view no row changes, so this objects only where there is none. */
    page->strict |=
        cursor.split && (wants_whole_rows(call) || wire_get_bool(call->params, "snapshot"));
    page->spares_room = !takes_parts(call);
    return FACET_OK;
}

void rpc_paging_end(struct rpc_call *call, const struct profile_table *table,
                    const struct profile_page *page)
{
    bool snapshot = wire_get_bool(call->params, "snapshot");
    uint64_t held = cursor_of(call).held;
    /* A snapshot keeps its id, so that a page whose reply was lost can be asked for again. */
    if (held != 0 && (!snapshot || page->next.size == 0)) {
        profile_view_let_go(call->store->db, held);
        held = 0;
    }
    if (page->next.size == 0) {
        rpc_end_page(call, page);
        return;
    }
    if (held == 0 && (snapshot || ((page->split || page->holds_view) && wants_whole_rows(call)))) {
        held = profile_view_hold(&call->view, snapshot);
    }
    struct buffer cursor = {0};
    buffer_add(&cursor, MARK);
    codec_put_varint(&cursor, table->rows->id);
    codec_put_varint(&cursor, held);
    codec_put_varint(&cursor, page->split);
    buffer_add(&cursor, page->next);
    rpc_write_cursor(call, buffer_slice(&cursor));
    buffer_fini(&cursor);
}
