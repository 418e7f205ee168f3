#include "index/reports/groups.h"

#include "base/codec.h"
#include "base/error.h"
#include "base/map.h"
#include "base/number.h"
#include "base/scope.h"
#include "base/text.h"
#include "profile/limits.h"

#include <math.h>
#include <stdlib.h>

/* A value of one key, or a bucket of them. */
struct label {
    struct query_value value;
    struct rowset *rows; /* NULL when the labels are those of one row. */
};

struct key {
    struct grouping *grouping;
    struct value_source source;
    int64_t width; /* 0: no buckets. */

    struct label *labels; /* In the grouping's scratch. */
    size_t label_count, label_bytes;
    struct map known;
};

struct grouping {
    struct reader *reader;
    const struct rowset *audience;
    struct key keys[MAX_GROUP_KEYS];
    size_t key_count;
    struct arena scratch, row_scratch;
    struct buffer text;

    struct query_value chosen[MAX_GROUP_KEYS];
    struct arena *arena;
    struct map by_values;
    size_t bytes;
    struct query_groups *result;
};

/* Keys */

static bool is_index(const struct profile_table *table, struct facet_slice name)
{
    return profile_table_attachment(table, INDEX_ATTACHMENT, name) != NULL;
}

/* `age:10` has a width if `age` is an index, and is a column otherwise. */
static enum facet_code take_width(const struct profile_table *table, struct facet_slice *name,
                                  int64_t *width, struct facet_error *err)
{
    const char *colon = name->size == 0 ? NULL : memrchr(name->data, ':', name->size);
    if (colon == NULL) {
        return FACET_OK;
    }
    struct facet_slice rest = slice_make(name->data, (size_t)(colon - name->data));
    struct facet_slice last = slice_after(*name, rest.size + 1);
    long double number;
    if (!query_parse_number(last, &number) ||
        (memchr(rest.data, ':', rest.size) == NULL && !is_index(table, rest))) {
        return FACET_OK;
    }
    *name = rest;
    return number_parse_int(last, width) && *width > 0
               ? FACET_OK
               : error_set(err, FACET_INVALID, "a bucket's width is a whole number from 1");
}

/* It is written as in a query. */
static enum facet_code bind_column(struct key *key, struct facet_slice name,
                                   struct facet_error *err)
{
    struct query_tree tree;
    CHECK(query_parse(&(struct query_text){.steps = &name, .step_count = 1}, key->grouping->arena,
                      &tree, err));
    const struct query_condition *column = tree.steps;
    if (column->filter != NULL || column->comparison != QUERY_EXISTS ||
        column->since.kind != TIME_NONE || column->until.kind != TIME_NONE) {
        return error_set(err, FACET_INVALID,
                         "a key is an index, a column, a prefix or a field, and tests nothing");
    }
    key->source = (struct value_source){.is_prefix = column->is_prefix,
                                        .min_time = INT64_MIN,
                                        .max_time = INT64_MAX,
                                        .field = column->field};
    return profile_table_column(key->grouping->reader->table, column->name, &key->source.family,
                                &key->source.qualifier, err);
}

static enum facet_code bind_key(struct key *key, struct facet_slice name, struct facet_error *err)
{
    const struct reader *reader = key->grouping->reader;
    struct value_source *source = &key->source;
    struct facet_slice family, qualifier;
    CHECK(take_width(reader->table, &name, &key->width, err));
    if (slice_split(name, ':', &family, &qualifier)) {
        CHECK(bind_column(key, name, err));
    } else {
        CHECK(value_source_find(reader->table, name, source, err));
    }
    if (key->width > 0 && source->index != NULL && source->index->type == INDEX_TEXT) {
        return error_set(err, FACET_INVALID, "buckets need numbers, and the index holds text");
    }
    source->every_event = source->index == NULL && source->family->events;
    value_source_limit(source, reader);
    return FACET_OK;
}

/* Labels */

static bool has_room(const struct key *key)
{
    return key->label_count <= MAX_GROUPS && key->label_bytes <= MAX_PAGE_BYTES;
}

/* Finds or adds the label of a value, which is encoded if the key is an index. NULL for text that
 * no bucket takes. */
