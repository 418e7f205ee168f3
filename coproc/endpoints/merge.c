#include "coproc/endpoints/merge.h"

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/limits.h"
#include "profile/write/edit.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct merger {
    const struct merge_request *request;
    struct merge_report *report;
    struct arena *arena;
    struct profile_edit *target;

    /* The source's column being read, as the target has it. */
    const struct profile_family *source_family;
    struct profile_column *column;
    bool target_keeps_its_own;
    struct profile_change *moving; /* Newest first. */
    size_t moving_count;
};

/* Sums */

static bool covers(struct facet_slice named, bool is_prefix, const struct profile_column *column)
{
    struct facet_slice family, qualifier;
    is_prefix |= !slice_split(named, ':', &family, &qualifier);
    return slice_equal(family, column->family->name) &&
           (is_prefix ? slice_starts_with : slice_equal)(column->qualifier, qualifier);
}

static bool is_added(const struct profile_select *add, const struct profile_column *column)
{
    bool added = false;
    for (size_t i = 0; i < add->column_count; i++) {
        added |= covers(add->columns[i], false, column);
    }
    for (size_t i = 0; i < add->prefix_count; i++) {
        added |= covers(add->prefixes[i], true, column);
    }
    return added;
}

static enum facet_code check_added(const struct profile_select *add,
                                   const struct profile_table *table, struct facet_error *err)
{
    CHECK(limit_check("the number of names to add up", add->column_count + add->prefix_count,
                      "max_merge_added", MAX_MERGE_ADDED, err));
    for (size_t i = 0; i < add->column_count + add->prefix_count; i++) {
        struct facet_slice named =
            i < add->column_count ? add->columns[i] : add->prefixes[i - add->column_count];
        struct facet_slice name, qualifier;
        const struct profile_family *family = NULL;
        slice_split(named, ':', &name, &qualifier);
        CHECK(profile_table_family(table, name, &family, err));
        if (family->events) {
            return error_set(err, FACET_INVALID,
                             "cannot add up '%s': family '%s' keeps EVENTS, which join",
                             SHOWN(named), family->name.data);
        }
    }
    return FACET_OK;
}

static bool is_whole(const char *number)
{
    return strpbrk(number, ".eE") == NULL;
}

/* Both end in a zero byte. Fractions are added with more precision than the sum keeps, so that 0.1
 * and 0.2 make 0.3. */
static enum facet_code add_numbers(const struct facet_slice terms[2], struct buffer *sum,
                                   struct facet_error *err)
{
    int64_t wholes[2] = {0}, whole_sum = 0;
    double real = 0;
    bool fits = true;
    for (size_t i = 0; i < 2; i++) {
        if (!number_parse_float(terms[i], &real)) {
            return error_set(err, FACET_INVALID, "'%s' is not a number in decimal",
                             SHOWN(terms[i]));
        }
        fits = number_parse_int(terms[i], &wholes[i]) && fits;
    }
    if (is_whole(terms[0].data) && is_whole(terms[1].data)) {
        fits = fits && !__builtin_add_overflow(wholes[0], wholes[1], &whole_sum);
        buffer_format(sum, "%" PRId64, whole_sum);
    } else {
        long double real_sum = strtold(terms[0].data, NULL) + strtold(terms[1].data, NULL);
        fits = fabsl(real_sum) <= DBL_MAX;
        buffer_add(sum, slice_of(number_format_float(fits ? (double)real_sum : 0).text));
    }
    return fits ? FACET_OK
                : error_set(err, FACET_INVALID, "%s plus %s overflows 64 bits", SHOWN(terms[0]),
                            SHOWN(terms[1]));
}

static enum facet_code put_sum(struct merger *merger, struct facet_slice value,
                               struct facet_error *err)
{
    struct profile_column *column = merger->column;
    CHECK(profile_edit_value(merger->target, column, &column->head.newest, err));
    struct facet_slice terms[] = {arena_copy(merger->arena, column->head.newest.value),
                                  arena_copy(merger->arena, value)};
    struct buffer sum = {0};
    enum facet_code rc = add_numbers(terms, &sum, err);
    struct profile_change put = {PROFILE_PUT, .column = column->name,
                                 .value = arena_copy(merger->arena, buffer_slice(&sum))};
    buffer_fini(&sum);
    if (rc != FACET_OK) {
        error_wrap(err, "cannot add up '%s'", SHOWN(column->name));
        return rc;
    }
    merger->report->added++;
    return profile_edit_apply(merger->target, &put, NULL, err);
}

/* Cells */

static enum facet_code begin_column(struct merger *merger, const struct profile_cell *cell,
                                    struct facet_error *err)
{
    const struct profile_table *table = merger->target->table;
    struct facet_slice name = arena_join(
        merger->arena, arena_join(merger->arena, cell->family->name, SLICE(":")), cell->qualifier);
    enum facet_code rc = profile_edit_column(merger->target, name, &merger->column, err);
    if (rc != FACET_OK) {
        error_wrap(err, "cannot move '%s'", SHOWN(name));
        return rc;
    }
    bool events = merger->column->family->events;
    if (cell->family->events && !events) {
        return error_set(err, FACET_INVALID,
                         "cannot move '%s': its family keeps EVENTS, but not in table '%s', where "
                         "they would replace one another",
                         SHOWN(name), table->name.data);
    }
    merger->source_family = cell->family;
    merger->target_keeps_its_own = !events && merger->column->head.count > 0;
    return FACET_OK;
}

