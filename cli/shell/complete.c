#include "cli/shell/complete.h"

#include "base/text.h"
#include "cli/shell/quoting.h"
#include "cli/shell/verb.h"
#include "rpc/method.h"

#include <ctype.h>
#include <strings.h>

/* Where the cursor stands in its statement. */
struct context {
    struct facet_slice name; /* Empty while the name is being typed. */
    struct facet_slice word; /* The unfinished word, or the open string with its quote. */
    bool in_string;
    size_t commas;
};

static struct context find_context(struct facet_slice text)
{
    struct context context = {0};
    size_t word = 0;
    for (size_t at = 0; at < text.size && !context.in_string; at++) {
        char byte = text.data[at];
        if (isalnum((unsigned char)byte) || byte == '_') {
            continue;
        }
        if (context.name.size == 0) {
            context.name = slice_make(text.data + word, at - word);
        }
        if (byte == '\'' || byte == '"') {
            size_t size = quoted_size(slice_after(text, at));
            context.in_string = size == 0;
            at += size == 0 ? 0 : size - 1;
        }
        context.commas += byte == ',';
        context = byte == ';' ? (struct context){0} : context;
        word = context.in_string ? at : at + 1;
    }
    context.word = slice_after(text, word);
    return context;
}

static void offer(struct completions *found, struct arena *arena, struct facet_slice choice)
{
    if (choice.size >= found->typed.size &&
        strncasecmp(choice.data, found->typed.data, found->typed.size) == 0) {
        *ARENA_PUSH(arena, found->choices, found->count) = arena_copy(arena, choice).data;
    }
}

static void offer_verbs(struct completions *found, struct arena *arena, struct facet_slice quote)
{
    const struct shell_verb *verb = NULL;
    for (size_t i = 0; (verb = shell_verb_at(i)) != NULL; i++) {
        offer(found, arena, arena_join(arena, quote, slice_of(verb->name)));
    }
}

static void offer_tables(struct completions *found, struct arena *arena, struct facet_slice quote,
                         struct cli *cli)
{
    static const char *const kinds[] = {"tables", "index_tables"};
    const msgpack_object *result = NULL;
    struct facet_error err;
    if (cli_call(cli, "list_tables", NULL, &result, &err) != FACET_OK) {
        return;
    }
    struct buffer choice = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        msgpack_object_array names = wire_get_array(result, kinds[i]);
        for (uint32_t j = 0; j < names.size; j++) {
            buffer_set(&choice, quote);
            text_escape(&choice, wire_as_bytes(&names.ptr[j]));
            offer(found, arena, buffer_slice(&choice));
        }
    }
    buffer_fini(&choice);
}

static void offer_options(struct completions *found, struct arena *arena,
                          const struct shell_verb *verb)
{
    for (const struct shell_option *each = verb->options; each != NULL && each->name; each++) {
        if (each->refusal == NULL && isupper((unsigned char)each->name[0])) {
            offer(found, arena, slice_of(each->name));
        }
    }
    const struct rpc_method *method =
        verb->second == NULL ? NULL : rpc_method_find(slice_of(verb->method));
    for (const struct rpc_param *param = method == NULL ? NULL : method->params;
         param != NULL && param->name != NULL; param++) {
        if (strcmp(param->name, "table") != 0 && strcmp(param->name, verb->second) != 0) {
            offer(found, arena, shell_recase(arena, slice_of(param->name), toupper));
        }
    }
}

struct completions shell_complete(struct cli *cli, struct facet_slice text, struct arena *arena)
{
    struct context context = find_context(text);
    struct completions found = {.typed = context.word};
    const struct shell_verb *verb = shell_verb_find(context.name);
    if (context.name.size == 0) {
        offer_verbs(&found, arena, SLICE_EMPTY);
        found.suffix = " ";
    } else if (verb != NULL && context.commas == 0 &&
               (context.in_string || context.word.size == 0)) {
        found.suffix = context.in_string && context.word.data[0] == '"' ? "\"" : "'";
        if (slice_is(context.name, "help")) {
            offer_verbs(&found, arena, slice_of(found.suffix));
        } else {
            offer_tables(&found, arena, slice_of(found.suffix), cli);
        }
    } else if (verb != NULL && context.commas > 0 && !context.in_string) {
        offer_options(&found, arena, verb);
        found.suffix = " => ";
    }
    return found;
}