static struct label *label_of(struct key *key, struct facet_slice value)
{
    struct grouping *grouping = key->grouping;
    struct buffer *text = &grouping->text;
    const struct index_definition *index = key->source.index;
    long double number = 0;
    int64_t counter = 0;
    text->size = 0;
    if (index != NULL) {
        index_decode(index->type, value, text);
    } else if (key->width > 0 && number_guess_be64(value, &counter)) {
        buffer_format(text, "%lld", (long long)counter);
    } else {
        buffer_add(text, value);
    }
    bool numeric = key->width > 0 || (index != NULL && index->type != INDEX_TEXT);
    if (numeric && !query_parse_number(buffer_slice(text), &number)) {
        return NULL;
    }
    if (key->width > 0) {
        long double past = fmodl(number, key->width);
        number = number - past - (past < 0 ? key->width : 0);
        text->size = 0;
        buffer_format(text, "%.0Lf", number);
    }
    struct map_slot *slot = map_claim(&key->known, &grouping->scratch, buffer_slice(text));
    if (slot->value == NULL) {
        size_t *position = slot->value = ARENA_NEW(&grouping->scratch, size_t, 1);
        *position = key->label_count;
        *ARENA_PUSH(&grouping->scratch, key->labels, key->label_count) =
            (struct label){.value = {slot->key, number}};
        key->label_bytes += slot->key.size;
    }
    return &key->labels[*(size_t *)slot->value];
}

static void forget_labels(struct grouping *grouping)
{
    for (struct key *key = grouping->keys; key < grouping->keys + grouping->key_count; key++) {
        for (size_t i = 0; i < key->label_count; i++) {
            rowset_release(key->labels[i].rows);
        }
        *key = (struct key){grouping, key->source, .width = key->width};
    }
    arena_reset(&grouping->scratch);
}

/* Groups */

static enum facet_code add_to_group(struct grouping *grouping, uint64_t rows,
                                    struct facet_error *err)
{
    struct arena *arena = grouping->arena;
    struct query_groups *result = grouping->result;
    size_t count = grouping->key_count;
    grouping->text.size = 0;
    for (size_t i = 0; i < count; i++) {
        codec_put_part(&grouping->text, grouping->chosen[i].text);
    }
    struct map_slot *slot = map_claim(&grouping->by_values, arena, buffer_slice(&grouping->text));
    struct query_group *group = slot->value;
    if (group == NULL) {
        group = slot->value = ARENA_NEW(arena, struct query_group, 1);
        *group =
            (struct query_group){ARENA_NEW(arena, struct query_value, count), .value_count = count};
        for (size_t i = 0; i < count; i++) {
            const struct query_value *chosen = &grouping->chosen[i];
            group->values[i] =
                (struct query_value){arena_copy(arena, chosen->text), chosen->number};
            grouping->bytes += chosen->text.size;
        }
        *ARENA_PUSH(arena, result->items, result->count) = group;
    }
    group->rows += rows;
    CHECK(limit_check("the number of groups", result->count, "max_groups", MAX_GROUPS, err));
    return limit_check("the size of the groups' values", grouping->bytes, "max_page_bytes",
                       MAX_PAGE_BYTES, err);
}

/* Counts each combination of the labels from the key at `depth` on. `rows` have the labels that
 * are chosen so far, and are NULL for one row. */
static enum facet_code combine(struct grouping *grouping, size_t depth, const struct rowset *rows,
                               struct facet_error *err)
{
    if (scope_is_overdue()) {
        return scope_overdue_error(err);
    }
    if (depth == grouping->key_count) {
        return add_to_group(grouping, rows == NULL ? 1 : rowset_count(rows), err);
    }
    enum facet_code rc = FACET_OK;
    const struct key *key = &grouping->keys[depth];
    for (size_t i = 0; i < key->label_count && rc == FACET_OK; i++) {
        struct rowset *both =
            rows == NULL ? NULL : rowset_intersect(rows, key->labels[i].rows, false);
        grouping->chosen[depth] = key->labels[i].value;
        if (both == NULL || !roaring_bitmap_is_empty(both->bits)) {
            rc = combine(grouping, depth + 1, both, err);
        }
        rowset_release(both);
    }
    return rc;
}

/* From the indexes */

struct key_scan {
    struct key *key;
    struct value_scan scan;
};

static void label_rows(void *context, const struct value_rows *rows)
{
    struct key_scan *at = context;
    struct rowset *found = rows->many != NULL
                               ? rowset_share(rows->many)
                               : rowset_of(roaring_bitmap_of_ptr(rows->few_count, rows->few));
    struct label *label = roaring_bitmap_intersect(found->bits, at->key->grouping->audience->bits)
                              ? label_of(at->key, rows->value)
                              : NULL;
    if (label != NULL && label->rows == NULL) {
        label->rows = rowset_share(found);
    } else if (label != NULL) {
        roaring_bitmap_or_inplace(rowset_edit(&label->rows), found->bits);
    }
    rowset_release(found);
    if (!has_room(at->key)) {
        at->scan.allowance = -1;
    }
}

static bool has_entries(const struct value_source *source)
{
    return source->index != NULL && source->index->ready != NULL && source->as_of == NULL;
}

