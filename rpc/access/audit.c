#include "rpc/access/audit.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "profile/limits.h"
#include "rpc/access/paths.h"
#include "rpc/access/private_file.h"
#include "rpc/json.h"
#include "rpc/params.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KEY_BYTES = 32,
    DIGEST_BYTES = 16,
};

struct audit {
    const struct rpc_config *config;
    struct buffer path; /* Empty if the lines go to the server's log. */
    struct buffer key;  /* Empty if there is none, and erased rows are only counted. */
    _Atomic int64_t calls;
    pthread_mutex_t lock; /* Keeps lines whole. */
};

struct audit *audit_new(const struct rpc_config *config)
{
    struct audit *audit = memory_zeroed(1, sizeof(*audit));
    audit->config = config;
    pthread_mutex_init(&audit->lock, NULL);
    if (*config->audit_log != '\0') {
        buffer_format(&audit->path, "%s", config->audit_log);
    } else if (*config->data != '\0' && !config->read_only) {
        buffer_format(&audit->path, "%s/audit.log", config->data);
    }
    buffer_text(&audit->path);
    return audit;
}

void audit_free(struct audit *audit)
{
    buffer_fini(&audit->path);
    buffer_fini(&audit->key);
    free(audit);
}

/* It is opened for each line, so renaming it is all that rotation takes. Returns 0 or an errno. */
static int append(struct audit *audit, struct facet_slice bytes, bool sync)
{
    int file = open(audit->path.data, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) {
        return errno;
    }
    int failure = 0;
    pthread_mutex_lock(&audit->lock);
    off_t end = lseek(file, 0, SEEK_END);
    while (bytes.size > 0 && failure == 0) {
        ssize_t written = write(file, bytes.data, bytes.size);
        failure = written < 0 ? errno : 0;
        bytes = slice_after(bytes, written < 0 ? 0 : (size_t)written);
    }
    /* Half a line would spoil the next one too. */
    if (failure != 0 && end >= 0 && ftruncate(file, end) != 0) {
        failure = errno;
    }
    pthread_mutex_unlock(&audit->lock);
    if (failure == 0 && sync && fsync(file) != 0 && errno != EINVAL) {
        failure = errno;
    }
    close(file);
    return failure;
}

static enum facet_code make_key(void *context, struct facet_slice old, struct buffer *content,
                                struct facet_error *err)
{
    (void)context, (void)old, (void)err;
    unsigned char key[KEY_BYTES];
    randombytes_buf(key, sizeof(key));
    buffer_format(content, "%s", digest_hex(key, sizeof(key)).text);
    return FACET_OK;
}

static enum facet_code load_key(struct audit *audit, const char *path, struct facet_error *err)
{
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size == 0) {
        CHECK(private_file_update(path, make_key, NULL, err));
    }
    CHECK(private_file_read(path, &audit->key, err));
    if (audit->key.size < KEY_BYTES) {
        return error_set(err, FACET_CORRUPT,
                         "%s is too short for a key; remove it to get a new one",
                         SHOWN(slice_of(path)));
    }
    return FACET_OK;
}

enum facet_code audit_prepare(struct audit *audit, struct facet_error *err)
{
    int failure = audit->path.size > 0 ? append(audit, SLICE_EMPTY, false) : 0;
    if (failure != 0) {
        return error_set(err, FACET_IO, "cannot write the audit log %s: %s",
                         SHOWN(buffer_slice(&audit->path)), strerror(failure));
    }
    if (audit->config->read_only || *audit->config->data == '\0') {
        return FACET_OK;
    }
    struct buffer path = {0};
    buffer_format(&path, "%s/audit.key", audit->config->data);
    enum facet_code rc = load_key(audit, buffer_text(&path), err);
    buffer_fini(&path);
    return rc;
}

/* Escaped as for a terminal first, since that is where logs are read. */
static void write_text(struct buffer *out, struct facet_slice bytes)
{
    struct buffer shown = {0};
    text_escape(&shown,
                slice_make(bytes.data, bytes.size < MAX_PATH_BYTES ? bytes.size : MAX_PATH_BYTES));
    wire_json_text(out, buffer_slice(&shown));
    buffer_fini(&shown);
}

/* Numbers and switches are safe to keep. Text may be a row's key, as in a cursor, or a plugin's
 * password, so it is kept only where it is known to be a name. */
static bool is_kept(const struct rpc_param *param, const msgpack_object *value)
{
    return wire_is_int(value) || value->type == MSGPACK_OBJECT_BOOLEAN ||
           (param->audited && value->type != MSGPACK_OBJECT_NIL);
}

static void write_params(struct buffer *out, const struct rpc_param *listed,
                         const msgpack_object *map);

static void write_value(struct buffer *out, const struct rpc_param *param,
                        const msgpack_object *value)
{
    if (wire_is_bytes(value)) {
        write_text(out, wire_as_bytes(value));
    } else if (value->type == MSGPACK_OBJECT_ARRAY) {
        buffer_add_byte(out, '[');
        for (size_t i = 0; i < value->via.array.size && i < 2 * (size_t)MAX_FAMILIES; i++) {
            buffer_format(out, "%s", i > 0 ? "," : "");
            write_params(out, param->members, &value->via.array.ptr[i]);
        }
        buffer_add_byte(out, ']');
    } else {
        wire_json_write(out, value);
    }
}

