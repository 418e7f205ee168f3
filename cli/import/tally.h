/* The account of an import, on standard error: progress, each rejected line as it is found, and
 * at the end read = stored + skipped + rejected. */
#ifndef CLI_IMPORT_TALLY_H
#define CLI_IMPORT_TALLY_H

#include "base/buffer.h"

/* A line of a file, or an entry of a folder tree. */
struct import_origin {
    uint64_t line;
    const char *path; /* NULL for a line. */
};

enum import_fate {
    FATE_STORED,
    FATE_PARTLY_TOO_OLD, /* This and the next count as stored. */
    FATE_REPLACED,
    FATE_UNCHANGED, /* This and those below count as skipped. */
    FATE_TOO_OLD,
    FATE_NO_VALUE,
    FATE_NO_POINT,
    FATE_HEADER,
    FATE_LINK,
    FATE_STRAY,
    FATE_HIDDEN,
    FATE_REJECTED, /* Comes with its own reason. */
    FATE_COUNT,
};

struct tally_group {
    uint64_t count, unlisted, runs;
    uint64_t first_line, last_line; /* The run of lines that `origins` does not hold yet. */
    struct buffer origins;
};

/* The caller sets the first four and zeroes the rest. */
struct tally {
    const char *unit;  /* "line" or "file". */
    const char *piece; /* What is stored: "cell" or "point". */
    bool dry_run;
    int64_t started_us;

    uint64_t read, cells, cells_too_old;
    struct tally_group groups[FATE_COUNT];
    int64_t shown_us;
    bool progress_on_screen;
};

/* Call it in the order of the input. `reason` is for FATE_REJECTED. */
void tally_add(struct tally *tally, struct import_origin origin, enum import_fate fate,
               const char *reason);

/* Shows how much has been read, unless it did so a moment ago. */
void tally_show_progress(struct tally *tally, uint64_t uncounted);

void tally_print(struct tally *tally);
void tally_fini(struct tally *tally);

#endif
