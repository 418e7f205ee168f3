#include "apps/series/put.h"

#include "apps/series/names.h"
#include "base/error.h"
#include "base/map.h"
#include "profile/read/read.h"
#include "profile/schema/schema.h"
#include "profile/write/write.h"

#include <stdlib.h>

enum {
    CHANGES_PER_POINT = 2,
    MAX_LOOKS = 16,
};

struct keyed {
    struct facet_slice row;
    struct series_put *put;
    bool taken; /* Its column has a value by the time it is written. */
};

struct batch {
    struct profile_db *db;
    struct arena *arena;
    struct map ids[SERIES_KINDS];
    struct keyed *keyed;
    size_t count;
};

static enum facet_code ensure_table(struct profile_db *db, const char *name,
                                    const struct profile_family_spec *families, size_t count,
                                    struct facet_error *err)
{
    struct profile_view view;
    const struct profile_table *table = NULL;
    profile_view_open(db, &view);
    enum facet_code rc = profile_view_table(&view, slice_of(name), &table, err);
    profile_view_close(&view);
    if (rc == FACET_NOT_FOUND) {
        rc = profile_create_table(db, slice_of(name), families, count, err);
    }
    return rc == FACET_EXISTS ? FACET_OK : rc;
}

static enum facet_code ensure_tables(struct profile_db *db, struct facet_error *err)
{
    const struct profile_setting one = {true, 1};
    struct profile_family_spec points = {SLICE(SERIES_FAMILY), .versions = one};
    struct profile_family_spec names[] = {{SLICE("id"), .versions = one},
                                          {SLICE("name"), .versions = one}};
    CHECK(ensure_table(db, SERIES_NAMES_TABLE, names, COUNT_OF(names), err));
    return ensure_table(db, SERIES_TABLE, &points, 1, err);
}

static enum facet_code claim(struct batch *batch, enum series_kind kind, struct facet_slice name,
                             struct series_id *id, struct facet_error *err)
{
    struct map_slot *slot = map_claim(&batch->ids[kind], batch->arena, name);
    if (slot->value == NULL) {
        struct series_id *claimed = ARENA_NEW(batch->arena, struct series_id, 1);
        CHECK(series_claim_id(batch->db, kind, name, batch->arena, claimed, err));
        slot->value = claimed;
    }
    *id = *(struct series_id *)slot->value;
    return FACET_OK;
}

static enum facet_code add_point(struct batch *batch, struct series_put *put,
                                 struct facet_error *err)
{
    const struct series_point *point = &put->point;
    struct series_row row = {.hour_ms = series_hour_of(point->time_ms),
                             .tag_count = point->tag_count};
    CHECK(claim(batch, SERIES_METRIC, point->metric, &row.metric, err));
    for (size_t i = 0; i < point->tag_count; i++) {
        CHECK(claim(batch, SERIES_TAG_KEY, point->tags[i].key, &row.tags[i].key, err));
        CHECK(claim(batch, SERIES_TAG_VALUE, point->tags[i].value, &row.tags[i].value, err));
    }
    batch->keyed[batch->count++] =
        (struct keyed){.row = series_encode_row(&row, batch->arena), .put = put};
    return FACET_OK;
}

static int compare_cells(const struct keyed *a, const struct keyed *b)
{
    int order = slice_compare(a->row, b->row);
    int64_t first = a->put->point.time_ms, second = b->put->point.time_ms;
    return order != 0 ? order : (first > second) - (first < second);
}

/* Points for one cell keep the order in which they came. */
static int compare_keyed(const void *left, const void *right)
{
    const struct keyed *a = left, *b = right;
    int order = compare_cells(a, b);
    return order != 0 ? order : (a->put > b->put) - (a->put < b->put);
}

/* A value of the other type has another column, which has to go. */
static void write_changes(const struct series_point *point, struct arena *arena,
                          struct profile_change *changes)
{
    changes[0] = (struct profile_change){
        .action = PROFILE_DELETE,
        .column = series_encode_column(point->time_ms, !point->value.is_real, arena),
    };
    changes[1] = (struct profile_change){
        .column = series_encode_column(point->time_ms, point->value.is_real, arena),
        .value = series_encode_value(point->value, arena),
        .timed = true,
        .time = point->time_ms,
    };
}

