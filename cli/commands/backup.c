/* facet snapshot, backup, restore and check. */
#include "profile/engine/rocks/copies/backup.h"
#include "apps/tags/catalogue.h"
#include "base/timestamp.h"
#include "cli/command.h"
#include "cli/grid.h"
#include "cli/output.h"
#include "coproc/restore.h"
#include "profile/archive/reader.h"
#include "profile/engine/rocks/copies/check.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* Passes it on as an absolute path, since the server has a working directory of its own. */
static enum facet_code pass_directory(struct cli *cli, const char **path, struct facet_error *err)
{
    *path = cli->arguments[0];
    if (**path == '\0') {
        return cli_misuse(cli, err, "the directory's name is empty");
    }
    if (**path != '/') {
        char *here = getcwd(NULL, 0);
        if (here == NULL) {
            return error_set(err, FACET_IO, "cannot find the working directory: %s",
                             strerror(errno));
        }
        struct facet_slice start = arena_join(&cli->arena, slice_of(here), SLICE("/"));
        *path = arena_join(&cli->arena, start, slice_of(*path)).data;
        free(here);
    }
    wire_bytes(wire_key(&cli->params, "directory"), slice_of(*path));
    return FACET_OK;
}

static enum facet_code run_snapshot(struct cli *cli, struct facet_error *err)
{
    const char *path = NULL;
    CHECK(pass_directory(cli, &path, err));
    CHECK(cli_call(cli, "snapshot", &cli->params, NULL, err));
    output_note("snapshot made in %s; `facet serve --read-only` serves it with that as --data",
                path);
    return FACET_OK;
}

static enum facet_code run_backup(struct cli *cli, struct facet_error *err)
{
    const char *path = NULL;
    CHECK(pass_directory(cli, &path, err));
    const msgpack_object *result = NULL;
    CHECK(cli_call(cli, "backup", &cli->params, &result, err));
    output_note("backup %" PRId64 " made in %s (%" PRId64 " bytes)", wire_get_int(result, "id", 0),
                path, wire_get_int(result, "bytes", 0));
    return FACET_OK;
}

static enum facet_code list_backups(struct cli *cli, struct facet_error *err)
{
    struct engine_backup *backups = NULL;
    size_t count = 0;
    CHECK(rocks_list_backups(cli->arguments[0], &cli->arena, &backups, &count, err));
    struct grid *grid = GRID_OPEN("ID", "TIME", "SIZE");
    for (size_t i = 0; i < count; i++) {
        grid_int(grid, backups[i].id);
        grid_time(grid, backups[i].time_ms);
        grid_size(grid, (int64_t)backups[i].bytes);
    }
    grid_close(grid);
    return FACET_OK;
}

/* In words, what the directory's log can restore. */
static void note_log(const char *directory, const char *advice)
{
    struct archive_plan plan;
    struct facet_error err;
    enum facet_code rc = archive_plan_open(&plan, directory, &err);
    if (rc != FACET_OK && rc != FACET_NOT_FOUND) {
        output_note("its log cannot be used: %s", err.message);
    }
    for (size_t i = 0; rc == FACET_OK && i < plan.contents.chain_count; i++) {
        const struct archive_chain *chain = &plan.contents.chains[i];
        if (chain->base_count > 0) {
            int64_t from_ms = chain->bases[0].time_ms;
            output_note(
                "%s any time from %s to %s", advice, timestamp_format(from_ms).text,
                timestamp_format(chain->until_ms > from_ms ? chain->until_ms : from_ms).text);
        }
    }
    archive_plan_close(&plan);
}

static enum facet_code read_until(struct cli *cli, struct restore_request *request,
                                  struct facet_error *err)
{
    const char *until = cli_value(cli, "until");
    request->with_log = until != NULL;
    request->until_ms = ARCHIVE_LATEST;
    return until == NULL || strcmp(until, "latest") == 0
               ? FACET_OK
               : cli_time(cli, "until", true, &request->until_ms, err);
}

