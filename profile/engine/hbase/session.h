/* What one view has read. A row comes with its guard in one round trip, together with whatever
 * else the session has wanted of rows so far, and with the rows that are expected after it. */
#ifndef PROFILE_ENGINE_HBASE_SESSION_H
#define PROFILE_ENGINE_HBASE_SESSION_H

#include "base/map.h"
#include "profile/engine/hbase/guard.h"
#include "profile/engine/hbase/lease.h"

/* Rows that were read at about one time. A long read keeps the last two of these. */
struct generation {
    size_t holders;
    struct arena arena;
    struct map images; /* By home and row. */
};

/* A row at one revision. */
struct image {
    struct generation *generation;
    struct guard guard;
    struct gateway_row row;
    size_t want_count;     /* It has what the session's first so many wants name, */
    uint32_t family_limit; /* up to this many cells of a family. */
    uint32_t overruns;     /* Reads past that limit, which took round trips of their own. */
    bool shown;            /* Something of it has been handed out. */
    bool former;           /* It is from a journal, and HBase has the row no longer so. */
};

struct want {
    const struct engine_space *space;
    struct facet_slice key; /* A NULL pointer: all. */
    bool missed;            /* Nobody had named it. */
};

struct expected {
    struct arena arena;
    uint64_t space;
    struct facet_slice *keys;
    size_t count;
    struct gateway_row *fetched; /* Of entries, once one is asked for. */
    size_t next;                 /* Where to look first. */
};

struct engine_snapshot {
    struct hbase *hbase;
    struct gateway *gateway;
    struct engine_session_options options;
    struct lease_use use;
    bool stale;
    const struct map *contenders; /* While a commit is checked: its rows. */

    struct arena arena;
    struct want *wants;
    size_t want_count;
    struct expected rows, entries;
    size_t stride; /* Rows that fit one round trip. */
    struct generation *young, *old;
    struct pin *pins;
    struct past *resumed; /* The only member of a kept pin. */
    struct buffer key;    /* Scratch. */
};

/* session.c */

struct engine_snapshot *session_open(struct engine *engine,
                                     const struct engine_session_options *options);
void session_close(struct engine *engine, struct engine_snapshot *session);
void session_want(struct engine_snapshot *session, struct engine_space *space,
                  struct facet_slice key);
void session_expect(struct engine_snapshot *session, struct engine_space *space,
                    const struct facet_slice *rows, size_t count);

/* Follows every read of HBase, whose outcome is `rc`: without a lease, it may have read a space
 * that nobody keeps up. */
enum facet_code session_vouch(struct engine_snapshot *session, enum facet_code rc,
                              struct facet_error *err);

/* The position of a key among those expected of that space, or their count. */
size_t expected_find(struct expected *expected, uint64_t space, struct facet_slice key);

/* Whether the first `count` wants cover the key, or with a NULL pointer the whole space. */
bool session_wants(const struct engine_snapshot *session, size_t count,
                   const struct engine_space *space, struct facet_slice key);

/* Wants what a read has missed: at first that key, and then the whole space. */
void session_learn(struct engine_snapshot *session, const struct engine_space *space,
                   struct facet_slice key);

/* images.c */

/* The cells of a family from its first on; `whole` if those are all. */
struct stretch {
    const struct gateway_cell *cells;
    size_t count;
    bool whole;
};

extern const struct gateway_selection images_all_but_blobs;

/* The row as the session shows it. Any space of its table will do. */
enum facet_code images_row(struct engine_snapshot *session, const struct engine_space *space,
                           struct facet_slice row, struct image **image, struct facet_error *err);

/* The engine's `revision`. */
enum facet_code images_revision(struct engine_snapshot *session, struct engine_space *rows,
                                struct facet_slice row, int64_t *revision, struct facet_error *err);

/* As images_row, with the start of the space's cells. If `key` names one, the others may be left
 * out. A `loose` read takes a later revision if need be. */
enum facet_code images_stretch(struct engine_snapshot *session, const struct engine_space *space,
                               struct engine_key key, bool loose, struct image **image,
                               struct stretch *stretch, struct facet_error *err);

enum facet_code images_get(struct engine_snapshot *session, const struct engine_space *space,
                           struct engine_key key, struct arena *arena, struct facet_slice *value,
                           struct facet_error *err);

/* Whether the session wants any cells of that table's rows. */
bool images_are_wanted(const struct engine_snapshot *session, const struct engine_space *space);

/* Scans rows with their wanted cells and keeps their images, which costs HBase far less than a get
 * for each. It may lower the scan's limit. The rows live in *holder, which the caller releases. */
enum facet_code images_scan(struct engine_snapshot *session, const struct engine_space *space,
                            struct gateway_scan *scan, struct generation **holder,
                            struct gateway_row **rows, size_t *count, struct facet_error *err);

/* Turns the session stale, and has the row read whole for a while. */
enum facet_code images_conflict(struct engine_snapshot *session, const struct engine_space *space,
                                struct facet_slice row, struct facet_error *err);

void images_forget(struct engine_snapshot *session);
void generation_release(struct generation *generation);

/* How many of the items, which ascend by that member, come before the key. */
#define COUNT_BEFORE(items, count, member, key)                                                    \
    count_before(items, count, sizeof(*(items)), offsetof(__typeof__(*(items)), member), key)
size_t count_before(const void *items, size_t count, size_t size, size_t offset,
                    struct facet_slice key);

/* cursor.c */

struct engine_cursor *cursor_open(struct engine *engine, struct engine_snapshot *session,
                                  struct engine_space *space, const struct engine_range *range);
void cursor_seek(struct engine_cursor *cursor, struct engine_key key);
bool cursor_next(struct engine_cursor *cursor, struct engine_entry *entry);
enum facet_code cursor_close(struct engine_cursor *cursor, struct facet_error *err);

/* commit.c */

enum facet_code commit_rows(struct engine_snapshot *session, struct engine_row_commit *commits,
                            size_t count, engine_check check, void *context,
                            struct facet_error *err);

#endif
