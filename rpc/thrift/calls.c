#include "rpc/thrift/calls.h"

#include "base/codec.h"
#include "base/error.h"
#include "base/text.h"

/* Kinds of Thrift's own TApplicationException. */
enum {
    UNKNOWN_METHOD = 1,
    PROTOCOL_ERROR = 7,
};

static const struct thrift_call *find_call(struct facet_slice name)
{
    static const struct thrift_call *const groups[] = {thrift_read_calls, thrift_write_calls,
                                                       thrift_scanner_calls, thrift_table_calls};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (const struct thrift_call *call = groups[i]; call->name != NULL; call++) {
            if (slice_is(name, call->name)) {
                return call;
            }
        }
    }
    return NULL;
}

static void write_exception(struct buffer *out, const struct thrift_call *call,
                            const struct facet_error *err)
{
    enum thrift_throws fitting = err->code == FACET_EXISTS    ? THROWS_ALREADY_EXISTS
                                 : err->code == FACET_INVALID ? THROWS_ILLEGAL_ARGUMENT
                                                              : THROWS_IO_ERROR;
    thrift_field(out, (int)(fitting <= call->last_exception ? fitting : THROWS_IO_ERROR),
                 THRIFT_STRUCT);
    thrift_string_field(out, 1, slice_of(err->message));
    thrift_end_struct(out);
}

/* The one thing said in the compact protocol: an IOError, so that its clients learn why. */
static void refuse_compact(struct buffer *out, bool framed, const char *reason)
{
    struct buffer body = {0};
    /* A reply to call 0, without a name; field 1 is a struct, and its field 1 a string. */
    buffer_add(&body, SLICE("\x82\x41\0\0\x1C\x18"));
    codec_put_sized(&body, slice_of(reason));
    buffer_add(&body, SLICE("\0\0"));
    out->size = 0;
    (framed ? thrift_string : buffer_add)(out, buffer_slice(&body));
    buffer_fini(&body);
}

void thrift_refuse(struct thrift_session *session, const struct thrift_message *message,
                   const struct facet_error *cause)
{
    struct buffer *out = &session->reply;
    struct thrift_header header = message->header;
    rpc_metrics_count(rpc_metrics_find(session->net.service->metrics, SLICE_EMPTY), cause->code, 0);
    if (message->compact) {
        refuse_compact(out, header.framed, cause->message);
        return;
    }
    /* HBase's exceptions are used wherever they can be, because happybase cannot print Thrift's. */
    const struct thrift_call *call = find_call(header.name);
    header.kind = call != NULL ? THRIFT_REPLY : THRIFT_EXCEPTION;
    thrift_begin_message(out, &header);
    if (call != NULL) {
        write_exception(out, call, cause);
    } else {
        thrift_string_field(out, 1, slice_of(cause->message));
        thrift_number_field(out, 2, THRIFT_I32,
                            cause->code == FACET_NOT_FOUND ? UNKNOWN_METHOD : PROTOCOL_ERROR);
    }
    thrift_end_message(out, &header);
}

void thrift_answer(struct thrift_session *session, const struct thrift_message *message)
{
    struct facet_error err;
    struct thrift_header header = message->header;
    const struct thrift_call *call = find_call(header.name);
    if (call == NULL || header.kind != THRIFT_CALL) {
        error_write(&err, FACET_NOT_FOUND,
                    "'%s' is not among the calls of HBase's Thrift 1 service that Facet answers",
                    SHOWN(header.name));
        thrift_refuse(session, message, &err);
        return;
    }
    header.kind = THRIFT_REPLY;
    thrift_begin_message(&session->reply, &header);
    memset(session->arguments, 0, sizeof(session->arguments));
    if (thrift_bind(message->body, &call->signature, session->arguments, &err) != FACET_OK ||
        call->run(session, &err) != FACET_OK) {
        thrift_begin_message(&session->reply, &header);
        write_exception(&session->reply, call, &err);
    }
    thrift_end_message(&session->reply, &header);
}
