#include "cli/input/records.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/input/json_line.h"
#include "cli/input/layout.h"

#include <inttypes.h>

struct records {
    struct records_options options;
    struct lines *lines;
    struct arena arena;
    size_t *positions;
    struct facet_error problem;

    struct delimited delimited;
    struct facet_slice *names; /* `delimited.width` of them. */
    size_t required_width;     /* Without the unnamed fields at the end. */
    uint64_t header_line;
    bool titled;

    bool json;
    struct arena json_arena;
    bool *seen; /* For each wanted field, whether any object had it. */
    bool any_object;
};

static enum facet_code next_filled_line(struct lines *lines, struct lines_position *start,
                                        struct line *line, struct facet_error *err)
{
    do {
        lines_forget(lines);
        *start = lines_tell(lines);
        CHECK(lines_next(lines, line, err));
        line->text = line_trim(line->text);
    } while (line->number > 0 && line->text.size == 0);
    return FACET_OK;
}

/* Whether `text` is `bracket` alone, or goes on with one of `followers`. */
static bool opens_with(struct facet_slice text, char bracket, const char *followers)
{
    if (text.size == 0 || text.data[0] != bracket) {
        return false;
    }
    text = line_trim_start(slice_after(text, 1));
    return text.size == 0 || (text.data[0] != '\0' && strchr(followers, text.data[0]) != NULL);
}

static enum facet_code detect_json(struct records *records, struct facet_error *err)
{
    struct lines_position start;
    struct line line;
    CHECK(next_filled_line(records->lines, &start, &line, err));
    lines_return(records->lines, start);
    if (records->options.separator != 0) {
        return FACET_OK;
    }
    if (opens_with(line.text, '[', "{")) {
        return error_set(err, FACET_INVALID,
                         "line %" PRIu64 ": this is a JSON array, and import reads one object a "
                         "line; `jq -c '.[]'` converts it",
                         line.number);
    }
    records->json = opens_with(line.text, '{', "\"}");
    return FACET_OK;
}

static enum facet_code refuse_ambiguous(struct facet_slice name, struct facet_error *err)
{
    return error_set(err, FACET_INVALID, "more than one field is named '%s'", SHOWN(name));
}

static enum facet_code refuse_missing(const struct records *records, struct facet_slice name,
                                      struct facet_error *err)
{
    struct buffer list = {0};
    for (size_t i = 0; i < records->delimited.width && list.size < 400; i++) {
        buffer_format(&list, "%s{%s}", i > 0 ? " " : "", SHOWN(records->names[i]));
    }
    error_write(err, FACET_INVALID, "no field is named '%s'; the fields are %s", SHOWN(name),
                buffer_text(&list));
    buffer_fini(&list);
    return FACET_INVALID;
}

static void name_fields(struct records *records)
{
    struct delimited *reader = &records->delimited;
    bool header = !records->options.no_header;
    reader->width = !header && records->options.width > 0 ? records->options.width : reader->count;
    records->names = ARENA_NEW(&records->arena, struct facet_slice, reader->width);
    records->required_width = reader->width;
    for (size_t i = 0; i < reader->width; i++) {
        char number[24];
        snprintf(number, sizeof(number), "%zu", i + 1);
        struct facet_slice name = header ? line_trim(reader->fields[i]) : SLICE_EMPTY;
        records->names[i] = arena_copy(&records->arena, name.size > 0 ? name : slice_of(number));
        if (name.size > 0) {
            records->required_width = i + 1;
        }
    }
}

static enum facet_code bind_wanted(struct records *records, struct facet_error *err)
{
    size_t width = records->delimited.width;
    for (size_t i = 0; i < records->options.wanted_count; i++) {
        struct facet_slice name = records->options.wanted[i];
        size_t position = field_find(records->names, width, name);
        if (position == FIELD_AMBIGUOUS) {
            return refuse_ambiguous(name, err);
        }
        records->positions[i] = position == FIELD_MISSING ? field_number(name) : position;
        if (records->positions[i] >= width) {
            return refuse_missing(records, name, err);
        }
    }
    return FACET_OK;
}

static enum facet_code read_header(struct records *records, struct facet_error *err)
{
    struct delimited *reader = &records->delimited;
    reader->lines = records->lines;
    reader->literal_quotes = records->options.literal_quotes;
    CHECK(layout_find(reader, &records->options, &records->titled, err));
    struct lines_position start = lines_tell(records->lines);
    CHECK(delimited_next(reader, false, err));
    if (reader->line == 0) {
        return FACET_OK;
    }
    records->header_line = reader->line;
    enum facet_code rc = reader->problem.code;
    /* Without a header, bad bytes in the first record spoil that record alone. */
    if (rc != FACET_OK && (!records->options.no_header || reader->count == 0)) {
        *err = reader->problem;
    } else {
        name_fields(records);
        rc = bind_wanted(records, err);
    }
    if (rc != FACET_OK) {
        error_wrap(err, "line %" PRIu64, reader->line);
    } else if (records->options.no_header) {
        delimited_return(reader, start);
    }
    return rc;
}

