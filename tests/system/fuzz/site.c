#include "tests/system/fuzz/site.h"

#include "base/memory.h"
#include "cli/invocation.h"
#include "cli/request.h"
#include "profile/engine/rocks/rocks.h"
#include "rpc/http/connection.h"
#include "rpc/json.h"
#include "rpc/net/net.h"
#include "rpc/nng/connection.h"
#include "tests/system/fuzz/frozen.h"
#include "tests/system/fuzz/scratch.h"

#include <sys/mman.h>
#include <unistd.h>

#define NOW_MS INT64_C(1400000000000)

struct site site;

static struct engine *engine;
static struct rpc_config config;
static struct net *net;
static struct buffer reply, file_path;
static msgpack_unpacked parsed_reply;
static int file;

static int64_t read_clock(void *context)
{
    (void)context;
    return NOW_MS;
}

enum facet_code site_open_store(struct store **store, struct facet_error *err)
{
    struct store_options options = {
        .clock.now_ms = read_clock, .skip_sync = true, .bitmap_bytes = 1 << 20};
    return store_open(engine, &options, store, err);
}

bool site_call(struct facet_slice method, struct facet_slice params, const msgpack_object **result)
{
    struct facet_error err;
    msgpack_unpacked parsed;
    bool succeeded = fuzz_succeeded(wire_parse(params, &parsed, &err), &err);
    if (succeeded) {
        struct rpc_request request = {.method = method, .params = &parsed.data};
        struct arena arena = {0};
        reply.size = 0;
        succeeded =
            fuzz_succeeded(rpc_dispatch(site.service, &request, &arena, &reply, &err), &err);
        arena_fini(&arena);
    }
    msgpack_unpacked_destroy(&parsed);
    if (succeeded) {
        msgpack_unpacked_destroy(&parsed_reply);
        REQUIRE(wire_parse(buffer_slice(&reply), &parsed_reply, &err) == FACET_OK);
        if (result != NULL) {
            *result = &parsed_reply.data;
        }
    }
    return succeeded;
}

void site_read_call(struct facet_slice text, struct facet_slice *method, struct facet_slice *params)
{
    struct facet_error err;
    struct buffer packed = {0};
    slice_split(text, ' ', method, &text);
    REQUIRE(wire_json_read(text, false, &packed, &err) == FACET_OK);
    *params = arena_copy(&site.arena, buffer_slice(&packed));
    buffer_fini(&packed);
}

bool site_command(const char *const *words)
{
    struct cli_private own = {0};
    struct cli cli = {.own = &own};
    struct facet_error err;
    char **line = NULL;
    size_t count = 0;
    /* A second --url is refused, so no input can lead to another server. */
    *ARENA_PUSH(&site.arena, line, count) = "--url";
    *ARENA_PUSH(&site.arena, line, count) = (char *)net_url(net, &rpc_protocol);
    do {
        *ARENA_PUSH(&site.arena, line, count) = (char *)*words;
    } while (*words++ != NULL);
    bool succeeded = invocation_parse(&cli, line, count - 1, &err) == FACET_OK &&
                     cli_run(&cli, &err) == FACET_OK;
    invocation_fini(&cli);
    return succeeded;
}

const char *site_file(struct facet_slice content)
{
    REQUIRE(ftruncate(file, 0) == 0);
    REQUIRE(pwrite(file, content.data, content.size, 0) == (ssize_t)content.size);
    return buffer_text(&file_path);
}

bool site_run(const struct fuzz_target *target, struct facet_slice input)
{
    char *copy = memcpy(memory_resize(NULL, input.size), input.data, input.size);
    bool accepted = target->run(slice_make(copy, input.size));
    free(copy);
    arena_reset(&site.arena);
    return accepted;
}

static bool a_job_is_running(void)
{
    const msgpack_object *result = NULL;
    REQUIRE(site_call(SLICE("jobs"), SLICE("\x80"), &result));
    msgpack_object_array jobs = wire_get_array(result, "jobs");
    for (size_t i = 0; i < jobs.size; i++) {
        if (!slice_is(wire_get_bytes(&jobs.ptr[i], "state"), "done")) {
            REQUIRE(wire_member(&jobs.ptr[i], "error") == NULL);
            return true;
        }
    }
    return false;
}

static void fill(struct facet_slice entry)
{
    struct facet_slice method, params;
    site_read_call(entry, &method, &params);
    if (!site_call(method, params, NULL)) {
        fuzz_fail(entry.data, "seeds/site.txt", 0);
    }
    while (a_job_is_running()) {
        usleep(1000);
    }
}

/* The row "wide" has spilled into pages, and "full" is about to. Each has a large value too. */
static void fill_pages(void)
{
    struct buffer call = {0};
    for (int i = 0; i < 12; i++) {
        call.size = 0;
        buffer_format(&call,
                      "put {\"table\": \"music\", \"row\": \"%s\", \"column\": \"info:%d\", "
                      "\"value\": \"%0*d\"}",
                      i < 7 ? "wide" : "full", i % 7, i % 7 == 0 ? 600 : 490, i);
        fill(buffer_slice(&call));
    }
    buffer_fini(&call);
}

void site_open(const char *folder)
{
    struct facet_error err;
    struct store *store = NULL;
    const char *data = arena_join(&site.arena, slice_of(folder), SLICE("/data")).data;
    struct buffer url = {0};
    buffer_format(&url, "ipc://%s/socket", folder);
    rpc_config_init(&config);
    REQUIRE(rpc_config_set(&config, "data", data, &err) == FACET_OK);
    REQUIRE(rpc_config_set(&config, "listen", buffer_text(&url), &err) == FACET_OK);
    REQUIRE(rpc_config_set(&config, "http", "127.0.0.1:0", &err) == FACET_OK);
    buffer_fini(&url);
    config.skip_sync = true;

    struct rocks_options options = {.directory = config.data, .memory_bytes = 64 << 20};
    REQUIRE(rocks_open(&options, &engine, &err) == FACET_OK);
    frozen_prepare(engine);
    REQUIRE(site_open_store(&store, &err) == FACET_OK);
    site.service = rpc_service_new(store, &config);
    fuzz_entries("site", fill);
    fill_pages();
    frozen_freeze();
    const struct net_protocol *protocols[] = {&rpc_protocol, &http_protocol, NULL};
    REQUIRE(net_open(site.service, protocols, &net, &err) == FACET_OK);
    site.http_url = net_url(net, &http_protocol);

    scratch_open(arena_join(&site.arena, slice_of(folder), SLICE("/scratch")).data);
    file = memfd_create("input", 0);
    buffer_format(&file_path, "/proc/self/fd/%d", file);
}

void site_close(void)
{
    struct store *store = site.service->store;
    net_close(net);
    rpc_service_free(site.service);
    frozen_thaw();
    store_close(store);
    scratch_close();
    rpc_config_fini(&config);
    close(file);
    buffer_fini(&file_path);
    buffer_fini(&reply);
    msgpack_unpacked_destroy(&parsed_reply);
    arena_fini(&site.arena);
}
