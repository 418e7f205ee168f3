#include "base/timestamp.h"

#include "base/number.h"
#include "base/slice.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

static const char *parse_fraction(const char *rest, int64_t *milliseconds)
{
    if ((rest[0] != '.' && rest[0] != ',') || !isdigit((unsigned char)rest[1])) {
        return rest;
    }
    int64_t weight = 100;
    for (rest++; isdigit((unsigned char)*rest); rest++, weight /= 10) {
        *milliseconds += (*rest - '0') * weight;
    }
    return rest;
}

static const char *parse_time_of_day(const char *rest, struct tm *fields, int64_t *milliseconds)
{
    rest = strptime(rest, "%H:%M", fields);
    if (rest != NULL && *rest == ':') {
        rest = strptime(rest, ":%S", fields);
        rest = rest == NULL ? NULL : parse_fraction(rest, milliseconds);
    }
    return rest != NULL && *rest != '\0' ? strptime(rest, "%z", fields) : rest;
}

bool timestamp_parse_iso(struct facet_slice text, int64_t *time_ms)
{
    char copy[64] = {0};
    if (text.size < 8 || text.size >= sizeof(copy)) {
        return false;
    }
    memcpy(copy, text.data, text.size);
    struct tm fields = {0};
    int64_t milliseconds = 0;
    const char *rest = strspn(copy, "0123456789") == 4 ? strptime(copy, "%F", &fields) : NULL;
    if (rest != NULL && (*rest == 'T' || *rest == ' ')) {
        rest = parse_time_of_day(rest + 1, &fields, &milliseconds);
    }
    if (rest != copy + text.size) {
        return false;
    }
    /* timegm turns 30 February into a day of March. */
    struct tm day = {.tm_year = fields.tm_year, .tm_mon = fields.tm_mon, .tm_mday = fields.tm_mday};
    int64_t seconds = timegm(&day) + fields.tm_hour * 3600 + fields.tm_min * 60 + fields.tm_sec;
    *time_ms = (seconds - fields.tm_gmtoff) * 1000 + milliseconds;
    return day.tm_mday == fields.tm_mday;
}

bool timestamp_parse(struct facet_slice text, int64_t *time_ms)
{
    return number_parse_int(text, time_ms) || timestamp_parse_iso(text, time_ms);
}

bool timestamp_is_ambiguous(struct facet_slice text)
{
    int64_t number = 0;
    return number_parse_int(text, &number) && number != 0 &&
           text.size - !isdigit((unsigned char)text.data[0]) != 13;
}

bool timestamp_parse_age(struct facet_slice text, int64_t *age_ms)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1},       {"s", 1000},      {"m", 60000},      {"h", 3600000},
                 {"d", 86400000}, {"w", 604800000}, {"y", 31536000000}};
    size_t digits = 0;
    while (digits < text.size && isdigit((unsigned char)text.data[digits])) {
        digits++;
    }
    int64_t count = 0;
    if (!number_parse_int(slice_make(text.data, digits), &count)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (slice_is(slice_after(text, digits), units[i].name)) {
            return !__builtin_mul_overflow(count, units[i].ms, age_ms);
        }
    }
    return false;
}

struct timestamp_text timestamp_format(int64_t time_ms)
{
    const int64_t year_0_ms = -62167219200000, year_10000_ms = 253402300800000;
    struct timestamp_text out;
    if (time_ms < year_0_ms || time_ms >= year_10000_ms) {
        snprintf(out.text, sizeof(out.text), "%" PRId64, time_ms);
        return out;
    }
    int milliseconds = (int)((time_ms - year_0_ms) % 1000);
    time_t seconds = (time_ms - milliseconds) / 1000;
    struct tm fields;
    char rest[20];
    gmtime_r(&seconds, &fields);
    strftime(rest, sizeof(rest), "%m-%dT%T", &fields);
    snprintf(out.text, sizeof(out.text), "%04d-%s.%03dZ", fields.tm_year + 1900, rest,
             milliseconds);
    return out;
}
