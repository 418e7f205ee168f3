/* What a server keeps of one table's journals, for this folder alone. */
#ifndef PROFILE_ENGINE_HBASE_JOURNAL_PRIVATE_H
#define PROFILE_ENGINE_HBASE_JOURNAL_PRIVATE_H

#include "profile/engine/hbase/journal/pairs.h"
#include "profile/engine/hbase/journal/past.h"

/* Its own journal. */
struct writer {
    pthread_mutex_t opening; /* One thread at a time lists a journal, or reads the directory. */
    _Atomic int64_t lease, directory_read_us;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t arrived;
    struct place next;
    uint64_t stuck; /* The first record that may land at any time from now on, or 0. */
    TAILQ_HEAD(, run) runs;
    struct buffer outcomes; /* That wait for a round trip. */
    struct arena arena;
    struct directory directory;
};

/* How far it has read them all. */
struct follower {
    _Atomic uint64_t rounds; /* That have begun. */
    _Atomic bool started;

    pthread_mutex_t lock; /* Held for a round. Guards the next three. */
    uint64_t whole_round; /* The last that came to its end. */
    struct frontier frontier;
    struct pairs pairs;

    struct history history;
    struct pasts pasts;
};

struct journals {
    struct engine_space *rows;
    struct writer writer;
    struct follower follower;
    int64_t trimmed_at;
};

void writer_fini(struct writer *writer);

/* The engine's operations, in trim.c and follow.c. */
enum facet_code journals_trim(struct engine_snapshot *session, struct engine_space *rows,
                              int64_t now, const struct engine_kept *kept, struct facet_error *err);
enum facet_code journals_pin(struct engine_snapshot *session, struct engine_space *space,
                             const struct engine_half_finder *finder, struct facet_error *err);
struct engine_snapshot *journals_keep_pin(struct engine_snapshot *session);
bool journals_resume(struct engine_snapshot *session, struct engine_space *rows,
                     const struct engine_snapshot *kept);
enum facet_code journals_get_kept(struct engine_snapshot *session, struct engine_space *space,
                                  struct facet_slice key, struct arena *arena,
                                  struct facet_slice *value, struct facet_error *err);
enum facet_code journals_follow(struct engine_snapshot *session, struct engine_space *rows,
                                struct facet_error *err);
bool journals_pinned_at(const struct engine_snapshot *session, const struct engine_space *space,
                        uint64_t *commit);
bool journals_changes(const struct engine_snapshot *session, const struct engine_space *space,
                      uint64_t commit, struct arena *arena, struct engine_change **changes,
                      size_t *count);
enum facet_code journals_is_past_pin(struct engine_snapshot *session, struct engine_space *rows,
                                     struct facet_slice row, bool *past, struct facet_error *err);

#endif
