#include "index/query/plan.h"

#include "base/error.h"
#include "index/query/event_plan.h"
#include "index/query/event_steps.h"
#include "profile/journal.h"

#include <stdlib.h>

#define CHEAPER_FILTER "filter, which costs less here than the index"

struct outcome {
    struct plan_set sure, possible;
};

static struct plan_set invert(struct plan_set set)
{
    return (struct plan_set){set.rows, !set.inverted};
}

static struct plan_set share(struct plan_set set)
{
    return (struct plan_set){rowset_share(set.rows), set.inverted};
}

static struct plan_set intersect(struct plan_set a, struct plan_set b)
{
    if (a.inverted && !b.inverted) {
        return intersect(b, a);
    }
    if (b.inverted && roaring_bitmap_is_empty(b.rows->bits)) {
        return share(a);
    }
    if (a.inverted) {
        return (struct plan_set){rowset_of(roaring_bitmap_or(a.rows->bits, b.rows->bits)), true};
    }
    return (struct plan_set){rowset_intersect(a.rows, b.rows, b.inverted), false};
}

static bool is_exact(const struct outcome *outcome)
{
    return outcome->sure.rows == outcome->possible.rows &&
           outcome->sure.inverted == outcome->possible.inverted;
}

static void release(struct outcome *outcome)
{
    rowset_release(outcome->sure.rows);
    rowset_release(outcome->possible.rows);
    *outcome = (struct outcome){0};
}

static void negate(struct outcome *outcome)
{
    *outcome = (struct outcome){invert(outcome->possible), invert(outcome->sure)};
}

/* Takes `other`. */
static void narrow(struct outcome *outcome, struct outcome *other)
{
    struct outcome both = {.sure = intersect(outcome->sure, other->sure)};
    both.possible = is_exact(outcome) && is_exact(other)
                        ? share(both.sure)
                        : intersect(outcome->possible, other->possible);
    release(outcome);
    release(other);
    *outcome = both;
}

/* Terms */

enum {
    UNITED_BYTES_AN_ENTRY = 256 /* Uniting so much of a bitmap costs as much as reading an entry. */
};

struct uniting {
    struct rowset **all;
    /* No cache keeps the union, so it is charged. NULL where testing rows takes round trips. */
    int64_t *allowance;
    bool lazy; /* The counts of its chunks are not kept up. */
};

static void unite(void *context, const struct value_rows *rows)
{
    struct uniting *uniting = context;
    struct rowset **all = uniting->all;
    if (*all == NULL && rows->many != NULL) {
        *all = rowset_share(rows->many);
        return;
    }
    *all = *all == NULL ? rowset_new() : *all;
    if (rows->many != NULL) {
        roaring_bitmap_lazy_or_inplace(rowset_edit(all), rows->many->bits, false);
        uniting->lazy = true;
        if (uniting->allowance != NULL) {
            *uniting->allowance -=
                (int64_t)(roaring_bitmap_size_in_bytes(rows->many->bits) / UNITED_BYTES_AN_ENTRY);
        }
    } else {
        roaring_bitmap_add_many(rowset_edit(all), rows->few_count, rows->few);
    }
}

/* The rows that the term's index has in the term's intervals; NULL if the allowance ran out. */
static enum facet_code read_index(struct plan *plan, const struct query_term *term,
                                  int64_t *allowance, struct rowset **rows, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct buffer start = {0}, stop = {0};
    struct uniting uniting = {.all = rows};
    struct value_scan scan = {.index = term->index,
                              .one_value = query_term_is_list(term),
                              .since = term->source.min_time,
                              .allowance = *allowance,
                              .visit = unite,
                              .context = &uniting};
    if (profile_view_has(plan->reader->view, ENGINE_LOCAL_READS)) {
        uniting.allowance = &scan.allowance;
    }
    for (size_t i = 0; i < term->interval_count && scan.allowance >= 0; i++) {
        if (query_term_keys(term, &term->intervals[i], &start, &stop)) {
            scan.start = buffer_slice(&start);
            scan.stop = buffer_slice(&stop);
            TRY(reader_scan_values(plan->reader, &scan, err));
        }
    }
    if (uniting.lazy) {
        roaring_bitmap_repair_after_lazy(rowset_edit(rows));
    }
    plan->allowance -= *allowance - scan.allowance;
    *allowance = scan.allowance;
    if (scan.allowance < 0) {
        rowset_release(*rows);
        *rows = NULL;
    } else if (*rows == NULL) {
        *rows = rowset_new();
    }
out:
    buffer_fini(&start);
    buffer_fini(&stop);
    return rc;
}

/* An index that covers only some matches rules out only the rows that it has under other values. */
static enum facet_code rule_out_others(struct plan *plan, const struct query_term *term,
                                       int64_t allowance, struct outcome *outcome,
                                       struct facet_error *err)
{
    struct query_term any = *term;
    any.intervals = &(struct query_interval){0};
    any.interval_count = 1;
    any.source.min_time = INT64_MIN;
    struct rowset *indexed = NULL;
    enum facet_code rc = read_index(plan, &any, &allowance, &indexed, err);
    if (rc == FACET_OK && indexed != NULL) {
        roaring_bitmap_andnot_inplace(rowset_edit(&indexed), outcome->sure.rows->bits);
        rowset_release(outcome->possible.rows);
        outcome->possible = (struct plan_set){rowset_share(indexed), true};
    }
    rowset_release(indexed);
    return rc;
}

