#include "apps/tags/rows.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"

struct gathering {
    struct arena *arena;
    struct catalogue_pairs *pairs;
    size_t prefix_size;        /* Of the qualifier. */
    struct facet_slice wanted; /* A value; absent for any. */
};

static void gather(struct gathering *gathering, struct facet_slice key, struct facet_slice value)
{
    struct arena *arena = gathering->arena;
    *ARENA_PUSH(arena, gathering->pairs->items, gathering->pairs->count) =
        (struct catalogue_pair){arena_copy(arena, key), arena_copy(arena, value)};
}

static enum facet_code gather_column(void *context, const struct profile_cell *cell,
                                     struct facet_error *err)
{
    (void)err;
    struct gathering *gathering = context;
    gather(gathering, slice_after(cell->qualifier, gathering->prefix_size), cell->value);
    return FACET_OK;
}

static enum facet_code gather_tag(void *context, const struct profile_cell *cell,
                                  struct facet_error *err)
{
    (void)err;
    struct gathering *gathering = context;
    if (!slice_equal(cell->row, CATALOGUE_ROW) &&
        (gathering->wanted.data == NULL || slice_equal(cell->value, gathering->wanted))) {
        gather(gathering, cell->row, cell->value);
    }
    return FACET_OK;
}

enum facet_code catalogue_columns(const struct catalogue_view *at, struct facet_slice row,
                                  struct facet_slice prefix, struct catalogue_pairs *pairs,
                                  struct facet_error *err)
{
    *pairs = (struct catalogue_pairs){0};
    struct gathering gathering = {at->arena, pairs, .prefix_size = prefix.size - strlen("info:")};
    struct profile_select select = profile_select_one(&prefix, true);
    struct profile_page page = profile_page_whole(at->arena, gather_column, &gathering);
    return profile_get(at->view, at->table, row, &select, &page, err);
}

enum facet_code catalogue_tags_with(const struct catalogue_view *at, struct facet_slice column,
                                    struct facet_slice value, struct catalogue_pairs *pairs,
                                    struct facet_error *err)
{
    *pairs = (struct catalogue_pairs){0};
    struct gathering gathering = {at->arena, pairs, .wanted = value};
    struct profile_select select = profile_select_one(&column, false);
    struct profile_page page = profile_page_whole(at->arena, gather_tag, &gathering);
    return profile_scan(at->view, at->table, &(struct profile_rows){0}, &select, &page, err);
}

static enum facet_code read_uses(struct catalogue_view *at, struct facet_error *err)
{
    const struct profile_family *family = NULL;
    struct catalogue_pairs tables = {0};
    if (profile_table_family(at->table, SLICE("info"), &family, err) == FACET_OK) {
        CHECK(catalogue_columns(at, CATALOGUE_ROW, CATALOGUE_USES, &tables, err));
    }
    for (size_t i = 0; i < tables.count; i++) {
        for (struct facet_slice rest = tables.items[i].value, index; rest.size > 0;) {
            slice_split(rest, ' ', &index, &rest);
            if (index.size > 0) {
                *ARENA_PUSH(at->arena, at->uses.items, at->uses.count) =
                    (struct tag_use){.table = tables.items[i].key, .index = index};
            }
        }
    }
    if (at->uses.count == 0) {
        return error_set(err, FACET_INVALID,
                         "table '%s' is no tag catalogue: its row '_catalogue' has no column "
                         "info:use/TABLE to name the indexes that hold tags",
                         at->table->name.data);
    }
    return FACET_OK;
}

struct errand {
    const struct catalogue *catalogue;
    catalogue_body body;
    void *context;
};

static enum facet_code run_errand(const struct errand *errand, struct catalogue_view at,
                                  struct facet_error *err)
{
    at.arena = errand->catalogue->arena;
    CHECK(profile_view_table(at.view, errand->catalogue->table, &at.table, err));
    CHECK(read_uses(&at, err));
    return errand->body(&at, errand->context, err);
}

enum facet_code catalogue_read(const struct catalogue *catalogue, catalogue_body body,
                               void *context, struct facet_error *err)
{
    struct profile_view view;
    profile_view_open(catalogue->db, &view);
    enum facet_code rc = run_errand(&(struct errand){catalogue, body, context},
                                    (struct catalogue_view){.view = &view}, err);
    profile_view_close(&view);
    return rc;
}

static enum facet_code run_in_txn(struct profile_txn *txn, void *errand, struct facet_error *err)
{
    return run_errand(errand, (struct catalogue_view){profile_txn_view(txn), .txn = txn}, err);
}

static const struct profile_row_name *name_rows(const struct catalogue *catalogue,
                                                const struct facet_slice *tags, size_t count)
{
    struct profile_row_name *rows = ARENA_NEW(catalogue->arena, struct profile_row_name, count + 1);
    for (size_t i = 0; i <= count; i++) {
        rows[i] = (struct profile_row_name){catalogue->table, i < count ? tags[i] : CATALOGUE_ROW};
    }
    return rows;
}