static enum facet_code list_version(struct merger *merger, const struct profile_cell *cell,
                                    struct facet_error *err)
{
    *ARENA_PUSH(merger->arena, merger->moving, merger->moving_count) = (struct profile_change){
        PROFILE_PUT, .column = merger->column->name,
        .value = arena_copy(merger->arena, cell->value), .timed = true, .time = cell->time};
    return limit_check("the memory for this write", merger->arena->used_bytes, "max_commit_bytes",
                       MAX_COMMIT_BYTES, err);
}

/* Oldest first, as they happened: an edit appends those, and must shift all it has staged for an
 * older one. But where VERSIONS cannot keep them all, none may go in only to be pushed out. */
static enum facet_code end_column(struct merger *merger, struct facet_error *err)
{
    const struct profile_column *column = merger->column;
    size_t count = merger->moving_count;
    bool all_fit = count > 0 && column->head.count + count <= (uint64_t)column->family->versions;
    for (size_t i = 0; i < count; i++) {
        struct profile_outcome outcome;
        CHECK(profile_edit_apply(merger->target, &merger->moving[all_fit ? count - 1 - i : i],
                                 &outcome, err));
        merger->report->moved += outcome.effect == PROFILE_CHANGED;
        merger->report->duplicates += outcome.effect == PROFILE_UNCHANGED;
        merger->report->too_old += outcome.effect == PROFILE_TOO_OLD;
    }
    merger->moving = NULL;
    merger->moving_count = 0;
    return FACET_OK;
}

/* A column's versions come together, newest first. */
static enum facet_code take_cell(void *context, const struct profile_cell *cell,
                                 struct facet_error *err)
{
    struct merger *merger = context;
    bool current = cell->family != merger->source_family ||
                   !slice_equal(cell->qualifier, merger->column->qualifier);
    if (current) {
        CHECK(end_column(merger, err));
        CHECK(begin_column(merger, cell, err));
    }
    if (!merger->target_keeps_its_own) {
        return list_version(merger, cell, err);
    }
    if (current && is_added(&merger->request->add, merger->column)) {
        return put_sum(merger, cell->value, err);
    }
    merger->report->dropped++;
    return FACET_OK;
}

static enum facet_code open_row(struct profile_txn *txn, struct profile_row_name name,
                                struct profile_edit **edit, struct facet_error *err)
{
    const struct profile_table *table = NULL;
    CHECK(profile_view_table(profile_txn_view(txn), name.table, &table, err));
    return profile_edit_open(txn, table, name.row, edit, err);
}

/* Hooks may veto the delete, but what they add to the row goes too, unseen by them. Otherwise one
 * that stamps every mutation would keep the source alive, and each retry would merge it again. */
static enum facet_code delete_source(struct profile_edit *source, struct facet_error *err)
{
    const struct profile_change whole_row = {.action = PROFILE_DELETE};
    CHECK(profile_edit_apply(source, &whole_row, NULL, err));
    size_t steps = source->step_count;
    CHECK(steps > 0 ? profile_edit_observe(source, err) : FACET_OK);
    source->upkeep = true;
    return source->step_count > steps ? profile_edit_apply(source, &whole_row, NULL, err)
                                      : FACET_OK;
}

static enum facet_code stage_merge(struct profile_txn *txn, void *context, struct facet_error *err)
{
    const struct merger *given = context;
    const struct merge_request *request = given->request;
    struct merger merger = {request, given->report, .arena = profile_txn_arena(txn)};
    struct profile_edit *source = NULL;
    *merger.report = (struct merge_report){0};
    CHECK(open_row(txn, request->source, &source, err));
    CHECK(open_row(txn, request->target, &merger.target, err));
    CHECK(check_added(&request->add, merger.target->table, err));

    struct profile_select everything = PROFILE_SELECT_CURRENT;
    everything.versions = INT64_MAX;
    struct profile_page page = profile_page_whole(merger.arena);
    page.emit = take_cell;
    page.context = &merger;
    CHECK(profile_get(profile_txn_view(txn), source->table, source->row, &everything, &page, err));
    CHECK(end_column(&merger, err));
    return delete_source(source, err);
}

enum facet_code merge_rows(struct profile_db *db, const struct merge_request *request,
                           struct merge_report *report, struct facet_error *err)
{
    const struct profile_row_name rows[] = {request->source, request->target};
    CHECK(profile_refuse_on_cluster(db, "merge", "it cannot change two rows at once", err));
    if (slice_equal(rows[0].table, rows[1].table) && slice_equal(rows[0].row, rows[1].row)) {
        return error_set(err, FACET_INVALID, "cannot merge row '%s' into itself",
                         SHOWN(rows[0].row));
    }
    return profile_transact(db, rows, COUNT_OF(rows), stage_merge,
                            &(struct merger){.request = request, .report = report}, err);
}
