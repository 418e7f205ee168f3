/* What the store does besides when it shares its engine with other servers: see engine/sharing.h.
 * For this folder alone. */
#ifndef PROFILE_CLUSTER_CLUSTER_H
#define PROFILE_CLUSTER_CLUSTER_H

#include "profile/db_private.h"
#include "profile/engine/sharing.h"

/* cluster.c */

/* Publishes the schema's latest version. */
enum facet_code cluster_adopt(struct profile_db *db, struct facet_error *err);

/* Does so now, and on a thread of its own whenever another server changes it. */
enum facet_code cluster_follow(struct profile_db *db, struct facet_error *err);
void cluster_stop_following(struct profile_db *db);

/* Returns when every server follows the table's present definition, or knows that it has gone. */
enum facet_code cluster_await_table(struct profile_db *db, struct facet_slice name,
                                    struct facet_error *err);

/* The same for its latest definition. Work that is taken up again starts with this, since the
 * change that began it may have failed while it spread. Does nothing unless the engine is shared.
 */
enum facet_code cluster_catch_up(struct profile_db *db, struct facet_slice name,
                                 struct facet_error *err);

/* doubt.c: with the moment lock held, so that no later schema is adopted in between. */
struct engine_snapshot *cluster_open_session(struct profile_moment *moment, bool writing);

#endif
