#include "index/query/term.h"

#include "base/codec.h"
#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/limits.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

_Static_assert(LDBL_MANT_DIG >= 64, "numbers are compared as long double");

bool query_parse_number(struct facet_slice text, long double *number)
{
    int64_t whole = 0;
    double real = 0;
    bool is_whole = number_parse_int(text, &whole);
    if (!is_whole && !number_parse_float(text, &real)) {
        return false;
    }
    *number = is_whole ? (long double)whole : real;
    return true;
}

static int compare_values(const struct query_value *a, const struct query_value *b)
{
    return a->number != b->number ? (a->number > b->number ? 1 : -1)
                                  : slice_compare(a->text, b->text);
}

static bool read_value(const struct query_term *term, struct facet_slice text,
                       struct query_value *value)
{
    *value = (struct query_value){.text = term->numeric ? SLICE_EMPTY : text};
    if (term->numeric && !query_parse_number(text, &value->number)) {
        return false;
    }
    if (term->source.index != NULL && term->source.index->type == INDEX_FLOAT) {
        value->number = (double)value->number;
    }
    return true;
}

/* Binding */

static bool orders_values(enum query_comparison comparison)
{
    return comparison != QUERY_IN && comparison != QUERY_NOT_IN && comparison != QUERY_EXISTS;
}

/* A column compares as its literals are written. Untyped ones are text for equality, so that 007
 * never finds 7, and numbers for order if they all are, so that 9 is less than 10. */
static bool compares_numbers(const struct query_condition *condition)
{
    bool numeric = orders_values(condition->comparison);
    for (size_t i = 0; i < condition->literal_count; i++) {
        const struct query_literal *literal = &condition->literals[i];
        long double number;
        if (literal->type != LITERAL_UNTYPED) {
            return literal->type == LITERAL_NUMBER;
        }
        numeric &= query_parse_number(literal->text, &number);
    }
    return numeric;
}

static enum facet_code read_literals(const struct query_condition *condition,
                                     const struct query_term *term, struct query_value *values,
                                     struct facet_error *err)
{
    enum query_comparison comparison = condition->comparison;
    if (term->numeric && comparison == QUERY_STARTS_WITH) {
        return error_set(err, FACET_INVALID, "STARTS WITH needs text, and the index holds numbers");
    }
    for (size_t i = 0; i < condition->literal_count; i++) {
        const struct query_literal *literal = &condition->literals[i];
        if (term->source.index == NULL &&
            literal->type == (term->numeric ? LITERAL_TEXT : LITERAL_NUMBER)) {
            return error_set(err, FACET_INVALID,
                             "a column compares with numbers or text, not both");
        }
        if (!term->numeric && literal->type == LITERAL_NUMBER && orders_values(comparison)) {
            return error_set(err, FACET_INVALID,
                             "the index holds text, in which '10' comes before '9'; put %s in "
                             "quotes, or use an index of type int or float",
                             SHOWN(literal->text));
        }
        if (!read_value(term, literal->text, &values[i])) {
            return error_set(err, FACET_INVALID, "the %s numbers, and '%s' is not one",
                             term->source.index != NULL ? "index holds" : "term compares",
                             SHOWN(literal->text));
        }
    }
    return FACET_OK;
}

static int order_values(const void *a, const void *b)
{
    return compare_values(a, b);
}

/* Returns how many are left. */
static size_t sort_distinct(struct query_value *values, size_t count)
{
    qsort(values, count, sizeof(*values), order_values);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || compare_values(&values[kept - 1], &values[i]) != 0) {
            values[kept++] = values[i];
        }
    }
    return kept;
}

static struct query_bound bound_after_prefix(struct facet_slice prefix, struct arena *arena)
{
    struct buffer end = {0};
    struct query_bound bound = {0};
    buffer_add(&end, prefix);
    if (codec_prefix_end(&end)) {
        bound.kind = BOUND_EXCLUDED;
        bound.value.text = arena_copy(arena, buffer_slice(&end));
    }
    buffer_fini(&end);
    return bound;
}

