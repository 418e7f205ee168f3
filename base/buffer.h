/* A growing run of bytes. Starts zeroed; set `size` to 0 to reuse it. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/slice.h"

struct buffer {
    char *data;
    size_t size, capacity;
};

/* Makes room for `extra` more bytes, which may move `data`. */
void buffer_reserve(struct buffer *buffer, size_t extra);

/* Adds `size` unset bytes and returns the first. */
static inline char *buffer_extend(struct buffer *buffer, size_t size)
{
    if (buffer->data == NULL || buffer->capacity - buffer->size < size) {
        buffer_reserve(buffer, size);
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void buffer_add(struct buffer *buffer, struct facet_slice bytes)
{
    if (bytes.size > 0) {
        memcpy(buffer_extend(buffer, bytes.size), bytes.data, bytes.size);
    }
}

static inline void buffer_add_byte(struct buffer *buffer, unsigned byte)
{
    *buffer_extend(buffer, 1) = (char)byte;
}

static inline void buffer_set(struct buffer *buffer, struct facet_slice bytes)
{
    buffer->size = 0;
    buffer_add(buffer, bytes);
}

static inline struct facet_slice buffer_slice(const struct buffer *buffer)
{
    return buffer->data == NULL ? SLICE_EMPTY : slice_make(buffer->data, buffer->size);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The content as a C string, valid until the buffer changes. */
const char *buffer_text(struct buffer *buffer);

void buffer_fini(struct buffer *buffer);

#endif