static enum facet_code run_event_term(struct plan *plan, struct query_term *term, int64_t allowance,
                                      struct query_step *step, struct outcome *outcome,
                                      struct facet_error *err)
{
    struct event_answer answer;
    int64_t left = allowance;
    enum facet_code rc = event_plan_term(plan->reader, term, &left, &answer, err);
    plan->allowance -= allowance - left;
    step->how = CHEAPER_FILTER;
    if (rc == FACET_OK && answer.rows.rows != NULL) {
        const struct plan_set decided = {answer.unsure, true};
        bool exact = roaring_bitmap_is_empty(answer.unsure->bits);
        release(outcome);
        outcome->sure = intersect(answer.rows, decided);
        outcome->possible =
            exact ? share(outcome->sure) : invert(intersect(invert(answer.rows), decided));
        step->how = exact ? "index" : "index, and filter for the rows that it gave";
        step->index = answer.index;
        step->rows =
            outcome->possible.inverted ? -1 : (int64_t)rowset_count(outcome->possible.rows);
        term->rows = exact ? rowset_share(answer.rows.rows) : NULL;
        term->rows_fail = answer.rows.inverted;
    }
    rowset_release(answer.rows.rows);
    rowset_release(answer.unsure);
    return rc;
}

/* At most `open_rows` rows still depend on the term. */
static enum facet_code run_term(struct plan *plan, struct query_term *term, uint64_t open_rows,
                                struct query_step *step, struct outcome *outcome,
                                struct facet_error *err)
{
    *outcome = (struct outcome){{rowset_new(), false}, {rowset_new(), true}};
    int64_t allowance = (int64_t)(open_rows * ENTRIES_PER_TEST);
    allowance = allowance < plan->allowance ? allowance : plan->allowance;
    allowance = allowance < 0 ? 0 : allowance;
    if (event_plan_applies(plan->reader, term)) {
        return run_event_term(plan, term, allowance, step, outcome, err);
    }
    if (term->index == NULL || term->index->ready == NULL) {
        step->how = term->index == NULL ? "filter" : "filter, as the index is not built yet";
        return FACET_OK;
    }
    int64_t before = allowance;
    CHECK(query_term_list(term, &allowance, err));
    plan->allowance -= before - allowance;
    struct rowset *rows = NULL;
    enum facet_code rc =
        term->join == NULL ? read_index(plan, term, &allowance, &rows, err) : FACET_OK;
    if (rc != FACET_OK || rows == NULL) {
        step->how = CHEAPER_FILTER;
        rowset_release(rows);
        return rc;
    }
    step->index = term->index->name;
    step->rows = (int64_t)rowset_count(rows);
    if (term->coverage == COVERS_MORE) {
        step->how = "index, and filter for the rows that it gave";
        rowset_release(outcome->possible.rows);
        outcome->possible = (struct plan_set){rows, false};
        return FACET_OK;
    }
    rowset_release(outcome->sure.rows);
    outcome->sure.rows = rows;
    if (term->coverage == COVERS_SOME) {
        step->how = "index, and filter for the rows that it lacks";
        return rule_out_others(plan, term, allowance, outcome, err);
    }
    step->how = "index";
    rowset_release(outcome->possible.rows);
    outcome->possible = share(outcome->sure);
    term->rows = rowset_share(rows);
    return FACET_OK;
}

/* The tree */

static enum facet_code run_node(struct plan *plan, struct query_node *node, unsigned depth,
                                uint64_t open_rows, struct outcome *outcome,
                                struct facet_error *err);

/* Listed values come first: they are cheap, and may leave so few rows that testing those beats
 * reading a range or events. Filters come last, so that testing a row tries the sets before its
 * cells. */
static int cost_class(const struct query_node *node)
{
    if (node->kind != QUERY_TERM) {
        return node->kind == QUERY_NOT ? cost_class(node->first) : 1;
    }
    const struct query_term *term = node->term;
    if (term->index == NULL || term->coverage != COVERS_EXACTLY) {
        return event_term_is_over_events(term) ? 2 : 3;
    }
    return term->join == NULL && query_term_is_list(term) && term->source.min_time == INT64_MIN ? 0
                                                                                                : 1;
}

static void order_operands(struct query_node *node)
{
    struct query_node *rest = node->first;
    node->first = NULL;
    while (rest != NULL) {
        struct query_node *operand = rest, **link = &node->first;
        rest = rest->next;
        while (*link != NULL && cost_class(*link) <= cost_class(operand)) {
            link = &(*link)->next;
        }
        operand->next = *link;
        *link = operand;
    }
}

