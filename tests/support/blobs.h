/* Large values that do not compress and can be made again from a seed. */
#ifndef TESTS_SUPPORT_BLOBS_H
#define TESTS_SUPPORT_BLOBS_H

#include "base/arena.h"

enum {
    FACE_BYTES = 3200
};

struct facet_slice blob_bytes(struct arena *arena, uint64_t seed, size_t size);

#endif
