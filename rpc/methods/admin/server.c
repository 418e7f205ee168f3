/* Methods about the server itself. */
#include "rpc/dispatch/dispatch.h"

#include "profile/limits.h"
#include "profile/replica/replica.h"
#include "rpc/access/token_file.h"

static enum facet_code ping(struct rpc_call *call, struct facet_error *err)
{
    (void)call, (void)err;
    return FACET_OK;
}

static void write_limits(struct buffer *out, const struct rpc_config *config)
{
    struct wire_list limits = wire_open_map(out);
    wire_int(wire_key(&limits, "max_key_bytes"), MAX_KEY_BYTES);
    wire_int(wire_key(&limits, "max_value_bytes"), MAX_VALUE_BYTES);
    wire_int(wire_key(&limits, "max_request_bytes"), config->max_request_bytes);
    wire_int(wire_key(&limits, "max_message_items"), MAX_MESSAGE_ITEMS);
    wire_int(wire_key(&limits, "max_connections"), config->max_connections);
    wire_int(wire_key(&limits, "max_call_time"), config->max_call_ms);
}

static void write_grants(struct buffer *out, const struct token *token)
{
    struct wire_list grants = wire_open_array(out);
    for (size_t i = 0; i < token->grant_count; i++) {
        struct wire_list grant = wire_open_map(wire_item(&grants));
        wire_text(wire_key(&grant, "role"), token_role_name(token->grants[i].role));
        wire_string(wire_key(&grant, "table"), token->grants[i].table);
    }
}

static enum facet_code info(struct rpc_call *call, struct facet_error *err)
{
    (void)err;
    const struct rpc_service *service = call->service;
    struct wire_list *result = &call->result;
    wire_text(wire_key(result, "version"), FACET_VERSION);
    const struct engine *engine = profile_engine(call->store->db);
    wire_text(wire_key(result, "store"), engine->id.text);
    struct replica_status status;
    replica_status(call->store->db, call->arena, &status);
    wire_bool(wire_key(result, "failover"), engine_has(engine, ENGINE_FAILOVER) || status.shared);
    wire_text(wire_key(result, "role"), replica_role_name(&status));
    wire_int(wire_key(result, "epoch"), engine_has(engine, ENGINE_LOG) ? status.epoch : 0);
    wire_int(wire_key(result, "uptime_ms"), (clock_steady_us() - service->started_us) / 1000);
    wire_bool(wire_key(result, "read_only"), service->config->read_only);
    wire_text(wire_key(result, "durability"), service->config->skip_sync ? "os" : "sync");
    wire_int(wire_key(result, "connections"), service->metrics->connections[RPC_NNG]);
    if (call->token != NULL) {
        wire_string(wire_key(result, "token_name"), call->token->name);
        write_grants(wire_key(result, "grants"), call->token);
    }
    write_limits(wire_key(result, "limits"), service->config);
    struct wire_list methods = wire_open_array(wire_key(result, "methods"));
    for (size_t i = 0; i < service->metrics->method_count; i++) {
        wire_text(wire_item(&methods), rpc_method_at(i)->name);
    }
    return FACET_OK;
}

const struct rpc_method rpc_server_methods[] = {
    {"ping", ping, .role = RPC_READ, .role_table = RPC_NO_TABLE, .is_quick = rpc_always,
     .about_server = true, .help = "Answer at once, with nothing."},
    {"info", info, .role = RPC_READ, .role_table = RPC_NO_TABLE, .is_quick = rpc_always,
     .about_server = true, .help = "The server's version, store, mode, limits and methods.",
     .result = "version:text store:text failover:bool role:'primary'|'follower' epoch:int "
               "uptime_ms:int read_only:bool "
               "durability:'os'|'sync' connections:int token_name?:text "
               "grants?:[{role:text table:text}] limits:{*:int} methods:[text]"},
    {0},
};
