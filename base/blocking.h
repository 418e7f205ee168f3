/* Lets a pool of threads know when one of them waits long for another call, so that other work can
 * have its place meanwhile. */
#ifndef BASE_BLOCKING_H
#define BASE_BLOCKING_H

#include <stdbool.h>

/* For the pool, on each of its threads. */
void blocking_watch(void (*watcher)(void *context, bool blocked), void *context);

/* With true before such a wait, and with false after it. */
void blocking_tell(bool blocked);

#endif