static enum facet_code run_restore(struct cli *cli, struct facet_error *err)
{
    const char *data = cli_value(cli, "data");
    if (cli_switch(cli, "list") == (data != NULL)) {
        return cli_misuse(cli, err, "give either --data, for the new data directory, or --list");
    }
    umask(077);
    if (data == NULL) {
        CHECK(list_backups(cli, err));
        note_log(cli->arguments[0], "--until restores");
        return FACET_OK;
    }
    int64_t id = 0;
    CHECK(cli_int(cli, "id", 1, &id, err));
    if (id > UINT32_MAX) {
        return cli_misuse(cli, err, "--id is too large; --list shows the backups");
    }
    struct restore_request request = {cli->arguments[0], (uint32_t)id, data,
                                      cli_switch(cli, "same-store"),
                                      .resume_jobs = tag_resume_jobs};
    struct restore_report report;
    CHECK(read_until(cli, &request, err));
    CHECK(store_restore(&request, &report, err));
    output_note("backup %" PRIu32 ", made at %s, restored to %s", report.backup.id,
                timestamp_format(report.backup.time_ms).text, data);
    if (request.with_log) {
        output_note("records of the log applied: %" PRIu64 "; the last commit is from %s",
                    report.log.records, timestamp_format(report.log.last.time).text);
    } else {
        note_log(request.directory, "the directory's log was not applied; --until restores");
    }
    uint64_t erased = report.erased_keys;
    if (erased > 0) {
        output_note("erased again: %" PRIu64 " key%s that %s erased after it was made", erased,
                    erased == 1 ? "" : "s", erased == 1 ? "was" : "were");
    }
    return FACET_OK;
}

static void print_damage(void *context, const char *file, const char *problem)
{
    (void)context;
    struct buffer line = {0};
    output_escape(&line, slice_of(file));
    buffer_format(&line, " %s\n", problem);
    output_write(buffer_slice(&line));
    buffer_fini(&line);
}

static enum facet_code run_check(struct cli *cli, struct facet_error *err)
{
    struct rocks_check check = {.report = print_damage};
    enum facet_code rc = rocks_check(cli->arguments[0], &check, err);
    if (rc == FACET_BUSY) {
        struct facet_error cause = *err;
        error_write(err, rc, "%s; a running store is checked through a `facet snapshot` of it",
                    cause.message);
    }
    CHECK(rc);
    archive_check(cli->arguments[0], &check);
    if (check.damaged > 0) {
        return error_set(err, FACET_CORRUPT, "damaged files: %" PRIu64 " of %" PRIu64 " checked",
                         check.damaged, check.files);
    }
    output_note("no damage in %" PRIu64 " files", check.files);
    return FACET_OK;
}

static const struct cli_option backup_options[] = {
    {"keep", "N",
     "Then delete all but the newest N backups in DIR, and the archived log before them.",
     .pass = CLI_COUNT},
    {0},
};

static const struct cli_option restore_options[] = {
    {"data", "DIR", .help = "The data directory to make, which must be missing or empty."},
    {"id", "N", .help = "Which backup (default: the newest)."},
    {"until", "TIME",
     .help = "Also apply the archived log, up to this time or age. `latest` applies all of it."},
    {"same-store", .help =
                       "Keep the store's id, because this replaces a store that is lost. Clients "
                       "and its directory of backups then take it for that store."},
    {"list", .help = "List the backups instead."},
    {0},
};

const struct cli_command cli_backup_commands[] = {
    {"snapshot", "DIR",
     "Make a consistent copy of the store, for a second server to serve read-only. DIR must be "
     "missing or empty, and from another machine must lie inside the server's output_folder. On "
     "the file system of the data directory the copy shares its files, so it is quick and at first "
     "takes no space.",
     "facet snapshot /var/lib/facet-monday", .min_arguments = 1, .max_arguments = 1,
     .run = run_snapshot, .patient = true},
    {"backup", "DIR",
     "Add a backup of the whole store to DIR, on the server's machine. Reads and writes go on. "
     "Only files that no earlier backup in DIR holds are copied. DIR belongs to one store.",
     "facet backup /mnt/backups/facet --keep 14", backup_options, .min_arguments = 1,
     .max_arguments = 1, .run = run_backup, .patient = true},
    {"restore", "BACKUP --data DIR",
     "Make a new data directory from a backup, checking every file. Rows that were erased before "
     "the newest backup are erased in an older one too. If BACKUP is a server's archive, --until "
     "restores the store as it was at any time. It needs no server, and never overwrites anything.",
     "facet restore /mnt/backups/facet --data /var/lib/facet/data --same-store", restore_options,
     .min_arguments = 1, .max_arguments = 1, .run = run_restore, .local = true},
    {"check", "DIR",
     "Read every file of a data directory, a snapshot or a directory of backups, and name those "
     "that are damaged. It changes nothing. No server may be writing to DIR.",
     "facet check /var/lib/facet/data", .min_arguments = 1, .max_arguments = 1, .run = run_check,
     .local = true},
    {0},
};
