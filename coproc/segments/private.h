/* What this folder's files share. */
#ifndef COPROC_SEGMENTS_PRIVATE_H
#define COPROC_SEGMENTS_PRIVATE_H

#include "base/ticker.h"
#include "coproc/segments/segments.h"
#include "coproc/segments/set.h"

struct segments {
    struct index_bitmaps *bitmaps;
    struct feed_waits *waits;
    struct jobs *jobs;
    struct profile_db *db;

    pthread_mutex_t define_lock;

    _Atomic uint64_t last_joined_commit; /* That changed which rows a joined query has. */
    _Atomic uint64_t last_names_commit;  /* That may have changed what a name stands for. */
    _Atomic uint64_t last_due_commit;    /* That added to a due list. */
    uint64_t followed_commit;            /* Joins were up to date as of this one, less 1. */
    int64_t rest_until_us;
    struct ticker due_thread, join_thread;

    pthread_mutex_t passes_lock; /* Guards the next two. */
    struct map passes;           /* By table. */
    struct arena passes_arena;

    _Atomic uint64_t changes;
    _Atomic int64_t behind_ms;
};

/* The names of the tables that have segments, in `arena`, so that no view need stay open. */
size_t segments_list_tables(const struct segments *segments, struct arena *arena,
                            struct facet_slice **names);

/* Those that take `busy` set it if they found work. */

/* due.c: records what has fallen due, for about a second at most. */
enum facet_code due_work_off(struct segments *segments, struct facet_slice table, bool *busy,
                             struct facet_error *err);

/* follow.c: records what the joined tables have changed, and notices a clock that was set back. */
enum facet_code follow_joins(struct segments *segments, struct facet_slice table, bool *busy,
                             struct facet_error *err);
enum facet_code follow_clock(struct segments *segments, struct facet_slice table, bool *busy,
                             struct facet_error *err);

/* Where the segment's joined queries stand now, in `arena`; empty if it has none. */
enum facet_code follow_find_ends(const struct profile_view *view, const struct segment *segment,
                                 struct arena *arena, struct facet_slice *cursors,
                                 struct facet_error *err);

/* Every change before these cursors has been followed, for this version of a segment. That stays
 * true, so it does not matter which of two servers' places is stored last. */
struct follow_place {
    struct facet_slice table;
    uint64_t space; /* Of its progress. */
    uint32_t id;
    int64_t version;
    struct facet_slice cursors;
};

/* Has follow_joins go on from there. */
enum facet_code follow_save(struct profile_db *db, struct follow_place place,
                            struct facet_error *err);

/* Whether a stored answer that used a join is right in this view, if it has not ended. */
bool follow_is_complete(const struct profile_view *view, const struct segment *segment);

/* pass.c: *job is the one that will settle the table's segments, or 0 if none needs to. Unless it
 * is `urgent`, none is started soon after a failure, or while another server makes one. */
enum facet_code pass_start(struct segments *segments, struct facet_slice table, bool urgent,
                           int64_t *job, struct facet_error *err);

/* progress.c */
enum facet_code progress_put(struct profile_txn *txn, const struct segment_set *set,
                             struct facet_slice key, struct facet_slice value,
                             struct facet_error *err);

/* Among servers, a pass shows every second or so that it is running, so that no other is begun. */
void progress_show_pass(struct profile_db *db, struct facet_slice table, bool running);
enum facet_code progress_has_pass(const struct profile_view *view, const struct segment_set *set,
                                  bool *has, struct facet_error *err);

/* names.c: the first two add to a JSON object what saved_names should hold. `set` may be NULL. */
enum facet_code names_look_up(const struct segments *segments, const struct profile_view *view,
                              const struct standing *standing, json_t *all,
                              struct facet_error *err);
enum facet_code names_of_table(const struct profile_view *view, const struct segment_set *set,
                               json_t *all, struct facet_error *err);
enum facet_code names_follow(struct segments *segments, struct facet_slice table, bool *busy,
                             struct facet_error *err);

/* Whether the stored names of the segment, and of the queries that it joins, are those that a query
 * would look up in this view. Without ENGINE_ORDERED_COMMITS they are taken to be. */
enum facet_code names_are_current(const struct profile_view *view, const struct segment *segment,
                                  bool *current, struct facet_error *err);

/* define.c */

/* Stores what the names stand for now, and asks for a pass over the segments that this changes. */
enum facet_code define_refresh_names(struct segments *segments, struct facet_slice table,
                                     struct facet_error *err);

/* Asks for a pass over one segment, or with an `id` of 0 over all. */
enum facet_code define_unsettle(struct segments *segments, struct facet_slice table, uint32_t id,
                                struct facet_error *err);

/* Removes the joined queries that no segment has. */
enum facet_code define_collect(struct segments *segments, struct facet_error *err);

/* The observer's callbacks, from check.c, write.c and streams.c. */
enum facet_code check_schema(void *context, const struct profile_view *view,
                             struct facet_slice changed, struct facet_error *err);
enum facet_code write_stage(void *context, const struct profile_attachment *attachment,
                            struct profile_edit *edit, struct facet_error *err);
enum facet_code streams_sweep(void *context, struct profile_db *db, struct facet_slice table,
                              struct facet_error *err);
enum facet_code streams_mentions(const struct profile_attachment *attachment,
                                 const struct profile_view *view, profile_key_visitor visit,
                                 void *context, struct facet_error *err);
enum facet_code streams_erase(void *context, const struct profile_attachment *attachment,
                              const struct profile_view *view, const struct profile_table *table,
                              const struct profile_erased *rows, size_t count,
                              struct facet_error *err);

#endif
