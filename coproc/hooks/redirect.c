#include "coproc/hooks/redirect.h"

#include "base/error.h"
#include "base/text.h"
#include "index/definition.h"
#include "profile/limits.h"
#include "profile/read/read.h"
#include "profile/schema/schema.h"

#define REDIRECT_ATTACHMENT "redirect"

enum {
    MAX_HOPS = 64 /* Ordinary puts to the other table can make a circle. */
};

static struct facet_slice setting(const struct profile_attachment *attachment, const char *name)
{
    const char *text = json_string_value(json_object_get(attachment->config, name));
    return text == NULL ? SLICE_EMPTY : slice_of(text);
}

/* Leaves *value alone if nothing replaces it. */
static enum facet_code follow(const struct profile_attachment *attachment, struct profile_txn *txn,
                              struct facet_slice *value, struct facet_error *err)
{
    const struct profile_view *view = profile_txn_view(txn);
    const struct profile_table *from = NULL;
    const struct profile_family *family = NULL;
    struct facet_slice qualifier;
    if (profile_view_definition(view, setting(attachment, "from"), &from, err) != FACET_OK ||
        profile_table_column(from, setting(attachment, "column"), &family, &qualifier, err) !=
            FACET_OK) {
        return FACET_OK;
    }
    for (int hops = 0; value->size > 0 && value->size <= MAX_KEY_BYTES; hops++) {
        struct profile_cell next;
        CHECK(
            profile_get_cell(view, family, *value, qualifier, profile_txn_arena(txn), &next, err));
        if (next.value.size == 0) {
            break;
        }
        if (hops == MAX_HOPS) {
            return error_set(err, FACET_REFUSED, "in table '%s', '%s' leads on more than %d times",
                             from->name.data, SHOWN(*value), MAX_HOPS);
        }
        *value = next.value;
    }
    return FACET_OK;
}

static enum facet_code redirect(const struct profile_attachment *attachment,
                                struct profile_edit *edit, struct profile_change *change,
                                struct facet_error *err)
{
    const struct profile_attachment *held =
        profile_table_attachment(edit->table, INDEX_ATTACHMENT, attachment->name);
    const struct index_definition *index = held == NULL ? NULL : held->state;
    if (index == NULL || !slice_starts_with(change->column, index->column_names[0])) {
        return FACET_OK;
    }
    struct facet_slice prefix = index->column_names[0];
    struct facet_slice given = slice_after(change->column, prefix.size), value = given;
    if (!index->kind->in_qualifier) {
        bool is_indexed = change->action == PROFILE_PUT && given.size == 0;
        return is_indexed ? follow(attachment, edit->txn, &change->value, err) : FACET_OK;
    }
    CHECK(follow(attachment, edit->txn, &value, err));
    if (slice_equal(value, given)) {
        return FACET_OK;
    }
    /* A column that is yet to be moved takes its own writes, or a counter would be split in two. */
    struct profile_column *old = NULL;
    CHECK(profile_edit_column(edit, change->column, &old, err));
    if (!profile_edit_has_current(edit, old, &old->head) || old->family->events) {
        change->column = arena_join(profile_txn_arena(edit->txn), prefix, value);
    }
    return FACET_OK;
}

struct profile_observer redirect_observer(void)
{
    return (struct profile_observer){REDIRECT_ATTACHMENT, .redirect = redirect};
}

static enum facet_code configure(const struct profile_table *table,
                                 const struct profile_attachment *present,
                                 struct profile_attachment_spec *next, void *config,
                                 struct facet_error *err)
{
    (void)table, (void)present, (void)err;
    json_object_update(next->config, config);
    return FACET_OK;
}

enum facet_code redirect_attach(struct profile_db *db, struct facet_slice table,
                                struct facet_slice index, struct facet_slice from,
                                struct facet_slice column, struct facet_error *err)
{
    json_t *config =
        json_pack("{ss% ss%}", "from", from.data, from.size, "column", column.data, column.size);
    enum facet_code rc =
        profile_update_attachment(db, table, REDIRECT_ATTACHMENT, index, configure, config, err);
    json_decref(config);
    return rc;
}
