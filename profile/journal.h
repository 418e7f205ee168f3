/* With ENGINE_JOURNALS: what every server has committed to a table. A row's commit leaves a record
 * if it has notes (profile_txn_note). docs/internals/hbase-protocol.md explains the journals. */
#ifndef PROFILE_JOURNAL_H
#define PROFILE_JOURNAL_H

#include "profile/engine/journal.h"
#include "profile/view.h"

/* Shows the records after a cursor: see struct engine_tail. */
enum facet_code profile_journal_read(const struct profile_view *view,
                                     const struct profile_table *table, struct engine_tail *tail,
                                     struct facet_error *err);

/* Takes the rows' keys and notes out of their records, and keeps what the observers' `redact` gives
 * in their place. Afterwards no record depends on those rows' guards. It may be repeated. */
enum facet_code profile_journal_erase(const struct profile_view *view,
                                      const struct profile_table *table,
                                      const struct engine_erased *rows, size_t count,
                                      struct facet_error *err);

/* These four are `pin`, `pinned_at`, `changes` and `is_past_pin` of engine/journal.h. Any view may
 * be given to the first two: with snapshots, it is pinned from the start. */

enum facet_code profile_view_pin(const struct profile_view *view, const struct profile_space *space,
                                 struct facet_error *err);
bool profile_view_pinned_at(const struct profile_view *view, const struct profile_space *space,
                            uint64_t *commit);
bool profile_view_changes(const struct profile_view *view, const struct profile_space *space,
                          uint64_t commit, struct arena *arena, struct engine_change **changes,
                          size_t *count);
enum facet_code profile_view_is_past_pin(const struct profile_view *view,
                                         const struct profile_table *table, struct facet_slice row,
                                         bool *past, struct facet_error *err);

/* Whether the table has been merged from, so that a read of many rows must pin it to meet each
 * person once. Such a read begins with the second function, and ends with the third. */
bool profile_view_meets_merges(const struct profile_view *view, const struct profile_table *table);
enum facet_code profile_view_pin_merges(const struct profile_view *view,
                                        const struct profile_table *table, struct facet_error *err);
enum facet_code profile_view_check_merges(const struct profile_view *view,
                                          const struct profile_table *table,
                                          struct facet_error *err);

/* If *row has a NULL pointer, sets it to the key that had this number until a merge after the pin.
 * Numbers that were read together share *followed, which starts false. */
enum facet_code profile_view_merged_key(const struct profile_view *view,
                                        const struct profile_table *table,
                                        struct facet_slice number, bool *followed,
                                        struct arena *arena, struct facet_slice *row,
                                        struct facet_error *err);

/* Reads the latest records, if this server has ever pinned the table. */
enum facet_code profile_journal_follow(const struct profile_view *view,
                                       const struct profile_table *table, struct facet_error *err);

/* For the sweeper: removes records that neither a server nor an attachment needs any more. */
enum facet_code profile_journal_trim(const struct profile_view *view,
                                     const struct profile_table *table, struct facet_error *err);

#endif
