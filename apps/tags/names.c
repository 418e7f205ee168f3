#include "apps/tags/names.h"

#include "apps/tags/rows.h"
#include "base/error.h"

static bool lists(struct facet_slice words, struct facet_slice wanted)
{
    for (struct facet_slice word; words.size > 0;) {
        slice_split(words, ' ', &word, &words);
        if (slice_equal(word, wanted)) {
            return true;
        }
    }
    return false;
}

enum facet_code tag_find_names(const struct profile_view *view, const struct profile_table *table,
                               struct facet_slice index, struct arena *arena,
                               struct name_column *column, struct facet_error *err)
{
    struct facet_slice family, use;
    slice_split(arena_join(arena, CATALOGUE_USES, table->name), ':', &family, &use);
    for (size_t i = view->table_count; i-- > 0;) {
        struct name_column names = {.table = view->tables[i]};
        struct facet_error ignored;
        struct profile_cell indexes;
        if (profile_table_column(names.table, TAG_NAME, &names.family, &names.qualifier,
                                 &ignored) != FACET_OK) {
            continue;
        }
        CHECK(profile_get_cell(view, names.family, CATALOGUE_ROW, use, arena, &indexes, err));
        if (!lists(indexes.value, index)) {
            continue;
        }
        if (column->table != NULL) {
            struct name_column *later = ARENA_NEW(arena, struct name_column, 1);
            *later = *column;
            names.next = later;
        }
        *column = names;
    }
    return FACET_OK;
}

bool tag_may_change_names(const struct profile_edit *edit)
{
    struct facet_slice family, qualifier;
    slice_split(TAG_NAME, ':', &family, &qualifier);
    bool may_be_catalogue = false;
    for (size_t i = 0; i < edit->table->family_count; i++) {
        may_be_catalogue |= slice_equal(edit->table->families[i].name, family);
    }
    if (!may_be_catalogue) {
        return false;
    }
    /* A tag's id comes before a name, so it matters which rows there are. */
    bool may = edit->stored.number != edit->record.number || slice_equal(edit->row, CATALOGUE_ROW);
    for (size_t i = 0; !may && i < edit->step_count; i++) {
        may = slice_equal(edit->steps[i].column->name, TAG_NAME);
    }
    return may;
}