/* UINT64_MAX if it cannot be told without the table's rows. */
static uint64_t most_rows(const struct outcome *outcome)
{
    return outcome->possible.inverted ? UINT64_MAX : rowset_count(outcome->possible.rows);
}

static int order_by_rows(const void *a, const void *b)
{
    uint64_t first = most_rows(a), second = most_rows(b);
    return (first > second) - (first < second);
}

/* Leaves their intersection in the first. Most of the cost is in listing each result, so the
 * smallest sets go first. */
static void narrow_all(struct outcome *outcomes, size_t *count)
{
    qsort(outcomes, *count, sizeof(*outcomes), order_by_rows);
    for (size_t i = 1; i < *count; i++) {
        narrow(&outcomes[0], &outcomes[i]);
    }
    *count = 1;
}

/* OR is run as NOT (NOT a AND NOT b). */
static enum facet_code run_chain(struct plan *plan, struct query_node *node, unsigned depth,
                                 uint64_t open_rows, struct outcome *outcome,
                                 struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    size_t count = 0;
    struct outcome *found = NULL;
    order_operands(node);
    for (struct query_node *operand = node->first; operand != NULL; operand = operand->next) {
        struct outcome *next = ARENA_PUSH(plan->arena, found, count);
        *next = (struct outcome){0};
        TRY(run_node(plan, operand, depth + 1, open_rows, next, err));
        if (node->kind == QUERY_OR) {
            negate(next);
        }
        /* Only a costlier operand gains from knowing how few rows are left. */
        if (operand->next == NULL || cost_class(operand->next) > 0) {
            narrow_all(found, &count);
        }
        uint64_t most = most_rows(&found[count - 1]);
        open_rows = most < open_rows ? most : open_rows;
    }
    if (count > 0) {
        *outcome = found[--count];
    } else {
        outcome->sure = (struct plan_set){rowset_new(), true};
        outcome->possible = share(outcome->sure);
    }
    if (node->kind == QUERY_OR) {
        negate(outcome);
    }
out:
    while (count > 0) {
        release(&found[--count]);
    }
    return rc;
}

/* The caller releases *outcome, after a failure too. */
static enum facet_code run_node(struct plan *plan, struct query_node *node, unsigned depth,
                                uint64_t open_rows, struct outcome *outcome,
                                struct facet_error *err)
{
    static const char *const names[] = {
        [QUERY_NOT] = "NOT", [QUERY_AND] = "AND", [QUERY_OR] = "OR"};
    struct query_step *step = ARENA_PUSH(plan->arena, plan->steps, plan->step_count);
    *step = (struct query_step){.depth = depth, .how = "", .rows = -1};
    if (node->kind == QUERY_TERM) {
        struct query_reads before = plan->reader->reads;
        step->what = node->condition.source;
        CHECK(run_term(plan, node->term, open_rows, step, outcome, err));
        step->reads.bitmaps = plan->reader->reads.bitmaps - before.bitmaps;
        step->reads.entries = plan->reader->reads.entries - before.entries;
        return FACET_OK;
    }
    step->what = slice_of(node->first == NULL ? "every row" : names[node->kind]);
    if (node->kind != QUERY_NOT || node->first == NULL) {
        return run_chain(plan, node, depth, open_rows, outcome, err);
    }
    CHECK(run_node(plan, node->first, depth + 1, open_rows, outcome, err));
    negate(outcome);
    return FACET_OK;
}

enum facet_code plan_run(struct plan *plan, struct query_node *root, struct facet_error *err)
{
    struct outcome outcome = {0};
    CHECK(profile_view_pin_merges(plan->reader->view, plan->reader->table, err));
    enum facet_code rc = run_node(plan, root, 0, UINT32_MAX, &outcome, err);
    plan->sure = outcome.sure;
    plan->possible = outcome.possible;
    plan->has_expired = outcome.possible.inverted;
    return rc == FACET_OK && plan->has_expired ? reader_find_due(plan->reader, err) : rc;
}

void plan_narrow(struct plan *plan, struct plan_set set)
{
    struct outcome outcome = {plan->sure, plan->possible};
    narrow(&outcome, &(struct outcome){set, share(set)});
    plan->sure = outcome.sure;
    plan->possible = outcome.possible;
}

enum facet_code plan_list_rows(struct plan *plan, struct facet_error *err)
{
    struct rowset *live = NULL;
    enum facet_code rc = plan->has_expired ? reader_live_rows(plan->reader, &live, err) : FACET_OK;
    if (rc == FACET_OK && plan->has_expired) {
        plan_narrow(plan, (struct plan_set){rowset_share(live), false});
        plan->has_expired = false;
    }
    rowset_release(live);
    return rc;
}

static void release_terms(struct query_node *node)
{
    for (; node != NULL; node = node->next) {
        if (node->term != NULL) {
            rowset_release(node->term->rows);
            node->term->rows = NULL;
        }
        release_terms(node->first);
    }
}

void plan_fini(struct plan *plan, struct query_node *root)
{
    release(&(struct outcome){plan->sure, plan->possible});
    *plan = (struct plan){.reader = plan->reader, .arena = plan->arena};
    release_terms(root);
}
