/* Freezes one real engine: reads go on, whatever would change a file fails with FACET_IO, and any
 * number of stores can be opened on it and closed. */
#ifndef TESTS_SYSTEM_FUZZ_FROZEN_H
#define TESTS_SYSTEM_FUZZ_FROZEN_H

#include "profile/engine/engine.h"

/* Before the first space is opened. */
void frozen_prepare(struct engine *engine);

/* No other thread is using the engine. */
void frozen_freeze(void);
void frozen_thaw(void);

/* If set, it may replace each value that this thread reads. */
extern _Thread_local struct facet_slice (*frozen_damage)(struct facet_slice value);

#endif