static void write_params(struct buffer *out, const struct rpc_param *listed,
                         const msgpack_object *map)
{
    size_t count = map != NULL && map->type == MSGPACK_OBJECT_MAP ? map->via.map.size : 0;
    const char *separator = "";
    buffer_add_byte(out, '{');
    for (size_t i = 0; i < count; i++) {
        const msgpack_object_kv *member = &map->via.map.ptr[i];
        const struct rpc_param *param = rpc_param_find(listed, wire_as_bytes(&member->key));
        if (is_kept(param, &member->val)) {
            buffer_format(out, "%s\"%s\":", separator, param->name);
            write_value(out, param, &member->val);
            separator = ",";
        }
    }
    buffer_add_byte(out, '}');
}

/* Keys are often numbers or addresses, which a plain hash would give away to anyone who tried them
 * in turn. With the audit key one can still prove that a given row was erased. */
static void write_digests(struct buffer *out, const struct audit *audit,
                          const msgpack_object *params)
{
    struct facet_slice table = wire_get_bytes(params, "table");
    msgpack_object_array rows = wire_get_array(params, "rows");
    buffer_format(out, ",\"rows\":%" PRIu32, rows.size);
    if (audit->key.size == 0 || rows.size > MAX_ERASE_ROWS || table.size > MAX_NAME_BYTES) {
        return;
    }
    crypto_auth_hmacsha256_state start;
    crypto_auth_hmacsha256_init(&start, (const unsigned char *)audit->key.data, audit->key.size);
    crypto_auth_hmacsha256_update(&start, (const unsigned char *)table.data, table.size);
    crypto_auth_hmacsha256_update(&start, (const unsigned char *)"/", 1);
    buffer_add(out, SLICE(",\"digests\":["));
    for (size_t i = 0; i < rows.size; i++) {
        struct facet_slice row = wire_as_bytes(&rows.ptr[i]);
        crypto_auth_hmacsha256_state state = start;
        unsigned char digest[crypto_auth_hmacsha256_BYTES];
        crypto_auth_hmacsha256_update(&state, (const unsigned char *)row.data, row.size);
        crypto_auth_hmacsha256_final(&state, digest);
        buffer_format(out, "%s\"%s\"", i > 0 ? "," : "", digest_hex(digest, DIGEST_BYTES).text);
    }
    buffer_add_byte(out, ']');
}

static void open_line(struct audit *audit, struct audit_call *call, const char *outcome,
                      struct buffer *line)
{
    const struct rpc_request *request = call->request;
    call->number = call->number != 0 ? call->number : ++audit->calls;
    buffer_format(line, "{\"time\":\"%s\",\"call\":%" PRId64 ",\"method\":",
                  timestamp_format(clock_now_ms((struct clock){0})).text, call->number);
    write_text(line, request->method);
    buffer_format(line, ",\"outcome\":\"%s\",\"door\":\"%s\",\"loopback\":%s", outcome,
                  rpc_protocol_name(request->caller.protocol),
                  request->caller.loopback ? "true" : "false");
    if (call->token != NULL) {
        buffer_add(line, SLICE(",\"token\":"));
        write_text(line, call->token->name);
    }
    if (wire_member(request->params, "table") != NULL) {
        buffer_add(line, SLICE(",\"table\":"));
        write_text(line, wire_get_bytes(request->params, "table"));
    }
}

static void close_line(struct audit *audit, struct buffer *line, bool sync)
{
    buffer_add(line, SLICE("}\n"));
    int failure = audit->path.size > 0 ? append(audit, buffer_slice(line), sync) : 0;
    if (failure != 0) {
        log_line("cannot write the audit log: %s", strerror(failure));
    }
    bool has_no_folder = audit->config->read_only || *audit->config->hbase != '\0';
    if (failure != 0 || (audit->path.size == 0 && has_no_folder)) {
        log_line("audit: %.*s", (int)line->size - 1, line->data);
    }
    buffer_fini(line);
}

/* The line is on disk before the call does anything that a power cut would leave behind. */
void audit_start(struct audit *audit, struct audit_call *call)
{
    struct buffer line = {0};
    open_line(audit, call, "started", &line);
    buffer_add(&line, SLICE(",\"params\":"));
    write_params(&line, call->method->params, call->request->params);
    if (wire_member(call->request->params, "rows") != NULL) {
        write_digests(&line, audit, call->request->params);
    }
    close_line(audit, &line, !audit->config->skip_sync);
}

/* Only the code is kept, since a message may quote a row. */
void audit_end(struct audit *audit, struct audit_call *call, enum facet_code outcome)
{
    struct buffer line = {0};
    bool started = call->number != 0;
    open_line(audit, call, error_name(outcome), &line);
    close_line(audit, &line, started && !audit->config->skip_sync);
}
