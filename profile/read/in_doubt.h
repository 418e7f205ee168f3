/* Telling the engine what an entry should be, when it cannot know whether a write landed. */
#ifndef PROFILE_READ_IN_DOUBT_H
#define PROFILE_READ_IN_DOUBT_H

#include "profile/engine/coordination.h"

/* An engine_resolver, whose context is the snapshot that the session was opened with. */
enum facet_code in_doubt_resolve(void *context, struct engine_snapshot *session,
                                 const struct engine_doubt *doubt, struct arena *arena,
                                 struct facet_slice *value, struct facet_error *err);

#endif