static void set_intervals(struct query_term *term, enum query_comparison comparison,
                          struct query_value *values, size_t count, struct arena *arena)
{
    struct query_interval *intervals = ARENA_NEW(arena, struct query_interval, count + 1);
    struct query_bound included = {BOUND_INCLUDED, values[0]};
    struct query_bound excluded = {BOUND_EXCLUDED, values[0]};
    term->intervals = intervals;
    term->interval_count = 1;
    switch (comparison) {
    case QUERY_IN:
        term->interval_count = sort_distinct(values, count);
        for (size_t i = 0; i < term->interval_count; i++) {
            intervals[i].low = intervals[i].high = (struct query_bound){BOUND_INCLUDED, values[i]};
        }
        break;
    case QUERY_NOT_IN:
        term->interval_count = sort_distinct(values, count) + 1;
        for (size_t i = 0; i + 1 < term->interval_count; i++) {
            intervals[i].high = intervals[i + 1].low =
                (struct query_bound){BOUND_EXCLUDED, values[i]};
        }
        break;
    case QUERY_LESS:
    case QUERY_LESS_OR_EQUAL:
        intervals->high = comparison == QUERY_LESS ? excluded : included;
        break;
    case QUERY_GREATER:
    case QUERY_GREATER_OR_EQUAL:
        intervals->low = comparison == QUERY_GREATER ? excluded : included;
        break;
    case QUERY_BETWEEN:
        *intervals = (struct query_interval){included, {BOUND_INCLUDED, values[1]}};
        break;
    case QUERY_STARTS_WITH:
        *intervals = (struct query_interval){included, bound_after_prefix(values[0].text, arena)};
        break;
    case QUERY_EXISTS:
        break;
    }
}

bool query_term_is_list(const struct query_term *term)
{
    const struct query_interval *first = term->intervals;
    return first->low.kind == BOUND_INCLUDED && first->high.kind == BOUND_INCLUDED &&
           compare_values(&first->low.value, &first->high.value) == 0;
}

/* An index lacks the values that it could not take when it was built: long text, a counter of 8
 * bytes, or a fraction if it holds integers. And a float index has rounded the integers from 2^53
 * up. */
static void borrow_index(struct query_term *term, const struct profile_table *table,
                         const struct query_value *values, size_t count)
{
    bool all_small = true;
    for (size_t i = 0; i < count; i++) {
        all_small &= values[i].text.size <= MAX_KEY_BYTES && fabsl(values[i].number) < 0x1p53L;
    }
    const struct index_definition *index;
    for (size_t position = 0; (index = index_next(table, &position)) != NULL;) {
        if (!index->kind->serves_column || index->ready == NULL ||
            index->columns[0].family != term->source.family ||
            !slice_equal(index->columns[0].qualifier, term->source.qualifier) ||
            (index->type != INDEX_TEXT) != term->numeric ||
            (index->type == INDEX_FLOAT && !all_small)) {
            continue;
        }
        bool complete = index->type == INDEX_TEXT && all_small && query_term_is_list(term);
        if (complete || (term->index == NULL && term->source.max_time == INT64_MAX)) {
            term->index = index;
            term->coverage = complete ? COVERS_EXACTLY : COVERS_SOME;
        }
    }
}

static enum facet_code resolve_name(struct query_term *term,
                                    const struct query_condition *condition,
                                    const struct profile_table *table, struct facet_error *err)
{
    struct value_source *source = &term->source;
    struct facet_slice family, qualifier;
    if (slice_split(condition->name, ':', &family, &qualifier)) {
        term->numeric = compares_numbers(condition);
        source->is_prefix = condition->is_prefix;
        source->keys_only = condition->comparison == QUERY_EXISTS && !term->numeric;
        return profile_table_column(table, condition->name, &source->family, &source->qualifier,
                                    err);
    }
    if (condition->is_prefix) {
        return error_set(err, FACET_INVALID, "a prefix is written family:start*");
    }
    enum facet_code rc = query_find_index(table, condition->name, &term->index, err);
    if (rc == FACET_NOT_FOUND) {
        struct facet_error listing = *err;
        return error_set(err, rc, "%s; a column is written family:qualifier", listing.message);
    }
    if (rc == FACET_OK) {
        *source = value_source_of(term->index);
        term->numeric = term->index->type != INDEX_TEXT;
    }
    return rc;
}

static int64_t resolve_time(struct query_time time, int64_t now, int64_t if_none)
{
    int64_t resolved = time.kind == TIME_NONE ? if_none : time.ms;
    return time.kind == TIME_AGE && __builtin_sub_overflow(now, time.ms, &resolved) ? INT64_MIN
                                                                                    : resolved;
}

