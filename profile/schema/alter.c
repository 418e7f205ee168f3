/* Creating and altering families. The pass over an altered family's cells is a job. */
#include "base/error.h"
#include "base/json_bytes.h"
#include "base/sort.h"
#include "base/text.h"
#include "profile/db.h"
#include "profile/engine/coordination.h"
#include "profile/limits.h"
#include "profile/schema/redefine.h"

#include <inttypes.h>

enum {
    DEFAULT_VERSIONS = 3,
    DEFAULT_MOB_THRESHOLD = 102400
};

struct family_specs {
    const struct profile_family_spec *specs;
    size_t count;
    const struct facet_slice *splits;
    size_t split_count;
};

static enum facet_code take(struct profile_setting setting, const char *name, int64_t least,
                            int64_t most, int64_t *value, struct facet_error *err)
{
    if (setting.given && (setting.value < least || setting.value > most)) {
        return error_set(err, FACET_INVALID,
                         "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, name,
                         setting.value, least, most);
    }
    *value = setting.given ? setting.value : *value;
    return FACET_OK;
}

/* Lays the spec over the present settings, or over the defaults if `present` is NULL. */
static enum facet_code resolve(const struct profile_family_spec *spec,
                               const struct profile_family *present, struct profile_family *next,
                               struct facet_error *err)
{
    bool events = spec->events.given && spec->events.value != 0;
    if (present != NULL && spec->events.given && events != present->events) {
        return error_set(err, FACET_INVALID, "EVENTS cannot be altered");
    }
    *next = present != NULL
                ? *present
                : (struct profile_family){.versions = events ? PROFILE_UNLIMITED_VERSIONS
                                                             : DEFAULT_VERSIONS,
                                          .mob_threshold = DEFAULT_MOB_THRESHOLD,
                                          .events = events};
    next->is_mob = spec->is_mob.given ? spec->is_mob.value != 0 : next->is_mob;
    if (spec->on_merge.size > 0 && !profile_merge_rule_parse(spec->on_merge, &next->on_merge)) {
        return error_set(err, FACET_INVALID,
                         "ON_MERGE is '%s', but must be add, newest, keep_target or refuse",
                         SHOWN(spec->on_merge));
    }
    if (next->events && next->on_merge != PROFILE_MERGE_REFUSE) {
        return error_set(err, FACET_INVALID, "ON_MERGE does not apply to EVENTS, which join");
    }
    CHECK(take(spec->versions, "VERSIONS", 1, INT64_MAX, &next->versions, err));
    CHECK(take(spec->ttl_seconds, "TTL", 0, MAX_TTL_SECONDS, &next->ttl_seconds, err));
    return take(spec->mob_threshold, "MOB_THRESHOLD", 0, INT64_MAX, &next->mob_threshold, err);
}

static void need_space(const struct redefinition *change, json_t *family, const char *name)
{
    json_t *spaces = json_object_get(family, "spaces");
    if (json_object_get(spaces, name) == NULL) {
        json_object_set_new(spaces, name, redefine_new_space(change));
    }
}

static void write_settings(const struct redefinition *change, json_t *family,
                           const struct profile_family *next)
{
    json_object_update_new(family,
                           json_pack("{sI sI sI sb sb}", "versions", (json_int_t)next->versions,
                                     "ttl", (json_int_t)next->ttl_seconds, "mob_threshold",
                                     (json_int_t)next->mob_threshold, "is_mob", next->is_mob,
                                     "events", next->events));
    json_object_set_new(family, "on_merge", json_string(profile_merge_rule_name(next->on_merge)));
    need_space(change, family, "current");
    need_space(change, family, "history");
    if (next->is_mob) {
        need_space(change, family, "mob");
    }
    if (next->ttl_seconds > 0) {
        need_space(change, family, "expiry");
    }
}

static void mark_work(const struct redefinition *change, json_t *family,
                      const struct profile_family *present, const struct profile_family *next)
{
    if (next->versions < present->versions || next->is_mob != present->is_mob ||
        (next->is_mob && next->mob_threshold != present->mob_threshold) ||
        (next->ttl_seconds > 0) != (present->ttl_seconds > 0)) {
        json_object_set_new(family, "unsettled", json_true());
        json_object_set_new(family, "scheduled", json_boolean(present->ttl_seconds > 0));
    }
    /* What has expired stays expired, under a longer TTL too, until it is swept. */
    if (present->ttl_seconds > 0 && next->ttl_seconds != present->ttl_seconds) {
        json_object_set_new(
            family, "live_from",
            json_integer(profile_family_live_from(present, change->view->sure_now)));
    }
    /* Other servers go on hiding what expires until they learn of the change. */
    struct engine *engine = profile_engine(change->view->db);
    if (engine_has(engine, ENGINE_FAILOVER) && present->ttl_seconds > 0 &&
        (next->ttl_seconds == 0 || next->ttl_seconds > present->ttl_seconds)) {
        json_object_set_new(family, "old_ttl", json_integer(present->ttl_seconds));
        json_object_set_new(
            family, "old_ttl_until",
            json_integer(change->view->now + engine->coordination->lease_ms(engine)));
    }
}

