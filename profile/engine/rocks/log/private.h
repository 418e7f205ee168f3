/* The operations of struct engine_log that log.c takes from the other files of this folder. */
#ifndef PROFILE_ENGINE_ROCKS_LOG_PRIVATE_H
#define PROFILE_ENGINE_ROCKS_LOG_PRIVATE_H

#include "profile/engine/rocks/db/private.h"

/* apply.c */
enum facet_code rocks_apply(struct engine *engine, const struct log_record *records, size_t count,
                            struct facet_error *err);
enum facet_code rocks_copy_in(struct engine *engine, struct facet_slice steps,
                              struct facet_error *err);

/* copy_out.c */
enum facet_code rocks_copy_out(struct engine *engine, struct buffer *cursor, size_t bytes,
                               struct buffer *steps, struct log_mark *at, struct facet_error *err);

/* trim.c */
enum facet_code rocks_trim_log(struct engine *engine, uint64_t position, uint64_t least_bytes,
                               uint64_t most_bytes, struct facet_error *err);
enum facet_code rocks_compact_log(struct engine *engine, struct facet_error *err);

/* own_files.c */
enum facet_code rocks_load_file(struct engine *engine, enum log_file file, struct buffer *content,
                                struct facet_error *err);
enum facet_code rocks_save_file(struct engine *engine, enum log_file file,
                                struct facet_slice content, struct facet_error *err);
enum facet_code rocks_sync_file(struct engine *engine, enum log_file file, struct facet_error *err);
bool rocks_has_set_aside(struct engine *engine);
enum facet_code rocks_drop_copy(struct engine *engine, struct facet_error *err);

static inline struct rocks_log_span rocks_log_span(struct rocks *rocks)
{
    pthread_mutex_lock(&rocks->log.span_lock);
    struct rocks_log_span span = rocks->log.span;
    pthread_mutex_unlock(&rocks->log.span_lock);
    return span;
}

#endif
