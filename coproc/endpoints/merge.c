#include "coproc/endpoints/merge.h"

#include "base/codec.h"
#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/limits.h"
#include "profile/maintenance/merge_log.h"
#include "profile/maintenance/merge_steps.h"
#include "profile/schema/schema.h"
#include "profile/write/alias.h"
#include "profile/write/column.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    REFUSALS_SHOWN = 4
};

struct merger {
    const struct merge_request *request;
    struct merge_report *report;
    struct arena *arena;
    struct profile_edit *target;
    int64_t held_before; /* As in the merge log. */

    /* The source's column being read, and the target's that takes its cells. */
    const struct profile_family *source_family;
    struct facet_slice source_qualifier;
    struct profile_column *column;
    bool shared; /* It is ordinary, and the target has it too. */
    enum profile_merge_rule rule;
    struct profile_change *moving; /* Newest first. */
    size_t moving_count;

    struct buffer refusals; /* The first few columns that need a rule. */
    size_t refusal_count;
};

/* Rules */

/* How closely the rule names the column; 0 if it does not. */
static size_t closeness(const struct merge_rule *rule, const struct profile_column *column)
{
    struct facet_slice family, qualifier;
    bool is_prefix = !slice_split(rule->name, ':', &family, &qualifier) || rule->is_prefix;
    bool covers = slice_equal(family, column->family->name) &&
                  (is_prefix ? slice_starts_with : slice_equal)(column->qualifier, qualifier);
    return covers ? 1 + qualifier.size + !is_prefix : 0;
}

static enum facet_code choose_rule(struct merger *merger, struct facet_error *err)
{
    const struct merge_request *request = merger->request;
    size_t closest = 0;
    bool ambiguous = false;
    merger->rule = merger->column->family->on_merge;
    for (size_t i = 0; i < request->rule_count; i++) {
        size_t close = closeness(&request->rules[i], merger->column);
        if (close > closest) {
            closest = close;
            merger->rule = request->rules[i].rule;
            ambiguous = false;
        }
        ambiguous |= close > 0 && close == closest && request->rules[i].rule != merger->rule;
    }
    return ambiguous ? error_set(err, FACET_INVALID, "two different rules name '%s'",
                                 SHOWN(merger->column->name))
                     : FACET_OK;
}

static enum facet_code check_rules(const struct merge_request *request,
                                   const struct profile_table *table, struct facet_error *err)
{
    CHECK(limit_check("the number of rules", request->rule_count, "max_merge_added",
                      MAX_MERGE_RULES, err));
    for (size_t i = 0; i < request->rule_count; i++) {
        struct facet_slice name, qualifier;
        const struct profile_family *family = NULL;
        slice_split(request->rules[i].name, ':', &name, &qualifier);
        CHECK(profile_table_family(table, name, &family, err));
        if (family->events) {
            return error_set(err, FACET_INVALID,
                             "no rule applies to '%s': family '%s' keeps EVENTS, which join",
                             SHOWN(request->rules[i].name), family->name.data);
        }
    }
    return FACET_OK;
}

static void need_rule(struct merger *merger, const char *reason)
{
    if (merger->refusal_count < REFUSALS_SHOWN) {
        buffer_format(&merger->refusals, "%s'%s' (%s)", merger->refusal_count > 0 ? ", " : "",
                      SHOWN(merger->column->name), reason);
    } else if (merger->refusal_count == REFUSALS_SHOWN) {
        buffer_add(&merger->refusals, SLICE(", ..."));
    }
    merger->refusal_count++;
}

static enum facet_code check_refusals(struct merger *merger, struct facet_error *err)
{
    size_t count = merger->refusal_count;
    if (count == 0) {
        return FACET_OK;
    }
    return error_set(err, FACET_INVALID,
                     "the rows differ in %zu column%s that no rule covers: %s; choose add, newest "
                     "or keep-target, in the merge or as the family's ON_MERGE",
                     count, count == 1 ? "" : "s", buffer_text(&merger->refusals));
}

