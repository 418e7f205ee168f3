#include "coproc/feed/forget.h"

#include "base/error.h"
#include "coproc/feed/record.h"
#include "profile/read/read.h"

enum {
    MARKERS_A_COMMIT = 1000
};

struct forgetting {
    struct arena arena;
    struct map rows; /* To a bool: the pass has yet to reach the record that removed the row. */
    struct feed feed;
    struct marker {
        uint64_t position;
        int64_t time;
    } markers[MARKERS_A_COMMIT];
    size_t waiting;
};

static enum facet_code list_rows(const struct profile_view *view, const struct profile_table *table,
                                 const struct facet_slice *rows, size_t count,
                                 struct forgetting *pass, struct facet_error *err)
{
    bool *reborn = ARENA_NEW(&pass->arena, bool, count);
    for (size_t i = 0; i < count; i++) {
        struct profile_row row;
        CHECK(profile_get_row(view, table, rows[i], &pass->arena, &row, err));
        reborn[i] = row.number != 0;
        map_claim(&pass->rows, &pass->arena, rows[i])->value = &reborn[i];
    }
    return FACET_OK;
}

/* A marker may land under a floor that has risen meanwhile. No read looks there, and the next trim
 * removes it. */
static enum facet_code stage_markers(struct profile_txn *txn, void *context,
                                     struct facet_error *err)
{
    (void)err;
    const struct forgetting *pass = context;
    struct buffer value = {0};
    for (size_t i = 0; i < pass->waiting; i++) {
        struct feed_key key;
        value.size = 0;
        feed_put_header(&value, pass->markers[i].time, 0, SLICE_EMPTY);
        profile_txn_put(txn, pass->feed.records, feed_key(pass->markers[i].position, &key),
                        buffer_slice(&value));
    }
    buffer_fini(&value);
    return FACET_OK;
}

static enum facet_code commit_markers(struct profile_db *db, struct forgetting *pass,
                                      struct facet_error *err)
{
    CHECK(profile_transact(db, NULL, 0, stage_markers, pass, err));
    pass->waiting = 0;
    return FACET_OK;
}

/* Newest first, to tell a row's present life from those before. */
static enum facet_code mark_records(const struct profile_view *view, struct forgetting *pass,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_cursor cursor = feed_cursor_open(view, &pass->feed, 0, UINT64_MAX, true);
    for (struct engine_entry entry; profile_cursor_next(&cursor, &entry);) {
        struct feed_record record;
        TRY(feed_record_read(&entry, &record, err));
        bool *reborn = map_find(&pass->rows, record.row);
        if (reborn == NULL || (*reborn && (record.flags & FEED_ROW_GONE) == 0)) {
            continue;
        }
        *reborn = false;
        pass->markers[pass->waiting++] = (struct marker){record.position, record.time};
        if (pass->waiting == MARKERS_A_COMMIT) {
            TRY(commit_markers(view->db, pass, err));
        }
    }
    TRY(commit_markers(view->db, pass, err));
out:
    return profile_cursor_close(&cursor, rc, err);
}

enum facet_code feed_forget_rows(void *context, const struct profile_attachment *attachment,
                                 const struct profile_view *view, const struct profile_table *table,
                                 const struct facet_slice *rows, size_t count,
                                 struct facet_error *err)
{
    (void)context;
    enum facet_code rc = FACET_OK;
    struct forgetting pass = {.feed.records = attachment->spaces[0]};
    TRY(list_rows(view, table, rows, count, &pass, err));
    TRY(mark_records(view, &pass, err));
out:
    arena_fini(&pass.arena);
    return rc;
}
