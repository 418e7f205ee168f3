#include "cli/input/times.h"

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cli/input/lines.h"

#include <math.h>
#include <time.h>

static const char *const date_formats[] = {
    "%Y-%m-%d",      "%Y/%m/%d",       "%Y.%m.%d",           "%Y年%m月%d日",      "%d %b %Y",
    "%d-%b-%Y",      "%d/%b/%Y",       "%b %d, %Y",          "%b %d %Y",          "%a, %d %b %Y",
    "%a, %b %d, %Y", "%a %b %d %T %Y", "%a %b %d %T UTC %Y", "%a %b %d %T %z %Y", "%Y%m%dT%H%M%S%z",
    "%Y%m%dT%H%M%S", "%Y年%m月%d日%T", "%Y年%m月%d日%R",
};

/* Day first, then month first. */
static const char *const rival_formats[][2] = {
    {"%d/%m/%Y", "%m/%d/%Y"},
    {"%d.%m.%Y", "%m.%d.%Y"},
    {"%d-%m-%Y", "%m-%d-%Y"},
};

enum facet_code time_style_init(struct time_style *style, const char *unit, const char *format,
                                struct facet_error *err)
{
    *style = (struct time_style){.format = format};
    if (unit == NULL) {
        return FACET_OK;
    }
    if (strcmp(unit, "s") != 0 && strcmp(unit, "ms") != 0) {
        return error_set(err, FACET_INVALID, "--time-unit is s or ms, not '%s'",
                         SHOWN(slice_of(unit)));
    }
    style->unit_ms = strcmp(unit, "s") == 0 ? 1000 : 1;
    return FACET_OK;
}

static bool take_twelve_hour_time(const char *text, struct tm *fields)
{
    static const char *const formats[] = {"%I:%M:%S %p", "%I:%M %p"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct tm tried = *fields;
        const char *rest = strptime(text, formats[i], &tried);
        if (rest != NULL && *rest == '\0') {
            *fields = tried;
            return true;
        }
    }
    return false;
}

/* Respells the date as ISO 8601, whose parser knows fractions, zones and the days that exist. */
static bool parse_with(const char *format, const char *text, int64_t *time_ms)
{
    struct tm fields = {.tm_mday = 1, .tm_year = -1900};
    const char *rest = strptime(text, format, &fields);
    /* %Y also matches the 01 of 01/02/03. */
    if (rest == NULL || fields.tm_year + 1900 < 1000) {
        return false;
    }
    size_t gap = strspn(rest, " ,T:");
    char iso[160];
    size_t size = strftime(iso, sizeof(iso), "%F", &fields);
    if (*rest == '\0' || (gap > 0 && take_twelve_hour_time(rest + gap, &fields))) {
        strftime(iso + size, sizeof(iso) - size, " %T", &fields);
    } else if (gap > 0) {
        snprintf(iso + size, sizeof(iso) - size, " %s", rest + gap);
    } else {
        return false;
    }
    if (!timestamp_parse_iso(slice_of(iso), time_ms)) {
        return false;
    }
    *time_ms -= fields.tm_gmtoff * 1000;
    return true;
}

static enum facet_code parse_date(const char *text, int64_t *time_ms, struct facet_error *err)
{
    for (size_t i = 0; i < COUNT_OF(date_formats); i++) {
        if (parse_with(date_formats[i], text, time_ms)) {
            return FACET_OK;
        }
    }
    for (size_t i = 0; i < COUNT_OF(rival_formats); i++) {
        int64_t day_first_ms = 0, month_first_ms = 0;
        bool day_first = parse_with(rival_formats[i][0], text, &day_first_ms);
        bool month_first = parse_with(rival_formats[i][1], text, &month_first_ms);
        if (day_first && month_first && day_first_ms != month_first_ms) {
            return error_set(err, FACET_INVALID,
                             "the date '%s' is ambiguous; add --time-format '%s' if the day comes "
                             "first, or '%s' if the month does",
                             SHOWN(slice_of(text)), rival_formats[i][0], rival_formats[i][1]);
        }
        if (day_first || month_first) {
            *time_ms = day_first ? day_first_ms : month_first_ms;
            return FACET_OK;
        }
    }
    return FACET_NOT_FOUND;
}

static enum facet_code parse_whole(const struct time_style *style, int64_t number, int64_t *time_ms,
                                   struct facet_error *err)
{
    /* As milliseconds these are the spring of 1970, and the years after 2286. */
    bool seconds = number >= 1000000000 && number < 10000000000;
    if (style->unit_ms == 0 && (seconds || number >= 10000000000000)) {
        return error_set(err, FACET_INVALID,
                         "as milliseconds the time %lld is %s; say which it is with --time-unit s, "
                         "--time-unit ms or --time-format",
                         (long long)number, timestamp_format(number).text);
    }
    if (__builtin_mul_overflow(number, style->unit_ms == 0 ? 1 : style->unit_ms, time_ms)) {
        return error_set(err, FACET_INVALID, "the time %lld is out of range", (long long)number);
    }
    return FACET_OK;
}

/* FACET_NOT_FOUND, with `err` untouched, if it is no time at all. */
static enum facet_code parse(const struct time_style *style, struct facet_slice text,
                             int64_t *time_ms, struct facet_error *err)
{
    int64_t whole = 0;
    double real = 0;
    if (style->format == NULL && number_parse_int(text, &whole)) {
        return parse_whole(style, whole, time_ms, err);
    }
    if (style->unit_ms != 0 && number_parse_float(text, &real) && fabs(real) < 9e15) {
        *time_ms = llround(real * (double)style->unit_ms);
        return FACET_OK;
    }
    char copy[128] = {0};
    if (text.size >= sizeof(copy) || memchr(text.data, '\0', text.size) != NULL) {
        return FACET_NOT_FOUND;
    }
    memcpy(copy, text.data, text.size);
    if (style->format != NULL && parse_with(style->format, copy, time_ms)) {
        return FACET_OK;
    }
    char *zone = copy + (text.size > 4 ? text.size - 4 : 0);
    if (strcmp(zone, " UTC") == 0 || strcmp(zone, " GMT") == 0) {
        *zone = '\0';
    }
    if (style->format != NULL) {
        return parse_with(style->format, copy, time_ms) ? FACET_OK : FACET_NOT_FOUND;
    }
    return timestamp_parse_iso(slice_of(copy), time_ms) ? FACET_OK : parse_date(copy, time_ms, err);
}

enum facet_code time_style_parse(const struct time_style *style, struct facet_slice text,
                                 int64_t *time_ms, struct facet_error *err)
{
    text = line_trim(text);
    if (text.size == 0) {
        return error_set(err, FACET_INVALID, "the time is empty");
    }
    enum facet_code rc = parse(style, text, time_ms, err);
    if (rc != FACET_NOT_FOUND) {
        return rc;
    }
    if (style->format != NULL) {
        return error_set(err, FACET_INVALID, "'%s' is no time in the --time-format '%s'",
                         SHOWN(text), SHOWN(slice_of(style->format)));
    }
    return error_set(err, FACET_INVALID,
                     "'%s' is not a time; --time-format takes other spellings, such as "
                     "'%%d/%%m/%%y', and --time-unit a number with a fraction",
                     SHOWN(text));
}