static enum facet_code set_window(struct value_source *source,
                                  const struct query_condition *condition, int64_t now,
                                  struct facet_error *err)
{
    int64_t until = resolve_time(condition->until, now, INT64_MAX);
    source->min_time = resolve_time(condition->since, now, INT64_MIN);
    source->max_time = until - (condition->until.kind != TIME_NONE && until > INT64_MIN);
    return until < source->min_time ? error_set(err, FACET_INVALID, "UNTIL is earlier than SINCE")
                                    : FACET_OK;
}

/* Whether the term ranges over events, and not only over current values. */
static bool is_event_term(const struct query_term *term, const struct query_condition *condition)
{
    const struct index_definition *index = term->source.index;
    return term->source.family->events && !condition->latest &&
           (index == NULL || index->kind->every_event);
}

/* An entry has the time of its column's newest version, so with UNTIL it only names a candidate. */
static void choose_index(struct query_term *term, const struct profile_table *table,
                         const struct query_value *values, size_t count)
{
    const struct value_source *source = &term->source;
    if (source->index == NULL && !source->is_prefix && !source->every_event) {
        borrow_index(term, table, values, count);
    }
    if (source->max_time < INT64_MAX || term->latest) {
        term->coverage = COVERS_MORE;
    }
}

static enum facet_code bind_term(struct query_node *node, const struct profile_view *view,
                                 const struct profile_table *table, struct arena *arena,
                                 struct facet_error *err)
{
    const struct query_condition *condition = &node->condition;
    struct query_term *term = node->term = ARENA_NEW(arena, struct query_term, 1);
    struct value_source *source = &term->source;
    size_t count = condition->literal_count;
    struct query_value *values = ARENA_NEW(arena, struct query_value, count + 1);
    CHECK(resolve_name(term, condition, table, err));
    CHECK(read_literals(condition, term, values, err));
    CHECK(set_window(source, condition, view->now, err));
    set_intervals(term, condition->comparison, values, count, arena);
    term->latest = condition->latest && source->is_prefix;
    /* Where neither values nor an end matter, a column's newest event speaks for them all. */
    source->every_event =
        is_event_term(term, condition) && (!source->keys_only || source->max_time < INT64_MAX);
    choose_index(term, table, values, count);
    return FACET_OK;
}

/* Where a row has many values, `a != x` is `a EXISTS AND NOT a = x`. */
static void split_not_equal(struct query_node *node, struct arena *arena)
{
    struct query_node *parts = ARENA_NEW(arena, struct query_node, 3);
    parts[0] = (struct query_node){QUERY_TERM, .next = &parts[1], .condition = node->condition};
    parts[0].condition.comparison = QUERY_EXISTS;
    parts[0].condition.source = arena_join(arena, SLICE("any value, for "), node->condition.source);
    parts[1] = (struct query_node){QUERY_NOT, .first = &parts[2]};
    parts[2] = (struct query_node){QUERY_TERM, .condition = node->condition};
    parts[2].condition.comparison = QUERY_IN;
    parts[2].condition.source = arena_join(arena, SLICE("the value in "), node->condition.source);
    *node = (struct query_node){QUERY_AND, .first = parts, .next = node->next};
}

enum facet_code query_bind(struct query_node *node, const struct profile_view *view,
                           const struct profile_table *table, struct arena *arena,
                           struct facet_error *err)
{
    if (node->kind == QUERY_TERM) {
        enum facet_code rc = bind_term(node, view, table, arena, err);
        if (rc != FACET_OK) {
            error_wrap(err, "in the term %s", SHOWN(node->condition.source));
            return rc;
        }
        const struct query_term *term = node->term;
        if (node->condition.comparison == QUERY_NOT_IN && !term->latest &&
            (term->source.is_prefix || term->source.every_event)) {
            split_not_equal(node, arena);
        }
    }
    for (struct query_node *operand = node->first; operand != NULL; operand = operand->next) {
        CHECK(query_bind(operand, view, table, arena, err));
    }
    return FACET_OK;
}

/* Testing a row */

/* `outward` is -1 for a low bound and 1 for a high one. */
static bool is_past(const struct query_value *value, const struct query_bound *bound, int outward)
{
    if (bound->kind == BOUND_NONE) {
        return false;
    }
    int order = compare_values(value, &bound->value);
    return order == 0 ? bound->kind == BOUND_EXCLUDED : (order > 0) == (outward > 0);
}

