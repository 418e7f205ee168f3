/* The versions of several columns, merged by time.
 *
 * A row may have more columns than cursors can be open, so each page visits the columns in turn
 * and keeps the best versions seen so far. Once those fill a page, the worst of them cuts every
 * further column short. */
#include "base/error.h"
#include "profile/limits.h"
#include "profile/read/column_walk.h"
#include "profile/read/position.h"

#include <stdlib.h>

enum {
    KEPT_VALUE_BYTES = 256
}; /* A longer value is read again when it is emitted. */

struct candidate {
    const struct profile_family *family;
    struct facet_slice qualifier;
    struct profile_version version;
    bool is_head;
};

struct merge {
    const struct profile_view *view;
    const struct profile_select *select;
    const struct position *from;
    size_t wanted; /* A page's cells, and one more to say where the next begins. */

    struct arena arena;
    struct candidate *kept;
    size_t count;
    bool full; /* kept[wanted - 1] is the worst that can still be of use. */
};

static int compare_columns(struct facet_slice family, struct facet_slice qualifier,
                           const struct candidate *other)
{
    int order = slice_compare(family, other->family->name);
    return order != 0 ? order : slice_compare(qualifier, other->qualifier);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order =
        a->version.time == b->version.time ? compare_columns(a->family->name, a->qualifier, b) : 0;
    return order != 0 ? order : record_compare_versions(&a->version, &b->version);
}

static void keep(struct merge *merge, struct candidate candidate)
{
    struct profile_version *version = &candidate.version;
    bool keeps_value = version->value.data != NULL && version->size <= KEPT_VALUE_BYTES;
    candidate.qualifier = arena_copy(&merge->arena, candidate.qualifier);
    version->tie = arena_copy(&merge->arena, version->tie);
    version->value =
        keeps_value ? arena_copy(&merge->arena, version->value) : (struct facet_slice){0};
    *ARENA_PUSH(&merge->arena, merge->kept, merge->count) = candidate;
}

static void keep_only_the_best(struct merge *merge)
{
    struct merge before = *merge;
    qsort(before.kept, before.count, sizeof(*before.kept), compare_candidates);
    merge->arena = (struct arena){0};
    merge->kept = NULL;
    merge->count = 0;
    merge->full = true;
    for (size_t i = 0; i < merge->wanted; i++) {
        keep(merge, before.kept[i]);
    }
    arena_fini(&before.arena);
}

/* False if earlier pages had all that the column holds. */
static bool skip_earlier_pages(const struct position *from, const struct candidate *column,
                               struct version_range *range)
{
    if (!from->inside_row) {
        return true;
    }
    int order = compare_columns(from->family, from->qualifier, column);
    range->newest =
        order == 0 ? from->version : (struct profile_version){.time = from->version.time};
    return order <= 0 || !__builtin_sub_overflow(from->version.time, 1, &range->newest.time);
}

static enum facet_code collect(void *context, const struct column_visit *column, bool *done,
                               struct facet_error *err)
{
    (void)done;
    struct merge *merge = context;
    struct candidate next = {column->address.family, column->address.qualifier, {0}, false};
    struct version_walk walk = column_versions(merge->view, column, merge->select);
    bool any = skip_earlier_pages(merge->from, &next, &walk.range);
    for (size_t taken = 0;
         any && taken < merge->wanted && version_walk_next(&walk, &next.version, err); taken++) {
        if (merge->full && compare_candidates(&next, &merge->kept[merge->wanted - 1]) > 0) {
            break;
        }
        next.is_head = record_compare_versions(&next.version, &column->head.newest) == 0;
        keep(merge, next);
        if (merge->count / 2 >= merge->wanted) {
            keep_only_the_best(merge);
        }
    }
    return version_walk_close(&walk, FACET_OK, err);
}

