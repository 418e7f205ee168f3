#include "index/query/value_names.h"

#include "base/error.h"
#include "base/scope.h"
#include "index/query/query.h"

static name_column_finder find_column;
static name_change_test test_change;

void value_names_register(name_column_finder find, name_change_test test)
{
    find_column = find;
    test_change = test;
}

bool value_names_may_change(const struct profile_edit *edit)
{
    return test_change != NULL && test_change(edit);
}

enum facet_code value_names_open(struct reader *reader, const struct index_definition *index,
                                 struct arena *arena, struct value_names *names,
                                 struct facet_error *err)
{
    *names = (struct value_names){reader, index, .arena = arena};
    return find_column == NULL || index == NULL || index->type != INDEX_TEXT
               ? FACET_OK
               : find_column(reader->view, reader->table, index->name, arena, &names->column, err);
}

static bool may_be_key(struct facet_slice value)
{
    return value.size > 0 && value.size <= MAX_KEY_BYTES;
}

static const struct name_column *first_column(const struct value_names *names)
{
    return names->column.table != NULL ? &names->column : NULL;
}

static bool may_read(const struct name_column *column)
{
    struct facet_error denied;
    return scope_check_table(column->table->name, &denied) == FACET_OK;
}

enum facet_code value_names_get(const struct value_names *names, struct facet_slice value,
                                struct facet_slice *name, struct facet_error *err)
{
    struct profile_cell cell = {0};
    for (const struct name_column *column = first_column(names);
         column != NULL && cell.value.size == 0 && may_be_key(value); column = column->next) {
        if (may_read(column)) {
            CHECK(profile_get_cell(names->reader->view, column->family, value, column->qualifier,
                                   names->arena, &cell, err));
        }
    }
    *name = cell.value;
    return FACET_OK;
}

static enum facet_code index_holds(const struct value_names *names, struct facet_slice value,
                                   bool *holds, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct profile_view *view = names->reader->view;
    struct buffer start = {0}, stop = {0};
    struct profile_cursor cursor = {0};
    *holds = false;
    if (names->index->ready == NULL || !index_encode(INDEX_TEXT, value, &start)) {
        goto out;
    }
    buffer_set(&stop, buffer_slice(&start));
    codec_prefix_end(&stop);
    cursor = profile_cursor_open(
        view, names->index->ready,
        &(struct engine_range){.start.row = buffer_slice(&start), .stop.row = buffer_slice(&stop)});
    for (struct engine_entry stored; !*holds && profile_cursor_next(&cursor, &stored);) {
        struct index_entry entry;
        TRY(index_entry_read(names->index, &stored, &entry, err));
        *holds = index_entry_live(names->index, &entry, view->now);
    }
out:
    rc = profile_cursor_close(&cursor, rc, err);
    buffer_fini(&start);
    buffer_fini(&stop);
    return rc;
}

static enum facet_code is_value(const struct value_names *names, struct facet_slice text,
                                bool *value, struct facet_error *err)
{
    struct profile_row listed = {0};
    for (const struct name_column *column = first_column(names);
         column != NULL && listed.number == 0 && may_be_key(text); column = column->next) {
        if (may_read(column)) {
            CHECK(profile_get_row(names->reader->view, column->table, text, names->arena, &listed,
                                  err));
        }
    }
    *value = listed.number != 0;
    return *value ? FACET_OK : index_holds(names, text, value, err);
}

struct expansion {
    struct arena *arena;
    struct query_literal *literals;
    size_t count;
};

static enum facet_code add_value(struct query_walk *walk, struct facet_slice row,
                                 struct facet_error *err)
{
    (void)err;
    struct expansion *expansion = walk->context;
    *ARENA_PUSH(expansion->arena, expansion->literals, expansion->count) =
        (struct query_literal){arena_copy(expansion->arena, row), LITERAL_TEXT};
    return FACET_OK;
}

/* As a query, so that an index of the names serves it. */
static enum facet_code add_named(const struct value_names *names, const struct name_column *column,
                                 const struct facet_arg *wanted, struct expansion *expansion,
                                 struct facet_error *err)
{
    enum facet_code rc = scope_check_table(column->table->name, err);
    if (rc != FACET_OK) {
        error_wrap(err,
                   "the query has a value that no row holds in index '%s', so it may be a name",
                   names->index->name.data);
        return rc;
    }
    struct query_walk walk = {.work = INT64_MAX, .visit = add_value, .context = expansion};
    struct query *query = NULL;
    struct buffer text = {0};
    buffer_format(&text, "%s:%.*s IN ?", column->family->name.data, (int)column->qualifier.size,
                  column->qualifier.data);
    TRY(query_open(names->reader->view, column->table, names->reader->bitmaps, buffer_slice(&text),
                   (struct args){wanted, .count = 1}, &query, err));
    TRY(query_walk(query, &walk, err));
out:
    query_close(query);
    buffer_fini(&text);
    return rc;
}

enum facet_code value_names_expand(const struct value_names *names, struct query_literal **literals,
                                   size_t *count, struct facet_error *err)
{
    if (names->column.table == NULL) {
        return FACET_OK;
    }
    struct expansion expansion = {.arena = names->arena};
    struct facet_arg *items = ARENA_NEW(names->arena, struct facet_arg, *count);
    struct facet_arg wanted = {FACET_ARG_LIST, .items = items};
    for (const struct query_literal *each = *literals; each < *literals + *count; each++) {
        bool value = false;
        CHECK(is_value(names, each->text, &value, err));
        if (!value) {
            items[wanted.count++] = (struct facet_arg){FACET_ARG_TEXT, .text = each->text};
        }
        *ARENA_PUSH(names->arena, expansion.literals, expansion.count) = *each;
    }
    for (const struct name_column *column = first_column(names); column != NULL && wanted.count > 0;
         column = column->next) {
        CHECK(add_named(names, column, &wanted, &expansion, err));
    }
    *literals = expansion.literals;
    *count = expansion.count;
    return FACET_OK;
}