enum facet_code catalogue_change(const struct catalogue *catalogue, const struct facet_slice *tags,
                                 size_t count, catalogue_body body, void *context,
                                 struct facet_error *err)
{
    return profile_transact_exclusively(catalogue->db, name_rows(catalogue, tags, count), count + 1,
                                        run_in_txn, &(struct errand){catalogue, body, context},
                                        err);
}

enum facet_code catalogue_step(const struct catalogue *catalogue, const struct facet_slice *tags,
                               size_t count, catalogue_body body, void *context,
                               struct facet_error *err)
{
    return profile_transact(catalogue->db, name_rows(catalogue, tags, count), count + 1, run_in_txn,
                            &(struct errand){catalogue, body, context}, err);
}

enum facet_code catalogue_peek_tag(const struct catalogue_view *at, struct facet_slice id,
                                   struct tag *tag, struct facet_error *err)
{
    if (id.size == 0 || slice_equal(id, CATALOGUE_ROW)) {
        return error_set(err, FACET_INVALID, "a tag's id may be neither empty nor '_catalogue'");
    }
    struct catalogue_pairs cells;
    CHECK(limit_check_row(id, err));
    CHECK(catalogue_columns(at, id, SLICE("info:"), &cells, err));
    *tag = (struct tag){.id = cells.count > 0 ? id : slice_make(NULL, 0)};
    const struct {
        struct facet_slice column, *value;
    } fields[] = {{TAG_NAME, &tag->name},
                  {TAG_GROUP, &tag->group},
                  {TAG_SOURCE, &tag->source},
                  {TAG_STATE, &tag->state},
                  {TAG_INTO, &tag->into}};
    for (size_t i = 0; i < cells.count; i++) {
        for (size_t j = 0; j < COUNT_OF(fields); j++) {
            if (slice_equal(slice_after(fields[j].column, strlen("info:")), cells.items[i].key)) {
                *fields[j].value = cells.items[i].value;
            }
        }
    }
    return FACET_OK;
}

enum facet_code catalogue_find_tag(const struct catalogue_view *at, struct facet_slice id,
                                   struct tag *tag, struct facet_error *err)
{
    CHECK(catalogue_peek_tag(at, id, tag, err));
    if (tag->id.data != NULL) {
        return FACET_OK;
    }
    struct catalogue_pairs named;
    CHECK(catalogue_tags_with(at, TAG_NAME, id, &named, err));
    if (named.count > 0) {
        return error_set(err, FACET_NOT_FOUND, "no tag has the id '%s'; it is the name of tag '%s'",
                         SHOWN(id), SHOWN(named.items[0].key));
    }
    return error_set(err, FACET_NOT_FOUND, "catalogue '%s' has no tag '%s'", at->table->name.data,
                     SHOWN(id));
}

enum facet_code catalogue_find_group(const struct catalogue_view *at, struct facet_slice name,
                                     struct facet_slice *description, struct facet_error *err)
{
    if (name.size == 0) {
        return error_set(err, FACET_INVALID, "the group's name is empty");
    }
    const struct profile_family *family = NULL;
    struct facet_slice qualifier;
    struct profile_cell created;
    struct catalogue_pairs members = {0};
    CHECK(profile_table_column(at->table, arena_join(at->arena, CATALOGUE_GROUPS, name), &family,
                               &qualifier, err));
    CHECK(profile_get_cell(at->view, family, CATALOGUE_ROW, qualifier, at->arena, &created, err));
    if (description != NULL) {
        *description = created.value;
    }
    if (created.value.data == NULL) {
        CHECK(catalogue_tags_with(at, TAG_GROUP, name, &members, err));
    }
    if (created.value.data == NULL && members.count == 0) {
        return error_set(err, FACET_NOT_FOUND, "catalogue '%s' has no group '%s'",
                         at->table->name.data, SHOWN(name));
    }
    return FACET_OK;
}

static enum facet_code apply(const struct catalogue_view *at, struct facet_slice row,
                             struct profile_change change, struct facet_error *err)
{
    struct profile_edit *edit = NULL;
    CHECK(profile_edit_open(at->txn, at->table, row, &edit, err));
    return profile_edit_apply(edit, &change, NULL, err);
}

enum facet_code catalogue_remove(const struct catalogue_view *at, struct facet_slice row,
                                 struct facet_slice column, struct facet_error *err)
{
    return apply(at, row, (struct profile_change){PROFILE_DELETE, .column = column}, err);
}

enum facet_code catalogue_put(const struct catalogue_view *at, struct facet_slice row,
                              struct facet_slice column, struct facet_slice value,
                              struct facet_error *err)
{
    CHECK(limit_check("the text's size", value.size, "max_key_bytes", MAX_KEY_BYTES, err));
    return apply(at, row, (struct profile_change){PROFILE_PUT, column, value, .if_changed = true},
                 err);
}
