/* Merging a tag into another, and deleting one. The tag's row says what has begun before any other
 * row changes, and until all have. Rows that are done have left the index, so starting again finds
 * just the rest.
 *
 * The uses are swept twice, since a hook may copy the tag from one not yet swept to one that was.
 */
#include "apps/tags/uses.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"

#include <inttypes.h>

#define MERGING SLICE("merging")
#define MERGED SLICE("merged")
#define DELETING SLICE("deleting")

enum {
    PASSES = 2,
    WORK_A_CALL = 50000,
};

struct retirement {
    struct facet_slice id, into; /* Without `into`, a delete. */
    bool resumed;
    struct tag_uses *uses;
};

static bool is_merge(const struct retirement *retirement)
{
    return retirement->into.data != NULL;
}

static bool has_begun(const struct retirement *retirement, const struct tag *tag)
{
    return is_merge(retirement)
               ? slice_equal(tag->state, MERGING) && slice_equal(tag->into, retirement->into)
               : slice_equal(tag->state, DELETING);
}

static enum facet_code refuse_state(const struct tag *tag, struct facet_error *err)
{
    if (slice_equal(tag->state, MERGED)) {
        return error_set(err, FACET_CONFLICT, "tag '%s' has been merged into '%s'", SHOWN(tag->id),
                         SHOWN(tag->into));
    }
    if (slice_equal(tag->state, MERGING)) {
        return error_set(err, FACET_CONFLICT,
                         "tag '%s' is being merged into '%s'; finish that merge first",
                         SHOWN(tag->id), SHOWN(tag->into));
    }
    return error_set(err, FACET_CONFLICT, "tag '%s' is being deleted; finish that delete first",
                     SHOWN(tag->id));
}

/* Neither this tag nor one on its way into it may be in the middle of something else. */
static enum facet_code check_free(const struct catalogue_view *at, const struct tag *tag,
                                  struct facet_error *err)
{
    if (slice_equal(tag->state, MERGING) || slice_equal(tag->state, DELETING)) {
        return refuse_state(tag, err);
    }
    struct catalogue_pairs merging;
    CHECK(catalogue_tags_with(at, TAG_STATE, MERGING, &merging, err));
    for (size_t i = 0; i < merging.count; i++) {
        struct tag other;
        CHECK(catalogue_find_tag(at, merging.items[i].key, &other, err));
        if (slice_equal(other.into, tag->id)) {
            return refuse_state(&other, err);
        }
    }
    return FACET_OK;
}

static enum facet_code check_heir(const struct catalogue_view *at,
                                  const struct retirement *retirement, struct facet_error *err)
{
    struct tag heir;
    CHECK(catalogue_find_tag(at, retirement->into, &heir, err));
    if (slice_equal(retirement->id, retirement->into)) {
        return error_set(err, FACET_INVALID, "a tag cannot be merged into itself");
    }
    bool retired = slice_equal(heir.state, MERGING) || slice_equal(heir.state, MERGED) ||
                   slice_equal(heir.state, DELETING);
    return retired ? refuse_state(&heir, err) : FACET_OK;
}

static enum facet_code begin(struct catalogue_view *at, void *context, struct facet_error *err)
{
    const struct retirement *retirement = context;
    struct tag tag;
    *retirement->uses = at->uses;
    CHECK(catalogue_find_tag(at, retirement->id, &tag, err));
    CHECK(tag_uses_check(at->view, &at->uses, err));
    if (has_begun(retirement, &tag)) {
        return FACET_OK;
    }
    if (retirement->resumed) {
        return error_set(err, FACET_CONFLICT, "another call has ended the work on tag '%s'",
                         SHOWN(tag.id));
    }
    CHECK(check_free(at, &tag, err));
    if (!is_merge(retirement)) {
        CHECK(catalogue_remove(at, tag.id, TAG_INTO, err));
        return catalogue_put(at, tag.id, TAG_STATE, DELETING, err);
    }
    CHECK(check_heir(at, retirement, err));
    CHECK(catalogue_put(at, tag.id, TAG_INTO, retirement->into, err));
    return catalogue_put(at, tag.id, TAG_STATE, MERGING, err);
}

/* A merged tag stays, to tell whoever still has its id where it went. */
static enum facet_code finish(struct catalogue_view *at, void *context, struct facet_error *err)
{
    const struct retirement *retirement = context;
    struct tag tag;
    CHECK(catalogue_peek_tag(at, retirement->id, &tag, err));
    if (!has_begun(retirement, &tag)) {
        return FACET_OK;
    }
    return is_merge(retirement) ? catalogue_put(at, tag.id, TAG_STATE, MERGED, err)
                                : catalogue_remove(at, tag.id, SLICE_EMPTY, err);
}