static int locate_value(const void *value, const void *item)
{
    const struct query_interval *interval = item;
    return is_past(value, &interval->low, -1) ? -1 : is_past(value, &interval->high, 1);
}

static bool accepts(const struct query_term *term, struct facet_slice text)
{
    int64_t counter = 0;
    bool is_counter =
        term->numeric && term->source.index == NULL && number_guess_be64(text, &counter);
    struct query_value value = {.text = SLICE_EMPTY, .number = counter};
    return (is_counter || read_value(term, text, &value)) &&
           bsearch(&value, term->intervals, term->interval_count, sizeof(*term->intervals),
                   locate_value) != NULL;
}

/* A row's values are folded into this, one at a time. */
struct verdict {
    const struct query_term *term;
    bool holds;
    bool any; /* With `time`, for the newest so far. */
    int64_t time;
};

static bool fold_any(void *context, const struct row_value *value)
{
    struct verdict *verdict = context;
    verdict->holds = accepts(verdict->term, value->text);
    return !verdict->holds;
}

/* Of equal times the first column wins, as in a history. */
static bool fold_latest(void *context, const struct row_value *value)
{
    struct verdict *verdict = context;
    if (!verdict->any || value->time > verdict->time) {
        verdict->any = true;
        verdict->time = value->time;
        verdict->holds =
            value->time <= verdict->term->source.max_time && accepts(verdict->term, value->text);
    }
    return true;
}

enum facet_code query_term_test(const struct query_term *term, const struct profile_view *view,
                                const struct profile_table *table, struct facet_slice row,
                                struct arena *scratch, bool *holds, struct facet_error *err)
{
    struct value_source source = term->source;
    if (term->latest) {
        source.max_time = INT64_MAX;
    } else if (source.index != NULL && source.is_prefix && !term->numeric &&
               term->interval_count == 1 && query_term_is_list(term)) {
        /* One value of a QUALIFIERS index is one column. */
        source.qualifier = arena_join(scratch, source.qualifier, term->intervals->low.value.text);
        source.is_prefix = false;
    }
    struct verdict verdict = {.term = term};
    CHECK(row_values_visit(view, table, &source, row, scratch,
                           term->latest ? fold_latest : fold_any, &verdict, err));
    *holds = verdict.holds;
    return FACET_OK;
}

/* Reading an index */

/* Narrows a bound to the integers that it lets through. */
static long double whole_bound(const struct query_bound *bound, int outward)
{
    long double edge = outward > 0 ? (long double)INT64_MAX : (long double)INT64_MIN;
    if (bound->kind == BOUND_NONE) {
        return edge;
    }
    long double number = bound->value.number, whole = outward > 0 ? floorl(number) : ceill(number);
    if (bound->kind == BOUND_EXCLUDED && whole == number) {
        whole -= outward;
    }
    return outward > 0 ? fminl(whole, edge) : fmaxl(whole, edge);
}

/* The first key of the bound's value or, with `past`, the first key after those of the value. */
static void encode_bound(enum index_type type, const struct query_bound *bound, bool past,
                         struct buffer *key)
{
    if (bound->kind == BOUND_NONE) {
        return;
    }
    if (type == INDEX_TEXT) {
        codec_put_part(key, bound->value.text);
    } else {
        index_encode_float((double)bound->value.number, key);
    }
    if (past) {
        codec_prefix_end(key);
    }
}

bool query_term_keys(const struct query_term *term, const struct query_interval *interval,
                     struct buffer *start, struct buffer *stop)
{
    start->size = stop->size = 0;
    enum index_type type = term->index->type;
    if (type != INDEX_INT) {
        encode_bound(type, &interval->low, interval->low.kind == BOUND_EXCLUDED, start);
        encode_bound(type, &interval->high, interval->high.kind == BOUND_INCLUDED, stop);
        return stop->size == 0 || slice_compare(buffer_slice(start), buffer_slice(stop)) < 0;
    }
    long double low = whole_bound(&interval->low, -1), high = whole_bound(&interval->high, 1);
    if (low > high) {
        return false;
    }
    codec_put_i64(start, (int64_t)low);
    codec_put_i64(stop, (int64_t)high);
    codec_prefix_end(stop);
    return true;
}
