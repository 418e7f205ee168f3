/* What a token may do. Everywhere here a NULL token is that of a server without tokens. */
#ifndef RPC_ACCESS_GRANTS_H
#define RPC_ACCESS_GRANTS_H

#include "rpc/access/token_file.h"

/* Whether it has the role, or a higher one, on the table. Only a grant on every table gives one on
 * RPC_EVERY_TABLE. */
bool grants_allow(const struct token *token, enum rpc_role role, struct facet_slice table);

/* The same, with a refusal that does not depend on whether the table exists. */
enum facet_code grants_require(const struct token *token, enum rpc_role role,
                               struct facet_slice table, struct facet_error *err);

/* Whether it may make the call at all. The parameters need not have been checked. */
enum facet_code grants_admit(const struct token *token, const struct rpc_method *method,
                             const msgpack_object *params, struct facet_error *err);

#endif
