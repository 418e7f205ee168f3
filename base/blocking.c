#include "base/blocking.h"

#include <stddef.h>

static _Thread_local void (*thread_watcher)(void *context, bool blocked);
static _Thread_local void *thread_context;

void blocking_watch(void (*watcher)(void *context, bool blocked), void *context)
{
    thread_watcher = watcher;
    thread_context = context;
}

void blocking_tell(bool blocked)
{
    if (thread_watcher != NULL) {
        thread_watcher(thread_context, blocked);
    }
}
