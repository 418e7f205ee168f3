/* facet import: a file of records, or a folder tree, into a table. */
#include "base/error.h"
#include "base/text.h"
#include "cli/import/exported.h"
#include "cli/import/folder.h"
#include "cli/import/lint.h"
#include "cli/import/mapping.h"
#include "cli/import/rerun.h"
#include "cli/import/source.h"
#include "profile/schema/schema.h"

#include <errno.h>
#include <sys/stat.h>

static enum facet_code check_writable(const msgpack_object *table, struct facet_error *err)
{
    struct facet_slice name = wire_get_bytes(table, "name"), indexed;
    if (profile_indexed_table(name, &indexed)) {
        return error_set(err, FACET_READ_ONLY, "'%s' is a reverse table; import into '%s' instead",
                         SHOWN(name), SHOWN(indexed));
    }
    if (!wire_get_bool(table, "enabled")) {
        return error_set(err, FACET_REFUSED, "table '%s' is disabled", SHOWN(name));
    }
    return FACET_OK;
}

/* Says once, before anything is read, what would otherwise be wrong with every line. */
static enum facet_code check_family(const msgpack_object *table, struct facet_slice name,
                                    bool timed, struct facet_error *err)
{
    msgpack_object_array families = wire_get_array(table, "families");
    struct buffer known = {0};
    const msgpack_object *family = NULL;
    for (size_t i = 0; i < families.size; i++) {
        struct facet_slice other = wire_get_bytes(&families.ptr[i], "name");
        family = slice_equal(other, name) ? &families.ptr[i] : family;
        buffer_format(&known, "%s%s", i > 0 ? ", " : "", SHOWN(other));
    }
    enum facet_code rc = FACET_OK;
    if (family == NULL) {
        rc = error_set(err, FACET_NOT_FOUND, "table '%s' has no family '%s'; it has %s",
                       SHOWN(wire_get_bytes(table, "name")), SHOWN(name), buffer_text(&known));
    } else if (!timed && wire_get_bool(family, "events")) {
        rc = error_set(err, FACET_INVALID,
                       "'%s' is an EVENTS family, so the import needs --time: without their times, "
                       "events would be stored again by every import",
                       SHOWN(name));
    }
    buffer_fini(&known);
    return rc;
}

static enum facet_code check_families(struct cli *cli, const struct mapping *mapping,
                                      struct facet_error *err)
{
    const msgpack_object *table = NULL;
    CHECK(cli_call(cli, "describe_table", &cli->params, &table, err));
    CHECK(check_writable(table, err));
    for (size_t i = 0; i < mapping->cell_count; i++) {
        CHECK(check_family(table, mapping->cells[i].family, mapping->timed, err));
    }
    const char *family = cli_value(cli, "family");
    return family == NULL ? FACET_OK : check_family(table, slice_of(family), mapping->timed, err);
}

struct taking {
    struct mapping mapping;
    msgpack_object_array indexes;
    struct map up_to_date;
    bool started, noted_time, no_header;
};

static enum facet_code take_record(void *context, const struct record *record, struct arena *arena,
                                   struct loader *loader, struct facet_error *err)
{
    struct taking *taking = context;
    struct import_origin origin = {.line = record->line};
    struct import_item item;
    if (!taking->started) {
        taking->started = true;
        CHECK(lint_check_braces(&taking->mapping, record, err));
        CHECK(taking->no_header ? FACET_OK : lint_check_listed(&taking->mapping, record, err));
    }
    /* Each line of JSON has names of its own. */
    CHECK(lint_check_case(&taking->mapping, record, taking->indexes, err));
    if (mapping_apply(&taking->mapping, record, arena, &item, err) != FACET_OK) {
        return loader_reject(loader, origin, err->message, err);
    }
    taking->noted_time =
        taking->noted_time || lint_note_early_time(&taking->mapping, record, &item);
    return rerun_omit_up_to_date(&taking->up_to_date, record, &item)
               ? loader_skip(loader, origin, FATE_UNCHANGED, err)
               : loader_store(loader, origin, &item, err);
}

