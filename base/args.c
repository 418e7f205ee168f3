#include "base/args.h"

#include "base/error.h"
#include "base/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum facet_code args_take(struct args *args, const struct facet_arg **arg, struct facet_error *err)
{
    if (args->taken == args->count) {
        return error_set(err, FACET_INVALID, "this ? needs argument %zu, but args has %zu",
                         args->taken + 1, args->count);
    }
    *arg = &args->items[args->taken++];
    return FACET_OK;
}

enum facet_code args_finish(const struct args *args, struct facet_error *err)
{
    if (args->taken < args->count) {
        return error_set(err, FACET_INVALID,
                         "argument %zu of %zu has no ? to fill; a ? inside quotes is plain text",
                         args->taken + 1, args->count);
    }
    return FACET_OK;
}

enum facet_code args_text(const struct facet_arg *arg, struct arena *arena,
                          struct facet_slice *text, struct facet_error *err)
{
    struct number_text number;
    if (arg->kind == FACET_ARG_TEXT || arg->kind == FACET_ARG_UNTYPED) {
        *text = arg->text.size == 0 ? SLICE_EMPTY : arg->text;
        return FACET_OK;
    }
    if (arg->kind == FACET_ARG_INT) {
        snprintf(number.text, sizeof(number.text), "%" PRId64, arg->integer);
    } else if (arg->kind == FACET_ARG_FLOAT && isfinite(arg->real)) {
        number = number_format_float(arg->real);
    } else {
        return error_set(err, FACET_INVALID, "this ? takes text or a finite number%s",
                         arg->kind == FACET_ARG_LIST ? ", not a list" : "");
    }
    *text = arena_copy(arena, slice_of(number.text));
    return FACET_OK;
}
