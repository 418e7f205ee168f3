/* The engine's operations that pass over all the guards of a table. */
#ifndef PROFILE_ENGINE_HBASE_PASSES_H
#define PROFILE_ENGINE_HBASE_PASSES_H

#include "profile/engine/hbase/session.h"

enum facet_code passes_fence(struct engine_snapshot *session, struct engine_space *numbers,
                             engine_check check, void *context, struct facet_error *err);

enum facet_code passes_sweep(struct engine_snapshot *session, struct engine_space *rows,
                             int64_t now, struct facet_error *err);

#endif
