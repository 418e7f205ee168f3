/* Allocation that ends the process rather than fail. Limits bound what a request may ask for, so
 * running out means the machine is out; a crash loses nothing that was acknowledged. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdlib.h>

void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *block, size_t size) __attribute__((returns_nonnull));
char *memory_copy_text(const char *text) __attribute__((returns_nonnull));

/* For what a library allocated: returns `block` unless it is NULL. */
void *memory_require(void *block) __attribute__((returns_nonnull));

#endif
