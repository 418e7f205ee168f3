/* Where spaces lie in HBase. A space is listed in the row "spaces" before anything is made for it,
 * and until all of that is gone. */
#ifndef PROFILE_ENGINE_HBASE_SPACES_H
#define PROFILE_ENGINE_HBASE_SPACES_H

#include "profile/engine/hbase/private.h"

#define SPACES_ROW SLICE("spaces")
#define NUMBERS_ROW SLICE("numbers")

/* Sets the names of a space from its id, home and kind. */
void spaces_name(const struct hbase *hbase, struct engine_space *space);

/* Makes the tables and families of the spaces that were opened to be created. */
enum facet_code spaces_create_pending(struct hbase *hbase, struct facet_error *err);

/* Of the space's table, by all servers; 0 if that cannot be read. */
uint64_t spaces_numbers_taken(struct hbase *hbase, const struct engine_space *space);

bool spaces_is_open(struct hbase *hbase, uint64_t id);

/* The engine's operations. */
enum facet_code spaces_open(struct engine *engine, uint64_t id, enum engine_layout layout,
                            bool create, struct engine_space **space, struct facet_error *err);
void spaces_assign(struct engine *engine, struct engine_space *space,
                   const struct engine_space *rows, const struct facet_slice *splits,
                   size_t split_count);
void spaces_close(struct engine *engine, struct engine_space *space, bool destroy);
enum facet_code spaces_next_number(struct engine *engine, struct engine_space *space,
                                   uint64_t *number, struct facet_error *err);

/* garbage.c: removes a share of what belongs to no table any more. */
enum facet_code garbage_collect(struct engine *engine, struct facet_error *err);
enum facet_code garbage_collect_all(struct engine *engine, engine_check check, void *context,
                                    struct facet_error *err);
void garbage_free(struct garbage *garbage);

#endif
