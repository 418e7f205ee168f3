#include "cli/import/source.h"

#include "base/text.h"
#include "cli/output.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    LEAST_SORTED_BYTES = 256 * 1024
};

enum facet_code source_open(const char *path, FILE **file, struct facet_error *err)
{
    *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (*file == NULL) {
        const char *cause = strerror(errno);
        return error_set(err, FACET_IO, "cannot open '%s': %s", SHOWN(slice_of(path)), cause);
    }
    return FACET_OK;
}

enum facet_code source_parse_reading(struct cli *cli, struct records_options *options,
                                     struct facet_error *err)
{
    *options = (struct records_options){
        .encoding = cli_value(cli, "encoding"),
        .no_header = cli_switch(cli, "no-header"),
        .literal_quotes = cli_switch(cli, "no-quotes"),
        .escapes = cli_switch(cli, "escapes"),
        .allow_short_lines = cli_switch(cli, "allow-short-lines"),
    };
    options->nulls.count = cli_values(cli, "null", &options->nulls.words);
    const char *separator = cli_value(cli, "separator");
    if (separator == NULL) {
        return FACET_OK;
    }
    separator = strcmp(separator, "tab") == 0 || strcmp(separator, "\\t") == 0 ? "\t" : separator;
    struct facet_slice byte = output_unescape(&cli->arena, slice_of(separator));
    if (byte.size != 1 || strchr("\"\r\n", *byte.data) != NULL || !text_is_utf8(byte)) {
        return cli_misuse(cli, err,
                          "--separator is 'tab', one ASCII character other than a quote, or its "
                          "code, as in '\\x01'");
    }
    if (*byte.data == '\\' && options->escapes) {
        return cli_misuse(cli, err, "with --escapes, a backslash cannot be the separator");
    }
    options->separator = *byte.data;
    return FACET_OK;
}

/* The result borrows the client's reply, and so lasts only until the next call. */
static enum facet_code ask(const struct window_target *target, const char *method,
                           struct facet_slice cursor, msgpack_unpacked *result,
                           struct facet_error *err)
{
    struct buffer packed = {0};
    struct facet_slice reply;
    struct wire_list params = wire_open_map(&packed);
    wire_text(wire_key(&params, "table"), target->table);
    if (cursor.size > 0) {
        wire_bytes(wire_key(&params, "cursor"), cursor);
    }
    enum facet_code rc = facet_call(target->clients[0], method, buffer_slice(&packed), &reply, err);
    buffer_fini(&packed);
    return rc == FACET_OK ? wire_parse_reply(reply, result, err) : rc;
}

static bool may_write_unique(const struct mapping *mapping, msgpack_object_array indexes)
{
    bool found = false;
    for (uint32_t i = 0; i < indexes.size; i++) {
        const msgpack_object *index = &indexes.ptr[i];
        struct facet_slice column = wire_get_bytes(index, "column");
        struct facet_slice start = column.size > 0 ? column : wire_get_bytes(index, "qualifiers");
        found |= wire_get_bool(index, "unique") &&
                 (mapping == NULL || mapping_may_write(mapping, start));
    }
    return found;
}

/* The list also has the aliases that lead into the table, which do not count. */
static enum facet_code has_alias(const struct window_target *target, bool *found,
                                 struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct buffer cursor = {0};
    *found = false;
    do {
        msgpack_unpacked page = {0};
        rc = ask(target, "list_aliases", buffer_slice(&cursor), &page, err);
        msgpack_object_array aliases = wire_get_array(&page.data, "aliases");
        for (uint32_t i = 0; i < aliases.size; i++) {
            *found |= slice_is(wire_get_bytes(&aliases.ptr[i], "table"), target->table);
        }
        buffer_set(&cursor, wire_get_bytes(&page.data, "cursor"));
        msgpack_unpacked_destroy(&page);
    } while (!*found && cursor.size > 0);
    buffer_fini(&cursor);
    return rc;
}

/* A feed or a hook would see the order of rows, a unique value goes to the first that comes, and an
 * alias gives one row lines under two keys. A pipe may pause with lines still held. */
