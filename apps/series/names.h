/* The table tsdb-uid, which gives metrics, tag keys and tag values their ids, as in OpenTSDB.
 *
 *   row NAME   id:KIND     the id
 *   row ID     name:KIND   the name
 *   row 00     id:KIND     the last id given, in eight bytes
 */
#ifndef APPS_SERIES_NAMES_H
#define APPS_SERIES_NAMES_H

#include "apps/series/layout.h"
#include "profile/view.h"
#include "rpc/wire/wire.h"

#define SERIES_NAMES_TABLE "tsdb-uid"

enum series_kind {
    SERIES_METRIC,
    SERIES_TAG_KEY,
    SERIES_TAG_VALUE,
    SERIES_KINDS,
};

/* Reads "metrics", "tagk" or "tagv". */
enum facet_code series_parse_kind(struct facet_slice text, enum series_kind *kind,
                                  struct facet_error *err);

/* FACET_NOT_FOUND if the name was never used. */
enum facet_code series_id_of(const struct profile_view *view, enum series_kind kind,
                             struct facet_slice name, struct arena *arena, struct series_id *id,
                             struct facet_error *err);

/* The name lives in `arena`. */
enum facet_code series_name_of(const struct profile_view *view, enum series_kind kind,
                               struct series_id id, struct arena *arena, struct facet_slice *name,
                               struct facet_error *err);

/* Finds the name's id or gives it one. All who ask at once get the same. */
enum facet_code series_claim_id(struct profile_db *db, enum series_kind kind,
                                struct facet_slice name, struct arena *arena, struct series_id *id,
                                struct facet_error *err);

/* Adds the first `limit` names that start with `prefix`, in byte order. */
enum facet_code series_list_names(const struct profile_view *view, enum series_kind kind,
                                  struct facet_slice prefix, uint64_t limit, struct arena *arena,
                                  struct wire_list *names, struct facet_error *err);

#endif
