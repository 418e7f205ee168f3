/* Reading RocksDB's journals: its write-ahead logs and its manifest. RocksDB itself takes damage in
 * one for the place where a crash ended it, and silently drops all that follows. */
#ifndef PROFILE_ENGINE_ROCKS_JOURNAL_H
#define PROFILE_ENGINE_ROCKS_JOURNAL_H

#include "facet_types.h"

/* Gives each whole record to `take`, unless that is NULL. FACET_CORRUPT, with the place, for
 * damage. An end that a crash left unfinished is none. */
enum facet_code journal_read(const char *path, void (*take)(void *context, struct facet_slice),
                             void *context, struct facet_error *err);

/* A table file or a blob file, as a record of the manifest brings it in. */
struct journal_file {
    uint64_t number;
    const char *extension;
    uint32_t crc32c;
};

/* Takes the next such file that has a checksum off the front of a record. False at its end. */
bool journal_next_file(struct facet_slice *record, struct journal_file *file);

#endif
