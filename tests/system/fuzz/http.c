/* "VERB TARGET [HOST [ORIGIN]]", a line end and a body: routes, percent-encoding, query strings,
 * JSON, and OpenTSDB's forms of points, times and queries. nng parses the head of a real request.
 */
#include "rpc/http/guard.h"
#include "rpc/http/json.h"
#include "rpc/http/translate.h"
#include "tests/system/fuzz/site.h"

#include <jansson.h>

static const char *next_word(struct facet_slice *line)
{
    struct facet_slice word;
    slice_split(*line, ' ', &word, line);
    return word.size == 0 ? NULL : arena_copy(&site.arena, word).data;
}

static void require_json(const struct http_reply *reply)
{
    /* A query that fills empty buckets may return megabytes, which would be slow to check. */
    if (reply->type == NULL && reply->body.size > 0 && reply->body.size < 65536) {
        json_error_t fault;
        json_t *parsed = json_loadb(reply->body.data, reply->body.size, JSON_ALLOW_NUL, &fault);
        /* OpenTSDB writes NaN, and jansson takes no integer past 63 bits. */
        REQUIRE(parsed != NULL || strstr(fault.text, "NaN") != NULL ||
                json_error_code(&fault) == json_error_numeric_overflow ||
                json_error_code(&fault) == json_error_null_byte_in_key);
        json_decref(parsed);
    }
}

static bool call(const struct http_match *match, struct http_reply *reply)
{
    const struct http_dialect *dialect =
        match->route->dialect != NULL ? match->route->dialect : &http_own_dialect;
    struct facet_error err;
    struct buffer params = {0};
    msgpack_unpacked parsed = {0};
    const msgpack_object *result = NULL;
    bool read = fuzz_succeeded(dialect->request(match, &site.arena, &params, &err), &err) &&
                fuzz_succeeded(wire_parse(buffer_slice(&params), &parsed, &err), &err);
    if (!read || (site_call(match->method, buffer_slice(&params), &result) &&
                  dialect->result(match, &parsed.data, result, reply, &err) != FACET_OK)) {
        dialect->fail(reply, &err);
    }
    msgpack_unpacked_destroy(&parsed);
    buffer_fini(&params);
    return read;
}

static bool run(struct facet_slice input)
{
    struct facet_error err;
    struct facet_slice line, body;
    struct http_match match;
    struct http_reply reply = {0};
    struct http_provenance from = {0};
    slice_split(input, '\n', &line, &body);
    const char *verb = next_word(&line), *target = next_word(&line);
    if (verb == NULL || target == NULL) {
        return false;
    }
    from.host = next_word(&line);
    from.origin = next_word(&line);
    fuzz_succeeded(http_guard(site.service->config, &from, false, &err), &err);

    bool read = fuzz_succeeded(http_route_find(verb, target, &match, &reply, &err), &err);
    match.body = body;
    if (!read) {
        http_reply_fail(&reply, &err);
    } else if (match.route->page == NULL) {
        read = call(&match, &reply);
    }
    require_json(&reply);
    http_reply_fini(&reply);
    return read;
}

const struct fuzz_target fuzz_http = {"http", .run = run};
