#include "base/memory.h"

#include <stdio.h>
#include <string.h>

void *memory_require(void *block)
{
    if (block == NULL) {
        fputs("facet: out of memory\n", stderr);
        abort();
    }
    return block;
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_require(calloc(count == 0 ? 1 : count, size == 0 ? 1 : size));
}

void *memory_resize(void *block, size_t size)
{
    return memory_require(realloc(block, size == 0 ? 1 : size));
}

char *memory_copy_text(const char *text)
{
    return memory_require(strdup(text));
}
