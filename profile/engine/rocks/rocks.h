/* The engine that keeps everything in one RocksDB database on local disk. */
#ifndef PROFILE_ENGINE_ROCKS_ROCKS_H
#define PROFILE_ENGINE_ROCKS_ROCKS_H

#include "profile/engine/engine.h"

struct rocks_options {
    const char *directory; /* Created if missing. */
    size_t memory_bytes;   /* Caches and memtables together, however many spaces there are. */
    bool read_only;
};

/* Refuses a directory that is in use, holds other files, or has a newer format. */
enum facet_code rocks_open(const struct rocks_options *options, struct engine **engine,
                           struct facet_error *err);

#endif
