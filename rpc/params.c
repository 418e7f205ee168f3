#include "rpc/params.h"

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

/* Where a value stands. Spelled out only when there is something to report. */
struct path {
    const struct path *parent;
    const char *name; /* NULL for an item of a list. */
    size_t position;
};

const struct rpc_param *rpc_param_find(const struct rpc_param *listed, struct facet_slice name)
{
    for (const struct rpc_param *param = listed; param != NULL && param->name != NULL; param++) {
        if (slice_is(name, param->name)) {
            return param;
        }
    }
    return NULL;
}

static void spell(struct buffer *out, const struct path *path)
{
    if (path->parent != NULL) {
        spell(out, path->parent);
    }
    if (path->name == NULL) {
        buffer_format(out, "[%zu]", path->position);
    } else {
        buffer_format(out, "%s%s", path->parent != NULL ? "." : "", path->name);
    }
}

/* Puts the parameter's path before the complaint that is in `err`. */
static enum facet_code blame(const struct path *path, struct facet_error *err)
{
    struct buffer text = {0};
    spell(&text, path);
    buffer_format(&text, "' %s", err->message);
    error_write(err, FACET_INVALID, "the parameter '%s", buffer_text(&text));
    buffer_fini(&text);
    return FACET_INVALID;
}

static const char *describe(const msgpack_object *value)
{
    switch (value->type) {
    case MSGPACK_OBJECT_NIL:
        return "nil";
    case MSGPACK_OBJECT_BOOLEAN:
        return "a boolean";
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return wire_is_int(value) ? "an integer" : "an integer past 64 signed bits";
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return "a floating-point number";
    case MSGPACK_OBJECT_ARRAY:
        return "a list";
    case MSGPACK_OBJECT_MAP:
        return "a map";
    case MSGPACK_OBJECT_EXT:
        return "an extension";
    default:
        return "a string";
    }
}

static enum facet_code refuse_type(const struct path *path, const char *wanted,
                                   const msgpack_object *value, struct facet_error *err)
{
    error_write(err, FACET_INVALID, "must be %s, not %s", wanted, describe(value));
    return blame(path, err);
}

static enum facet_code refuse_unknown(const struct rpc_param *params, const struct path *parent,
                                      struct facet_slice name, struct facet_error *err)
{
    struct buffer known = {0};
    for (const struct rpc_param *param = params; param->name != NULL; param++) {
        buffer_format(&known, "%s%s", param > params ? ", " : "", param->name);
    }
    error_write(err, FACET_INVALID, "is unknown; expected %s",
                known.size > 0 ? buffer_text(&known) : "none");
    buffer_fini(&known);
    return blame(&(struct path){.parent = parent, .name = SHOWN(name)}, err);
}

static enum facet_code check_members(const struct rpc_param *params, msgpack_object_map map,
                                     const struct path *parent, struct facet_error *err);

static enum facet_code check_item(const struct rpc_param *param, const msgpack_object *value,
                                  const struct path *path, struct facet_error *err)
{
    switch (param->type) {
    case RPC_BYTES:
        return wire_is_bytes(value) ? FACET_OK : refuse_type(path, "a string", value, err);
    case RPC_INT:
        return wire_is_int(value) ? FACET_OK : refuse_type(path, "an integer", value, err);
    case RPC_FLOAT:
        return wire_is_int(value) || wire_is_float(value)
                   ? FACET_OK
                   : refuse_type(path, "a number", value, err);
    case RPC_BOOL:
        return value->type == MSGPACK_OBJECT_BOOLEAN ? FACET_OK
                                                     : refuse_type(path, "a boolean", value, err);
    case RPC_MAP:
        if (value->type != MSGPACK_OBJECT_MAP) {
            return refuse_type(path, "a map", value, err);
        }
        return param->members ? check_members(param->members, value->via.map, path, err) : FACET_OK;
    default:
        return FACET_OK;
    }
}

static enum facet_code check_value(const struct rpc_param *param, const msgpack_object *value,
                                   const struct path *path, struct facet_error *err)
{
    if (!param->list) {
        return check_item(param, value, path, err);
    }
    if (value->type != MSGPACK_OBJECT_ARRAY) {
        return refuse_type(path, "a list", value, err);
    }
    for (size_t i = 0; i < value->via.array.size; i++) {
        struct path item = {.parent = path, .position = i};
        CHECK(check_item(param, &value->via.array.ptr[i], &item, err));
    }
    return FACET_OK;
}

static enum facet_code check_members(const struct rpc_param *params, msgpack_object_map map,
                                     const struct path *parent, struct facet_error *err)
{
    uint64_t seen = 0, given = 0; /* A bit for each parameter. Nil is seen but not given. */
    for (const msgpack_object_kv *member = map.ptr; map.size > 0; member++, map.size--) {
        if (!wire_is_bytes(&member->key)) {
            return error_set(err, FACET_INVALID, "a parameter's name must be a string, not %s",
                             describe(&member->key));
        }
        struct facet_slice name = wire_as_bytes(&member->key);
        const struct rpc_param *param = rpc_param_find(params, name);
        if (param == NULL) {
            return refuse_unknown(params, parent, name, err);
        }
        assert(param - params < 64);
        uint64_t bit = UINT64_C(1) << (param - params);
        struct path path = {.parent = parent, .name = param->name};
        if (seen & bit) {
            error_write(err, FACET_INVALID, "is given twice");
            return blame(&path, err);
        }
        seen |= bit;
        if (member->val.type != MSGPACK_OBJECT_NIL) {
            given |= bit;
            CHECK(check_value(param, &member->val, &path, err));
        }
    }
    for (const struct rpc_param *param = params; param->name != NULL; param++, given >>= 1) {
        if (param->required && !(given & 1)) {
            error_write(err, FACET_INVALID, "is missing");
            return blame(&(struct path){.parent = parent, .name = param->name}, err);
        }
    }
    return FACET_OK;
}

enum facet_code rpc_params_check(const struct rpc_param *listed, const msgpack_object *params,
                                 struct facet_error *err)
{
    static const struct rpc_param none[] = {{0}};
    if (params != NULL && params->type != MSGPACK_OBJECT_MAP) {
        return error_set(err, FACET_INVALID, "expected a map of parameters, not %s",
                         describe(params));
    }
    return check_members(listed != NULL ? listed : none,
                         params != NULL ? params->via.map : (msgpack_object_map){0}, NULL, err);
}

struct facet_slice rpc_as_text(const msgpack_object *value, struct arena *arena)
{
    struct number_text number = {""};
    if (wire_is_bytes(value)) {
        return wire_as_bytes(value);
    }
    if (wire_is_float(value)) {
        number = number_format_float(value->via.f64);
    } else if (wire_is_int(value)) {
        snprintf(number.text, sizeof(number.text), "%" PRId64, value->via.i64);
    } else if (value != NULL && value->type == MSGPACK_OBJECT_BOOLEAN) {
        return slice_of(value->via.boolean ? "true" : "false");
    }
    return arena_copy(arena, slice_of(number.text));
}
