/* What ties the pages of a `get`, `scan` or `find` together. They read one table, even if its name
 * is given to another. They read a row at one revision. With `snapshot`, they read one snapshot. */
#ifndef RPC_METHODS_PAGING_H
#define RPC_METHODS_PAGING_H

#include "profile/read/read.h"
#include "rpc/method.h"

/* Opens the view that the call's cursor holds, or else a new one, as the view of the call. */
enum facet_code rpc_paging_open(struct rpc_call *call, struct facet_slice name,
                                const struct profile_table **table, struct facet_error *err);

/* As rpc_page. */
enum facet_code rpc_paging_page(const struct rpc_call *call, struct profile_page *page,
                                struct facet_error *err);

/* As rpc_end_page, after a page that succeeded. Holds the view if the next page needs it. */
void rpc_paging_end(struct rpc_call *call, const struct profile_table *table,
                    const struct profile_page *page);

#endif
