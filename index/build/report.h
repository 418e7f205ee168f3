/* What a build or a verification found: counts, and the first few faults by name. */
#ifndef INDEX_BUILD_REPORT_H
#define INDEX_BUILD_REPORT_H

#include "facet_types.h"

#include <jansson.h>

enum {
    MAX_REPORT_EXAMPLES = 100 /* For each kind of problem. */
};

enum index_problem {
    INDEX_PROBLEM_UNPARSED,
    INDEX_PROBLEM_MISSING,
    INDEX_PROBLEM_EXTRA,
    INDEX_PROBLEM_STALE,
    INDEX_PROBLEM_KINDS,
};

/* Starts zeroed. */
struct index_report {
    uint64_t rows, entries, repaired;
    uint64_t problems[INDEX_PROBLEM_KINDS];
    json_t *examples;
};

/* A value with a NULL pointer is one that was too long to load. */
void index_report_problem(struct index_report *report, enum index_problem problem,
                          struct facet_slice row, struct facet_slice value);

/* Only a verification's has the problems other than unparsed values. */
json_t *index_report_json(const struct index_report *report, bool verification);

/* Takes up a build's report again. Accepts NULL for `json`. */
void index_report_resume(struct index_report *report, const json_t *json);

void index_report_fini(struct index_report *report);

#endif
