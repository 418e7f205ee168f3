/* Creating, changing and reading the catalogue's tags. */
#include "apps/tags/uses.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"

enum {
    TAGS_A_PAGE = 2000
};

static enum facet_code write_field(const struct catalogue_view *at, struct facet_slice id,
                                   struct facet_slice column, struct facet_slice value,
                                   struct facet_error *err)
{
    if (value.data == NULL) {
        return FACET_OK;
    }
    return value.size == 0 ? catalogue_remove(at, id, column, err)
                           : catalogue_put(at, id, column, value, err);
}

static enum facet_code write_tag(const struct catalogue_view *at, const struct tag *tag,
                                 struct facet_error *err)
{
    if (tag->group.size > 0) {
        CHECK(catalogue_find_group(at, tag->group, NULL, err));
    }
    /* Without a name, removing the other two would remove the tag. */
    CHECK(catalogue_put(at, tag->id, TAG_NAME, tag->name.size > 0 ? tag->name : tag->id, err));
    CHECK(write_field(at, tag->id, TAG_GROUP, tag->group, err));
    return write_field(at, tag->id, TAG_SOURCE, tag->source, err);
}

static enum facet_code create(struct catalogue_view *at, void *context, struct facet_error *err)
{
    const struct tag *tag = context;
    struct tag present;
    CHECK(catalogue_peek_tag(at, tag->id, &present, err));
    if (present.id.data != NULL) {
        return error_set(err, FACET_EXISTS, "catalogue '%s' already has a tag '%s'",
                         at->table->name.data, SHOWN(tag->id));
    }
    return write_tag(at, tag, err);
}

enum facet_code tag_create(const struct catalogue *catalogue, const struct tag *tag,
                           struct facet_error *err)
{
    struct tag given = *tag;
    return catalogue_change(catalogue, &tag->id, 1, create, &given, err);
}

static enum facet_code update(struct catalogue_view *at, void *context, struct facet_error *err)
{
    struct tag tag = *(const struct tag *)context, present;
    CHECK(catalogue_find_tag(at, tag.id, &present, err));
    tag.name = tag.name.data != NULL ? tag.name : present.name;
    return write_tag(at, &tag, err);
}

enum facet_code tag_update(const struct catalogue *catalogue, const struct tag *tag,
                           struct facet_error *err)
{
    struct tag given = *tag;
    return catalogue_change(catalogue, &tag->id, 1, update, &given, err);
}

struct listing {
    struct facet_slice group;
    struct tag_page *page;
};

static enum facet_code list(struct catalogue_view *at, void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct listing *listing = context;
    struct tag_page *page = listing->page;
    if (listing->group.data != NULL && page->cursor.size == 0) {
        CHECK(catalogue_find_group(at, listing->group, NULL, err));
    }
    struct profile_cursor rows = profile_cursor_open(
        at->view, at->table->rows, &(struct engine_range){.start.row = page->cursor});
    *page = (struct tag_page){0};
    size_t seen = 0, used_before = at->arena->used_bytes;
    for (struct engine_entry row; profile_cursor_next(&rows, &row); seen++) {
        struct facet_slice id = arena_copy(at->arena, row.row);
        if (seen == TAGS_A_PAGE || at->arena->used_bytes - used_before > MAX_PAGE_BYTES) {
            page->cursor = id;
            break;
        }
        struct tag tag = {0};
        if (!slice_equal(id, CATALOGUE_ROW)) {
            TRY(catalogue_peek_tag(at, id, &tag, err));
        }
        if (tag.id.data != NULL &&
            (listing->group.data == NULL || slice_equal(tag.group, listing->group))) {
            *ARENA_PUSH(at->arena, page->tags, page->count) = tag;
        }
    }
out:
    return profile_cursor_close(&rows, rc, err);
}

enum facet_code tag_list(const struct catalogue *catalogue, struct facet_slice group,
                         struct tag_page *page, struct facet_error *err)
{
    return catalogue_read(catalogue, list, &(struct listing){group, page}, err);
}

struct description {
    struct facet_slice id;
    struct tag *tag;
    struct tag_uses *uses;
};

static enum facet_code describe(struct catalogue_view *at, void *context, struct facet_error *err)
{
    const struct description *description = context;
    *description->uses = at->uses;
    CHECK(catalogue_find_tag(at, description->id, description->tag, err));
    return tag_uses_count(at->view, description->uses, description->id, err);
}

enum facet_code tag_describe(const struct catalogue *catalogue, struct facet_slice id,
                             struct tag *tag, struct tag_uses *uses, struct facet_error *err)
{
    return catalogue_read(catalogue, describe, &(struct description){id, tag, uses}, err);
}