enum facet_code records_open(FILE *file, const struct records_options *options,
                             struct records **records, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct records *opened = memory_zeroed(1, sizeof(*opened));
    *records = NULL;
    opened->options = *options;
    opened->positions = ARENA_NEW(&opened->arena, size_t, options->wanted_count);
    opened->seen = ARENA_NEW(&opened->arena, bool, options->wanted_count);
    TRY(lines_open(file, options->encoding, &opened->lines, err));
    TRY(detect_json(opened, err));
    if (!opened->json) {
        TRY(read_header(opened, err));
    }
    *records = opened;
    opened = NULL;
out:
    records_close(opened);
    return rc;
}

void records_close(struct records *records)
{
    if (records == NULL) {
        return;
    }
    delimited_fini(&records->delimited);
    lines_close(records->lines);
    arena_fini(&records->arena);
    arena_fini(&records->json_arena);
    free(records);
}

static enum facet_code check_width(struct records *records, struct facet_error *err)
{
    struct delimited *reader = &records->delimited;
    size_t count = reader->count;
    while (count > reader->width && line_trim(reader->fields[count - 1]).size == 0) {
        count--;
    }
    bool is_short = count < records->required_width && !records->options.allow_short_lines;
    if (count > reader->width || is_short) {
        return error_set(err, FACET_INVALID, "%zu field%s where %zu %s expected; %s", count,
                         count == 1 ? "" : "s", reader->width, reader->width == 1 ? "is" : "are",
                         is_short ? "--allow-short-lines takes the missing ones as empty"
                                  : "put a value that holds the separator in double quotes");
    }
    reader->count = count;
    return FACET_OK;
}

static bool repeats_header(const struct records *records)
{
    const struct delimited *reader = &records->delimited;
    /* In a single column, a value may well equal the name. */
    bool same = !records->options.no_header && records->required_width > 1 &&
                reader->count >= records->required_width;
    for (size_t i = 0; same && i < records->required_width; i++) {
        same = slice_equal(line_trim(reader->fields[i]), records->names[i]);
    }
    return same;
}

static enum facet_code next_delimited(struct records *records, struct record *record,
                                      struct facet_error *err)
{
    struct delimited *reader = &records->delimited;
    CHECK(delimited_next(reader, true, err));
    record->line = reader->line;
    if (reader->line == 0) {
        record->kind = RECORD_END;
    } else if (reader->problem.code != FACET_OK ||
               check_width(records, &reader->problem) != FACET_OK) {
        record->kind = RECORD_BAD;
        record->problem = reader->problem.message;
    } else {
        record->kind = repeats_header(records) ? RECORD_HEADER : RECORD_FIELDS;
        record->names = records->names;
        record->values = reader->fields;
        record->count = reader->count;
    }
    return FACET_OK;
}

static enum facet_code parse_object(struct records *records, struct facet_slice text,
                                    struct record *record, struct facet_error *err)
{
    arena_reset(&records->json_arena);
    CHECK(json_line_parse(text, &records->json_arena, record, err));
    records->any_object = true;
    for (size_t i = 0; i < records->options.wanted_count; i++) {
        size_t position = field_find(record->names, record->count, records->options.wanted[i]);
        records->positions[i] = position;
        records->seen[i] |= position != FIELD_MISSING;
        if (position == FIELD_AMBIGUOUS) {
            return refuse_ambiguous(records->options.wanted[i], err);
        }
    }
    return FACET_OK;
}

static enum facet_code next_json(struct records *records, struct record *record,
                                 struct facet_error *err)
{
    struct lines_position start;
    struct line line;
    CHECK(next_filled_line(records->lines, &start, &line, err));
    record->line = line.number;
    if (line.number > 0) {
        bool parsed = parse_object(records, line.text, record, &records->problem) == FACET_OK;
        record->kind = parsed ? RECORD_FIELDS : RECORD_BAD;
        record->problem = parsed ? NULL : records->problem.message;
        return FACET_OK;
    }
    /* Objects may be sparse, so a misspelt name shows only now. */
    for (size_t i = 0; i < records->options.wanted_count && records->any_object; i++) {
        if (!records->seen[i]) {
            return error_set(err, FACET_INVALID, "no line has a field named '%s'",
                             SHOWN(records->options.wanted[i]));
        }
    }
    record->kind = RECORD_END;
    return FACET_OK;
}

enum facet_code records_next(struct records *records, struct record *record,
                             struct facet_error *err)
{
    *record = (struct record){.positions = records->positions};
    return records->json ? next_json(records, record, err) : next_delimited(records, record, err);
}

uint64_t records_header_below_title(const struct records *records)
{
    return records->titled ? records->header_line : 0;
}
