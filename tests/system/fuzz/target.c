#include "tests/system/fuzz/target.h"

#include "base/arena.h"
#include "cli/output.h"

#include <stdio.h>
#include <stdlib.h>

const struct fuzz_target *fuzz_target_at(size_t position)
{
    static const struct fuzz_target *const targets[] = {
        &fuzz_rpc,    &fuzz_http,   &fuzz_thrift, &fuzz_shell, &fuzz_query,
        &fuzz_filter, &fuzz_import, &fuzz_stored, &fuzz_page,  &fuzz_log,
    };
    return position < COUNT_OF(targets) ? targets[position] : NULL;
}

void fuzz_entries(const char *name, fuzz_sink sink)
{
    const struct facet_slice indent = SLICE("    ");
    struct buffer path = {0}, entry = {0};
    struct arena arena = {0};
    buffer_format(&path, "tests/system/fuzz/seeds/%s.txt", name);
    FILE *file = fopen(buffer_text(&path), "r");
    REQUIRE(file != NULL);
    char *text = NULL;
    size_t capacity = 0;
    REQUIRE(getdelim(&text, &capacity, '\0', file) > 0);
    for (struct facet_slice rest = slice_of(text), line; rest.size > 0;) {
        slice_split(rest, '\n', &line, &rest);
        buffer_set(&entry, line);
        while (slice_starts_with(rest, indent)) {
            slice_split(slice_after(rest, indent.size), '\n', &line, &rest);
            buffer_add_byte(&entry, '\n');
            buffer_add(&entry, line);
        }
        if (entry.size > 0 && entry.data[0] != '#') {
            sink(output_unescape(&arena, buffer_slice(&entry)));
        }
    }
    free(text);
    fclose(file);
    arena_fini(&arena);
    buffer_fini(&entry);
    buffer_fini(&path);
}

static const struct fuzz_target *sower;
static fuzz_sink soil;

static void sow(struct facet_slice entry)
{
    sower->sow(entry, soil);
}

void fuzz_seeds(const struct fuzz_target *target, fuzz_sink sink)
{
    sower = target;
    soil = sink;
    fuzz_entries(target->name, target->sow != NULL ? sow : sink);
}

void fuzz_fail(const char *what, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s\n", file, line, what);
    abort();
}

bool fuzz_succeeded(enum facet_code code, const struct facet_error *err)
{
    if (code != FACET_OK) {
        REQUIRE(err->code == code && err->message[0] != '\0');
        for (const char *at = err->message; *at != '\0'; at++) {
            REQUIRE((unsigned char)*at >= ' ' && *at != 0x7F);
        }
    }
    return code == FACET_OK;
}
