#include "coproc/hooks/rights.h"

#include "base/error.h"
#include "base/text.h"

/* An object with a member for each table; absent if the caller may read them all. */
#define READABLE "backfill_reads"

void hook_rights_record(struct profile_db *db, json_t *config)
{
    struct facet_error denied;
    struct profile_view view;
    profile_view_open(db, &view);
    bool was_bound = scope_bind_tables(true);
    json_object_del(config, READABLE);
    if (scope_check_table(SLICE("*"), &denied) != FACET_OK) {
        json_t *readable = json_object();
        for (size_t i = 0; i < view.table_count; i++) {
            if (scope_check_table(view.tables[i]->name, &denied) == FACET_OK) {
                json_object_set_new(readable, view.tables[i]->name.data, json_true());
            }
        }
        json_object_set_new(config, READABLE, readable);
    }
    scope_bind_tables(was_bound);
    profile_view_close(&view);
}

static enum facet_code check_recorded(const void *readable, struct facet_slice table,
                                      struct facet_error *err)
{
    if (readable == NULL || json_object_getn(readable, table.data, table.size) != NULL) {
        return FACET_OK;
    }
    return error_set(err, FACET_DENIED,
                     "the token that started the backfill lacks the role read on table '%s'",
                     SHOWN(table));
}

struct scope hook_rights_scope(const json_t *config)
{
    return (struct scope){check_recorded, .context = json_object_get(config, READABLE)};
}
