/* A bare engine that takes writes, for the targets below the store. It is empty between inputs. */
#ifndef TESTS_SYSTEM_FUZZ_SCRATCH_H
#define TESTS_SYSTEM_FUZZ_SCRATCH_H

#include "profile/engine/engine.h"

struct scratch {
    struct engine *engine;
    struct engine_space *spaces[ENGINE_STREAMS + 1]; /* By layout. Each one's id is 1 more. */
};

extern struct scratch scratch;

void scratch_open(const char *directory);
void scratch_close(void);

/* Whether every space could be read to its end. */
bool scratch_read_all(void);
void scratch_clear(void);

#endif
