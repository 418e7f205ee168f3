#include "coproc/hooks/hook.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "coproc/hooks/hook_call.h"
#include "profile/limits.h"

#include <pthread.h>

struct hooks {
    char *folder;
    struct index_bitmaps *bitmaps;
    pthread_mutex_t lock; /* Guards the list, and each hook's holders. */
    struct hook *open;
};

struct hooks *hooks_new(const char *folder, struct index_bitmaps *bitmaps)
{
    struct hooks *hooks = memory_zeroed(1, sizeof(*hooks));
    hooks->folder = memory_copy_text(folder != NULL ? folder : "");
    hooks->bitmaps = bitmaps;
    pthread_mutex_init(&hooks->lock, NULL);
    return hooks;
}

void hooks_free(struct hooks *hooks)
{
    if (hooks != NULL) {
        pthread_mutex_destroy(&hooks->lock);
        free(hooks->folder);
        free(hooks);
    }
}

static enum facet_code check_value(struct facet_slice text, struct facet_error *err)
{
    CHECK(limit_check("an argument's size", text.size, "max_key_bytes", MAX_KEY_BYTES, err));
    if (!text_is_utf8(text) || (text.size > 0 && memchr(text.data, 0, text.size) != NULL)) {
        return error_set(err, FACET_INVALID,
                         "the argument '%s' must be UTF-8 text without a zero byte", SHOWN(text));
    }
    return FACET_OK;
}

static json_t *text_new(struct facet_slice text)
{
    return json_stringn(text.size == 0 ? "" : text.data, text.size);
}

enum facet_code hook_write_config(struct facet_slice plugin, const struct plugin_argument *given,
                                  size_t count, json_t *config, struct facet_error *err)
{
    CHECK(limit_check_name("plugin", plugin, "_-", err));
    json_t *arguments = json_object();
    json_object_set_new(config, "plugin", text_new(plugin));
    json_object_set_new(config, "arguments", arguments);
    for (size_t i = 0; i < count; i++) {
        struct facet_slice name = given[i].name;
        CHECK(limit_check_name("argument", name, "_-.", err));
        CHECK(check_value(given[i].value, err));
        if (json_object_getn(arguments, name.data, name.size) != NULL) {
            return error_set(err, FACET_INVALID, "argument '%s' is given twice", SHOWN(name));
        }
        json_object_setn_new(arguments, name.data, name.size, text_new(given[i].value));
    }
    return FACET_OK;
}

static const char *text_of(const json_t *json)
{
    return json_is_string(json) ? json_string_value(json) : "";
}

/* Takes `identity`, whose texts the hook then points into. */
static struct hook *hook_new(const struct hooks *hooks, json_t *identity)
{
    struct hook *hook = memory_zeroed(1, sizeof(*hook));
    *hook = (struct hook){.table = text_of(json_object_get(identity, "table")),
                          .name = text_of(json_object_get(identity, "name")),
                          .plugin_name = text_of(json_object_get(identity, "plugin")),
                          .server_rights = json_is_true(json_object_get(identity, "server_rights")),
                          .bitmaps = hooks->bitmaps,
                          .identity = identity};
    struct plugin_argument *given = NULL;
    json_t *arguments = json_object_get(identity, "arguments");
    for (void *at = json_object_iter(arguments); at; at = json_object_iter_next(arguments, at)) {
        *ARENA_PUSH(&hook->arena, given, hook->given_count) = (struct plugin_argument){
            slice_of(json_object_iter_key(at)), slice_of(text_of(json_object_iter_value(at)))};
    }
    hook->given = given;
    return hook;
}

static enum facet_code start_plugin(struct hook *hook, struct facet_error *err)
{
    const struct facet_plugin *code = hook->plugin.code;
    CHECK(plugin_bind(code->parameters, hook->given, hook->given_count, &hook->arena,
                      &hook->arguments, err));
    if (code->open == NULL) {
        return FACET_OK;
    }
    struct hook_call call;
    hook_call_init(&call, hook, err);
    enum facet_code returned = code->open(&call.shown);
    hook->state = call.shown.state;
    enum facet_code rc = hook_call_end(&call, returned);
    if (rc != FACET_OK && returned == FACET_OK && code->close != NULL) {
        code->close(hook->state);
    }
    return rc == FACET_OK ? FACET_OK : (err->code = FACET_INVALID);
}

