/* The few types that clients, plugins and the server share. */
#ifndef FACET_TYPES_H
#define FACET_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FACET_VERSION "2.0.0"
#define FACET_API __attribute__((visibility("default")))

/* These numbers cross the wire, so they never change. */
enum facet_code {
    FACET_OK = 0,
    FACET_INVALID = 1,      /* The request is wrong; repeating it cannot help. */
    FACET_NOT_FOUND = 2,    /* No such table, family, index, job or method. */
    FACET_EXISTS = 3,       /* The name is taken. */
    FACET_LIMIT = 4,        /* Past a limit, which the message names. */
    FACET_CONFLICT = 5,     /* Something changed meanwhile; start again. */
    FACET_REFUSED = 6,      /* A hook vetoed the write, or the table is disabled. */
    FACET_READ_ONLY = 7,    /* The server or the table takes no writes. */
    FACET_BUSY = 8,         /* Nothing was done; try later. */
    FACET_TIMEOUT = 9,      /* No answer in time; a write may have been applied. */
    FACET_UNAVAILABLE = 10, /* No connection, or it broke; a write may have been applied. */
    FACET_IO = 11,          /* Storage failed; a write may have been applied. */
    FACET_CORRUPT = 12,     /* Stored data is damaged. */
    FACET_UNSUPPORTED = 13, /* Understood, but Facet does not do it. */
    FACET_DENIED = 14,      /* The caller may not do this. */
    FACET_CANCELLED = 15,   /* A job was stopped before its end. */
    FACET_GONE = 16,        /* A cursor points at data that is no longer kept. */
};

/* Filled in by a call that fails. Programs branch on the code; people read the message. */
struct facet_error {
    enum facet_code code;
    char message[1024];
};

/* Borrowed bytes, not terminated, which may hold zeros. */
struct facet_slice {
    const char *data;
    size_t size;
};

/* A value for one ? of a query or filter. Set `kind` and the member that it names. */
struct facet_arg {
    enum facet_arg_kind {
        FACET_ARG_TEXT,    /* `text`: any bytes. */
        FACET_ARG_INT,     /* `integer` */
        FACET_ARG_FLOAT,   /* `real` */
        FACET_ARG_LIST,    /* `items` and `count`, for IN ?. */
        FACET_ARG_UNTYPED, /* `text` as a person typed it: < and its like compare it as a number if
                              it is one. */
    } kind;
    struct facet_slice text;
    int64_t integer;
    double real;
    const struct facet_arg *items;
    size_t count;
};

/* A query such as "email = ?", and a value for each ? in it. NULL text matches every row. */
struct facet_query {
    const char *text;
    const struct facet_arg *args;
    size_t arg_count;
};

#endif
