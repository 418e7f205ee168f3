/* A table's segments, bound once for each definition of the table.
 *
 * The query of a join is a segment too, of the joined table and with no name. So its stream tells
 * exactly which keys have come and gone. */
#ifndef COPROC_SEGMENTS_SET_H
#define COPROC_SEGMENTS_SET_H

#include "coproc/feed/feed.h"
#include "coproc/segments/recent.h"

/* Further members of the config, and of a definition in it: see index/query/syntax/saved.h. */
#define SEGMENTS_EDITS "edits"
#define SEGMENT_ID "id"
#define SEGMENT_RETENTION "retention"
#define SEGMENT_SETTLED "settled"

enum {
    SEGMENT_STATES_SPACE,
    SEGMENT_DUE_SPACE,
    SEGMENT_STREAMS_SPACE,
    SEGMENT_PROGRESS_SPACE,
};

struct segment {
    uint32_t id;
    const struct segment_set *set;
    struct facet_slice name, query;
    struct facet_slice term; /* SEGMENT and its name. */
    bool joined;             /* It is the query of a join. */
    struct feed stream;

    /* Rises whenever stored answers may have become wrong. Until a pass has then visited every
     * row, the segment is not `settled`. It is `built` from its first pass on. */
    int64_t version;
    bool settled, built;

    /* Zeroed if it does not fit the table, which only a joined query that is about to go can. */
    struct standing standing;
    bool may_have_names; /* It compares an index of text with values. */

    /* 1 more than a commit as of which its joins had no news left to follow, or else 0. */
    _Atomic uint64_t followed;
};

/* Steps, each with the position of its segment. */
struct segment_readers {
    struct segment_reader {
        size_t segment;
        struct standing_step step;
    } * items;
    size_t count;
};

/* The steps that read a column, or the columns with a prefix. */
struct segment_source {
    struct value_source source;
    struct segment_readers listing, others; /* The first are those with STANDING_LISTED_VALUE. */
    struct map listing_by_value;            /* To struct segment_readers. */
};

struct segment_set {
    const struct profile_table *table;
    struct segments *owner;
    struct segment *all; /* By id. */
    size_t count;
    const struct segment **named; /* By name. */
    size_t named_count;
    struct map by_name, joined_by_query;
    struct segment_source *sources;
    size_t source_count;
    struct counted_column counted[MAX_COUNTED_COLUMNS];
    size_t counted_count;

    bool has_joins, needs_life;
    bool mortal; /* A stored row may have no live cell. */

    struct profile_space *states, *due, *streams, *progress;
    int64_t opened_us; /* This and the next are by clock_steady_us. */
    _Atomic int64_t look_back_us;
    _Atomic int64_t trimmed_at;
    _Atomic uint64_t first_followed; /* As in a segment, for one that joins this table. */

    /* Twice 1 more than the commit as of which a reader last looked the names up, and 1 more again
     * if the stored ones were out of date. */
    _Atomic uint64_t names_checked;

    const struct segment *misfit; /* The first named one that could not be bound, and why. */
    struct facet_error failure;
    struct arena arena;
};

/* The observer's callbacks. */
enum facet_code segment_set_open(void *context, const struct profile_table *table,
                                 struct profile_attachment *attachment, struct facet_error *err);
void segment_set_close(void *context, struct profile_attachment *attachment);

/* NULL if the table has no segments. */
struct segment_set *segment_set_of(const struct profile_table *table);

/* The same for a table that may be missing or disabled, whatever the thread may read. */
struct segment_set *segment_set_in(const struct profile_view *view, struct facet_slice table);

/* FACET_NOT_FOUND lists the segments that there are. */
enum facet_code segment_find(const struct profile_table *table, struct facet_slice name,
                             const struct segment **segment, struct facet_error *err);

/* NULL if there is none. */
const struct segment *segment_by_id(const struct segment_set *set, uint32_t id);
const struct segment *segment_of_join(const struct profile_view *view, struct facet_slice table,
                                      struct facet_slice query, const struct segment_set **set);

/* Whether its stream can be kept yet: every query that it joins is built. */
bool segment_can_be_judged(const struct profile_view *view, const struct segment *segment);

/* Opens the query that only names the segment. */
enum facet_code segment_open_query(const struct profile_view *view, const struct segment *segment,
                                   struct query **query, struct facet_error *err);

#endif
