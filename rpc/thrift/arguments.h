/* The arguments of HBase's calls and the fields of its structs. Many calls differ only in which of
 * them they take, so a signature maps field ids to meanings and handlers see only the meanings. */
#ifndef RPC_THRIFT_ARGUMENTS_H
#define RPC_THRIFT_ARGUMENTS_H

#include "base/thrift/thrift.h"

enum thrift_argument {
    ARG_IGNORED,
    ARG_TABLE,
    ARG_ROW,
    ARG_ROWS,
    ARG_COLUMN,
    ARG_COLUMNS,
    ARG_VALUE,
    ARG_TIME,
    ARG_SCAN_TIME, /* Unlike the other, it may be left out. */
    ARG_VERSIONS,
    ARG_ATTRIBUTES,
    ARG_FAMILIES,
    ARG_FAMILY,
    ARG_TTL,
    ARG_MUTATION,
    ARG_MUTATIONS,
    ARG_BATCHES,
    ARG_IS_DELETE,
    ARG_AMOUNT,
    ARG_INCREMENT,
    ARG_INCREMENTS,
    ARG_SCAN,
    ARG_START,
    ARG_STOP,
    ARG_PREFIX,
    ARG_FILTER,
    ARG_BATCH_SIZE,
    ARG_SORTED,
    ARG_REVERSED,
    ARG_SCANNER,
    ARG_ROW_COUNT,
    THRIFT_ARGUMENTS,
};

/* The meanings of fields 1, 2, 3 and so on. */
struct thrift_signature {
    enum thrift_argument fields[9];
};

/* Sets the entries of `arguments` that the signature names, and no others. FACET_INVALID if one
 * that is needed is missing or has the wrong type; unknown fields are passed over. */
enum facet_code thrift_bind(struct thrift_value fields, const struct thrift_signature *signature,
                            struct thrift_value arguments[THRIFT_ARGUMENTS],
                            struct facet_error *err);

static inline bool thrift_given(struct thrift_value value)
{
    return value.type != THRIFT_NONE;
}

#endif
