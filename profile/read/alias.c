#include "profile/read/alias.h"

#include "base/codec.h"
#include "base/error.h"
#include "profile/engine/coordination.h"
#include "profile/limits.h"
#include "profile/read/pending_merge.h"

enum {
    BY_KEY = 'a',
    BY_TARGET = 't',
    MOST_HOPS = 1000000, /* No merge closes a circle, but damage could. */
};

static enum facet_code damaged(const struct profile_table *table, struct facet_error *err)
{
    return error_set(err, FACET_CORRUPT, "an alias of table '%s' is damaged", table->name.data);
}

void alias_put_key(struct buffer *out, const struct alias *alias, bool by_target)
{
    buffer_add_byte(out, by_target ? BY_TARGET : BY_KEY);
    if (by_target) {
        codec_put_sized(out, alias->to_name);
        codec_put_sized(out, alias->to.row);
    }
    buffer_add(out, alias->from.row);
}

void alias_put_value(struct buffer *out, const struct alias *alias)
{
    codec_put_sized(out, alias->to_name);
    codec_put_varint(out, alias->to.table->rows->id);
    buffer_add(out, alias->to.row);
}

/* Borrows from the entry. */
static enum facet_code read_alias(const struct profile_view *view,
                                  const struct profile_table *table,
                                  const struct engine_entry *stored, struct alias *alias,
                                  struct facet_error *err)
{
    struct decoder key = {.rest = stored->row}, value = {.rest = stored->value};
    if (decode_byte(&key) == BY_TARGET) {
        decode_sized(&key);
        decode_sized(&key);
    }
    struct facet_slice name = decode_sized(&value);
    uint64_t id = decode_varint(&value);
    if (key.failed || value.failed || name.size == 0) {
        return damaged(table, err);
    }
    const struct profile_table *target = profile_view_find(view, name);
    *alias =
        (struct alias){.from = {table, key.rest},
                       .to = {target != NULL && target->rows->id == id ? target : NULL, value.rest},
                       .to_name = name};
    return FACET_OK;
}

static enum facet_code get_annex(const struct profile_view *view, struct profile_row_ref key,
                                 struct arena *arena, struct facet_slice *value,
                                 struct facet_error *err)
{
    *value = slice_make(NULL, 0);
    return key.row.size > MAX_KEY_BYTES
               ? FACET_OK
               : profile_view_get(view, key.table->rows,
                                  (struct engine_key){key.row, SLICE(ENGINE_ANNEX_ALIAS)}, arena,
                                  value, err);
}

enum facet_code alias_derive(const struct profile_view *view, struct profile_row_ref key,
                             struct facet_slice entry, struct arena *arena,
                             struct facet_slice *value, struct facet_error *err)
{
    struct facet_slice stored;
    CHECK(get_annex(view, key, arena, &stored, err));
    if (stored.data == NULL) {
        return FACET_OK;
    }
    struct decoder in = {.rest = stored};
    struct alias alias = {key, .to_name = decode_sized(&in)};
    decode_varint(&in);
    alias.to.row = in.rest;
    struct buffer wanted = {0};
    alias_put_key(&wanted, &alias, entry.size > 0 && entry.data[0] == BY_TARGET);
    if (slice_equal(buffer_slice(&wanted), entry)) {
        *value = stored;
    }
    buffer_fini(&wanted);
    return FACET_OK;
}

enum facet_code alias_get(const struct profile_view *view, struct profile_row_ref key,
                          struct arena *arena, struct alias *alias, struct facet_error *err)
{
    *alias = (struct alias){.from = key};
    if (key.table->aliases == NULL) {
        return FACET_OK;
    }
    struct engine_entry stored = {.row =
                                      arena_join(arena, slice_make(&(char){BY_KEY}, 1), key.row)};
    CHECK(profile_view_has(view, ENGINE_MULTI_ROW_COMMITS)
              ? profile_view_get(view, key.table->aliases, (struct engine_key){.row = stored.row},
                                 arena, &stored.value, err)
              : get_annex(view, key, arena, &stored.value, err));
    return stored.value.data == NULL ? FACET_OK : read_alias(view, key.table, &stored, alias, err);
}

/* Without snapshots, the end was read after the aliases that led to it, and may have been merged
 * or erased in between. Once they are seen to hold still, that would change its revision. */
static enum facet_code check_chain(const struct profile_view *view, const struct aliases *chain,
                                   size_t first, struct arena *arena, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_view later;
    profile_view_open(view->db, &later);
    for (const struct alias *hop = chain->items + first; hop < chain->items + chain->count; hop++) {
        struct alias now;
        TRY(alias_get(&later, hop->from, arena, &now, err));
        if (!slice_equal(now.to_name, hop->to_name) || !slice_equal(now.to.row, hop->to.row)) {
            TRY(error_set(err, FACET_CONFLICT, "an alias changed while it was followed"));
        }
    }
out:
    profile_view_close(&later);
    if (rc == FACET_CONFLICT && view->lookups != NULL) {
        view->lookups->outdated = true;
    }
    return rc;
}

static enum facet_code check_end(const struct profile_view *view, struct profile_row_ref end,
                                 const struct aliases *chain, size_t first, struct arena *arena,
                                 struct facet_error *err)
{
    bool followed = chain->count > first;
    if (followed || (end.table->aliases != NULL && end.row.size <= MAX_KEY_BYTES)) {
        CHECK(pending_merge_check(view, end.table, end.row, false, arena, err));
    }
    return followed ? check_chain(view, chain, first, arena, err) : FACET_OK;
}