static enum facet_code reload(const struct profile_view *view, struct facet_slice row,
                              struct candidate *candidate, struct arena *arena,
                              struct facet_error *err)
{
    const struct profile_family *family = candidate->family;
    struct profile_version *version = &candidate->version;
    if (version->in_mob || version->value.data != NULL) {
        return profile_load_value(view, family, row, candidate->qualifier, version, arena, err);
    }
    if (candidate->is_head) {
        struct profile_cell cell;
        CHECK(profile_get_cell(view, family, row, candidate->qualifier, arena, &cell, err));
        version->value = cell.value;
        return FACET_OK;
    }
    struct buffer encoded = {0};
    record_put_version_key(&encoded, candidate->qualifier, version->time, version->tie);
    struct facet_slice key = arena_copy(arena, buffer_slice(&encoded)), record;
    buffer_fini(&encoded);
    CHECK(profile_view_get(view, family->history, (struct engine_key){row, key}, arena, &record,
                           err));
    return record_version(key, record, version, err);
}

static enum facet_code emit(const struct merge *merge, struct facet_slice row,
                            struct candidate candidate, struct profile_page *page,
                            struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena scratch = {0};
    if (!merge->select->keys_only) {
        TRY(reload(merge->view, row, &candidate, &scratch, err));
    }
    rc = profile_page_emit(page,
                           &(struct profile_cell){.row = row,
                                                  .family = candidate.family,
                                                  .qualifier = candidate.qualifier,
                                                  .time = candidate.version.time,
                                                  .value = merge->select->keys_only
                                                               ? SLICE_EMPTY
                                                               : candidate.version.value,
                                                  .size = candidate.version.size,
                                                  .in_mob = candidate.version.in_mob},
                           err);
out:
    arena_fini(&scratch);
    return rc;
}

/* Emits up to one merge's worth of cells and moves `at` on; `inside_row` says if more follow. */
static enum facet_code read_stretch(struct column_walk *columns,
                                    const struct profile_select *select, uint64_t limit,
                                    struct position *at, struct profile_page *page,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    uint64_t most = page->cells < MAX_PAGE_CELLS ? (uint64_t)page->cells : MAX_PAGE_CELLS;
    if (limit > 0 && limit - at->progress.cells < most) {
        most = limit - at->progress.cells;
    }
    struct merge merge = {.view = columns->view, .select = select, .from = at, .wanted = most + 1};
    TRY(column_walk_row(columns, at->row, SLICE_EMPTY, SLICE_EMPTY, collect, &merge, err));
    if (merge.count > 1) {
        qsort(merge.kept, merge.count, sizeof(*merge.kept), compare_candidates);
    }
    size_t emitted = 0;
    for (; emitted < merge.count && emitted < most && !profile_page_full(page); emitted++) {
        TRY(emit(&merge, at->row, merge.kept[emitted], page, err));
    }
    at->progress.cells += emitted;
    at->inside_row = emitted < merge.count;
    if (at->inside_row) {
        const struct candidate *next = &merge.kept[emitted];
        at->family = next->family->name;
        at->qualifier = arena_copy(page->arena, next->qualifier);
        at->version.time = next->version.time;
        at->version.tie = arena_copy(page->arena, next->version.tie);
    }
out:
    arena_fini(&merge.arena);
    return rc;
}

enum facet_code profile_history(const struct profile_view *view, const struct profile_table *table,
                                struct facet_slice row, const struct profile_select *select,
                                uint64_t limit, struct profile_page *page, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct column_walk columns;
    struct position at;
    page->next = SLICE_EMPTY;
    CHECK(limit_check_row(row, err));
    CHECK(position_decode(page->after, &at, err));
    if (page->after.size > 0 && !slice_equal(at.row, row)) {
        return error_set(err, FACET_INVALID, "the cursor belongs to another row");
    }
    CHECK(position_check(view, table, &at, page, err));
    at.row = row;
    struct profile_select every_version = *select;
    every_version.versions = PROFILE_UNLIMITED_VERSIONS;
    TRY(column_walk_open(&columns, view, table, &every_version, page->arena, err));
    bool at_limit = false;
    do {
        TRY(read_stretch(&columns, select, limit, &at, page, err));
        at_limit = limit > 0 && at.progress.cells >= limit;
    } while (at.inside_row && !at_limit && !profile_page_full(page));
    if (at.inside_row) {
        TRY(position_stamp(view, table, &at, page->arena, err));
        at.progress.cells = at_limit ? 0 : at.progress.cells;
        *(at_limit ? &page->resume : &page->next) = position_encode(&at, page->arena);
    }
out:
    return column_walk_close(&columns, rc, err);
}
