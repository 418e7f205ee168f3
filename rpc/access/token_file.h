/* The file of tokens. A line is a name, the hash of the secret, and grants such as read:users. */
#ifndef RPC_ACCESS_TOKEN_FILE_H
#define RPC_ACCESS_TOKEN_FILE_H

#include "base/arena.h"
#include "rpc/method.h"

enum {
    MAX_TOKENS = 1000,
    MAX_TOKEN_NAME_BYTES = 63,
    TOKEN_HASH_BYTES = 32,
    TOKEN_RECHECK_MS = 100, /* A server notices a change of the file within this time. */
};

struct grant {
    enum rpc_role role; /* Includes the lower ones. */
    struct facet_slice table;
};

struct token {
    struct facet_slice name;
    unsigned char hash[TOKEN_HASH_BYTES];
    struct grant *grants;
    size_t grant_count;
};

/* Starts zeroed. */
struct token_list {
    struct token *tokens;
    size_t count;
    struct arena arena;
};

const char *token_role_name(enum rpc_role role);

void token_hash(struct facet_slice secret, unsigned char hash[TOKEN_HASH_BYTES]);

/* A table that only serves another, and takes its grants from that one. */
struct governed_table {
    const char *name, *governing;
    struct governed_table *next;
};

/* Keeps it for good. Call it before any thread starts. */
void token_govern(struct governed_table *table);

/* The table whose grants decide for `table`: itself, or the one that it serves. */
struct facet_slice token_governing_table(struct facet_slice table);

/* Errors name the file and the line. After one the list is empty. */
enum facet_code token_file_read(const char *path, struct token_list *list, struct facet_error *err);

/* NULL if there is none. */
const struct token *token_list_find(const struct token_list *list, struct facet_slice name);

/* These replace the file in one step, and return when every server that reads it obeys. */

struct token_secret {
    char text[80];
};

/* Makes the file if it is missing. The token's hash is not read, but set from the new secret. */
enum facet_code token_file_add(const char *path, struct token token, struct token_secret *secret,
                               struct facet_error *err);
enum facet_code token_file_remove(const char *path, struct facet_slice name,
                                  struct facet_error *err);

#endif
