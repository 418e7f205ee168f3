#include "cli/job.h"

#include "base/clock.h"
#include "cli/output.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_POLL_US = 1000,
    LONGEST_POLL_US = 100000,
    TERMINAL_PROGRESS_US = 200000,
    LOGGED_PROGRESS_US = 5000000,
};

struct progress {
    bool terminal, on_screen;
    int64_t shown_us;
};

static void clear_progress(struct progress *progress)
{
    if (progress->on_screen) {
        fputs("\r\033[K", stderr);
        progress->on_screen = false;
    }
}

static void show_progress(struct progress *progress, const msgpack_object *status)
{
    int64_t now_us = clock_steady_us();
    if (now_us - progress->shown_us <
        (progress->terminal ? TERMINAL_PROGRESS_US : LOGGED_PROGRESS_US)) {
        return;
    }
    clear_progress(progress);
    fprintf(stderr, "Job %" PRId64 ": %" PRId64 " of about %" PRId64 " rows",
            wire_get_int(status, "job", 0), wire_get_int(status, "done", 0),
            wire_get_int(status, "total", 0));
    double seconds_left = wire_as_float(wire_member(status, "seconds_left"), -1);
    if (seconds_left >= 0) {
        fprintf(stderr, ", %.0f s left", ceil(seconds_left));
    }
    fputs(progress->terminal ? "" : "\n", stderr);
    progress->on_screen = progress->terminal;
    progress->shown_us = now_us;
}

/* Fails if the job did. */
static enum facet_code await_end(struct cli *cli, int64_t job, const msgpack_object **status,
                                 struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct progress progress = {.terminal = isatty(STDERR_FILENO), .shown_us = clock_steady_us()};
    struct wire_list params = cli_params(cli);
    wire_int(wire_key(&params, "job"), job);
    for (useconds_t nap_us = FIRST_POLL_US;; nap_us += nap_us < LONGEST_POLL_US ? nap_us / 2 : 0) {
        const msgpack_object *result = NULL;
        TRY(cli_call(cli, "jobs", &params, &result, err));
        msgpack_object_array jobs = wire_get_array(result, "jobs");
        *status = jobs.size > 0 ? jobs.ptr : NULL;
        if (!slice_is(wire_get_bytes(*status, "state"), "running")) {
            break;
        }
        show_progress(&progress, *status);
        usleep(nap_us);
        TRY(output_check(err));
    }
out:
    clear_progress(&progress);
    if (rc != FACET_OK) {
        error_wrap(err, "job %" PRId64 " may still be running (see 'facet job list')", job);
        return rc;
    }
    const msgpack_object *error = wire_member(*status, "error");
    if (error == NULL) {
        return FACET_OK;
    }
    struct facet_slice message = wire_get_bytes(error, "message");
    enum facet_code code = (enum facet_code)wire_get_int(error, "code", FACET_IO);
    return error_set(err, code, "%.*s", (int)message.size, message.data);
}

enum facet_code cli_job_wait(struct cli *cli, int64_t job, const msgpack_object **report,
                             struct facet_error *err)
{
    const msgpack_object *status = NULL;
    CHECK(await_end(cli, job, &status, err));
    *report = wire_member(status, "report");
    return FACET_OK;
}

void cli_job_note_unparsed(const msgpack_object *report)
{
    int64_t unparsed = wire_get_int(report, "unparsed", 0), named = 0;
    if (unparsed > 0) {
        output_note("Values left out because they do not fit the index: %" PRId64, unparsed);
    }
    msgpack_object_array examples = wire_get_array(report, "examples");
    for (uint32_t i = 0; i < examples.size; i++) {
        struct facet_slice row = wire_get_bytes(&examples.ptr[i], "row");
        struct facet_slice value = wire_get_bytes(&examples.ptr[i], "value");
        if (slice_is(wire_get_bytes(&examples.ptr[i], "problem"), "unparsed")) {
            output_note("  row '%.*s': '%.*s'", (int)row.size, row.data, (int)value.size,
                        value.data);
            named++;
        }
    }
    if (named < unparsed) {
        output_note("  and %" PRId64 " more", unparsed - named);
    }
}

enum facet_code cli_job_wait_for_index(struct cli *cli, int64_t job, struct facet_error *err)
{
    const msgpack_object *status = NULL;
    CHECK(await_end(cli, job, &status, err));
    const msgpack_object *report = wire_member(status, "report");
    struct facet_slice name = wire_get_bytes(status, "name");
    if (wire_get_int(report, "rows", 0) == 0) {
        output_note("Index '%.*s' is ready", (int)name.size, name.data);
    } else {
        output_note("Index '%.*s' is ready: rows %" PRId64 ", entries %" PRId64, (int)name.size,
                    name.data, wire_get_int(report, "rows", 0), wire_get_int(report, "entries", 0));
    }
    cli_job_note_unparsed(report);
    return FACET_OK;
}
