/* Aliases: keys that stand for the row that they were merged into. No row has such a key.
 *
 * A table's aliases lie in its space `aliases`, each under two keys:
 *     'a' | key                                          ->  sized table | varint id | row
 *     't' | sized table | sized row | key (by its target) ->  the same
 * The id is that of the target's rows space. So dropping or truncating that table makes the alias
 * void, and a table that takes its name gets no stranger's writes.
 *
 * Without ENGINE_MULTI_ROW_COMMITS those two are entries of the alias's key. They follow from its
 * annex, which has the same value and is read with the row.
 *
 * Nothing here checks the caller's roles. What is returned lives in `arena`. */
#ifndef PROFILE_READ_ALIAS_H
#define PROFILE_READ_ALIAS_H

#include "base/buffer.h"
#include "profile/view.h"

struct profile_row_ref {
    const struct profile_table *table;
    struct facet_slice row;
};

struct alias {
    struct profile_row_ref from,
        to;                     /* `to.table` is NULL if the alias is void, or there is none. */
    struct facet_slice to_name; /* Of that table; empty if there is no alias. */
};

struct aliases {
    struct alias *items;
    size_t count;
};

static inline bool profile_same_row(struct profile_row_ref a, struct profile_row_ref b)
{
    return a.table == b.table && slice_equal(a.row, b.row);
}

enum facet_code alias_get(const struct profile_view *view, struct profile_row_ref key,
                          struct arena *arena, struct alias *alias, struct facet_error *err);

/* For an entry in doubt: its value, if the key's annex calls for that entry. */
enum facet_code alias_derive(const struct profile_view *view, struct profile_row_ref key,
                             struct facet_slice entry, struct arena *arena,
                             struct facet_slice *value, struct facet_error *err);

/* Moves *row to the end of its chain. Unless `chain` is NULL, the aliases on the way are added to
 * it, and last the end's own if that is void. It may fail as pending_merge_check does. */
enum facet_code alias_follow(const struct profile_view *view, struct profile_row_ref *row,
                             struct arena *arena, struct aliases *chain, struct facet_error *err);

/* The same for a reader, who must be able to open the end's table too. */
enum facet_code alias_follow_to_read(const struct profile_view *view, struct profile_row_ref *row,
                                     struct arena *arena, struct facet_error *err);

/* Adds the aliases of every table whose target is that row, void ones too. With `indirect`, those
 * that lead to it through others follow, each after its own target. */
enum facet_code alias_find_to(const struct profile_view *view, struct facet_slice table,
                              struct facet_slice row, bool indirect, struct arena *arena,
                              struct aliases *found, struct facet_error *err);

/* The alias is valid during the call. Returns whether to go on. */
typedef bool (*alias_visitor)(void *context, const struct alias *alias);

/* Shows the aliases from and into a table, void ones too, by the name of the table that has them.
 * Starts at `cursor`, and leaves there the place after the visitor's stop, or nothing. */
enum facet_code alias_visit(const struct profile_view *view, struct facet_slice table,
                            struct buffer *cursor, alias_visitor visit, void *context,
                            struct facet_error *err);

/* The two keys of an alias, and their value. */
void alias_put_key(struct buffer *out, const struct alias *alias, bool by_target);
void alias_put_value(struct buffer *out, const struct alias *alias);

#endif
