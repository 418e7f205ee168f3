/* Thrift's binary protocol, for a server or a client. It knows no service and no socket.
 *
 *     message   80 01 00 kind, name (string), sequence (i32), body (struct)
 *     struct    for each field: type (1 byte), id (2), value; then a zero byte
 *     string    size (4), bytes
 *     list      type of the items (1), count (4), items; a set is the same
 *     map       type of the keys (1), of the values (1), count (4), keys and values in turn
 *
 * Numbers are big-endian. The framed transport puts the size (4) before each message. */
#ifndef BASE_THRIFT_THRIFT_H
#define BASE_THRIFT_THRIFT_H

#include "base/buffer.h"

enum thrift_type {
    THRIFT_NONE = 0,
    THRIFT_BOOL = 2,
    THRIFT_BYTE = 3,
    THRIFT_DOUBLE = 4,
    THRIFT_I16 = 6,
    THRIFT_I32 = 8,
    THRIFT_I64 = 10,
    THRIFT_STRING = 11,
    THRIFT_STRUCT = 12,
    THRIFT_MAP = 13,
    THRIFT_SET = 14,
    THRIFT_LIST = 15,
};

/* The size of a bool or a number; 0 for the other types. */
size_t thrift_fixed_size(enum thrift_type type);

enum thrift_kind {
    THRIFT_CALL = 1,
    THRIFT_REPLY = 2,
    THRIFT_EXCEPTION = 3,
};

struct thrift_header {
    bool framed;
    enum thrift_kind kind;
    struct facet_slice name;
    int32_t sequence;
};

/* Writing. A message, like a struct, is its fields and then its end. */

void thrift_begin_message(struct buffer *out,
                          const struct thrift_header *header); /* Clears `out`. */
void thrift_end_message(struct buffer *out, const struct thrift_header *header);

/* Returns where to write the value. */
struct buffer *thrift_field(struct buffer *out, int id, enum thrift_type type);
void thrift_end_struct(struct buffer *out);

void thrift_number(struct buffer *out, enum thrift_type type, int64_t value); /* Or a bool. */
void thrift_string(struct buffer *out, struct facet_slice bytes);
void thrift_number_field(struct buffer *out, int id, enum thrift_type type, int64_t value);
void thrift_string_field(struct buffer *out, int id, struct facet_slice bytes);

/* A list or map whose length is known only at its end. */
struct thrift_list {
    struct buffer *out;
    size_t count_at;
    uint32_t count;
};

struct thrift_list thrift_open_list(struct buffer *out, enum thrift_type items);
struct thrift_list thrift_open_map(struct buffer *out, enum thrift_type keys,
                                   enum thrift_type values);

/* Counts one more item, or key and value, and returns where to write it. */
struct buffer *thrift_item(struct thrift_list *list);

/* Reading. Values point into the message, so nothing is allocated. */

/* Zeroed, it is absent. */
struct thrift_value {
    enum thrift_type type;
    struct facet_slice encoded;
};

struct thrift_message {
    struct thrift_header header;
    struct thrift_value body;
    size_t size;  /* With its frame. */
    bool compact; /* After a failure: the peer speaks the compact protocol. */
};

/* Without a frame, only walking a message shows where it ends, so reading pulls bytes as it goes.
 */
struct thrift_source {
    struct buffer *bytes; /* From the start of the message, and perhaps past its end. */
    /* Adds at least one byte, or fails. NULL if there are no more. */
    enum facet_code (*fill)(void *context, struct facet_error *err);
    void *context;
    size_t max_bytes;
    const char *max_bytes_name; /* For the refusal. */
};

enum {
    MAX_THRIFT_NESTING = 16
};

/* Reads one message, framed or not, and checks all of it. A declared length is refused at once if
 * it cannot fit. After a failure the header holds what was read of it, and the stream is lost. */
enum facet_code thrift_read_message(const struct thrift_source *source,
                                    struct thrift_message *message, struct facet_error *err);

/* Zero, or empty, for a value of another type. */
int64_t thrift_as_number(struct thrift_value value);
struct facet_slice thrift_as_string(struct thrift_value value);

/* Walks a struct's fields, a list's items, or a map's keys and values in turn. */
struct thrift_walk {
    struct facet_slice rest;
    bool in_struct;
    enum thrift_type types[2]; /* Of the next item and the one after. */
    size_t left;               /* Items. */
    int id;                    /* Of the field read last. */
};

struct thrift_walk thrift_walk(struct thrift_value container);
bool thrift_next(struct thrift_walk *walk, struct thrift_value *value);

/* A struct's field, or an absent value. */
struct thrift_value thrift_member(struct thrift_value container, int id);

#endif
