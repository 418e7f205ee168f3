#include "apps/series/names.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"
#include "profile/read/read.h"
#include "profile/write/write.h"

enum {
    MAX_SERIES_NAMES = 0xFFFFFF
};

static const struct {
    const char *name, *meaning, *id_column, *name_column;
} kinds[SERIES_KINDS] = {
    {"metrics", "metric", "id:metrics", "name:metrics"},
    {"tagk", "tag key", "id:tagk", "name:tagk"},
    {"tagv", "tag value", "id:tagv", "name:tagv"},
};

#define COUNTER_ROW SLICE("\0")

static struct facet_slice id_slice(const struct series_id *id)
{
    return slice_make(id->bytes, SERIES_ID_BYTES);
}

enum facet_code series_parse_kind(struct facet_slice text, enum series_kind *kind,
                                  struct facet_error *err)
{
    for (*kind = 0; *kind < SERIES_KINDS; (*kind)++) {
        if (slice_is(text, kinds[*kind].name)) {
            return FACET_OK;
        }
    }
    return error_set(err, FACET_INVALID, "the type is metrics, tagk or tagv, not '%s'",
                     SHOWN(text));
}

/* The value's pointer is NULL if there is none, as before the first point made the table. */
static enum facet_code read_value(const struct profile_view *view, struct facet_slice row,
                                  const char *column, struct arena *arena,
                                  struct facet_slice *value, struct facet_error *err)
{
    const struct profile_table *table = NULL;
    const struct profile_family *family = NULL;
    struct facet_slice qualifier;
    struct profile_cell cell;
    *value = (struct facet_slice){0};
    enum facet_code rc = profile_view_table(view, SLICE(SERIES_NAMES_TABLE), &table, err);
    if (rc != FACET_OK) {
        return rc == FACET_NOT_FOUND ? FACET_OK : rc;
    }
    CHECK(limit_check_row(row, err));
    if (profile_table_column(table, slice_of(column), &family, &qualifier, err) != FACET_OK) {
        error_wrap(err, "the table '" SERIES_NAMES_TABLE "' is not laid out for time series");
        return err->code = FACET_INVALID;
    }
    CHECK(profile_get_cell(view, family, row, qualifier, arena, &cell, err));
    *value = cell.value;
    return FACET_OK;
}

enum facet_code series_id_of(const struct profile_view *view, enum series_kind kind,
                             struct facet_slice name, struct arena *arena, struct series_id *id,
                             struct facet_error *err)
{
    struct facet_slice value;
    CHECK(read_value(view, name, kinds[kind].id_column, arena, &value, err));
    if (value.data == NULL) {
        return error_set(err, FACET_NOT_FOUND, "no such name: no point has had the %s '%s'",
                         kinds[kind].meaning, SHOWN(name));
    }
    if (value.size != SERIES_ID_BYTES) {
        return error_set(err, FACET_INVALID, "'" SERIES_NAMES_TABLE "' has a bad id for '%s'",
                         SHOWN(name));
    }
    memcpy(id->bytes, value.data, SERIES_ID_BYTES);
    return FACET_OK;
}

enum facet_code series_name_of(const struct profile_view *view, enum series_kind kind,
                               struct series_id id, struct arena *arena, struct facet_slice *name,
                               struct facet_error *err)
{
    CHECK(read_value(view, id_slice(&id), kinds[kind].name_column, arena, name, err));
    if (name->data == NULL) {
        return error_set(err, FACET_INVALID,
                         "'" SERIES_TABLE "' uses the %s %s, which '" SERIES_NAMES_TABLE "' lacks",
                         kinds[kind].meaning, SHOWN(id_slice(&id)));
    }
    return FACET_OK;
}

static enum facet_code look_up(struct profile_db *db, enum series_kind kind,
                               struct facet_slice name, struct arena *arena, struct series_id *id,
                               struct facet_error *err)
{
    struct profile_view view;
    profile_view_open(db, &view);
    enum facet_code rc = series_id_of(&view, kind, name, arena, id, err);
    profile_view_close(&view);
    return rc;
}

static enum facet_code apply(struct profile_db *db, struct facet_slice row,
                             struct profile_change change, enum profile_test test,
                             struct arena *arena, struct profile_result *result,
                             struct facet_error *err)
{
    struct profile_mutation mutation = {row, &change, 1, {.test = test, .column = change.column}};
    return profile_mutate(db, SLICE(SERIES_NAMES_TABLE), &mutation, arena, result, err);
}

