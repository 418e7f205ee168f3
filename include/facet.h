/* libfacet: the C client. docs/reference/c-client.md has an example.
 *
 * Arguments are borrowed until the call returns. A call that fails returns the code and fills
 * `err`. A write that may have been applied is never sent again: after FACET_TIMEOUT,
 * FACET_UNAVAILABLE or FACET_IO its fate is unknown. A client whose connection broke makes a new
 * one at its next call. Given several servers, it goes on to the next where that is safe. */
#ifndef FACET_H
#define FACET_H

#include "facet_types.h"

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FACET_DEFAULT_URL "tcp://127.0.0.1:7420"

/* Serves one thread at a time, and starts none of its own. */
struct facet_client;

/* Zeroed fields take their defaults. */
struct facet_options {
    const char *url;     /* Or several, with commas. FACET_URL, or else FACET_DEFAULT_URL. */
    int64_t timeout_ms;  /* For one request; 30 seconds. Negative: wait for ever. */
    const char *token;   /* FACET_TOKEN, or else none. */
    const char *ca_file; /* Whom to trust for tls+tcp://: FACET_CA_FILE, or else the system's. */
};

/* Connects, and fails at once if nothing listens. `options` may be NULL. */
FACET_API enum facet_code facet_open(const struct facet_options *options,
                                     struct facet_client **client, struct facet_error *err);

/* Accepts NULL. */
FACET_API void facet_close(struct facet_client *client);

/* Calls any method. `params` is a msgpack map, or empty for none; *result is a msgpack map,
 * valid until the client's next call. */
FACET_API enum facet_code facet_call(struct facet_client *client, const char *method,
                                     struct facet_slice params, struct facet_slice *result,
                                     struct facet_error *err);

/* Keys, columns and values are any bytes. This makes them from a C string. */
static inline struct facet_slice facet_text(const char *text)
{
    struct facet_slice bytes = {text, strlen(text)};
    return bytes;
}

/* Writing. A column is "family:qualifier", and times are milliseconds since 1970. */

/* Adds a version at a time that the server picks. */
FACET_API enum facet_code facet_put(struct facet_client *client, const char *table,
                                    struct facet_slice row, struct facet_slice column,
                                    struct facet_slice value, struct facet_error *err);
FACET_API enum facet_code facet_put_at(struct facet_client *client, const char *table,
                                       struct facet_slice row, struct facet_slice column,
                                       struct facet_slice value, int64_t time,
                                       struct facet_error *err);

/* Removes every version of a column or of a family, or with an empty `column` the row. */
FACET_API enum facet_code facet_delete(struct facet_client *client, const char *table,
                                       struct facet_slice row, struct facet_slice column,
                                       struct facet_error *err);

/* Adds to a counter in decimal text, which starts at 0. `value` gets the sum, and may be NULL. */
FACET_API enum facet_code facet_increment(struct facet_client *client, const char *table,
                                          struct facet_slice row, struct facet_slice column,
                                          int64_t by, int64_t *value, struct facet_error *err);

/* Reading. These fetch page after page and give each item to a callback, which returns false to
 * stop early. The item is valid until the callback returns. The callback may use the client. */

struct facet_cell {
    struct facet_slice row, column, value;
    int64_t time;
};

typedef bool (*facet_cell_callback)(void *context, const struct facet_cell *cell);
typedef bool (*facet_key_callback)(void *context, struct facet_slice row);

/* Which cells to read. NULL or zeroed: the current version of every column. */
struct facet_select {
    const struct facet_slice *columns; /* Families and columns. */
    size_t column_count;
    const struct facet_slice *prefixes; /* Columns that start so, such as "bhvr:tag/". */
    size_t prefix_count;
    const int64_t *since, *until; /* Times in [since, until); NULL for no bound. */
    int64_t versions;             /* The most for one column. Not for history. */
    bool strict; /* FACET_CONFLICT if a row changes between its pages. Not for history. */
};

/* Which rows to scan. NULL or zeroed: all. */
struct facet_range {
    struct facet_slice start, stop, prefix; /* From `start`, up to but not including `stop`. */
    bool reverse;                           /* Then `start` is the high key. */
    int64_t limit;                          /* Rows. */
};

/* A missing row is no error: it has no cells. */
FACET_API enum facet_code facet_get(struct facet_client *client, const char *table,
                                    struct facet_slice row, const struct facet_select *select,
                                    facet_cell_callback each, void *context,
                                    struct facet_error *err);

FACET_API enum facet_code facet_scan(struct facet_client *client, const char *table,
                                     const struct facet_range *range,
                                     const struct facet_select *select, facet_cell_callback each,
                                     void *context, struct facet_error *err);

/* Every version of the selected columns, newest first. */
FACET_API enum facet_code facet_history(struct facet_client *client, const char *table,
                                        struct facet_slice row, const struct facet_select *select,
                                        facet_cell_callback each, void *context,
                                        struct facet_error *err);

/* "The next 20". Set `limit`, start with `resume` NULL, and call again with the same page until
 * `resume` is NULL again. A call replaces `resume`, unless it fails or its callback stops it; to
 * leave off earlier, free() it. */
struct facet_page {
    int64_t limit; /* Cells of a history, or rows. */
    char *resume;  /* Plain text, which may be stored or put in a URL. */
};

FACET_API enum facet_code facet_history_page(struct facet_client *client, const char *table,
                                             struct facet_slice row,
                                             const struct facet_select *select,
                                             struct facet_page *page, facet_cell_callback each,
                                             void *context, struct facet_error *err);

/* The page's limit takes the place of the range's. */
FACET_API enum facet_code facet_scan_page(struct facet_client *client, const char *table,
                                          const struct facet_range *range,
                                          const struct facet_select *select,
                                          struct facet_page *page, facet_cell_callback each,
                                          void *context, struct facet_error *err);

/* The rows that match a query such as "tag = 'rock' AND age < 25". */
FACET_API enum facet_code facet_find(struct facet_client *client, const char *table,
                                     const char *query, facet_key_callback each, void *context,
                                     struct facet_error *err);

/* With a NULL query, all rows. */
FACET_API enum facet_code facet_count(struct facet_client *client, const char *table,
                                      const char *query, int64_t *count, struct facet_error *err);

/* As facet_count and facet_find, with a value for each ? of the query. Use these wherever a value
 * comes from outside the program. `page` may be NULL, for all rows. */
FACET_API enum facet_code facet_count_with(struct facet_client *client, const char *table,
                                           const struct facet_query *query, int64_t *count,
                                           struct facet_error *err);
FACET_API enum facet_code facet_find_with(struct facet_client *client, const char *table,
                                          const struct facet_query *query, struct facet_page *page,
                                          facet_key_callback each, void *context,
                                          struct facet_error *err);

#ifdef __cplusplus
}
#endif

#endif
