#include "rpc/access/token_file.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"
#include "rpc/access/private_file.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

/* It lets people and secret scanners tell what they have found. */
#define SECRET_PREFIX "facet_"

enum {
    SECRET_BYTES = 32
};

const char *token_role_name(enum rpc_role role)
{
    static const char *const names[] = {[RPC_READ] = "read",
                                        [RPC_WRITE] = "write",
                                        [RPC_ADMIN] = "admin",
                                        [RPC_LOCAL] = "admin",
                                        [RPC_FOLLOW] = "follow"};
    return names[role];
}

/* A secret is 256 random bits, so a slow or salted hash would add nothing. */
void token_hash(struct facet_slice secret, unsigned char hash[TOKEN_HASH_BYTES])
{
    crypto_generichash(hash, TOKEN_HASH_BYTES, (const unsigned char *)secret.data, secret.size,
                       NULL, 0);
}

static struct governed_table *governed;

void token_govern(struct governed_table *table)
{
    table->next = governed;
    governed = table;
}

struct facet_slice token_governing_table(struct facet_slice table)
{
    profile_indexed_table(table, &table);
    for (const struct governed_table *each = governed; each != NULL; each = each->next) {
        if (slice_is(table, each->name)) {
            return slice_of(each->governing);
        }
    }
    return table;
}

const struct token *token_list_find(const struct token_list *list, struct facet_slice name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (slice_equal(list->tokens[i].name, name)) {
            return &list->tokens[i];
        }
    }
    return NULL;
}

/* A secret is longer than any name, so one that is given by mistake is never repeated. */
static enum facet_code check_name(struct facet_slice name, struct facet_error *err)
{
    CHECK(limit_check("the size of the token's name", name.size, "max_token_name_bytes",
                      MAX_TOKEN_NAME_BYTES, err));
    return limit_check_name("token", name, "_-.@", err);
}

static enum facet_code check_table(struct facet_slice table, struct facet_error *err)
{
    struct facet_slice governing = token_governing_table(table);
    if (!slice_equal(governing, table)) {
        return error_set(err, FACET_INVALID, "'%s' takes its grants from '%s'; name that table",
                         SHOWN(table), SHOWN(governing));
    }
    return slice_is(table, RPC_EVERY_TABLE) ? FACET_OK
                                            : limit_check_name("table", table, "_-.:", err);
}

static enum facet_code append(struct token_list *list, struct token token, struct facet_error *err)
{
    CHECK(check_name(token.name, err));
    if (token_list_find(list, token.name) != NULL) {
        return error_set(err, FACET_EXISTS, "there is a token named '%s' already",
                         SHOWN(token.name));
    }
    CHECK(limit_check("the count of tokens", list->count + 1, "max_tokens", MAX_TOKENS, err));
    for (size_t i = 0; i < token.grant_count; i++) {
        CHECK(check_table(token.grants[i].table, err));
    }
    *ARENA_PUSH(&list->arena, list->tokens, list->count) = token;
    return FACET_OK;
}

/* Empty at the end of the line. */
static struct facet_slice next_word(struct facet_slice *line)
{
    while (line->size > 0 && isspace((unsigned char)line->data[0])) {
        *line = slice_after(*line, 1);
    }
    struct facet_slice word = slice_make(line->data, 0);
    while (word.size < line->size && !isspace((unsigned char)line->data[word.size])) {
        word.size++;
    }
    *line = slice_after(*line, word.size);
    return word;
}

static bool parse_grant(struct facet_slice word, struct grant *grant)
{
    struct facet_slice role;
    slice_split(word, ':', &role, &grant->table);
    for (grant->role = RPC_READ; grant->role <= RPC_FOLLOW; grant->role++) {
        if (slice_is(role, token_role_name(grant->role))) {
            return grant->role != RPC_FOLLOW || slice_is(grant->table, RPC_EVERY_TABLE);
        }
    }
    return false;
}

