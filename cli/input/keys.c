#include "cli/input/keys.h"

#include "cli/input/lines.h"
#include "cli/output.h"
#include "profile/limits.h"

#include <errno.h>
#include <inttypes.h>

static enum facet_code add_line(struct cli *cli, struct facet_slice text, size_t most,
                                struct keys *keys, struct facet_error *err)
{
    struct facet_slice bare = line_trim(text);
    if (bare.size == 0) {
        return FACET_OK;
    }
    /* Guessing could erase the wrong row, or give a receipt for one that stays. */
    if (bare.size != text.size) {
        return error_set(err, FACET_INVALID,
                         "the key has a blank at one end; remove it, or write it as \\x20");
    }
    CHECK(line_check_encoding(text, err));
    CHECK(limit_check("the count of rows", keys->count + 1, "max_erase_rows", most, err));
    struct facet_slice key = output_unescape(&cli->arena, arena_copy(&cli->arena, text));
    *ARENA_PUSH(&cli->arena, keys->items, keys->count) = key;
    return limit_check_row(key, err);
}

enum facet_code keys_read(struct cli *cli, const char *path, size_t most, struct keys *keys,
                          struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct lines *lines = NULL;
    struct line line;
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (file == NULL) {
        return error_set(err, FACET_INVALID, "cannot open %s: %s", path, strerror(errno));
    }
    TRY(lines_open(file, cli_value(cli, "encoding"), &lines, err));
    while (rc == FACET_OK && (rc = lines_next(lines, &line, err)) == FACET_OK && line.number > 0) {
        if ((rc = add_line(cli, line.text, most, keys, err)) != FACET_OK) {
            error_wrap(err, "line %" PRIu64, line.number);
        }
        lines_forget(lines);
    }
    lines_close(lines);
out:
    if (rc != FACET_OK) {
        error_wrap(err, "%s", path);
    }
    if (file != stdin) {
        fclose(file);
    }
    return rc;
}
