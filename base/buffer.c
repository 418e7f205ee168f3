#include "base/buffer.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_reserve(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->size + extra;
    if (buffer->data != NULL && needed <= buffer->capacity) {
        return;
    }
    size_t doubled = buffer->capacity < 128 ? 256 : 2 * buffer->capacity;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = memory_resize(buffer->data, buffer->capacity);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    buffer_reserve(buffer, size + 1);
    va_start(args, format);
    vsnprintf(buffer->data + buffer->size, size + 1, format, args);
    va_end(args);
    buffer->size += size;
}

const char *buffer_text(struct buffer *buffer)
{
    buffer_reserve(buffer, 1);
    buffer->data[buffer->size] = '\0';
    return buffer->data;
}

void buffer_fini(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
