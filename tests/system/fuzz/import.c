/* A line of options separated by |, and then the file: encodings, CSV, TSV, JSON Lines, OpenTSDB's
 * lines, templates and times. The option `series` picks `facet series import`. */
#include "tests/system/fuzz/site.h"

static bool run(struct facet_slice input)
{
    struct facet_slice options, content, option;
    slice_split(input, '\n', &options, &content);
    bool series = slice_starts_with(options, SLICE("series|"));
    options = slice_after(options, series ? strlen("series|") : 0);

    const char **words = NULL;
    size_t count = 0;
    *ARENA_PUSH(&site.arena, words, count) = series ? "series" : "import";
    *ARENA_PUSH(&site.arena, words, count) = series ? "import" : "users";
    *ARENA_PUSH(&site.arena, words, count) = site_file(content);
    /* No option names a file or a folder, and the dashes keep each from being an argument. */
    while (options.size > 0) {
        slice_split(options, '|', &option, &options);
        *ARENA_PUSH(&site.arena, words, count) = arena_join(&site.arena, SLICE("--"), option).data;
    }
    *ARENA_PUSH(&site.arena, words, count) = NULL;
    return site_command(words);
}

const struct fuzz_target fuzz_import = {"import", .run = run};