static enum facet_code change_family(struct redefinition *change, json_t *families,
                                     const struct profile_family_spec *spec,
                                     struct facet_error *err)
{
    const struct profile_family *present = NULL;
    struct profile_family next;
    CHECK(limit_check_name("family", spec->name, " _-.", err));
    json_t *family = json_object_getn(families, spec->name.data, spec->name.size);
    if (change->table != NULL && (family != NULL || spec->drop)) {
        CHECK(profile_table_family(change->table, spec->name, &present, err));
    }
    if (spec->drop && present == NULL) {
        return error_set(err, FACET_INVALID, "a new table has no family to drop");
    }
    if (spec->drop) {
        json_object_set_new(family, "dropping", json_true());
        return FACET_OK;
    }
    CHECK(resolve(spec, present, &next, err));
    if (present == NULL) {
        family = json_pack("{s{}}", "spaces");
        json_object_setn_new(families, spec->name.data, spec->name.size, family);
    } else {
        mark_work(change, family, present, &next);
    }
    write_settings(change, family, &next);
    return FACET_OK;
}

static enum facet_code change_families(struct redefinition *change, void *context,
                                       struct facet_error *err)
{
    const struct family_specs *wanted = context;
    json_t *families = json_object_get(change->document, "families");
    size_t dropped = 0;
    CHECK(limit_check("the count of families", wanted->count, "max_families", MAX_FAMILIES, err));
    for (size_t i = 0; i < wanted->count; i++) {
        const struct profile_family_spec *spec = &wanted->specs[i];
        for (size_t j = 0; j < i; j++) {
            if (slice_equal(wanted->specs[j].name, spec->name)) {
                return error_set(err, FACET_INVALID, "family '%s' is named twice",
                                 SHOWN(spec->name));
            }
        }
        enum facet_code rc = change_family(change, families, spec, err);
        if (rc != FACET_OK) {
            error_wrap(err, "family '%s'", SHOWN(spec->name));
            return rc;
        }
        dropped += spec->drop;
    }
    if (json_object_size(families) == dropped) {
        return error_set(err, FACET_INVALID, "a table needs at least one family");
    }
    return limit_check("the count of families", json_object_size(families) - dropped,
                       "max_families", MAX_FAMILIES, err);
}

static enum facet_code write_splits(const struct redefinition *change,
                                    const struct family_specs *wanted, struct facet_error *err)
{
    size_t count = wanted->split_count;
    CHECK(limit_check("the count of splits", count, "max_splits", MAX_SPLITS, err));
    for (size_t i = 0; i < count; i++) {
        CHECK(limit_check_row(wanted->splits[i], err));
    }
    if (count == 0 || !profile_view_has(change->view, ENGINE_REGIONS)) {
        return FACET_OK;
    }
    struct facet_slice sorted[MAX_SPLITS];
    memcpy(sorted, wanted->splits, count * sizeof(*sorted));
    qsort(sorted, count, sizeof(*sorted), sort_compare_slices);
    json_t *splits = json_array();
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !slice_equal(sorted[i], sorted[i - 1])) {
            json_array_append_new(splits, json_bytes_new(sorted[i]));
        }
    }
    json_object_set_new(change->document, "splits", splits);
    return FACET_OK;
}

static enum facet_code create_table(struct redefinition *change, void *context,
                                    struct facet_error *err)
{
    struct facet_slice name = change->name, indexed;
    CHECK(limit_check_name("table", name, "_-.:", err));
    if (profile_indexed_table(name, &indexed)) {
        return error_set(err, FACET_INVALID,
                         "names that end in " PROFILE_INDEX_SUFFIX
                         " are reserved for reading a table's indexes");
    }
    CHECK(limit_check("the count of tables", change->view->table_count + 1, "max_tables",
                      MAX_TABLES, err));
    json_t *rows = redefine_new_space(change), *numbers = redefine_new_space(change);
    change->document = json_pack("{s{so so} s{} s[]}", "spaces", "rows", rows, "numbers", numbers,
                                 "families", "attachments");
    CHECK(write_splits(change, context, err));
    return change_families(change, context, err);
}

enum facet_code profile_create_table(struct profile_db *db, struct facet_slice table,
                                     const struct profile_family_spec *families, size_t count,
                                     struct facet_error *err)
{
    return profile_create_split_table(db, table, families, count, NULL, 0, err);
}

enum facet_code profile_create_split_table(struct profile_db *db, struct facet_slice table,
                                           const struct profile_family_spec *families, size_t count,
                                           const struct facet_slice *splits, size_t split_count,
                                           struct facet_error *err)
{
    return redefine_table(db, table, true, create_table,
                          &(struct family_specs){families, count, splits, split_count}, err);
}

/* The stored mark "unsettled" is `rewriting` in struct profile_family. */
static const char *const marks[] = {"unsettled", "scheduled",     "live_from",
                                    "old_ttl",   "old_ttl_until", "dropping"};

enum facet_code profile_change_families(struct profile_attachment_spec *next,
                                        const struct profile_family_spec *families, size_t count,
                                        bool *marked, struct facet_error *err)
{
    CHECK(change_families(next->change, &(struct family_specs){families, .count = count}, err));
    json_t *stored = json_object_get(next->change->document, "families");
    *marked = false;
    for (void *at = json_object_iter(stored); at != NULL; at = json_object_iter_next(stored, at)) {
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            *marked |= json_object_get(json_object_iter_value(at), marks[i]) != NULL;
        }
    }
    if (*marked) {
        json_object_set_new(next->change->document, "alters",
                            json_integer(next->change->table->alters + 1));
    }
    return FACET_OK;
}

void profile_clear_marks(struct profile_attachment_spec *next)
{
    const struct profile_table *table = next->change->table;
    json_t *stored = json_object_get(next->change->document, "families");
    for (size_t i = 0; i < table->family_count; i++) {
        const char *name = table->families[i].name.data;
        for (size_t j = 0; j < COUNT_OF(marks); j++) {
            json_object_del(json_object_get(stored, name), marks[j]);
        }
        if (table->families[i].dropping) {
            json_object_del(stored, name);
        }
    }
}
