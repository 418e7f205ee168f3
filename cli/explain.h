/* What --explain prints on standard error. */
#ifndef CLI_EXPLAIN_H
#define CLI_EXPLAIN_H

#include "rpc/wire/wire.h"

/* Starts zeroed. */
struct explanation {
    int64_t pages, bitmaps, entries, rows;
};

/* Prints the first result's plan, and adds up what each read. Ignores a result without a plan. */
void explain_add(struct explanation *explanation, const msgpack_object *result);

void explain_finish(const struct explanation *explanation);

#endif
