/* The meta space, which is one row of the meta table, and the locks among servers.
 *
 * A lock is a row's guard, whose record is: the holder's lease (u64, 0 for none) | version (u64).
 * The schema's row is its own lock, so only the holder can commit to it. */
#ifndef PROFILE_ENGINE_HBASE_SCHEMA_H
#define PROFILE_ENGINE_HBASE_SCHEMA_H

#include "profile/engine/hbase/private.h"

struct schema_state {
    int64_t holder;
    uint64_t version;
};

/* Makes the meta table if it is missing, and refuses another format. */
enum facet_code schema_prepare(struct hbase *hbase, struct facet_error *err);

enum facet_code schema_read_state(struct gateway *gateway, const char *table,
                                  struct schema_state *state, struct facet_error *err);

/* Frees the schema's lock if its holder has no lease. Until then, its commit may still land. */
enum facet_code schema_break_dead_lock(struct hbase *hbase, struct facet_error *err);

/* One key of the meta space as it is now. Leaves *value alone if there is none. */
enum facet_code schema_get(struct hbase *hbase, struct facet_slice key, struct arena *arena,
                           struct facet_slice *value, struct facet_error *err);

/* The engine's operations. */
enum facet_code schema_read(struct engine *engine, struct engine_space *meta, struct arena *arena,
                            struct engine_entry **entries, size_t *count, uint64_t *version,
                            struct facet_error *err);
enum facet_code schema_commit(struct engine *engine, const struct engine_write *writes,
                              size_t count, struct facet_error *err);
enum facet_code schema_lock(struct engine *engine, enum engine_lock lock, struct facet_error *err);
void schema_unlock(struct engine *engine, enum engine_lock lock);

#endif