/* No word is quoted in an error, since it might be a secret that was pasted here. */
static enum facet_code parse_line(struct facet_slice line, struct token_list *list,
                                  struct facet_error *err)
{
    struct token token = {.name = next_word(&line)};
    if (token.name.size == 0 || token.name.data[0] == '#') {
        return FACET_OK;
    }
    struct facet_slice hash = next_word(&line);
    if (hash.size != 2 * sizeof(token.hash) ||
        sodium_hex2bin(token.hash, sizeof(token.hash), hash.data, hash.size, NULL, NULL, NULL)) {
        return error_set(err, FACET_INVALID,
                         "expected a name and a hash, as `facet token create` writes them");
    }
    for (struct facet_slice word; (word = next_word(&line)).size > 0;) {
        if (!parse_grant(word, ARENA_PUSH(&list->arena, token.grants, token.grant_count))) {
            return error_set(err, FACET_INVALID,
                             "a grant is read:TABLE, write:TABLE, admin:TABLE or follow:*");
        }
    }
    return append(list, token, err);
}

static enum facet_code parse(const char *path, struct facet_slice text, struct token_list *list,
                             struct facet_error *err)
{
    struct facet_slice mark = SLICE("\xEF\xBB\xBF"), line;
    text = arena_copy(&list->arena, text);
    text = slice_after(text, slice_starts_with(text, mark) ? mark.size : 0);
    for (size_t number = 1; text.size > 0; number++) {
        slice_split(text, '\n', &line, &text);
        if (parse_line(line, list, err) != FACET_OK) {
            error_wrap(err, "%s:%zu", SHOWN(slice_of(path)), number);
            list->count = 0;
            return err->code;
        }
    }
    return FACET_OK;
}

enum facet_code token_file_read(const char *path, struct token_list *list, struct facet_error *err)
{
    struct buffer text = {0};
    enum facet_code rc = private_file_read(path, &text, err);
    if (rc == FACET_OK) {
        rc = parse(path, buffer_slice(&text), list, err);
    }
    buffer_fini(&text);
    return rc;
}

static void write_token(struct buffer *out, const struct token *token)
{
    buffer_add(out, token->name);
    buffer_format(out, " %s", digest_hex(token->hash, sizeof(token->hash)).text);
    for (size_t i = 0; i < token->grant_count; i++) {
        buffer_format(out, " %s:", token_role_name(token->grants[i].role));
        buffer_add(out, token->grants[i].table);
    }
    buffer_add_byte(out, '\n');
}

struct change {
    const char *path;
    const struct token *added; /* NULL to remove. */
    struct facet_slice removed;
};

/* The other lines stay as they are, comments included. */
static enum facet_code apply(void *context, struct facet_slice old, struct buffer *text,
                             struct facet_error *err)
{
    const struct change *change = context;
    enum facet_code rc = FACET_OK;
    struct token_list list = {0};
    TRY(parse(change->path, old, &list, err));
    if (change->added != NULL) {
        TRY(append(&list, *change->added, err));
    } else if (token_list_find(&list, change->removed) == NULL) {
        TRY(error_set(err, FACET_NOT_FOUND, "%s has no token named '%s'",
                      SHOWN(slice_of(change->path)), SHOWN(change->removed)));
    }
    old = slice_after(old, slice_starts_with(old, SLICE("\xEF\xBB\xBF")) ? 3 : 0);
    for (struct facet_slice line; old.size > 0;) {
        slice_split(old, '\n', &line, &old);
        struct facet_slice words = line;
        if (change->added != NULL || !slice_equal(next_word(&words), change->removed)) {
            buffer_add(text, line);
            buffer_add_byte(text, '\n');
        }
    }
    if (change->added != NULL) {
        write_token(text, change->added);
    }
out:
    arena_fini(&list.arena);
    return rc;
}

static enum facet_code make_change(struct change change, struct facet_error *err)
{
    CHECK(private_file_update(change.path, apply, &change, err));
    usleep(TOKEN_RECHECK_MS * 1000);
    return FACET_OK;
}

enum facet_code token_file_add(const char *path, struct token token, struct token_secret *secret,
                               struct facet_error *err)
{
    unsigned char random[SECRET_BYTES];
    if (sodium_init() < 0) {
        return error_set(err, FACET_IO, "cannot start libsodium");
    }
    randombytes_buf(random, sizeof(random));
    snprintf(secret->text, sizeof(secret->text), SECRET_PREFIX "%s",
             digest_hex(random, sizeof(random)).text);
    token_hash(slice_of(secret->text), token.hash);
    return make_change((struct change){path, .added = &token}, err);
}

enum facet_code token_file_remove(const char *path, struct facet_slice name,
                                  struct facet_error *err)
{
    CHECK(check_name(name, err));
    return make_change((struct change){path, .removed = name}, err);
}