/* Reads every key's labels with their rows, unless reading the rows would cost less. */
static enum facet_code read_indexes(struct grouping *grouping, bool *served,
                                    struct facet_error *err)
{
    int64_t allowance = MAX_GROUPS + (int64_t)grouping->result->rows * ENTRIES_PER_TEST;
    double combinations = 1;
    *served = true;
    for (size_t i = 0; i < grouping->key_count; i++) {
        *served &= has_entries(&grouping->keys[i].source);
    }
    for (size_t i = 0; i < grouping->key_count && *served; i++) {
        struct key *key = &grouping->keys[i];
        struct key_scan at = {key,
                              {.index = key->source.index,
                               .since = INT64_MIN,
                               .allowance = allowance,
                               .visit = label_rows,
                               .context = &at}};
        CHECK(reader_scan_values(grouping->reader, &at.scan, err));
        combinations *= (double)key->label_count;
        *served = at.scan.allowance >= 0 && has_room(key) && combinations <= (double)allowance;
    }
    return FACET_OK;
}

static uint64_t count_labelled(const struct grouping *grouping)
{
    struct rowset *labelled = rowset_of(roaring_bitmap_copy(grouping->audience->bits));
    for (size_t i = 0; i < grouping->key_count; i++) {
        struct rowset *any = rowset_new();
        for (size_t j = 0; j < grouping->keys[i].label_count; j++) {
            roaring_bitmap_or_inplace(rowset_edit(&any), grouping->keys[i].labels[j].rows->bits);
        }
        roaring_bitmap_and_inplace(rowset_edit(&labelled), any->bits);
        rowset_release(any);
    }
    uint64_t count = rowset_count(labelled);
    rowset_release(labelled);
    return count;
}

/* From the rows */

static bool label_value(void *context, const struct row_value *value)
{
    struct key *key = context;
    label_of(key, key->source.index != NULL ? value->encoded : value->text);
    return has_room(key); /* Otherwise these labels alone are past a limit. */
}

static enum facet_code group_row(struct query_walk *walk, struct facet_slice row,
                                 struct facet_error *err)
{
    struct grouping *grouping = walk->context;
    struct reader *reader = grouping->reader;
    forget_labels(grouping);
    reader->reads.rows++;
    for (size_t i = 0; i < grouping->key_count; i++) {
        struct key *key = &grouping->keys[i];
        arena_reset(&grouping->row_scratch);
        CHECK(row_values_visit(reader->view, reader->table, &key->source, row,
                               &grouping->row_scratch, label_value, key, err));
        if (key->label_count == 0) {
            grouping->result->ungrouped++;
            return FACET_OK;
        }
    }
    return combine(grouping, 0, NULL, err);
}

static int order_groups(const void *first, const void *second)
{
    const struct query_group *a = *(struct query_group *const *)first;
    const struct query_group *b = *(struct query_group *const *)second;
    int order = 0;
    for (size_t i = 0; i < a->value_count && order == 0; i++) {
        const struct query_value *x = &a->values[i], *y = &b->values[i];
        order = x->number != y->number ? (x->number > y->number ? 1 : -1)
                                       : slice_compare(x->text, y->text);
    }
    return order;
}

enum facet_code query_groups(struct query *query, const struct facet_slice *keys, size_t key_count,
                             struct arena *arena, struct query_groups *groups,
                             struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    CHECK(limit_check("the number of keys to group by", key_count, "max_group_keys", MAX_GROUP_KEYS,
                      err));
    struct grouping grouping = {
        .reader = query_reader(query), .key_count = key_count, .arena = arena, .result = groups};
    for (size_t i = 0; i < key_count; i++) {
        grouping.keys[i].grouping = &grouping;
        rc = bind_key(&grouping.keys[i], keys[i], err);
        if (rc != FACET_OK) {
            error_wrap(err, "grouping by '%s'", SHOWN(keys[i]));
            return rc;
        }
    }
    CHECK(query_rows(query, &grouping.audience, err));
    *groups = (struct query_groups){.rows = rowset_count(grouping.audience)};
    bool served = false;
    TRY(read_indexes(&grouping, &served, err));
    if (served) {
        TRY(combine(&grouping, 0, grouping.audience, err));
        groups->ungrouped = groups->rows - count_labelled(&grouping);
    } else {
        struct query_walk walk = {.work = INT64_MAX, .visit = group_row, .context = &grouping};
        TRY(query_walk(query, &walk, err));
    }
    if (groups->count > 0) {
        qsort(groups->items, groups->count, sizeof(*groups->items), order_groups);
    }
out:
    forget_labels(&grouping);
    arena_fini(&grouping.scratch);
    arena_fini(&grouping.row_scratch);
    buffer_fini(&grouping.text);
    return rc;
}
