#include "tests/support/store/segments.h"

#include <inttypes.h>

enum facet_code segment_fixture_try(const char *table, const char *name, const char *query,
                                    struct facet_error *err)
{
    struct segment_spec spec = {slice_of(table), slice_of(name), slice_of(query),
                                .retention_seconds = FEED_RETENTION_UNSAID};
    return segments_define(fx.store->segments, &spec, err);
}

void segment_fixture_catch_up(void)
{
    struct facet_error err;
    ck_ok(segments_catch_up(fx.store->segments, &err));
}

void segment_fixture_define(const char *table, const char *name, const char *query)
{
    struct facet_error err;
    ck_ok(segment_fixture_try(table, name, query, &err));
    segment_fixture_catch_up();
}

static const char *keep(struct buffer *text)
{
    const char *kept = test_format("%s", buffer_text(text) + (text->size > 0));
    buffer_fini(text);
    return kept;
}

static void list_name(void *text, const struct segment *segment)
{
    buffer_format(text, " %s", segment->name.data);
}

const char *segment_fixture_of(const char *table, const char *row)
{
    struct facet_error err;
    struct buffer text = {0};
    struct profile_view view;
    const struct profile_table *found = NULL;
    profile_view_open(fx.db, &view);
    ck_ok(profile_view_table(&view, slice_of(table), &found, &err));
    ck_ok(segments_of_row(&view, found, slice_of(row), list_name, &text, &err));
    profile_view_close(&view);
    return keep(&text);
}

static enum facet_code list_record(struct feed_page *page, const struct feed_record *record,
                                   struct facet_error *err)
{
    (void)err;
    if (record->row.size == 0) {
        buffer_format(page->context, " ?");
        return FACET_OK;
    }
    struct segment_change change = segments_change_in(record);
    buffer_format(page->context, " %c%.*s@%" PRId64, change.enters ? '+' : '-',
                  (int)record->row.size, record->row.data, change.time - FIXTURE_START_MS);
    return FACET_OK;
}

const char *segment_fixture_stream(const char *table, const char *name)
{
    struct facet_error err;
    struct buffer text = {0};
    struct feed_page page = {segments_find_stream, slice_of(name), .oldest = true,
                             .records = 1,         .bytes = 1,     .emit = list_record,
                             .context = &text};
    ck_ok(feed_read(fx.db, slice_of(table), &page, &err));
    return keep(&text);
}

void segment_fixture_name_tags(const char *table)
{
    fixture_create("tags", "info");
    query_fixture_index(table, "tag", "a:tag/", INDEX_TEXT);
    fixture_put("tags", "_catalogue", test_format("info:use/%s", table), "tag");
    fixture_put("tags", "73", "info:name", "rock");
}
