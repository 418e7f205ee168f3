/* The bytes of an HTTP connection, sent to the site's listener over a socket: heads, chunks, gzip,
 * routes, percent-encoding, JSON, and OpenTSDB's forms of points, times and queries. */
#include "rpc/wire/address.h"
#include "tests/system/fuzz/site.h"

#include <jansson.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define STATUS_LINE "HTTP/1.1 "

static bool holds(struct facet_slice text, const char *words)
{
    while (text.size > 0 && !slice_starts_with(text, slice_of(words))) {
        text = slice_after(text, 1);
    }
    return text.size > 0;
}

/* A first line without a version is followed by the body alone, so that the body can grow with no
 * length to keep in step. */
static void write_request(struct facet_slice input, struct buffer *out)
{
    struct facet_slice line, body;
    slice_split(input, '\n', &line, &body);
    if (holds(line, " HTTP/")) {
        buffer_add(out, input);
        return;
    }
    buffer_add(out, line);
    buffer_format(out, " HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n",
                  body.size);
    buffer_add(out, body);
}

/* A caller on this machine may have the server write files anywhere. */
static bool may_name_a_path(struct facet_slice request)
{
    const struct rpc_method *method = NULL;
    for (size_t i = 0; (method = rpc_method_at(i)) != NULL; i++) {
        if (method->role == RPC_LOCAL && holds(request, method->name)) {
            return true;
        }
    }
    return false;
}

static void converse(struct facet_slice request, struct buffer *replies)
{
    struct facet_error err;
    struct rpc_address address;
    struct addrinfo *found = NULL;
    REQUIRE(rpc_address_parse(site.http_url + strlen("http://"), &address, &err) == FACET_OK);
    REQUIRE(rpc_address_resolve(&address, &found, &err) == FACET_OK);
    int peer = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(peer >= 0 && connect(peer, found->ai_addr, found->ai_addrlen) == 0);
    freeaddrinfo(found);
    setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* In two pieces, which the server may or may not read together. */
    size_t first = request.size / 2, second = request.size - first;
    REQUIRE(send(peer, request.data, first, MSG_NOSIGNAL) == (ssize_t)first);
    REQUIRE(send(peer, request.data + first, second, MSG_NOSIGNAL) == (ssize_t)second);
    shutdown(peer, SHUT_WR);
    char block[16384];
    for (ssize_t count; (count = recv(peer, block, sizeof(block), 0)) > 0;) {
        buffer_add(replies, slice_make(block, (size_t)count));
    }
    close(peer);
}

static void require_json(struct facet_slice body)
{
    /* A query that fills empty buckets may return megabytes, which would be slow to check. */
    if (body.size > 0 && body.size < 65536) {
        json_error_t fault;
        json_t *parsed = json_loadb(body.data, body.size, JSON_ALLOW_NUL, &fault);
        /* OpenTSDB writes NaN, and jansson takes no integer past 63 bits. */
        REQUIRE(parsed != NULL || strstr(fault.text, "NaN") != NULL ||
                json_error_code(&fault) == json_error_numeric_overflow ||
                json_error_code(&fault) == json_error_null_byte_in_key);
        json_decref(parsed);
    }
}

/* Returns what follows the first reply. With `may_lack_body` it may be the reply to a HEAD. */
static struct facet_slice require_reply(struct facet_slice replies, bool may_lack_body)
{
    const char *end = memmem(replies.data, replies.size, "\r\n\r\n", 4);
    REQUIRE(slice_starts_with(replies, SLICE(STATUS_LINE)) && end != NULL);
    struct facet_slice head = slice_make(replies.data, (size_t)(end - replies.data));
    struct facet_slice rest = slice_after(replies, head.size + 4);
    const char *length = strstr(arena_copy(&site.arena, head).data, "Content-Length: ");
    if (length == NULL ||
        (may_lack_body && (rest.size == 0 || slice_starts_with(rest, SLICE(STATUS_LINE))))) {
        return rest;
    }
    size_t size = strtoul(strchr(length, ' '), NULL, 10);
    REQUIRE(size <= rest.size);
    if (holds(head, "Content-Type: application/json")) {
        require_json(slice_make(rest.data, size));
    }
    return slice_after(rest, size);
}

static bool run(struct facet_slice input)
{
    struct buffer request = {0}, replies = {0};
    write_request(input, &request);
    if (!may_name_a_path(input)) {
        converse(buffer_slice(&request), &replies);
    }
    for (struct facet_slice rest = buffer_slice(&replies); rest.size > 0;) {
        rest = require_reply(rest, holds(input, "HEAD"));
    }
    bool read = replies.size > 0 && !holds(buffer_slice(&replies), STATUS_LINE "400");
    buffer_fini(&request);
    buffer_fini(&replies);
    return read;
}

const struct fuzz_target fuzz_http = {"http", .run = run};
