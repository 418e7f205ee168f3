#include "apps/tags/declaration.h"

#include "apps/tags/rows.h"
#include "base/error.h"
#include "base/scope.h"

static enum facet_code check_uses(void *context, const struct profile_attachment *attachment,
                                  struct profile_edit *edit, struct facet_error *err)
{
    (void)context, (void)attachment;
    if (!slice_equal(edit->row, CATALOGUE_ROW)) {
        return FACET_OK;
    }
    for (size_t i = 0; i < edit->step_count; i++) {
        const struct profile_step *step = &edit->steps[i];
        struct facet_slice column = step->column->name;
        if (step->kind == PROFILE_STEP_PUT && slice_starts_with(column, CATALOGUE_USES) &&
            scope_check_admin(slice_after(column, CATALOGUE_USES.size), err) != FACET_OK) {
            error_wrap(err, "listing a table in a tag catalogue");
            return err->code;
        }
    }
    return FACET_OK;
}

struct profile_observer tag_declaration_observer(void)
{
    return (struct profile_observer){.kind = "catalogue", .every_table = true, .stage = check_uses};
}
