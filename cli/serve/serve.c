/* facet serve: opens the store and its listeners, and runs until it is told to stop. */
#include "apps/series/telnet.h"
#include "apps/tags/catalogue.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/serve/follow.h"
#include "cli/serve/join.h"
#include "profile/engine/hbase/hbase.h"
#include "profile/engine/rocks/rocks.h"
#include "profile/replica/replica.h"
#include "rpc/access/paths.h"
#include "rpc/http/connection.h"
#include "rpc/net/net.h"
#include "rpc/nng/connection.h"
#include "rpc/thrift/connection.h"
#include "rpc/wire/address.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    BITMAP_SHARE = 8,   /* Index bitmaps get one part in this many of `memory`. */
    HBASE_WORKERS = 64, /* They mostly wait for the network. */
};

static enum facet_code check_replication(struct cli *cli, const struct rpc_config *config,
                                         struct facet_error *err)
{
    const char *key = *config->follow != '\0'    ? "follow"
                      : config->wait_for_standby ? "wait_for_standby"
                      : *config->archive != '\0' ? "archive"
                                                 : NULL;
    if (key != NULL && *config->hbase != '\0') {
        return cli_misuse(
            cli, err, "'%s' is for a data directory; on HBase the servers share one store already",
            key);
    }
    if (*config->archive != '\0' && config->read_only) {
        return cli_misuse(cli, err, "a read-only server has no log to archive; unset 'archive'");
    }
    CHECK(rpc_path_check_lasting(slice_of(config->archive), err));
    if (config->wait_for_standby && config->skip_sync) {
        return cli_misuse(cli, err, "'wait_for_standby' needs durability = sync");
    }
    if (*config->follow == '\0') {
        return FACET_OK;
    }
    if (config->read_only) {
        return cli_misuse(cli, err,
                          "a follower writes to its directory, so it cannot be read-only; it "
                          "refuses clients' writes by itself");
    }
    const char *token = getenv("FACET_TOKEN");
    if (*config->tokens == '\0' &&
        (*config->follow_token_file != '\0' || (token != NULL && *token != '\0'))) {
        return cli_misuse(cli, err,
                          "this follower has a token for its primary, but would show its copy to "
                          "callers without one; set 'tokens', or if the primary needs no token, "
                          "unset %s",
                          *config->follow_token_file != '\0' ? "'follow_token_file'"
                                                             : "FACET_TOKEN");
    }
    enum facet_code rc = rpc_address_parse_url(config->follow, &(struct rpc_address){0}, err);
    if (rc != FACET_OK) {
        error_wrap(err, "follow");
    }
    return rc;
}

static enum facet_code configure(struct cli *cli, struct rpc_config *config,
                                 struct facet_error *err)
{
    static const char *const flags[] = {"data",   "hbase",  "listen", "http",
                                        "thrift", "telnet", "tokens", "follow"};
    if (cli_value(cli, "config") != NULL) {
        CHECK(rpc_config_load(config, cli_value(cli, "config"), err));
    }
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (cli_value(cli, flags[i]) != NULL) {
            CHECK(rpc_config_set(config, flags[i], cli_value(cli, flags[i]), err));
        }
    }
    config->read_only |= cli_switch(cli, "read-only");
    CHECK(check_replication(cli, config, err));
    if (*config->hbase != '\0') {
        config->workers = config->workers > 0 ? config->workers : HBASE_WORKERS;
        return *config->data == '\0'
                   ? FACET_OK
                   : cli_misuse(cli, err,
                                "'data' and 'hbase' are two places for the tables; give one");
    }
    if (*config->data == '\0') {
        return cli_misuse(cli, err,
                          "name the data directory with --data, or with 'data' in the "
                          "configuration file");
    }
    return FACET_OK;
}

/* Every connection and every data file takes a descriptor, and the usual soft limit is 1,024. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Whichever thread reads a block allocates it. With a heap for each thread, as is glibc's way, each
 * heap would grow to the largest part of the cache that it ever held. */
static void share_one_heap(void)
{
    if (getenv("MALLOC_ARENA_MAX") == NULL) {
        mallopt(M_ARENA_MAX, 1);
    }
}

static enum facet_code open_store(const struct rpc_config *config, const sigset_t *signals,
                                  bool rejoining, struct store **store, struct facet_error *err)
{
    size_t memory = (size_t)config->memory_bytes;
    struct store_options options = {
        .skip_sync = config->skip_sync,
        .sweep_interval_ms = config->sweep_interval_ms,
        .bitmap_bytes = memory / BITMAP_SHARE,
        .plugin_folder = config->plugins,
        .archive = config->archive,
        .replica = {.wait_for_standby = config->wait_for_standby,
                    .timeout_ms = config->standby_timeout_ms,
                    .log_bytes = (uint64_t)config->log_bytes},
    };
    struct rocks_options storage = {
        .directory = config->data,
        .memory_bytes = memory - options.bitmap_bytes,
        .read_only = config->read_only,
    };
    struct hbase_options cluster = {
        .gateway = {.addresses = config->hbase,
                    .timeout_ms = config->hbase_timeout_ms,
                    .connections = (size_t)config->hbase_connections,
                    .frame_bytes = (size_t)config->hbase_frame_bytes,
                    .framed = config->hbase_framed,
                    .fsync = !config->skip_sync},
        .name_space = config->hbase_namespace,
        .lease_ms = config->hbase_lease_ms,
        .read_only = config->read_only,
    };
    struct engine *engine = NULL;
    if (*config->follow != '\0') {
        CHECK(join_primary(&(struct join_options){config, &storage, signals, rejoining}, &engine,
                           &options.replica.following, err));
    } else {
        CHECK(*config->hbase != '\0' ? hbase_open(&cluster, &engine, err)
                                     : rocks_open(&storage, &engine, err));
    }
    CHECK(store_open(engine, &options, store, err));
    return tag_resume_jobs((*store)->jobs, err);
}

