#include "cli/input/json_line.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/input/delimited.h"
#include "profile/limits.h"

#include <jansson.h>

static bool take_mark(struct facet_slice *rest, char mark)
{
    *rest = line_trim_start(*rest);
    bool found = rest->size > 0 && rest->data[0] == mark;
    *rest = slice_after(*rest, found);
    return found;
}

static enum facet_code expected(const char *what, struct facet_slice rest, struct facet_error *err)
{
    return error_set(err, FACET_INVALID, "not one JSON object on one line: expected %s at %s%s%s",
                     what, rest.size > 0 ? "'" : "the end", SHOWN(rest), rest.size > 0 ? "'" : "");
}

/* jansson gets one value at a time, because from a whole object it would hand back 1.50 as 1.5 and
 * refuse a long id. *value has a NULL pointer for null. */
static enum facet_code take_value(struct facet_slice *rest, struct arena *arena,
                                  struct facet_slice *value, struct facet_error *err)
{
    const size_t flags =
        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    json_error_t problem;
    *rest = line_trim_start(*rest);
    json_t *json = json_loadb(rest->data, rest->size, flags, &problem);
    if (json == NULL) {
        return error_set(err, FACET_INVALID, "not JSON: %s", SHOWN(slice_of(problem.text)));
    }
    if (json_is_string(json)) {
        *value = arena_copy(arena, slice_make(json_string_value(json), json_string_length(json)));
    } else {
        *value = slice_make(json_is_null(json) ? NULL : rest->data, (size_t)problem.position);
    }
    *rest = slice_after(*rest, (size_t)problem.position);
    json_decref(json);
    return FACET_OK;
}

static enum facet_code take_member(struct facet_slice *rest, struct arena *arena,
                                   struct facet_slice *name, struct facet_slice *value,
                                   struct facet_error *err)
{
    if (!slice_starts_with(line_trim_start(*rest), SLICE("\""))) {
        return expected("a name in double quotes", *rest, err);
    }
    CHECK(take_value(rest, arena, name, err));
    if (!take_mark(rest, ':')) {
        return expected("':'", *rest, err);
    }
    return take_value(rest, arena, value, err);
}

enum facet_code json_line_parse(struct facet_slice text, struct arena *arena, struct record *record,
                                struct facet_error *err)
{
    CHECK(line_check_encoding(text, err));
    if (!take_mark(&text, '{')) {
        return expected("'{'", text, err);
    }
    struct facet_slice *names = NULL, *values = NULL;
    size_t name_count = 0, value_count = 0;
    for (bool first = true; !take_mark(&text, '}'); first = false) {
        if (!first && !take_mark(&text, ',')) {
            return expected("',' or '}'", text, err);
        }
        struct facet_slice name, value;
        CHECK(take_member(&text, arena, &name, &value, err));
        if (value.data != NULL) {
            *ARENA_PUSH(arena, names, name_count) = name;
            *ARENA_PUSH(arena, values, value_count) = value;
        }
        CHECK(limit_check("the number of fields", name_count, "max_record_fields",
                          MAX_RECORD_FIELDS, err));
    }
    if (line_trim(text).size > 0) {
        return expected("the end of the line", text, err);
    }
    record->names = names;
    record->values = values;
    record->count = name_count;
    return FACET_OK;
}
