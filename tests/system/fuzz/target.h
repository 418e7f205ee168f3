/* A fuzz target gives one input to a parser, lets the real code behind it act on the outcome, and
 * aborts if an answer is malformed. libFuzzer runs the targets from main.c, and fuzz_test.c runs
 * each on its seeds. */
#ifndef TESTS_SYSTEM_FUZZ_TARGET_H
#define TESTS_SYSTEM_FUZZ_TARGET_H

#include "base/buffer.h"

typedef void (*fuzz_sink)(struct facet_slice input);

struct fuzz_target {
    const char *name;
    /* Needs the site to be open. Returns whether the input got past the parser. */
    bool (*run)(struct facet_slice input);
    /* Makes inputs of one entry of seeds/NAME.txt. NULL if the entry is the input. */
    void (*sow)(struct facet_slice entry, fuzz_sink sink);
};

extern const struct fuzz_target fuzz_rpc, fuzz_http, fuzz_thrift, fuzz_shell, fuzz_query,
    fuzz_filter, fuzz_import, fuzz_stored, fuzz_page, fuzz_log;

/* NULL past the last. */
const struct fuzz_target *fuzz_target_at(size_t position);

void fuzz_seeds(const struct fuzz_target *target, fuzz_sink sink);

/* Reads tests/system/fuzz/seeds/NAME.txt. An entry is a line and the indented lines below it,
 * without their indent and with \xHH decoded. A line that starts with # is a comment. */
void fuzz_entries(const char *name, fuzz_sink sink);

/* An assertion that no build switches off. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *what, const char *file, int line);

/* Yields whether `code` is FACET_OK. A failure must have a message that is safe to print. */
bool fuzz_succeeded(enum facet_code code, const struct facet_error *err);

#endif