static enum facet_code hook_open(const struct hooks *hooks, struct hook *hook)
{
    CHECK(plugin_load(hooks->folder, slice_of(hook->plugin_name), &hook->plugin, &hook->failure));
    enum facet_code rc = start_plugin(hook, &hook->failure);
    if (rc != FACET_OK) {
        plugin_unload(&hook->plugin);
        error_wrap(&hook->failure, "plugin '%s'", hook->plugin_name);
    }
    return rc;
}

struct hook *hook_acquire(struct hooks *hooks, struct facet_slice table, struct facet_slice name,
                          const json_t *config)
{
    json_t *identity = json_object();
    json_object_set_new(identity, "table", text_new(table));
    json_object_set_new(identity, "name", text_new(name));
    json_object_set_new(identity, "plugin", json_deep_copy(json_object_get(config, "plugin")));
    json_object_set_new(identity, "arguments",
                        json_deep_copy(json_object_get(config, "arguments")));
    json_object_set_new(identity, "server_rights",
                        json_boolean(json_is_true(json_object_get(config, "server_rights"))));

    pthread_mutex_lock(&hooks->lock);
    struct hook *hook = hooks->open;
    while (hook != NULL && !json_equal(hook->identity, identity)) {
        hook = hook->next;
    }
    if (hook != NULL) {
        hook->holders++;
    }
    pthread_mutex_unlock(&hooks->lock);
    if (hook != NULL) {
        json_decref(identity);
        return hook;
    }

    /* Outside the lock, which a reader takes when it closes the last view of an old schema. */
    hook = hook_new(hooks, identity);
    hook->holders = 1;
    if (hook_open(hooks, hook) == FACET_OK) {
        pthread_mutex_lock(&hooks->lock);
        hook->next = hooks->open;
        hooks->open = hook;
        pthread_mutex_unlock(&hooks->lock);
    }
    return hook;
}

void hook_release(struct hooks *hooks, struct hook *hook)
{
    if (hook == NULL) {
        return;
    }
    pthread_mutex_lock(&hooks->lock);
    bool last = --hook->holders == 0;
    for (struct hook **link = &hooks->open; last && *link != NULL; link = &(*link)->next) {
        if (*link == hook) {
            *link = hook->next;
            break;
        }
    }
    pthread_mutex_unlock(&hooks->lock);
    if (!last) {
        return;
    }
    if (hook->plugin.code != NULL && hook->plugin.code->close != NULL) {
        hook->plugin.code->close(hook->state);
    }
    plugin_unload(&hook->plugin);
    json_decref(hook->identity);
    arena_fini(&hook->arena);
    free(hook);
}

enum facet_code hook_require_open(const struct hook *hook, struct facet_error *err)
{
    if (hook->failure.code == FACET_OK) {
        return FACET_OK;
    }
    return error_set(err, FACET_REFUSED,
                     "table '%s' takes no writes, since its hook '%s' cannot run: %s; mend that "
                     "and restart the server, or detach the hook",
                     hook->table, hook->name, hook->failure.message);
}

const struct profile_attachment *hook_next(const struct profile_table *table, size_t *position)
{
    while (*position < table->attachment_count) {
        const struct profile_attachment *attachment = &table->attachments[(*position)++];
        if (strcmp(attachment->observer->kind, HOOK_KIND) == 0) {
            return attachment;
        }
    }
    return NULL;
}

enum facet_code hook_find(const struct profile_table *table, struct facet_slice name,
                          const struct hook **hook, struct facet_error *err)
{
    const struct profile_attachment *attachment = profile_table_attachment(table, HOOK_KIND, name);
    if (attachment != NULL) {
        *hook = attachment->state;
        return FACET_OK;
    }
    struct buffer known = {0};
    for (size_t at = 0; (attachment = hook_next(table, &at)) != NULL;) {
        buffer_format(&known, "%s%s", known.size == 0 ? "" : ", ", attachment->name.data);
    }
    error_write(err, FACET_NOT_FOUND, "unknown hook '%s'; table '%s' has %s", SHOWN(name),
                table->name.data, known.size == 0 ? "none" : buffer_text(&known));
    buffer_fini(&known);
    return FACET_NOT_FOUND;
}
