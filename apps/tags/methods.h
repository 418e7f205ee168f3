/* What the methods on tags and those on groups share. */
#ifndef APPS_TAGS_METHODS_H
#define APPS_TAGS_METHODS_H

#include "apps/tags/rows.h"
#include "rpc/method.h"

// clang-format off
#define CATALOGUE_PARAM \
    {"table", RPC_BYTES, "The catalogue's table.", .required = true, .audited = true}
// clang-format on

extern const struct rpc_method tag_group_methods[];

static inline struct catalogue catalogue_of(const struct rpc_call *call)
{
    return (struct catalogue){call->store->db, call->table, call->arena};
}

/* With a NULL pointer only if the parameter is absent. */
static inline struct facet_slice given(const struct rpc_call *call, const char *name)
{
    const msgpack_object *member = wire_member(call->params, name);
    return member == NULL ? slice_make(NULL, 0) : arena_copy(call->arena, wire_as_bytes(member));
}

static inline void write_if_present(struct wire_list *map, const char *name,
                                    struct facet_slice bytes)
{
    if (bytes.size > 0) {
        wire_bytes(wire_key(map, name), bytes);
    }
}

#endif
