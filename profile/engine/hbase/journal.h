/* What the rest of the engine asks of the servers' journals, which are in journal/. */
#ifndef PROFILE_ENGINE_HBASE_JOURNAL_H
#define PROFILE_ENGINE_HBASE_JOURNAL_H

#include "profile/engine/hbase/session.h"

/* The journals lie in the table of entries, below this key and so below every entry. */
#define JOURNALS_END SLICE("\0\xFF")

enum {
    FORMER_FAMILY_LIMIT = 16384
};

extern const struct engine_journals journals_operations;

/* What this server keeps of one table's journals. */
struct journals *journals_new(struct engine_space *rows);
void journals_free(struct journals *journals);

/* A commit that has notes. */
struct journal_intent {
    const struct engine_row_commit *commit;
    struct guard_swap *swap;
    struct facet_slice former; /* Set by journals_write for a half of a pair: the row as it was. */
};

/* Commits to rows of one table. */
struct journal_append {
    struct engine_snapshot *session;
    struct arena *arena;
    struct journal_intent *intents;
    size_t count;
    struct run *run; /* Set by journals_write. */
};

/* Sends the records together with `entries`, and sets each swap's `place`. No swap may be sent
 * unless this succeeds. */
enum facet_code journals_write(struct journal_append *append, const struct gateway_change *entries,
                               size_t count, struct facet_error *err);

/* After the swaps: sends `entries`, and the outcomes too if that takes no further round trip. */
enum facet_code journals_confirm(struct journal_append *append,
                                 const struct gateway_change *entries, size_t count,
                                 struct facet_error *err);

/* Comes last, whatever has failed. */
void journals_release(struct journal_append *append);

/* Comes before the removal of the guards that name these records. Accepts zeroed places. */
enum facet_code journals_note_landed(struct engine_snapshot *session, struct engine_space *rows,
                                     const struct place *places, size_t count,
                                     struct facet_error *err);

/* Stored entries, among them all that a scan found in [low, high). An empty `high` is no bound. */
struct journal_step {
    struct facet_slice low, high;
    bool reverse;
    struct gateway_row *rows;
    size_t count;
};

/* If the session has pinned the table, makes them what they were then. */
enum facet_code journals_rewind(struct engine_snapshot *session, const struct engine_space *space,
                                struct journal_step *step, struct arena *arena,
                                struct facet_error *err);

/* The same for rows that have just been read, as far as pairs have changed them. Such a row is
 * replaced, with up to FORMER_FAMILY_LIMIT cells of each family, and is marked in *former. */
enum facet_code journals_rewind_rows(struct engine_snapshot *session,
                                     const struct engine_space *space, struct gateway_row *rows,
                                     size_t count, struct arena *arena, const bool **former,
                                     struct facet_error *err);

void journals_unpin(struct engine_snapshot *session);

/* Two of the engine's operations. */
enum facet_code journals_tail(struct engine_snapshot *session, struct engine_space *rows,
                              struct engine_tail *tail, struct facet_error *err);
enum facet_code journals_erase(struct engine_snapshot *session, struct engine_space *rows,
                               const struct engine_erased *erased, size_t count,
                               engine_redactor redact, void *context, struct facet_error *err);

#endif
