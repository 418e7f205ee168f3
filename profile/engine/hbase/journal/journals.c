#include "base/memory.h"
#include "profile/engine/hbase/journal/private.h"

const struct engine_journals journals_operations = {
    .read = journals_tail,
    .erase = journals_erase,
    .trim = journals_trim,
    .pin = journals_pin,
    .keep_pin = journals_keep_pin,
    .resume = journals_resume,
    .get_kept = journals_get_kept,
    .follow = journals_follow,
    .pinned_at = journals_pinned_at,
    .changes = journals_changes,
    .is_past_pin = journals_is_past_pin,
};

struct journals *journals_new(struct engine_space *rows)
{
    struct journals *journals = memory_zeroed(1, sizeof(*journals));
    journals->rows = rows;
    pthread_mutex_init(&journals->writer.opening, NULL);
    pthread_mutex_init(&journals->writer.lock, NULL);
    pthread_cond_init(&journals->writer.arrived, NULL);
    TAILQ_INIT(&journals->writer.runs);
    pthread_mutex_init(&journals->follower.lock, NULL);
    journal_history_init(&journals->follower.history);
    pairs_init(&journals->follower.pairs);
    pasts_init(&journals->follower.pasts);
    return journals;
}

void journals_free(struct journals *journals)
{
    writer_fini(&journals->writer);
    frontier_fini(&journals->follower.frontier);
    journal_history_fini(&journals->follower.history);
    pairs_forget(&journals->follower.pairs);
    free(journals);
}