static void reload(struct net *net)
{
    struct facet_error err;
    log_reopen();
    if (net_reload(net, &err) == FACET_OK) {
        log_line("reloaded on SIGHUP");
    } else {
        log_line("kept the old certificate on SIGHUP: %s", err.message);
    }
}

/* A second signal to stop ends the process at once, which loses no acknowledged write. False if the
 * store is to be opened again instead. */
static bool wait_for_stop(struct net *net, const struct following *following, sigset_t signals)
{
    int received = 0;
    while (sigwait(&signals, &received) == 0 && received == SIGHUP) {
        if (following_must_rejoin(following)) {
            return false;
        }
        reload(net);
    }
    log_line("stopping on %s", received == SIGINT ? "SIGINT" : "SIGTERM");
    sigdelset(&signals, SIGHUP);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    return true;
}

static enum facet_code serve(struct rpc_service *service, struct following *following,
                             const sigset_t *signals, bool *stopped, struct facet_error *err)
{
    static const struct net_protocol *const protocols[] = {
        &rpc_protocol, &http_protocol, &thrift_protocol, &series_telnet_protocol, NULL};
    struct net *net = NULL;
    CHECK(rpc_service_prepare(service, err));
    CHECK(net_open(service, protocols, &net, err));
    if (net_url(net, &http_protocol) != NULL) {
        log_line("HTTP on %s", net_url(net, &http_protocol));
    }
    if (net_url(net, &thrift_protocol) != NULL) {
        log_line("Thrift on %s", net_url(net, &thrift_protocol));
    }
    if (net_url(net, &series_telnet_protocol) != NULL) {
        log_line("OpenTSDB's lines on %s", net_url(net, &series_telnet_protocol));
    }
    enum facet_code rc =
        following != NULL ? following_start(following, net_url(net, &rpc_protocol), err) : FACET_OK;
    if (rc == FACET_OK) {
        log_line("ready on %s", net_url(net, &rpc_protocol));
        *stopped = wait_for_stop(net, following, *signals);
    }
    replica_drain(service->store->db);
    net_close(net);
    return rc;
}

static enum facet_code open_and_serve(const struct rpc_config *config, const sigset_t *signals,
                                      bool rejoining, bool *stopped, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct store *store = NULL;
    struct rpc_service *service = NULL;
    struct following *following = NULL;
    TRY(open_store(config, signals, rejoining, &store, err));
    log_line("facet %s serves %s%s%s", FACET_VERSION,
             *config->hbase != '\0' ? "the HBase namespace " : "",
             *config->hbase != '\0' ? config->hbase_namespace : config->data,
             config->read_only                ? ", read-only"
             : profile_is_follower(store->db) ? ", as a follower"
                                              : "");
    service = rpc_service_new(store, config);
    following = *config->follow != '\0' ? following_new(service) : NULL;
    TRY(serve(service, following, signals, stopped, err));
out:
    following_free(following);
    rpc_service_free(service);
    store_close(store);
    *stopped |= rc == FACET_CANCELLED;
    return rc == FACET_CANCELLED ? FACET_OK : rc;
}

static enum facet_code run_serve(struct cli *cli, struct facet_error *err)
{
    /* Before any thread starts, so that all inherit the mask. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    /* Neither a closed log nor a limit on file sizes ends the server: the write fails instead. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    raise_file_limit();
    share_one_heap();
    log_remember_file();
    umask(S_IRWXG | S_IRWXO); /* RocksDB would make its files readable by all. */

    enum facet_code rc = FACET_OK;
    struct rpc_config config;
    rpc_config_init(&config);
    TRY(configure(cli, &config, err));
    for (bool stopped = false, rejoining = false; !stopped; rejoining = true) {
        TRY(open_and_serve(&config, &signals, rejoining, &stopped, err));
    }
out:
    rpc_config_fini(&config);
    if (rc == FACET_OK) {
        log_line("stopped");
    }
    return rc;
}

static const struct cli_option serve_options[] = {
    {"data", "DIR", .help = "The data directory, which is created if it is missing."},
    {"hbase", "HOST:PORT,...",
     .help = "Keep the tables in HBase instead, through these Thrift 2 gateways."},
    {"listen", "URL",
     .help = "tcp://HOST:PORT, tls+tcp://HOST:PORT or ipc://PATH (default " FACET_DEFAULT_URL
             "). Port 0 picks a "
             "free one."},
    {"http", "HOST:PORT", .help = "Also serve JSON, metrics and the console over HTTP."},
    {"thrift", "HOST:PORT", .help = "Also serve HBase's Thrift API."},
    {"telnet", "HOST:PORT", .help = "Also take points of time series in OpenTSDB's line protocol."},
    {"tokens", "FILE",
     .help = "Take only calls with a token from this file; see `facet token create`."},
    {"follow", "URL", .help = "Copy the primary there, follow it, and serve reads."},
    {"config", "FILE", .help = "Read settings from this file. Flags override it."},
    {"read-only", .help = "Refuse writes, and change nothing in the data directory."},
    {0},
};

const struct cli_command cli_serve_commands[] = {
    {"serve", "--data DIR",
     "Run the server. It logs to standard error, and on SIGTERM or Ctrl-C answers the requests "
     "that are running and stops. SIGHUP reloads the certificate and reopens the log.",
     "facet serve --data ./data --http 127.0.0.1:7421", serve_options, .local = true,
     .run = run_serve},
    {0},
};
