/* The servers that a client was given, and when a call may go on to the next. */
#ifndef RPC_CLIENT_SERVERS_H
#define RPC_CLIENT_SERVERS_H

#include "rpc/client/link.h"

/* Starts zeroed. Only the current one is connected. */
struct servers {
    struct link *links;
    size_t count, current;
    char store[LINK_STORE_BYTES]; /* The first that was met; empty until then. */
    bool store_takes_writes;      /* It was met at the first address, or in a cluster. */
};

/* `urls` are separated by commas. `ca_file` may be NULL. */
enum facet_code servers_parse(struct servers *servers, const char *urls, const char *ca_file,
                              struct facet_error *err);
void servers_fini(struct servers *servers);

/* Connects to the current server or a later one. Each that fails uses up one of *untried. */
enum facet_code servers_connect(struct servers *servers, size_t *untried, int64_t deadline_us,
                                struct facet_error *err);

/* Whether the current server, once it is identified, may be sent the call. If not, moves on. */
enum facet_code servers_admit(struct servers *servers, const char *method, struct facet_error *err);

/* After a call that the current server was sent: moves on if `outcome` speaks against the server,
 * and says whether another may be sent the same call. */
bool servers_fail_over(struct servers *servers, const char *method, enum facet_code outcome);

/* False also for a method that this client does not know. */
bool servers_method_only_reads(const char *method);

#endif