/* Sums */

static bool is_number(struct facet_slice value)
{
    return number_parse_float(value, &(double){0}) || number_parse_be64(value, &(int64_t){0});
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
    if (number_parse_be64(terms[0], &wholes[0]) && number_parse_be64(terms[1], &wholes[1])) {
        fits = !__builtin_add_overflow(wholes[0], wholes[1], &whole_sum);
        codec_put_u64(sum, (uint64_t)whole_sum);
        return fits ? FACET_OK : error_set(err, FACET_INVALID, "the sum overflows 64 bits");
    }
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
    /* The column of a merged tag goes to the other tag's, and must meet that by its rule. */
    struct profile_change put = {PROFILE_PUT, name, .value = SLICE_EMPTY};
    enum facet_code rc = profile_edit_redirect(merger->target, &put, err);
    if (rc == FACET_OK) {
        rc = profile_edit_column(merger->target, put.column, &merger->column, err);
    }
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
    merger->source_qualifier = slice_after(name, cell->family->name.size + 1);
    merger->shared =
        !events && profile_edit_has_current(merger->target, merger->column, &merger->column->head);
    return merger->shared ? choose_rule(merger, err) : FACET_OK;
}

static enum facet_code list_version(struct merger *merger, const struct profile_cell *cell,
                                    struct facet_error *err)
{
    *ARENA_PUSH(merger->arena, merger->moving, merger->moving_count) = (struct profile_change){
        PROFILE_PUT, .column = merger->column->name,
        .value = arena_copy(merger->arena, cell->value), .timed = true, .time = cell->time};
    return txn_check_size(merger->target->txn, err);
}

/* An ordinary column has one version for a time, and the target's stays. */
static enum facet_code move_version(struct merger *merger, const struct profile_change *put,
                                    bool *arrived, struct facet_error *err)
{
    struct merge_report *report = merger->report;
    struct profile_version present = {.time = put->time};
    bool taken = false;
    if (merger->shared) {
        CHECK(column_find(merger->target, merger->column, &present, &taken, err));
    }
    if (taken) {
        CHECK(column_has_value(merger->target, merger->column, &present, put->value, arrived, err));
        report->duplicates += *arrived;
        report->dropped += !*arrived;
        return FACET_OK;
    }
    struct profile_outcome outcome;
    CHECK(profile_edit_apply(merger->target, put, &outcome, err));
    report->moved += outcome.effect == PROFILE_CHANGED;
    report->duplicates += outcome.effect == PROFILE_UNCHANGED;
    report->too_old += outcome.effect == PROFILE_TOO_OLD;
    *arrived = outcome.effect != PROFILE_TOO_OLD;
    return FACET_OK;
}

/* Oldest first, as they happened, which is how hooks and feeds should see them. But where VERSIONS
 * cannot keep them all, none may go in only to be pushed out. */
static enum facet_code move_versions(struct merger *merger, bool *current_arrived,
                                     struct facet_error *err)
{
    const struct profile_column *column = merger->column;
    size_t count = merger->moving_count;
    bool all_fit = column->head.count + count <= (uint64_t)column->family->versions;
    for (size_t i = 0; i < count; i++) {
        size_t next = all_fit ? count - 1 - i : i;
        bool arrived = false;
        CHECK(move_version(merger, &merger->moving[next], &arrived, err));
        *current_arrived |= next == 0 && arrived;
    }
    return FACET_OK;
}

