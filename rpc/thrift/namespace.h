/* A namespace is only a part of a table's name, but HBase's users may spell out the default one. */
#ifndef RPC_THRIFT_NAMESPACE_H
#define RPC_THRIFT_NAMESPACE_H

#include "base/slice.h"

static inline struct facet_slice without_default_namespace(struct facet_slice table)
{
    const struct facet_slice implied = SLICE("default:");
    return slice_after(table, slice_starts_with(table, implied) ? implied.size : 0);
}

#endif
