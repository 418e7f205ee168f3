#include "apps/series/point.h"

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "profile/limits.h"

#include <utf8proc.h>

static bool parse_digits(struct facet_slice text, size_t most, int64_t *number)
{
    return text.size > 0 && text.size <= most && text.data[0] != '-' && text.data[0] != '+' &&
           number_parse_int(text, number);
}

enum facet_code series_parse_timestamp(struct facet_slice text, int64_t *time_ms,
                                       struct facet_error *err)
{
    static const int64_t fraction_ms[] = {0, 100, 10, 1};
    struct facet_slice whole, fraction;
    int64_t part = 0;
    bool split = slice_split(text, '.', &whole, &fraction);
    if (parse_digits(whole, 10, time_ms) && (!split || parse_digits(fraction, 3, &part))) {
        *time_ms = *time_ms * 1000 + part * fraction_ms[fraction.size];
        return FACET_OK;
    }
    if (parse_digits(text, 14, time_ms)) {
        return FACET_OK;
    }
    return error_set(err, FACET_INVALID,
                     "the timestamp '%s' is not seconds or milliseconds since 1970", SHOWN(text));
}

enum facet_code series_parse_value(struct facet_slice text, struct series_value *value,
                                   struct facet_error *err)
{
    *value = (struct series_value){0};
    value->is_real = !number_parse_int(text, &value->whole);
    if (value->is_real && !number_parse_float(text, &value->real)) {
        return error_set(err, FACET_INVALID,
                         "the value '%s' is not a number such as 42, -0.5 or 1.3e3", SHOWN(text));
    }
    return FACET_OK;
}

const struct series_tag *series_find_tag(const struct series_tag *tags, size_t count,
                                         struct facet_slice key)
{
    for (size_t i = 0; i < count; i++) {
        if (slice_equal(tags[i].key, key)) {
            return &tags[i];
        }
    }
    return NULL;
}

enum facet_code series_add_tag(struct series_point *point, struct series_tag tag,
                               struct facet_error *err)
{
    const struct series_tag *present = series_find_tag(point->tags, point->tag_count, tag.key);
    if (present != NULL) {
        return slice_equal(present->value, tag.value)
                   ? FACET_OK
                   : error_set(err, FACET_INVALID, "the tag '%s' has two values", SHOWN(tag.key));
    }
    if (point->tag_count == MAX_SERIES_TAGS) {
        return error_set(err, FACET_LIMIT, "too many tags; the limit max_series_tags is %d",
                         MAX_SERIES_TAGS);
    }
    point->tags[point->tag_count++] = tag;
    return FACET_OK;
}

/* Scripts such as Devanagari and Thai write their vowels as marks. */
static bool is_name_character(utf8proc_int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_MC) ||
           (code >= '0' && code <= '9') || code == '-' || code == '_' || code == '.' || code == '/';
}

static enum facet_code check_name(const char *what, struct facet_slice name,
                                  struct facet_error *err)
{
    if (name.size == 0) {
        return error_set(err, FACET_INVALID, "the %s is empty or missing", what);
    }
    CHECK(limit_check("a name's size", name.size, "max_key_bytes", MAX_KEY_BYTES, err));
    for (struct facet_slice rest = name; rest.size > 0;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)rest.data,
                                                 (utf8proc_ssize_t)rest.size, &code);
        if (size < 0 || !is_name_character(code)) {
            return error_set(err, FACET_INVALID,
                             "the %s '%s' has '%s'; a name holds only letters, digits and - _ . /",
                             what, SHOWN(name),
                             SHOWN(slice_make(rest.data, size < 0 ? 1 : (size_t)size)));
        }
        rest = slice_after(rest, (size_t)size);
    }
    return FACET_OK;
}

enum facet_code series_check_point(const struct series_point *point, struct facet_error *err)
{
    CHECK(check_name("metric", point->metric, err));
    if (point->tag_count == 0) {
        return error_set(err, FACET_INVALID, "a point needs a tag, such as host=web01");
    }
    for (size_t i = 0; i < point->tag_count; i++) {
        CHECK(check_name("tag key", point->tags[i].key, err));
        CHECK(check_name("tag value", point->tags[i].value, err));
    }
    if (point->time_ms < 0 || point->time_ms > SERIES_LAST_TIME_MS) {
        return error_set(err, FACET_INVALID, "the time %s is outside the years 1970 to 2106",
                         timestamp_format(point->time_ms).text);
    }
    return FACET_OK;
}

/* Empty at the end of the line. */
static struct facet_slice next_word(struct facet_slice *rest)
{
    struct facet_slice word = {rest->data, 0};
    while (rest->size > 0) {
        bool blank = rest->data[0] == ' ' || rest->data[0] == '\t';
        if (blank && word.size > 0) {
            break;
        }
        *rest = slice_after(*rest, 1);
        word = blank ? slice_make(rest->data, 0) : slice_make(word.data, word.size + 1);
    }
    return word;
}

static enum facet_code parse_words(struct facet_slice line, struct series_point *point,
                                   struct facet_error *err)
{
    *point = (struct series_point){.metric = next_word(&line)};
    struct facet_slice timestamp = next_word(&line), value = next_word(&line), word;
    if (value.size == 0) {
        return error_set(err, FACET_INVALID, "expected METRIC TIMESTAMP VALUE KEY=VALUE...");
    }
    CHECK(series_parse_timestamp(timestamp, &point->time_ms, err));
    CHECK(series_parse_value(value, &point->value, err));
    while ((word = next_word(&line)).size > 0) {
        struct series_tag tag;
        if (!slice_split(word, '=', &tag.key, &tag.value)) {
            return error_set(err, FACET_INVALID, "the tag '%s' is not KEY=VALUE", SHOWN(word));
        }
        CHECK(series_add_tag(point, tag, err));
    }
    return series_check_point(point, err);
}

enum facet_code series_parse_line(struct facet_slice line, struct series_point *point,
                                  struct facet_error *err)
{
    /* A metric may be called "put" too. Then the fourth word is a tag and not the value. */
    struct facet_slice after_put = line, rest, key;
    bool command = slice_is(next_word(&after_put), "put");
    rest = after_put;
    next_word(&rest);
    next_word(&rest);
    command = command && !slice_split(next_word(&rest), '=', &key, &rest);
    return parse_words(command ? after_put : line, point, err);
}
