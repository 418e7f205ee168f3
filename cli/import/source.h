/* The file that an import reads, and the walk from its records to a loader. */
#ifndef CLI_IMPORT_SOURCE_H
#define CLI_IMPORT_SOURCE_H

#include "cli/command.h"
#include "cli/import/loader.h"
#include "cli/import/mapping.h"
#include "cli/input/records.h"

// clang-format off
#define SOURCE_OPTIONS \
    {"time-unit", "s|ms|us|ns", .help = "What a time that is a plain number counts."}, \
    {"time-format", "FORMAT", .help = "How dates are spelt, for strptime, such as '%d/%m/%Y'."}, \
    {"encoding", "NAME", .help = "The file's encoding, such as latin1 or gb18030 (default utf-8)."}, \
    {"separator", "CHARACTER", .help = "The separator, 'tab' or '\\x01' (default: found from the file)."}, \
    {"no-header", .help = "The first line is data."}, \
    {"no-quotes", .help = "Double quotes are plain text."}, \
    {"escapes", .help = "Read a dump's backslash escapes, such as \\t and \\\"."}, \
    {"null", "TEXT", "Besides \\N, this text is no value, such as NULL or n/a.", .repeats = true}, \
    {"decimal", ",|.", .help = "With ',', 1.234,5 is stored as 1234.5; with '.', as it is written."}, \
    {"allow-short-lines", .help = "Fields missing at the end of a line are empty."}, \
    {"skip-bad-lines", .help = "Report bad lines and go on."}, \
    {"dry-run", .help = "Check the whole input and show its start; write nothing."}
// clang-format on

/* "-" is standard input. The caller closes the file. */
enum facet_code source_open(const char *path, FILE **file, struct facet_error *err);

/* Reads the options that say how the file is laid out; the wanted fields are left to the caller. */
enum facet_code source_parse_reading(struct cli *cli, struct records_options *options,
                                     struct facet_error *err);

/* Connects, and opens a loader as the options say. `table` is NULL for points of time series. */
enum facet_code source_open_loader(struct cli *cli, const char *table, const char *unit,
                                   struct loader **loader, struct facet_error *err);

/* Stores, skips or rejects one record. The arena is reset afterwards. */
typedef enum facet_code (*source_taker)(void *context, const struct record *record,
                                        struct arena *arena, struct loader *loader,
                                        struct facet_error *err);

/* Runs a whole import of records, with its summary. `mapping` is NULL if they may have any column.
 */
enum facet_code source_import(struct cli *cli, const char *path, const char *table,
                              const struct records_options *reading, const struct mapping *mapping,
                              source_taker take, void *context, struct facet_error *err);

#endif
