#include "cli/import/source.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>

enum facet_code source_open(const char *path, FILE **file, struct facet_error *err)
{
    *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (*file == NULL) {
        const char *cause = strerror(errno);
        return error_set(err, FACET_IO, "cannot open '%s': %s", SHOWN(slice_of(path)), cause);
    }
    return FACET_OK;
}

enum facet_code source_parse_reading(const struct cli *cli, struct records_options *options,
                                     struct facet_error *err)
{
    *options = (struct records_options){
        .encoding = cli_value(cli, "encoding"),
        .no_header = cli_switch(cli, "no-header"),
        .literal_quotes = cli_switch(cli, "no-quotes"),
        .allow_short_lines = cli_switch(cli, "allow-short-lines"),
    };
    const char *separator = cli_value(cli, "separator");
    if (separator == NULL) {
        return FACET_OK;
    }
    separator = strcmp(separator, "tab") == 0 || strcmp(separator, "\\t") == 0 ? "\t" : separator;
    if (strlen(separator) != 1 || strchr("\"\r\n", *separator) != NULL ||
        !text_is_utf8(slice_of(separator))) {
        return cli_misuse(cli, err,
                          "--separator is 'tab' or one ASCII character other than a quote");
    }
    options->separator = *separator;
    return FACET_OK;
}

enum facet_code source_open_loader(struct cli *cli, const char *table, const char *unit,
                                   struct loader **loader, struct facet_error *err)
{
    struct loader_options options = {
        .table = table,
        .unit = unit,
        .dry_run = cli_switch(cli, "dry-run"),
        .skip_bad_lines = cli_switch(cli, "skip-bad-lines"),
    };
    CHECK(cli_connect(cli, &options.client, err));
    *loader = loader_open(&options);
    return FACET_OK;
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
                              const struct records_options *reading, source_taker take,
                              void *context, struct facet_error *err)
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
    TRY(source_open_loader(cli, table, "line", &loader, err));
    rc = loader_finish(loader, load_records(records, loader, take, context, err), err);
out:
    records_close(records);
    fclose(file);
    return rc;
}
