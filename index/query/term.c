#include "index/query/term.h"

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "index/query/row_values.h"
#include "profile/limits.h"
#include "profile/read/read.h"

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
    if (term->names_index && term->index->type == INDEX_FLOAT) {
        value->number = (double)value->number;
    }
    return true;
}

/* Binding */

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
        if (!term->names_index && literal->quoted == term->numeric) {
            return error_set(err, FACET_INVALID,
                             "a column compares with numbers or text, not both");
        }
        if (!term->numeric && !literal->quoted && comparison != QUERY_IN &&
            comparison != QUERY_NOT_EQUAL) {
            return error_set(err, FACET_INVALID,
                             "the index holds text, in which '10' comes before '9'; put %s in "
                             "quotes, or use an index of type int or float",
                             SHOWN(literal->text));
        }
        if (!read_value(term, literal->text, &values[i])) {
            return error_set(err, FACET_INVALID, "the index holds numbers, and '%s' is not one",
                             SHOWN(literal->text));
        }
    }
    return FACET_OK;
}

static int order_values(const void *a, const void *b)
{
    return compare_values(a, b);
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
        qsort(values, count, sizeof(*values), order_values);
        term->interval_count = 0;
        for (size_t i = 0; i < count; i++) {
            if (i == 0 || compare_values(&values[i - 1], &values[i]) != 0) {
                included.value = values[i];
                intervals[term->interval_count++] = (struct query_interval){included, included};
            }
        }
        break;
    case QUERY_NOT_EQUAL:
        intervals[0].high = intervals[1].low = excluded;
        term->interval_count = 2;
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

/* An index lacks the values that it could not take when it was built: long text, or a fraction if
 * it holds integers. And a float index has rounded the integers from 2^53 up. */
static void borrow_index(struct query_term *term, const struct profile_table *table,
                         const struct query_value *values, size_t count)
{
    bool all_small = true;
    for (size_t i = 0; i < count; i++) {
        all_small &= values[i].text.size <= MAX_KEY_BYTES && fabsl(values[i].number) < 0x1p53L;
    }
    const struct index_definition *index;
    for (size_t position = 0; (index = index_next(table, &position)) != NULL;) {
        if (index->source != INDEX_COLUMN || index->ready == NULL ||
            index->family != term->family || !slice_equal(index->qualifier, term->qualifier) ||
            (index->type != INDEX_TEXT) != term->numeric ||
            (index->type == INDEX_FLOAT && !all_small)) {
            continue;
        }
        bool complete = index->type == INDEX_FLOAT ||
                        (index->type == INDEX_TEXT && all_small && query_term_is_list(term));
        if (term->index == NULL || complete) {
            term->index = index;
            term->partial = !complete;
        }
    }
}

static enum facet_code resolve_name(struct query_term *term,
                                    const struct query_condition *condition,
                                    const struct profile_table *table, struct facet_error *err)
{
    struct facet_slice family, qualifier;
    term->names_index = !slice_split(condition->name, ':', &family, &qualifier);
    if (!term->names_index) {
        term->numeric = condition->literal_count > 0 && !condition->literals[0].quoted;
        return profile_table_column(table, condition->name, &term->family, &term->qualifier, err);
    }
    enum facet_code rc = query_find_index(table, condition->name, &term->index, err);
    if (rc == FACET_NOT_FOUND) {
        struct facet_error listing = *err;
        return error_set(err, rc, "%s; a column is written family:qualifier", listing.message);
    }
    if (rc == FACET_OK) {
        term->family = term->index->family;
        term->numeric = term->index->type != INDEX_TEXT;
    }
    return rc;
}

static enum facet_code bind_term(struct query_node *node, const struct profile_view *view,
                                 const struct profile_table *table, struct arena *arena,
                                 struct facet_error *err)
{
    const struct query_condition *condition = &node->condition;
    struct query_term *term = node->term = ARENA_NEW(arena, struct query_term, 1);
    size_t count = condition->literal_count;
    struct query_value *values = ARENA_NEW(arena, struct query_value, count + 1);
    CHECK(resolve_name(term, condition, table, err));
    CHECK(read_literals(condition, term, values, err));
    set_intervals(term, condition->comparison, values, count, arena);
    if (!term->names_index) {
        borrow_index(term, table, values, count);
    }
    term->since = condition->since;
    if (condition->since_is_age &&
        __builtin_sub_overflow(view->now, condition->since, &term->since)) {
        term->since = INT64_MIN;
    }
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
        if (node->condition.comparison == QUERY_NOT_EQUAL && node->term->names_index &&
            node->term->index->source == INDEX_QUALIFIERS) {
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

static bool accepts(const struct query_term *term, struct facet_slice text, int64_t time)
{
    struct query_value value;
    return time >= term->since && read_value(term, text, &value) &&
           bsearch(&value, term->intervals, term->interval_count, sizeof(*term->intervals),
                   locate_value) != NULL;
}

enum facet_code query_term_test(const struct query_term *term, const struct profile_view *view,
                                const struct profile_table *table, struct facet_slice row,
                                struct arena *scratch, bool *holds, struct facet_error *err)
{
    if (!term->names_index) {
        struct profile_cell cell;
        CHECK(profile_get_cell(view, term->family, row, term->qualifier, scratch, &cell, err));
        *holds = cell.value.data != NULL && accepts(term, cell.value, cell.time);
        return FACET_OK;
    }
    bool one_value = term->interval_count == 1 && query_term_is_list(term);
    struct facet_slice start = one_value ? term->intervals->low.value.text : SLICE_EMPTY;
    struct row_values values;
    CHECK(row_values_read(view, table, term->index, row, start, scratch, &values, err));
    *holds = false;
    for (size_t i = 0; i < values.count && !*holds; i++) {
        *holds = accepts(term, values.items[i].text, values.items[i].time);
    }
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
    index_encode_int((int64_t)low, start);
    index_encode_int((int64_t)high, stop);
    codec_prefix_end(stop);
    return true;
}