static enum facet_code choose_order(FILE *file, const struct mapping *mapping,
                                    struct loader_options *options, struct facet_error *err)
{
    struct stat status;
    if (file == NULL || options->target.table == NULL || options->dry_run ||
        fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size < LEAST_SORTED_BYTES) {
        return FACET_OK;
    }
    enum facet_code rc = FACET_OK;
    msgpack_unpacked hooks = {0}, feed = {0}, indexes = {0};
    TRY(ask(&options->target, "list_hooks", SLICE_EMPTY, &hooks, err));
    bool hooked = wire_get_array(&hooks.data, "hooks").size > 0;
    TRY(ask(&options->target, "describe_feed", SLICE_EMPTY, &feed, err));
    bool fed = wire_get_bool(&feed.data, "enabled");
    TRY(ask(&options->target, "list_indexes", SLICE_EMPTY, &indexes, err));
    bool unique = may_write_unique(mapping, wire_get_array(&indexes.data, "indexes"));
    bool aliased = false;
    TRY(has_alias(&options->target, &aliased, err));
    options->by_row = !hooked && !fed && !unique && !aliased;
out:
    msgpack_unpacked_destroy(&indexes);
    msgpack_unpacked_destroy(&hooks);
    msgpack_unpacked_destroy(&feed);
    return rc;
}

/* `file` is what will be read, or NULL. */
static enum facet_code open_loader(struct cli *cli, FILE *file, const struct mapping *mapping,
                                   const char *table, const char *unit, struct loader **loader,
                                   struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct loader_options options = {
        .target = {.table = table, .skip_bad_lines = cli_switch(cli, "skip-bad-lines")},
        .unit = unit,
        .dry_run = cli_switch(cli, "dry-run"),
    };
    struct facet_client **clients = options.target.clients;
    CHECK(cli_connect(cli, &clients[0], err));
    TRY(choose_order(file, mapping, &options, err));
    for (size_t i = 1; options.by_row && i < WINDOW_SENDERS; i++) {
        TRY(cli_connect(cli, &clients[i], err));
    }
    *loader = loader_open(&options);
out:
    for (size_t i = 0; rc != FACET_OK && i < WINDOW_SENDERS; i++) {
        facet_close(clients[i]);
    }
    return rc;
}

enum facet_code source_open_loader(struct cli *cli, const char *table, const char *unit,
                                   struct loader **loader, struct facet_error *err)
{
    return open_loader(cli, NULL, NULL, table, unit, loader, err);
}

static enum facet_code load_records(struct records *records, struct loader *loader,
                                    source_taker take, void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    for (;; arena_reset(&arena)) {
        struct record record;
        TRY(records_next(records, &record, err));
        struct import_origin origin = {.line = record.line};
        if (record.kind == RECORD_END) {
            break;
        }
        if (record.kind == RECORD_HEADER) {
            TRY(loader_skip(loader, origin, FATE_HEADER, err));
        } else if (record.kind == RECORD_BAD) {
            TRY(loader_reject(loader, origin, record.problem, err));
        } else {
            TRY(take(context, &record, &arena, loader, err));
        }
    }
out:
    arena_fini(&arena);
    return rc;
}

enum facet_code source_import(struct cli *cli, const char *path, const char *table,
                              const struct records_options *reading, const struct mapping *mapping,
                              source_taker take, void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    FILE *file = NULL;
    struct records *records = NULL;
    struct loader *loader = NULL;
    CHECK(source_open(path, &file, err));
    TRY(records_open(file, reading, &records, err));
    if (records_header_below_title(records) > 0) {
        fprintf(stderr, "note: the header is on line %" PRIu64 "; the text above it is left out\n",
                records_header_below_title(records));
    }
    TRY(open_loader(cli, file, mapping, table, "line", &loader, err));
    loader_follow(loader, records_stream(records));
    rc = loader_finish(loader, load_records(records, loader, take, context, err), err);
out:
    records_close(records);
    fclose(file);
    return rc;
}
