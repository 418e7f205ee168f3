/* The log: all that changes a store, in order, for followers and for the archive. A record is part
 * of the commit that it describes, so a crash keeps both or neither.
 *
 * Its writes are those that `prepare` leaves. They depend on nothing that is stored, so a follower
 * applies them without reading, and applying one again does no harm. */
#ifndef PROFILE_ENGINE_LOG_H
#define PROFILE_ENGINE_LOG_H

#include "base/buffer.h"
#include "base/clock.h"
#include "profile/engine/engine.h"

/* A place in the log. Positions rise by 1 with each record, also from one epoch to the next. */
struct log_mark {
    uint64_t epoch; /* Its number, then 32 random bits that tell two of one number apart. */
    uint64_t position;
    int64_t time; /* Never falls. */
};

static inline uint32_t log_epoch_number(uint64_t epoch)
{
    return (uint32_t)(epoch >> 32);
}

struct log_record {
    struct log_mark mark;
    uint64_t previous_epoch;  /* Of the record before. */
    struct facet_slice steps; /* For log_next_step. */
    struct facet_slice bytes; /* All of it, as it is stored and sent. */
};

/* Takes a record off the front. FACET_CORRUPT if it is cut short or fails its checksum. */
enum facet_code log_next_record(struct facet_slice *records, struct log_record *record,
                                struct facet_error *err);

/* Takes them all. *parsed starts as NULL. */
enum facet_code log_split_records(struct facet_slice records, struct arena *arena,
                                  struct log_record **parsed, size_t *count,
                                  struct facet_error *err);

enum log_action {
    /* Below this are those of enum engine_action. */
    LOG_MAKE_SPACE = 8, /* An empty one, whose layout is the row's one byte. */
};

struct log_step {
    unsigned action;
    uint64_t space;
    bool large; /* It is for the large values of a packed space, and not for its pages. */
    struct engine_entry entry;
};

/* False at the end, and at damage, which leaves *steps not empty. */
bool log_next_step(struct facet_slice *steps, struct log_step *step);

/* A record that does has no other step. */
static inline bool log_makes_space(const struct log_record *record)
{
    return record->steps.size > 0 && *record->steps.data == LOG_MAKE_SPACE;
}

/* The key of the note on a commit that changes no answer, so that its loss would take back nothing
 * that a reader saw. Only the records that it adds to a feed are excepted. */
#define LOG_UPKEEP_NOTE 'u'

/* Sets whether this thread's commits get that note, and returns what it was. */
bool log_swap_upkeep(bool on);
bool log_is_upkeep(void);

/* A record is made by log_begin_record in an empty buffer, its steps, and log_seal_record. */
void log_begin_record(struct buffer *record);
void log_put_step(struct buffer *steps, const struct log_step *step);
void log_seal_record(struct buffer *record, struct log_mark mark, uint64_t previous_epoch);

struct log_extent {
    uint64_t first;       /* The oldest position that it keeps. */
    struct log_mark last; /* Position 0: the store keeps no log. */
    uint64_t bytes;
};

/* What only this directory says, and no backup, snapshot or follower inherits. */
enum log_file {
    LOG_FILE_SERVER,    /* Replaced whole, durably. */
    LOG_FILE_CONFIRMED, /* Overwritten with as many bytes, and durable only by `sync_file`. */
    LOG_FILE_RESTORED,  /* The id of the store whose backup this is, until it is first served. */
};

/* With ENGINE_LOG. While there is no log, commits pay nothing for it. */
struct engine_log {
    struct log_extent (*extent)(struct engine *engine);

    /* Adds the records after a position, up to `last`, until `records` has `bytes`. FACET_GONE if
     * the first is no longer kept. */
    enum facet_code (*read)(struct engine *engine, uint64_t after, uint64_t last, size_t bytes,
                            struct buffer *records, struct facet_error *err);

    /* Commits another store's records, and keeps them in this one's log. FACET_CONFLICT for one
     * that does not follow the last. A failure may leave the first few applied. */
    enum facet_code (*apply)(struct engine *engine, const struct log_record *records, size_t count,
                             struct facet_error *err);

    /* Commits the writes in a record with that mark, and logs all later commits in its epoch.
     * Unless the mark follows the log's last, earlier records are dropped. */
    enum facet_code (*begin)(struct engine *engine, struct log_mark mark,
                             const struct engine_write *writes, size_t count,
                             struct facet_error *err);
    /* Commits the writes, and drops the log. */
    enum facet_code (*end)(struct engine *engine, const struct engine_write *writes, size_t count,
                           struct facet_error *err);
    void (*set_clock)(struct engine *engine, struct clock clock);

    /* Drops the records before `position`, though never the last, and more until `most_bytes` are
     * left. But it spares the newest `least_bytes`. */
    enum facet_code (*trim)(struct engine *engine, uint64_t position, uint64_t least_bytes,
                            uint64_t most_bytes, struct facet_error *err);
    /* Rewrites the log's files without what was dropped. */
    enum facet_code (*compact)(struct engine *engine, struct facet_error *err);

    /* Adds steps that make a part of the store, from `cursor` on, and moves that. An empty one is
     * the start, whose steps make every space, and the end. *at is the log's last record then.
     * Parts are of different times: the copy is whole once the log has been applied to it from the
     * first part's mark to the last part's. */
    enum facet_code (*copy_out)(struct engine *engine, struct buffer *cursor, size_t bytes,
                                struct buffer *steps, struct log_mark *at, struct facet_error *err);
    enum facet_code (*copy_in)(struct engine *engine, struct facet_slice steps,
                               struct facet_error *err);

    /* Refuses the store's own commits from now on, or with 0 takes them again. A follower has
     * spaces before it has the schema that names them, so those from that id on are kept though
     * nobody has opened them. */
    void (*follow)(struct engine *engine, uint64_t first_spared);

    /* Whether the directory holds a store that a follower has set aside. */
    bool (*has_set_aside)(struct engine *engine);

    /* Removes what a follower that was stopped amid a copy has left in the directory. */
    enum facet_code (*drop_copy)(struct engine *engine, struct facet_error *err);

    /* A missing file is empty. */
    enum facet_code (*load_file)(struct engine *engine, enum log_file file, struct buffer *content,
                                 struct facet_error *err);
    enum facet_code (*save_file)(struct engine *engine, enum log_file file,
                                 struct facet_slice content, struct facet_error *err);
    enum facet_code (*sync_file)(struct engine *engine, enum log_file file,
                                 struct facet_error *err);
};

#endif
