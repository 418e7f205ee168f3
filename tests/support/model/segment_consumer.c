#include "tests/support/model/segment_consumer.h"

#include "base/digest.h"

#include <inttypes.h>

struct reading {
    struct consumer *consumer;
    enum rule_name name;
    struct buffer *heard;
};

static enum facet_code hear(struct feed_page *page, const struct feed_record *record,
                            struct facet_error *err)
{
    (void)err;
    const struct reading *reading = page->context;
    struct consumer *consumer = reading->consumer;
    for (size_t i = 0; i < USERS; i++) {
        struct key_digest digest;
        if (record->row.size == 0) {
            memcpy(&digest, record->changes.data, sizeof(digest));
            digest_key(&digest, slice_of(user_keys[i]));
            consumer->members[i] &= memcmp(&digest, record->changes.data, sizeof(digest)) != 0;
        } else if (slice_is(record->row, user_keys[i])) {
            struct segment_change change = segments_change_in(record);
            RULE_EXPECT(change.enters != consumer->members[i], reading->name, i);
            consumer->members[i] = change.enters;
            consumer->changes++;
            buffer_format(&reading->heard[i], " %" PRId64, change.time);
        }
    }
    return FACET_OK;
}

void consumer_read(struct consumer *consumer, enum rule_name name, struct buffer heard[USERS])
{
    struct facet_error err;
    struct feed_page page = {segments_find_stream,
                             slice_of(rule_segment(name)),
                             slice_of(consumer->cursor.text),
                             .oldest = true,
                             .records = 1,
                             .bytes = 1,
                             .emit = hear,
                             .context = &(struct reading){consumer, name, heard}};
    struct profile_view view;
    struct feed stream;
    profile_view_open(fx.db, &view);
    ck_ok(segments_find_stream(segment_set_in(&view, SLICE("users"))->table, page.name, &stream,
                               &err));
    ck_ok(feed_read_in(&view, &stream, &page, &err));
    profile_view_close(&view);
    consumer->cursor = page.next;
}
