/* Following a job that runs on the server. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "cli/command.h"

// clang-format off
#define CLI_RATE_OPTION \
    {"rate", "ROWS", "The most rows a second; 100000 by default, and 0 for no limit.", \
     .pass = CLI_RATE}
// clang-format on

/* Shows progress on standard error until the job ends, and fails if the job did. *report is valid
 * until the next call. */
enum facet_code cli_job_wait(struct cli *cli, int64_t job, const msgpack_object **report,
                             struct facet_error *err);

/* Waits for the job that `create_index` or `rebuild_index` started, and prints its report. */
enum facet_code cli_job_wait_for_index(struct cli *cli, int64_t job, struct facet_error *err);

/* Names on standard error the values that a report says could not be indexed. */
void cli_job_note_unparsed(const msgpack_object *report);

#endif