static enum facet_code end_column(struct merger *merger, struct facet_error *err)
{
    if (merger->moving_count == 0) {
        return FACET_OK;
    }
    struct profile_column *column = merger->column;
    struct profile_version own = column->head.newest;
    struct facet_slice incoming = merger->moving[0].value;
    bool unruled = merger->shared && merger->rule == PROFILE_MERGE_REFUSE, arrived = false;
    CHECK(unruled ? profile_edit_value(merger->target, column, &own, err) : FACET_OK);
    CHECK(move_versions(merger, &arrived, err));
    merger->moving = NULL;
    merger->moving_count = 0;
    if (!unruled || slice_equal(own.value, incoming)) {
        return FACET_OK;
    }
    if (is_number(own.value) && is_number(incoming)) {
        need_rule(merger, "two numbers, which may be counters");
    } else if (!arrived || column->head.oldest_time > own.time) {
        need_rule(merger, "one value would not stay in the history");
    }
    return FACET_OK;
}

/* A column's versions come together, newest first. */
static enum facet_code take_cell(void *context, const struct profile_cell *cell,
                                 struct facet_error *err)
{
    struct merger *merger = context;
    if (cell->time >= merger->held_before) {
        int64_t now = profile_txn_view(merger->target->txn)->now;
        merger->held_before = (cell->time < now ? cell->time : now) + 1;
    }
    bool current = merger->column == NULL || cell->family != merger->source_family ||
                   !slice_equal(cell->qualifier, merger->source_qualifier);
    if (current) {
        CHECK(end_column(merger, err));
        CHECK(begin_column(merger, cell, err));
    }
    if (!merger->shared || merger->rule == PROFILE_MERGE_REFUSE ||
        merger->rule == PROFILE_MERGE_NEWEST) {
        return list_version(merger, cell, err);
    }
    if (current && merger->rule == PROFILE_MERGE_ADD) {
        return put_sum(merger, cell->value, err);
    }
    merger->report->dropped++;
    return FACET_OK;
}

enum facet_code merge_column(struct profile_edit *target, const struct profile_cell *versions,
                             size_t count, struct merge_report *report, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct merge_request no_rules = {0};
    struct merger merger = {&no_rules, report, profile_txn_arena(target->txn), .target = target};
    for (size_t i = 0; i < count; i++) {
        TRY(take_cell(&merger, &versions[i], err));
    }
    TRY(end_column(&merger, err));
    if (merger.refusal_count > 0) {
        rc = error_set(err, FACET_INVALID,
                       "different values meet in %s; set the family's ON_MERGE to add, newest or "
                       "keep_target",
                       buffer_text(&merger.refusals));
    }
out:
    buffer_fini(&merger.refusals);
    return rc;
}

/* Hooks may veto the delete, but what they add to the row goes too, unseen by them. Otherwise one
 * that stamps every mutation would keep the source alive, and each retry would merge it again. */
static enum facet_code delete_source(struct profile_edit *source, struct facet_error *err)
{
    const struct profile_change whole_row = {.action = PROFILE_DELETE};
    CHECK(profile_edit_apply(source, &whole_row, NULL, err));
    size_t steps = source->step_count;
    CHECK(steps > 0 ? profile_edit_observe(source, err) : FACET_OK);
    source->maintenance = true;
    return source->step_count > steps ? profile_edit_apply(source, &whole_row, NULL, err)
                                      : FACET_OK;
}

static enum facet_code move_row(struct merger *merger, struct profile_edit *source,
                                struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_select everything = PROFILE_SELECT_CURRENT;
    everything.versions = INT64_MAX;
    struct profile_page page = profile_page_whole(merger->arena, take_cell, merger);
    TRY(profile_get(profile_txn_view(source->txn), source->table, source->row, &everything, &page,
                    err));
    TRY(end_column(merger, err));
    TRY(check_refusals(merger, err));
    TRY(delete_source(source, err));
out:
    buffer_fini(&merger->refusals);
    return rc;
}

struct merging {
    const struct merge_request *request;
    struct merge_report *report;
    bool lacks_space; /* The source's table has none for aliases yet. */
};