static enum facet_code has_given_ids(struct profile_db *db, enum series_kind kind,
                                     struct arena *arena, bool *given, struct facet_error *err)
{
    struct profile_view view;
    struct facet_slice last;
    profile_view_open(db, &view);
    enum facet_code rc = read_value(&view, COUNTER_ROW, kinds[kind].id_column, arena, &last, err);
    profile_view_close(&view);
    *given = last.data != NULL;
    return rc;
}

static enum facet_code note_point(void *found, const struct profile_cell *cell,
                                  struct facet_error *err)
{
    (void)cell, (void)err;
    *(bool *)found = true;
    return FACET_OK;
}

/* Ids that began again would show the old points under new names. */
static enum facet_code check_ids_go_on(struct profile_db *db, enum series_kind kind,
                                       struct arena *arena, struct facet_error *err)
{
    bool given = false, has_points = false;
    CHECK(has_given_ids(db, kind, arena, &given, err));
    if (given) {
        return FACET_OK;
    }
    struct profile_view view;
    const struct profile_table *table = NULL;
    struct profile_page page = profile_page_whole(arena, note_point, &has_points);
    profile_view_open(db, &view);
    enum facet_code rc = profile_view_table(&view, SLICE(SERIES_TABLE), &table, err);
    if (rc == FACET_OK) {
        rc = profile_scan(&view, table, &(struct profile_rows){.limit = 1}, &PROFILE_SELECT_CURRENT,
                          &page, err);
    }
    profile_view_close(&view);
    /* Again, since another writer may have stored the very first point meanwhile. */
    CHECK(has_given_ids(db, kind, arena, &given, err));
    if (given || rc == FACET_NOT_FOUND) {
        return FACET_OK;
    }
    return !has_points ? rc
                       : error_set(err, FACET_REFUSED,
                                   "'" SERIES_NAMES_TABLE
                                   "' has lost its names, which the points in '" SERIES_TABLE
                                   "' still use; restore it, or truncate '" SERIES_TABLE "' too");
}

enum facet_code series_claim_id(struct profile_db *db, enum series_kind kind,
                                struct facet_slice name, struct arena *arena, struct series_id *id,
                                struct facet_error *err)
{
    enum facet_code rc = look_up(db, kind, name, arena, id, err);
    if (rc != FACET_NOT_FOUND) {
        return rc;
    }
    CHECK(check_ids_go_on(db, kind, arena, err));
    struct profile_result result;
    struct profile_change forward = {.column = slice_of(kinds[kind].id_column)};
    struct profile_change backward = {.column = slice_of(kinds[kind].name_column), .value = name};
    struct profile_change count = {PROFILE_INCREMENT, forward.column, .delta = 1, .be64 = true};
    CHECK(apply(db, COUNTER_ROW, count, PROFILE_ALWAYS, arena, &result, err));
    int64_t number = result.outcomes[0].number;
    CHECK(limit_check("the number of names", (uint64_t)number, "max_series_names", MAX_SERIES_NAMES,
                      err));
    *id = (struct series_id){{(char)(number >> 16), (char)(number >> 8), (char)number}};
    forward.value = id_slice(id);

    /* The way back comes first, so that a crash can waste an id but leaves none without a name. */
    CHECK(apply(db, id_slice(id), backward, PROFILE_ALWAYS, arena, &result, err));
    CHECK(apply(db, name, forward, PROFILE_ABSENT, arena, &result, err));
    if (result.applied) {
        return FACET_OK;
    }
    backward.action = PROFILE_DELETE;
    CHECK(apply(db, id_slice(id), backward, PROFILE_ALWAYS, arena, &result, err));
    return look_up(db, kind, name, arena, id, err);
}

static enum facet_code list_name(void *names, const struct profile_cell *cell,
                                 struct facet_error *err)
{
    (void)err;
    wire_string(wire_item(names), cell->row);
    return FACET_OK;
}

enum facet_code series_list_names(const struct profile_view *view, enum series_kind kind,
                                  struct facet_slice prefix, uint64_t limit, struct arena *arena,
                                  struct wire_list *names, struct facet_error *err)
{
    const struct profile_table *table = NULL;
    enum facet_code rc = profile_view_table(view, SLICE(SERIES_NAMES_TABLE), &table, err);
    if (rc != FACET_OK) {
        return rc == FACET_NOT_FOUND ? FACET_OK : rc;
    }
    /* No name starts below '-', and the counters and most ids do. */
    struct profile_rows rows = {.low = SLICE("-"), .limit = limit};
    profile_rows_narrow(&rows, prefix, arena);
    struct facet_slice column = slice_of(kinds[kind].id_column);
    struct profile_select select = profile_select_one(&column, false);
    struct profile_page page = profile_page_whole(arena, list_name, names);
    return profile_scan(view, table, &rows, &select, &page, err);
}
