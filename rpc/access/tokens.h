/* The tokens that a running server accepts: those in its file, which it reads again on a change. */
#ifndef RPC_ACCESS_TOKENS_H
#define RPC_ACCESS_TOKENS_H

#include "rpc/access/token_file.h"
#include "rpc/config.h"

struct tokens;

/* Borrows the configuration. NULL if it names no file; the other functions accept that. */
struct tokens *tokens_new(const struct rpc_config *config);
void tokens_free(struct tokens *tokens);

/* For the start: whether the file can be read, and has what the configuration asks of it. */
enum facet_code tokens_check(const struct rpc_config *config, struct facet_error *err);

/* Keeps a token in memory for the length of a call, whatever happens to the file. */
struct token_hold {
    const struct token *token; /* NULL on a server without tokens, where anybody may do anything. */
    struct token_edition *edition;
};

/* FACET_DENIED unless the caller has a token, or needs none. Release the hold in either case. */
enum facet_code tokens_identify(struct tokens *tokens, const struct rpc_caller *caller,
                                struct token_hold *hold, struct facet_error *err);
void tokens_release(struct token_hold *hold);

#endif
