/* The order in which a follower replays records. It holds the first half of a pair back until the
 * second has come: see ENGINE_PAIR_TAG. */
#ifndef PROFILE_ENGINE_HBASE_JOURNAL_PAIRS_H
#define PROFILE_ENGINE_HBASE_JOURNAL_PAIRS_H

#include "profile/engine/hbase/journal/frontier.h"
#include "profile/engine/hbase/journal/history.h"

struct first_half {
    uint64_t pair;
    struct arena arena;
    struct engine_record record;
    struct history changes; /* Its own, as those of commit 1. */
    struct history_hold hold;
    TAILQ_ENTRY(first_half) link;
};

/* It changes only under the follower's lock. */
struct pairs {
    pthread_mutex_t lock;          /* For changing `held`, or reading it without that one. */
    TAILQ_HEAD(, first_half) held; /* In the order of their coming. */

    /* A record has been replayed without one that had landed before it. The next round meets that
     * one, and no pin may come in between. */
    bool torn;
    struct buffer ended; /* The uint64_t pairs whose second halves have come so. */
    bool unchecked;      /* The follower has started anew, perhaps between two halves. */
};

struct replayer {
    void (*replay)(void *context, const struct engine_record *record);
    void *context;
};

void pairs_init(struct pairs *pairs);

/* Drops all that is held. */
void pairs_forget(struct pairs *pairs);

/* 0 unless the record is a half. */
uint64_t pair_of(const struct engine_record *record, bool *is_second);

/* Replays the next record and those that were held for it, or else holds it. */
void pairs_take(struct pairs *pairs, const struct engine_record *record, struct replayer replayer);

/* After a start and a round: holds exactly the halves that `find` names and that have been passed.
 * Another round must follow. */
enum facet_code pairs_check(struct pairs *pairs, struct engine_snapshot *session,
                            const struct engine_space *rows, const struct frontier *frontier,
                            const struct engine_half_finder *finder, struct replayer replayer,
                            struct facet_error *err);

/* Calls `undo` with the changes that take back each held record, as far as the question goes. */
void pairs_undo(struct pairs *pairs, struct history_question question, struct arena *arena,
                void (*undo)(void *context, const struct engine_change *changes, size_t count),
                void *context);

#endif