static enum facet_code merge_into(struct profile_txn *txn, struct merging *merging,
                                  struct profile_row_ref source, struct profile_row_ref target,
                                  struct facet_error *err)
{
    const struct merge_request *request = merging->request;
    struct merger merger = {request, merging->report, profile_txn_arena(txn),
                            .held_before = INT64_MIN};
    struct profile_edit *edit = NULL;
    const struct profile_view *view = profile_txn_view(txn);
    bool in_steps = !profile_view_has(view, ENGINE_MULTI_ROW_COMMITS);
    CHECK(pending_merge_check(view, source.table, source.row, true, merger.arena, err));
    CHECK(pending_merge_check(view, target.table, target.row, true, merger.arena, err));
    CHECK(profile_edit_open(txn, source.table, source.row, &edit, err));
    CHECK(profile_edit_open(txn, target.table, target.row, &merger.target, err));
    CHECK(check_rules(request, target.table, err));
    CHECK(move_row(&merger, edit, err));
    if (!request->alias && edit->stored.number == 0) {
        return FACET_OK;
    }
    /* Only now, so that a merge which is refused costs the table's writes nothing. The space also
     * tells readers to look out for steps. */
    merging->lacks_space = source.table->aliases == NULL && (request->alias || in_steps);
    CHECK(merging->lacks_space ? FACET_CONFLICT : FACET_OK);
    if (in_steps) {
        merge_steps_stage(edit, merger.target, request->alias, merger.held_before);
        return FACET_OK;
    }
    /* The source's key may be someone else's from now on, but its aliases stay with the person. */
    CHECK((request->alias ? alias_set : alias_pass_on)(txn, source, target, err));
    return merge_log_add(edit, merger.target, merger.held_before, err);
}

static void want_rows(const struct profile_view *view, const struct profile_table *table,
                      void *context)
{
    const struct merging *merging = context;
    const struct profile_table *into = profile_view_find(view, merging->request->target.table);
    profile_view_want_all(view, table);
    profile_view_want_all(view, into != NULL ? into : table);
}

static enum facet_code stage_merge(struct profile_txn *txn, const struct profile_row_ref *ends,
                                   void *context, struct facet_error *err)
{
    struct merging *merging = context;
    const struct merge_request *request = merging->request;
    const struct profile_view *view = profile_txn_view(txn);
    struct profile_row_ref source = {.row = request->source.row};
    struct profile_row_ref target = {.row = request->target.row};
    *merging->report = (struct merge_report){0};
    merging->lacks_space = false;
    CHECK(profile_view_table(view, request->source.table, &source.table, err));
    CHECK(profile_view_table(view, request->target.table, &target.table, err));
    if (ends != NULL && ends[1].table != NULL) {
        target = ends[1];
        CHECK(request->check_table == NULL
                  ? FACET_OK
                  : request->check_table(request->context, target.table->name, err));
        CHECK(profile_view_table(view, target.table->name, &target.table, err));
    }
    if (profile_same_row(source, target)) {
        return error_set(err, FACET_INVALID, "cannot merge row '%s' into itself or its own alias",
                         SHOWN(source.row));
    }
    if (request->alias && ends != NULL && ends[0].table != NULL) {
        return profile_same_row(ends[0], target)
                   ? FACET_OK
                   : error_set(err, FACET_EXISTS,
                               "'%s' is already an alias of another row; drop that alias first",
                               SHOWN(source.row));
    }
    return merge_into(txn, merging, source, target, err);
}

enum facet_code merge_rows(struct profile_db *db, const struct merge_request *request,
                           struct merge_report *report, struct facet_error *err)
{
    const struct profile_row_name rows[] = {request->source, request->target};
    for (;;) {
        struct merging merging = {request, report, false};
        enum facet_code rc = alias_transact_shared(db, rows, COUNT_OF(rows), want_rows, stage_merge,
                                                   &merging, NULL, err);
        if (!merging.lacks_space) {
            return rc;
        }
        CHECK(profile_allow_aliases(db, request->source.table, err));
    }
}
