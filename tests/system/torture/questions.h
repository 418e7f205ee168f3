/* A table whose every answer is known, for reads that fail. */
#ifndef TESTS_SYSTEM_TORTURE_QUESTIONS_H
#define TESTS_SYSTEM_TORTURE_QUESTIONS_H

#include <stdbool.h>
#include <stddef.h>

enum {
    QUESTION_COUNT = 6, /* Scans, counts and the index's verification. */
    UPKEEP_COUNT = 2,   /* Numbered after those: a rebuild and a compaction. */
};

void questions_load(void);

/* Changes no answer, but leaves newer files above the others, with a deleted range, and a
 * deleted row whose key is `secret`. */
void questions_rewrite_some(const char *secret);

/* False if it failed for a read error; `server.pid` is 0 if that ended the server. Any other
 * failure, or a wrong answer, fails the test. */
bool question_ask(size_t number, const char *occasion);

#endif
