/* What pairs have replaced since a pin, which its sessions go on seeing: see ENGINE_KEPT_TAG. */
#ifndef PROFILE_ENGINE_HBASE_JOURNAL_PAST_H
#define PROFILE_ENGINE_HBASE_JOURNAL_PAST_H

#include "profile/engine/hbase/journal.h"

/* All of one table's. */
struct pasts {
    pthread_mutex_t lock; /* Guards them too. */
    TAILQ_HEAD(, past) open;
};

void pasts_init(struct pasts *pasts);

/* Each keeps what the record has for it, unless it has that key already. With `only`, that one. */
void pasts_add(struct pasts *pasts, struct past *only, const struct engine_record *record);

/* Records have been missed. */
void pasts_lose(struct pasts *pasts);

struct past *past_open(struct pasts *pasts);
struct past *past_share(struct past *past);
void past_release(struct past *past); /* Accepts NULL. */
bool past_is_of(const struct past *past, const struct pasts *pasts);

/* False if it has lost something, or may hold what has been erased since. */
bool past_is_sound(struct past *past);

/* A copy in `arena`, or a NULL pointer. FACET_CONFLICT if that is no longer known. */
enum facet_code past_get(struct past *past, uint64_t space, struct facet_slice key,
                         struct arena *arena, struct facet_slice *value, struct facet_error *err);

/* A row is kept as its guard and the first FORMER_FAMILY_LIMIT cells of each family but the blobs',
 * or as no bytes if it is too large. The first function reads it as it is now. */
enum facet_code past_encode_row(struct engine_snapshot *session, const struct engine_space *rows,
                                struct facet_slice row, struct arena *arena,
                                struct facet_slice *value, struct facet_error *err);
enum facet_code past_decode_row(struct facet_slice value, struct arena *arena,
                                struct gateway_row *row, struct facet_error *err);

#endif
