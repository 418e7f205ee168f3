/* One call of HBase's THBaseService, with its repeats. The numbers of fields in this folder are
 * those of thrift2/hbase.thrift, which the hbase-thrift jar holds. */
#ifndef PROFILE_ENGINE_HBASE_GATEWAY_CALL_H
#define PROFILE_ENGINE_HBASE_GATEWAY_CALL_H

#include "base/thrift/thrift.h"
#include "profile/engine/hbase/gateway/gateway.h"

enum gateway_manner {
    GATEWAY_ONCE,
    GATEWAY_REPEATED,
    GATEWAY_PATIENT, /* Once, for work of the master, which may take minutes. */
};

struct gateway_call {
    struct gateway *gateway;
    const char *table; /* For messages; NULL if there is none. */
    enum gateway_manner manner;
    struct thrift_header header;
    struct buffer request;
};

/* Returns where to write the arguments. */
struct buffer *gateway_call_begin(struct gateway_call *call, struct gateway *gateway,
                                  const char *method, const char *table,
                                  enum gateway_manner manner);

/* Sends the call and releases it. *result lives in `arena`; both are NULL if none is wanted. */
enum facet_code gateway_call_finish(struct gateway_call *call, struct arena *arena,
                                    struct thrift_value *result, struct facet_error *err);

/* The same, for a result that is a number or a bool. */
enum facet_code gateway_call_number(struct gateway_call *call, int64_t *result,
                                    struct facet_error *err);

bool gateway_wants_fsync(const struct gateway *gateway);

/* Reads a TResult. */
struct gateway_row gateway_read_row(struct thrift_value result, struct arena *arena);

#endif