/* A cursor is the count of sweeps that are done, then the last row of the present one. */
static enum facet_code retire(const struct catalogue *catalogue, struct retirement retirement,
                              struct facet_slice *cursor, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct decoder in = {.rest = *cursor};
    retirement.resumed = cursor->size > 0;
    uint64_t swept = retirement.resumed ? decode_varint(&in) : 0;
    struct facet_slice after = retirement.resumed ? decode_sized(&in) : SLICE_EMPTY;
    if (!decode_done(&in) || swept >= (uint64_t)PASSES * MAX_TABLES * MAX_ATTACHMENTS) {
        return error_set(err, FACET_INVALID, "the cursor is not one that this method gave");
    }
    CHECK(catalogue_change(catalogue, &retirement.id, 1, begin, &retirement, err));

    struct tag_uses *uses = retirement.uses;
    struct tag_sweep sweep = {retirement.id, retirement.into, .work = WORK_A_CALL};
    struct buffer next = {0};
    buffer_set(&sweep.after, after);
    for (; swept < PASSES * uses->count; swept++) {
        TRY(tag_use_sweep(catalogue->db, &uses->items[swept % uses->count], &sweep, err));
        if (sweep.after.size > 0) {
            codec_put_varint(&next, swept);
            codec_put_sized(&next, buffer_slice(&sweep.after));
            break;
        }
    }
    *cursor = arena_copy(catalogue->arena, buffer_slice(&next));
    if (cursor->size == 0) {
        TRY(catalogue_change(catalogue, &retirement.id, 1, finish, &retirement, err));
    }
out:
    if (rc != FACET_OK) {
        error_wrap(err, "the %s is unfinished, and running it again goes on with it",
                   is_merge(&retirement) ? "merge" : "delete");
    }
    buffer_fini(&sweep.after);
    buffer_fini(&next);
    return rc;
}

enum facet_code tag_merge(const struct catalogue *catalogue, struct facet_slice id,
                          struct facet_slice into, struct facet_slice *cursor,
                          struct tag_uses *done, struct facet_error *err)
{
    return retire(catalogue,
                  (struct retirement){id, into.size > 0 ? into : SLICE_EMPTY, .uses = done}, cursor,
                  err);
}

static enum facet_code refuse_in_use(const struct tag_uses *uses, struct facet_slice id,
                                     struct facet_error *err)
{
    struct buffer counts = {0};
    for (size_t i = 0; i < uses->count; i++) {
        const struct tag_use *use = &uses->items[i];
        if (use->rows > 0) {
            buffer_format(&counts, "%s%" PRIu64 " row%s of %s (%s)", counts.size > 0 ? ", " : "",
                          use->rows, use->rows == 1 ? "" : "s", SHOWN(use->table),
                          SHOWN(use->index));
        }
    }
    enum facet_code rc = FACET_OK;
    if (counts.size > 0) {
        rc = error_set(err, FACET_REFUSED,
                       "tag '%s' is in use, and a forced delete would take it from %s", SHOWN(id),
                       buffer_text(&counts));
    }
    buffer_fini(&counts);
    return rc;
}

static enum facet_code delete_unused(struct catalogue_view *at, void *context,
                                     struct facet_error *err)
{
    const struct retirement *retirement = context;
    struct tag tag;
    *retirement->uses = at->uses;
    CHECK(catalogue_find_tag(at, retirement->id, &tag, err));
    if (!has_begun(retirement, &tag)) {
        CHECK(check_free(at, &tag, err));
    }
    CHECK(tag_uses_count(at->view, &at->uses, tag.id, err));
    CHECK(refuse_in_use(&at->uses, tag.id, err));
    return catalogue_remove(at, tag.id, SLICE_EMPTY, err);
}

enum facet_code tag_delete(const struct catalogue *catalogue, struct facet_slice id, bool force,
                           struct facet_slice *cursor, struct tag_uses *done,
                           struct facet_error *err)
{
    struct retirement retirement = {.id = id, .uses = done};
    if (force) {
        return retire(catalogue, retirement, cursor, err);
    }
    *cursor = SLICE_EMPTY;
    return catalogue_change(catalogue, &id, 1, delete_unused, &retirement, err);
}