enum facet_code alias_follow(const struct profile_view *view, struct profile_row_ref *row,
                             struct arena *arena, struct aliases *chain, struct facet_error *err)
{
    bool checks = !profile_view_has(view, ENGINE_SNAPSHOTS);
    struct aliases own = {0};
    chain = chain == NULL && checks ? &own : chain;
    size_t first = chain != NULL ? chain->count : 0;
    for (size_t hops = 0; hops < MOST_HOPS; hops++) {
        struct alias alias;
        CHECK(alias_get(view, *row, arena, &alias, err));
        if (chain != NULL && alias.to_name.size > 0) {
            *ARENA_PUSH(arena, chain->items, chain->count) = alias;
        }
        if (alias.to.table == NULL) {
            return checks ? check_end(view, *row, chain, first, arena, err) : FACET_OK;
        }
        *row = alias.to;
    }
    return damaged(row->table, err);
}

enum facet_code alias_follow_to_read(const struct profile_view *view, struct profile_row_ref *row,
                                     struct arena *arena, struct facet_error *err)
{
    const struct profile_table *asked = row->table;
    CHECK(alias_follow(view, row, arena, NULL, err));
    return row->table == asked ? FACET_OK
                               : profile_view_table(view, row->table->name, &row->table, err);
}

/* One table's aliases under a prefix of their keys. */
struct scan {
    struct buffer prefix;
    struct buffer start; /* Empty for the first. Left after the visitor's stop, or else empty. */
    alias_visitor visit;
    void *context;
};

static enum facet_code scan_table(const struct profile_view *view,
                                  const struct profile_table *table, struct scan *scan,
                                  struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct facet_slice prefix = buffer_slice(&scan->prefix), start = buffer_slice(&scan->start);
    struct buffer stop = {0};
    buffer_add(&stop, prefix);
    codec_prefix_end(&stop);
    struct profile_cursor cursor = profile_cursor_open(
        view, table->aliases,
        &(struct engine_range){.start.row = slice_starts_with(start, prefix) ? start : prefix,
                               .stop.row = buffer_slice(&stop)});
    scan->start.size = 0;
    for (struct engine_entry stored;
         scan->start.size == 0 && profile_cursor_next(&cursor, &stored);) {
        struct alias alias;
        TRY(read_alias(view, table, &stored, &alias, err));
        if (!scan->visit(scan->context, &alias)) {
            buffer_add(&scan->start, stored.row);
            buffer_add_byte(&scan->start, 0);
        }
    }
out:
    buffer_fini(&stop);
    return profile_cursor_close(&cursor, rc, err);
}

struct finding {
    struct arena *arena;
    struct aliases *found;
};

static bool keep_alias(void *context, const struct alias *alias)
{
    const struct finding *finding = context;
    struct alias *kept = ARENA_PUSH(finding->arena, finding->found->items, finding->found->count);
    *kept = (struct alias){{alias->from.table, arena_copy(finding->arena, alias->from.row)},
                           {alias->to.table, arena_copy(finding->arena, alias->to.row)},
                           arena_copy(finding->arena, alias->to_name)};
    return true;
}

enum facet_code alias_find_to(const struct profile_view *view, struct facet_slice table,
                              struct facet_slice row, bool indirect, struct arena *arena,
                              struct aliases *found, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct scan scan = {.visit = keep_alias, .context = &(struct finding){arena, found}};
    for (size_t next = found->count, first = next;; next++) {
        scan.prefix.size = 0;
        alias_put_key(&scan.prefix, &(struct alias){.to.row = row, .to_name = table}, true);
        for (size_t i = 0; i < view->table_count; i++) {
            TRY(view->tables[i]->aliases == NULL ? FACET_OK
                                                 : scan_table(view, view->tables[i], &scan, err));
        }
        while (next < found->count && found->items[next].to.table == NULL) {
            next++;
        }
        if (!indirect || next == found->count) {
            break;
        }
        table = found->items[next].from.table->name;
        row = found->items[next].from.row;
        /* Each key has one target, so a circle can only lead back to where the search began. */
        if (profile_same_row(found->items[next].from, found->items[first].to)) {
            TRY(damaged(found->items[next].from.table, err));
        }
    }
out:
    buffer_fini(&scan.prefix);
    return rc;
}

enum facet_code alias_visit(const struct profile_view *view, struct facet_slice table,
                            struct buffer *cursor, alias_visitor visit, void *context,
                            struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct scan scan = {.visit = visit, .context = context};
    struct facet_slice first, start;
    slice_split(buffer_slice(cursor), '/', &first, &start);
    const struct profile_table *holder = NULL;
    for (size_t i = 0; i < view->table_count && scan.start.size == 0; i++) {
        holder = view->tables[i];
        if (holder->aliases == NULL || slice_compare(holder->name, first) < 0) {
            continue;
        }
        bool own = slice_equal(holder->name, table);
        scan.prefix.size = 0;
        buffer_add_byte(&scan.prefix, own ? BY_KEY : BY_TARGET);
        if (!own) {
            codec_put_sized(&scan.prefix, table);
        }
        buffer_set(&scan.start, slice_equal(holder->name, first) ? start : SLICE_EMPTY);
        TRY(scan_table(view, holder, &scan, err));
    }
    cursor->size = 0;
    if (holder != NULL && scan.start.size > 0) {
        buffer_format(cursor, "%s/", holder->name.data);
        buffer_add(cursor, buffer_slice(&scan.start));
    }
out:
    buffer_fini(&scan.prefix);
    buffer_fini(&scan.start);
    return rc;
}
