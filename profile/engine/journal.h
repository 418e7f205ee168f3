/* With ENGINE_JOURNALS, each server numbers its commits to a table in a journal of its own, and any
 * server can read them all. A commit has a record there if it has an ENGINE_NOTE. */
#ifndef PROFILE_ENGINE_JOURNAL_H
#define PROFILE_ENGINE_JOURNAL_H

#include "base/buffer.h"
#include "profile/engine/engine.h"

struct engine_note {
    char tag;
    uint64_t space;
    struct facet_slice key, value;
};

/* One commit to one row. */
struct engine_record {
    struct facet_slice row; /* Empty once it has been erased. */
    int64_t time;           /* By the storage's clock, just before the commit. */
    int64_t base;           /* The revision that it replaced. It rises from commit to commit. */
    const struct engine_note *notes; /* In the order in which they were staged. */
    size_t note_count;
};

/* A read of all of a table's journals. It shows each commit that landed once, a row's commits in
 * their order, and others roughly by time. A commit that is under way holds back the later ones of
 * its server, for five seconds at most. FACET_GONE if the cursor is of another table, or if records
 * after it have been trimmed; FACET_INVALID if it is no cursor. */
struct engine_tail {
    /* It is moved past each record before that is visited, and at the end past all that was read.
     * If it is empty, the read starts at the `oldest` record kept, or else only finds the end. */
    struct buffer cursor;
    bool oldest;

    /* The record is valid during the call. */
    enum facet_code (*visit)(struct engine_tail *tail, const struct engine_record *record,
                             struct facet_error *err);
    void *context;
    bool full; /* Set by `visit` to end the read. */
    bool more; /* Set by the read if it was ended before a record that it could have shown. */
    int64_t held_since; /* Otherwise, the time of the oldest record that it could not pass, or 0. */
};

struct engine_erased {
    struct facet_slice row;
    int64_t before;   /* Only its records with an earlier time; INT64_MAX for all. */
    int64_t revision; /* And whatever their times, those that led up to this revision. */
};

/* The records that a trim leaves. Age alone cannot spare a reader's, since one may arrive late. */
struct engine_kept {
    int64_t age_ms;              /* The younger ones, */
    struct facet_slice *cursors; /* and those after any of these. An empty one keeps all. */
    size_t cursor_count;
};

/* A note with this tag tells how an entry of its space changed. Its key is the entry's. Its value
 * is the entry's before and then after, each as a varint of the size + 1 (0 for none) and the
 * bytes. Both are empty for the repair of an entry, which may have been anything. */
#define ENGINE_CHANGE_TAG 'e'

/* Makes a commit one half of a *pair*: two commits to rows of one table, which a pin has both or
 * neither of. The value is the pair's u64 number, which is not 0, and a byte: 0 for the first half,
 * 1 for the second. That is sent once the first has landed, and until it lands no other commit may
 * change the first row's entries. The engine adds the row as it was, in a note of the next kind. */
#define ENGINE_PAIR_TAG 'm'

/* The key and value of an entry that a half removes, for sessions with an earlier pin. */
#define ENGINE_KEPT_TAG 'k'

/* Says that rows of the table have been erased, so that no later session is shown what has been
 * kept so far. */
#define ENGINE_ERASURE_TAG 'g'

/* A first half that has landed. */
struct engine_half {
    uint64_t pair;
    struct facet_slice row;
};

/* Lists those in the table with that rows space whose second halves have not, in `arena`. */
typedef enum facet_code (*engine_half_search)(void *context, uint64_t rows, struct arena *arena,
                                              struct engine_half **halves, size_t *count,
                                              struct facet_error *err);

struct engine_half_finder {
    engine_half_search find;
    void *context;
};

/* A value with a NULL pointer stands for no entry. */
struct engine_change {
    struct facet_slice key, before, after;
};

/* The note's value in an erased record, in `arena`; a NULL pointer to drop the note. Its key goes.
 * The note of a pair stays. */
typedef struct facet_slice (*engine_redactor)(void *context, const struct engine_record *record,
                                              const struct engine_note *note, struct arena *arena);

/* `rows` is the table's rows space, and `space` any of its spaces. */
struct engine_journals {
    enum facet_code (*read)(struct engine_snapshot *session, struct engine_space *rows,
                            struct engine_tail *tail, struct facet_error *err);

    enum facet_code (*erase)(struct engine_snapshot *session, struct engine_space *rows,
                             const struct engine_erased *erased, size_t count,
                             engine_redactor redact, void *context, struct facet_error *err);

    /* Removes a share of the records that are not to be kept. For one thread. */
    enum facet_code (*trim)(struct engine_snapshot *session, struct engine_space *rows, int64_t now,
                            const struct engine_kept *kept, struct facet_error *err);

    /* From its first pin on, a server *follows* a table: it gives each record that it reads the
     * next number of one count for all tables, and passes its notes to the session's `replay`.
     *
     * A pin reads all that has been acknowledged. From then on the session's cursors show the
     * table's entries as of the last number, as far as notes tell their changes. Unless it is
     * writing, it also shows the rows of a later pair as they were before that. A second pin of the
     * table does nothing. */
    enum facet_code (*pin)(struct engine_snapshot *session, struct engine_space *space,
                           const struct engine_half_finder *finder, struct facet_error *err);

    /* Lets later sessions leave out the same pairs as this one's last pin. The result serves only
     * `resume` and `snapshot_release`, from any thread. NULL if the session has no pin. */
    struct engine_snapshot *(*keep_pin)(struct engine_snapshot *session);

    /* Comes before the table's pin, which gives FACET_GONE if those pairs cannot be left out any
     * more. It reads nothing. False if it was another table that was pinned. */
    bool (*resume)(struct engine_snapshot *session, struct engine_space *rows,
                   const struct engine_snapshot *kept);

    /* What a note with ENGINE_KEPT_TAG has for that key, among the records read since the pin. A
     * NULL pointer if there is none. */
    enum facet_code (*get_kept)(struct engine_snapshot *session, struct engine_space *space,
                                struct facet_slice key, struct arena *arena,
                                struct facet_slice *value, struct facet_error *err);

    /* Reads on, if the table is followed, so that the next pin has little to read. */
    enum facet_code (*follow)(struct engine_snapshot *session, struct engine_space *rows,
                              struct facet_error *err);

    /* That number. False if the session has not pinned the table. */
    bool (*pinned_at)(const struct engine_snapshot *session, const struct engine_space *space,
                      uint64_t *commit);

    /* The changes that lead from the entries as of `commit`, which may be earlier or later than the
     * pin, to those as of the pin. They are sorted by key, and each key has one at most. False if
     * they are no longer known. UINT64_MAX stands for the latest record that has been read. */
    bool (*changes)(const struct engine_snapshot *session, const struct engine_space *space,
                    uint64_t commit, struct arena *arena, struct engine_change **changes,
                    size_t *count);

    /* Whether the row, as the session shows it, has a record that comes after the pin. */
    enum facet_code (*is_past_pin)(struct engine_snapshot *session, struct engine_space *rows,
                                   struct facet_slice row, bool *past, struct facet_error *err);
};

#endif