/* Only the report depends on this, so it needs no lock. */
static enum facet_code find_taken(struct batch *batch, const struct profile_change *changes,
                                  struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_view view;
    const struct profile_table *table = NULL;
    profile_view_open(batch->db, &view);
    TRY(profile_view_table(&view, SLICE(SERIES_TABLE), &table, err));
    const struct profile_family *family = NULL;
    struct facet_slice *rows = ARENA_NEW(batch->arena, struct facet_slice, batch->count);
    struct facet_slice *qualifiers = ARENA_NEW(batch->arena, struct facet_slice, batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        rows[i] = batch->keyed[i].row;
        TRY(profile_table_column(table, changes[CHANGES_PER_POINT * i + 1].column, &family,
                                 &qualifiers[i], err));
        profile_view_want(&view, family->current, qualifiers[i]);
    }
    profile_view_expect(&view, table->rows, rows, batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        struct keyed *keyed = &batch->keyed[i];
        struct profile_cell cell;
        TRY(profile_get_cell(&view, family, rows[i], qualifiers[i], batch->arena, &cell, err));
        keyed->taken = cell.value.data != NULL || (i > 0 && compare_cells(keyed - 1, keyed) == 0);
    }
out:
    profile_view_close(&view);
    return rc;
}

static enum series_effect effect_of(const struct keyed *keyed,
                                    const struct profile_outcome *outcomes)
{
    if (outcomes[1].effect != PROFILE_CHANGED) {
        return outcomes[1].effect == PROFILE_TOO_OLD ? SERIES_TOO_OLD : SERIES_UNCHANGED;
    }
    return keyed->taken || outcomes[0].effect == PROFILE_CHANGED ? SERIES_REPLACED : SERIES_ADDED;
}

/* One mutation for each row. */
static enum facet_code write_batch(struct batch *batch, struct facet_error *err)
{
    struct arena *arena = batch->arena;
    struct profile_change *changes =
        ARENA_NEW(arena, struct profile_change, CHANGES_PER_POINT * batch->count);
    struct profile_mutation *mutations = ARENA_NEW(arena, struct profile_mutation, batch->count);
    size_t rows = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct profile_change *own = &changes[CHANGES_PER_POINT * i];
        write_changes(&batch->keyed[i].put->point, arena, own);
        if (rows == 0 || !slice_equal(mutations[rows - 1].row, batch->keyed[i].row)) {
            mutations[rows++] = (struct profile_mutation){batch->keyed[i].row, .changes = own};
        }
        mutations[rows - 1].change_count += CHANGES_PER_POINT;
    }
    /* On a cluster, another writer may change a wide row between two reads of it. */
    enum facet_code rc = FACET_CONFLICT;
    for (int looks = 0; rc == FACET_CONFLICT && looks < MAX_LOOKS; looks++) {
        rc = find_taken(batch, changes, err);
    }
    CHECK(rc);
    struct profile_result *results = ARENA_NEW(arena, struct profile_result, rows);
    CHECK(profile_batch(batch->db, SLICE(SERIES_TABLE), mutations, rows, arena, results, err));

    const struct keyed *keyed = batch->keyed;
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < mutations[row].change_count; i += CHANGES_PER_POINT, keyed++) {
            keyed->put->error = results[row].error;
            if (results[row].applied) {
                keyed->put->effect = effect_of(keyed, &results[row].outcomes[i]);
            }
        }
    }
    return FACET_OK;
}

enum facet_code series_put_all(struct profile_db *db, struct series_put *puts, size_t count,
                               struct arena *arena, struct facet_error *err)
{
    struct batch batch = {db, arena, .keyed = ARENA_NEW(arena, struct keyed, count)};
    for (size_t i = 0; i < count; i++) {
        struct series_put *put = &puts[i];
        if (put->error != NULL) {
            continue;
        }
        if (batch.count == 0) {
            CHECK(ensure_tables(db, err));
        }
        CHECK(add_point(&batch, put, err));
    }
    qsort(batch.keyed, batch.count, sizeof(*batch.keyed), compare_keyed);
    return batch.count == 0 ? FACET_OK : write_batch(&batch, err);
}
