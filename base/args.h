/* The values that fill each ? of a query or filter, in order. A parser takes them whole and never
 * reads them as part of its language, so they need no quoting. */
#ifndef BASE_ARGS_H
#define BASE_ARGS_H

#include "base/arena.h"

struct args {
    const struct facet_arg *items;
    size_t count, taken;
};

#define ARGS_NONE ((struct args){0})

enum facet_code args_take(struct args *args, const struct facet_arg **arg, struct facet_error *err);

/* Refuses arguments that no ? took. */
enum facet_code args_finish(const struct args *args, struct facet_error *err);

/* The bytes of one value, or a number's decimal text in `arena`. A list is refused. */
enum facet_code args_text(const struct facet_arg *arg, struct arena *arena,
                          struct facet_slice *text, struct facet_error *err);

#endif
