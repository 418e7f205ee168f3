/* What one call reads: a snapshot of the data and the schema, and one reading of the clock. Opening
 * it never waits for a writer. Close it soon, since it holds back the release of deleted data. */
#ifndef PROFILE_VIEW_H
#define PROFILE_VIEW_H

#include "profile/db.h"
#include "profile/table.h"

/* The tables that a transaction has looked up. It starts again if one of them is redefined. */
struct profile_lookups {
    const struct profile_table *tables[8];
    size_t count;
    bool incomplete; /* There were more, or one was not found. */

    /* Among servers it also starts again for these. */
    bool outdated;                     /* An alias that it followed has changed. */
    const struct pending_merge *merge; /* That is in its way. */
};

struct profile_view {
    struct profile_db *db;
    int64_t now;
    int64_t
        sure_now;    /* Earlier while the clock may be wrong. Nothing is removed by a later time. */
    uint64_t commit; /* It sees the commits up to this one, counted since the store opened. */
    uint64_t schema_commit; /* The last of those that changed a table's definition. */
    const struct profile_table *const *tables; /* By name. */
    size_t table_count;
    struct profile_lookups *lookups; /* Only a transaction's view has them. */
    struct profile_snapshot *snapshot;
    struct engine_snapshot *stored; /* The snapshot's own, or else a session. */
    unsigned capabilities;          /* The engine's. */
};

/* Without ENGINE_SNAPSHOTS, a view shows each row as of one commit instead of the whole store. It
 * then serves one thread at a time, and may fail with FACET_CONFLICT where a new one would not. */
static inline bool profile_view_has(const struct profile_view *view,
                                    enum engine_capability capability)
{
    return (view->capabilities & capability) != 0;
}

void profile_view_open(struct profile_db *db, struct profile_view *view);

/* From now on, the round trips of this thread's views are left out of the engine's count. */
void profile_leave_uncounted(void);

/* Accepts a zeroed or closed view. */
void profile_view_close(struct profile_view *view);

/* FACET_NOT_FOUND if there is none; FACET_REFUSED if the table is disabled. */
enum facet_code profile_view_table(const struct profile_view *view, struct facet_slice name,
                                   const struct profile_table **table, struct facet_error *err);

/* The same, disabled or not. */
enum facet_code profile_view_definition(const struct profile_view *view, struct facet_slice name,
                                        const struct profile_table **table,
                                        struct facet_error *err);

/* The same whatever the caller's roles; NULL if there is none. */
const struct profile_table *profile_view_find(const struct profile_view *view,
                                              struct facet_slice name);

/* Spaces as they are stored, expired entries included: see engine.h. */

enum facet_code profile_view_get(const struct profile_view *view, const struct profile_space *space,
                                 struct engine_key key, struct arena *arena,
                                 struct facet_slice *value, struct facet_error *err);

/* Hints that save round trips: see `want` and `expect` in engine/coordination.h. */
void profile_view_want(const struct profile_view *view, const struct profile_space *space,
                       struct facet_slice key);
void profile_view_expect(const struct profile_view *view, const struct profile_space *space,
                         const struct facet_slice *rows, size_t count);
void profile_view_want_all(const struct profile_view *view, const struct profile_table *table);

/* For a transaction's view: see `preload` in engine.h. */
void profile_view_preload(const struct profile_view *view, const struct profile_space *space,
                          const struct facet_slice *rows, size_t count);

struct profile_cursor {
    const struct engine_ops *ops;
    struct engine_cursor *stored;
};

struct profile_cursor profile_cursor_open(const struct profile_view *view,
                                          const struct profile_space *space,
                                          const struct engine_range *range);

static inline void profile_cursor_seek(struct profile_cursor *cursor, struct engine_key key)
{
    cursor->ops->cursor_seek(cursor->stored, key);
}

static inline bool profile_cursor_next(struct profile_cursor *cursor, struct engine_entry *entry)
{
    return cursor->ops->cursor_next(cursor->stored, entry);
}

/* Returns `rc` if that is a failure, and otherwise the cursor's own outcome, which must be
 * checked: a failed read looks like the end. Accepts a zeroed or closed cursor. */
enum facet_code profile_cursor_close(struct profile_cursor *cursor, enum facet_code rc,
                                     struct facet_error *err) __attribute__((warn_unused_result));

#endif
