/* A query's insides, for this folder alone. */
#ifndef INDEX_QUERY_QUERY_PRIVATE_H
#define INDEX_QUERY_QUERY_PRIVATE_H

#include "index/query/query.h"

struct query {
    struct arena arena, scratch;
    struct query_node *root;
    struct reader reader;
    struct plan plan;
};

#endif
