/* What the targets run against: a real store, filled from seeds/site.txt and then frozen. Every
 * later write fails as it reaches the engine, so no input depends on those before it. */
#ifndef TESTS_SYSTEM_FUZZ_SITE_H
#define TESTS_SYSTEM_FUZZ_SITE_H

#include "rpc/dispatch/dispatch.h"
#include "tests/system/fuzz/target.h"

struct site {
    struct rpc_service *service;
    const char *http_url;
    struct arena arena; /* For one input; site_run() resets it. */
};

extern struct site site;

/* `folder` is empty, and takes the data and the server's socket. */
void site_open(const char *folder);
void site_close(void);

/* Runs the target on a copy of exactly the input's size, so that ASan sees a read past its end. */
bool site_run(const struct fuzz_target *target, struct facet_slice input);

/* Opens the same data again, reading its catalog afresh. */
enum facet_code site_open_store(struct store **store, struct facet_error *err);

/* Whether the call succeeded. `params` is msgpack. The result, if wanted, lasts until the next
 * call. */
bool site_call(struct facet_slice method, struct facet_slice params, const msgpack_object **result);

/* Splits "METHOD {JSON}". The parameters are in the site's arena. */
void site_read_call(struct facet_slice text, struct facet_slice *method,
                    struct facet_slice *params);

/* Runs a command line of the facet program against the site's own server. `words` ends in NULL. */
bool site_command(const char *const *words);

/* A path from which a command can read `content`, until the next call. */
const char *site_file(struct facet_slice content);

#endif