static enum facet_code import_file(struct cli *cli, struct facet_error *err)
{
    if (exported_is_meant(cli)) {
        return exported_import(cli, err);
    }
    struct taking taking = {0};
    struct mapping *mapping = &taking.mapping;
    struct records_options reading;
    if (mapping_parse(cli, mapping, err) != FACET_OK) {
        cli_mark_misuse(cli);
        return err->code;
    }
    CHECK(source_parse_reading(cli, &reading, err));
    taking.no_header = reading.no_header;
    reading.width = mapping->listed_columns;
    reading.no_header |= reading.width > 0;
    reading.wanted = mapping->fields.names;
    reading.wanted_count = mapping->fields.count;
    CHECK(check_families(cli, mapping, err));
    CHECK(rerun_find_up_to_date(cli, mapping, &reading, &taking.up_to_date, err));
    const msgpack_object *listed = NULL;
    CHECK(cli_call(cli, "list_indexes", &cli->params, &listed, err));
    taking.indexes = wire_get_array(listed, "indexes");
    lint_note_header(mapping, &reading);
    return source_import(cli, cli->arguments[1], cli->arguments[0], &reading, mapping, take_record,
                         &taking, err);
}

static enum facet_code check_folder_options(const struct cli *cli, struct facet_error *err)
{
    static const char *const for_files[] = {
        "row",      "cell",      "columns",   "time-unit",  "time-format",       "separator",
        "encoding", "no-header", "no-quotes", "keep-empty", "allow-short-lines", "escapes",
        "null",     "decimal",   "split",
    };
    for (size_t i = 0; i < COUNT_OF(for_files); i++) {
        if (cli_switch(cli, for_files[i])) {
            return cli_misuse(cli, err, "--%s is for a file, and '%s' is a folder", for_files[i],
                              SHOWN(slice_of(cli->arguments[1])));
        }
    }
    if (cli_value(cli, "family") == NULL) {
        return cli_misuse(cli, err, "a folder needs --family, to hold its files");
    }
    return FACET_OK;
}

static enum facet_code import_folder(struct cli *cli, struct facet_error *err)
{
    struct loader *loader = NULL;
    bool timed = cli_value(cli, "time") != NULL;
    int64_t time_ms = 0;
    CHECK(check_folder_options(cli, err));
    CHECK(cli_time(cli, "time", false, &time_ms, err));
    CHECK(check_families(cli, &(struct mapping){.timed = timed}, err));
    CHECK(source_open_loader(cli, cli->arguments[0], "file", &loader, err));
    enum facet_code rc = folder_import(loader, cli->arguments[1], cli_value(cli, "family"),
                                       timed ? &time_ms : NULL, err);
    return loader_finish(loader, rc, err);
}

static enum facet_code run_import(struct cli *cli, struct facet_error *err)
{
    const char *path = cli->arguments[1];
    struct stat status;
    if (strcmp(path, "-") == 0) {
        return import_file(cli, err);
    }
    /* Before the options are judged, since which are wanted depends on what it is. */
    if (stat(path, &status) != 0) {
        const char *cause = strerror(errno);
        return error_set(err, FACET_IO, "cannot find '%s': %s", SHOWN(slice_of(path)), cause);
    }
    return S_ISDIR(status.st_mode) ? import_folder(cli, err) : import_file(cli, err);
}

static const struct cli_option options[] = {
    {"row", "TEMPLATE",
     .help = "The row key, such as '{id}'. Without a header, fields are {1}, {2}."},
    {"cell", "COLUMN=TEMPLATE", "A cell to store; the qualifier may hold fields too.",
     .repeats = true},
    {"family", "F", .help = "Store every other field, or a folder's files, in F under its name."},
    {"columns", "LIST", .help = "ImportTsv's list, such as HBASE_ROW_KEY,f:a,f:b; no header."},
    {"time", "TEMPLATE",
     .help = "The cells' time: a date or ms. Without it, unchanged values are skipped."},
    {"split", "FIELD=SEPARATOR",
     "In a qualifier, this field is a list: store a cell for each element.", .repeats = true},
    {"keep-empty", .help = "Store a cell for an empty field too."},
    SOURCE_OPTIONS,
    EXPORTED_OPTIONS,
    {0},
};

const struct cli_command cli_import_commands[] = {
    {
        .name = "import",
        .usage = "TABLE (FILE | - | DIR)",
        .help = "Load CSV, TSV or JSON, gzipped or not, or a folder tree. In a tree, each folder "
                "is a row and "
                "each file a column. With no --row, the file is one that `facet export` wrote. A "
                "bad line stops the import, and the lines before it stay.",
        .example = "facet import users plays.csv --row '{user}' --cell 'bhvr:play={music}' "
                   "--time '{time}'\n"
                   "facet import users users.tsv --row '{id}' --family attr\n"
                   "facet import face groups/ --family c",
        .options = options,
        .min_arguments = 2,
        .max_arguments = 2,
        .params = "table",
        .run = run_import,
    },
    {0},
};
