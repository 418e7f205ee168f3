/* The tag catalogue: tags and their groups. */
#include "cli/command.h"
#include "cli/grid.h"
#include "cli/output.h"

#include <inttypes.h>

static const struct cli_option tag_options[] = {
    {"name", "NAME", "What the tag is called; by default its id.", .pass = CLI_BYTES},
    {"group", "GROUP", "The group that it is in.", .pass = CLI_BYTES},
    {"source", "TEXT", "Where its data comes from.", .pass = CLI_BYTES},
    {0},
};

static const struct cli_option list_options[] = {
    {"group", "GROUP", "Only this group's tags.", .pass = CLI_BYTES},
    {0},
};

static const struct cli_option delete_options[] = {
    {"force", .help = "Also take it from every row that has it.", .pass = CLI_SWITCH},
    {0},
};

static const struct cli_option group_options[] = {
    {"description", "TEXT", "What its tags stand for.", .pass = CLI_BYTES},
    {0},
};

static const struct cli_option delete_group_options[] = {
    {"force", .help = "Also if it has tags, which are then in no group.", .pass = CLI_SWITCH},
    {0},
};

static enum facet_code run_update(struct cli *cli, struct facet_error *err)
{
    if (cli->params.count == cli->argument_count) {
        return cli_misuse(cli, err, "give --name, --group or --source");
    }
    return cli_call(cli, "update_tag", &cli->params, NULL, err);
}

static struct grid *open_tag_grid(void)
{
    return GRID_OPEN("TAG", "NAME", "GROUP", "SOURCE", "STATE");
}

static void print_tag(struct grid *grid, const msgpack_object *tag)
{
    struct buffer state = {0};
    buffer_add(&state, wire_get_bytes(tag, "state"));
    if (wire_member(tag, "into") != NULL) {
        buffer_add(&state, SLICE(" into "));
        buffer_add(&state, wire_get_bytes(tag, "into"));
    }
    grid_members(grid, tag, "tag name group source");
    grid_bytes(grid, buffer_slice(&state));
    buffer_fini(&state);
}

static enum facet_code print_tags(void *grid, const msgpack_object *result, struct facet_error *err)
{
    (void)err;
    msgpack_object_array tags = wire_get_array(result, "tags");
    for (uint32_t i = 0; i < tags.size; i++) {
        print_tag(grid, &tags.ptr[i]);
    }
    return FACET_OK;
}

static enum facet_code run_list(struct cli *cli, struct facet_error *err)
{
    struct grid *grid = open_tag_grid();
    enum facet_code rc = cli_pages(cli, "list_tags", &cli->params, print_tags, grid, err);
    grid_close(grid);
    return rc;
}

static const char *const count_names[] = {"rows", "cells", "duplicates"};

/* What all the pages of a call said of each use. */
struct totals {
    struct arena *arena;
    struct use_total {
        struct facet_slice table, index;
        int64_t counts[COUNT_OF(count_names)];
    } * uses;
    size_t count;
};

static enum facet_code add_uses(void *context, const msgpack_object *result,
                                struct facet_error *err)
{
    (void)err;
    struct totals *totals = context;
    msgpack_object_array uses = wire_get_array(result, "uses");
    for (uint32_t i = 0; i < uses.size; i++) {
        const msgpack_object *use = &uses.ptr[i];
        if (i == totals->count) {
            *ARENA_PUSH(totals->arena, totals->uses, totals->count) = (struct use_total){
                .table = arena_copy(totals->arena, wire_get_bytes(use, "table")),
                .index = arena_copy(totals->arena, wire_get_bytes(use, "index"))};
        }
        for (size_t j = 0; j < COUNT_OF(count_names); j++) {
            totals->uses[i].counts[j] += wire_get_int(use, count_names[j], 0);
        }
    }
    return FACET_OK;
}

/* The uses that have a row, with as many counts as there are headings for. */
static void print_uses(const struct totals *totals, const char *const *headings, size_t count)
{
    struct grid *grid = grid_open(headings, count);
    for (size_t i = 0; i < totals->count; i++) {
        const struct use_total *use = &totals->uses[i];
        if (use->counts[0] == 0) {
            continue;
        }
        grid_bytes(grid, use->table);
        grid_bytes(grid, use->index);
        for (size_t j = 0; j + 2 < count; j++) {
            grid_int(grid, use->counts[j]);
        }
    }
    grid_close(grid);
}

static int64_t sum_of(const struct totals *totals, size_t which)
{
    int64_t sum = 0;
    for (size_t i = 0; i < totals->count; i++) {
        sum += totals->uses[i].counts[which];
    }
    return sum;
}

static enum facet_code run_show(struct cli *cli, struct facet_error *err)
{
    static const char *const headings[] = {"TABLE", "INDEX", "ROWS"};
    const msgpack_object *result = NULL;
    struct totals totals = {.arena = &cli->arena};
    CHECK(cli_call(cli, "describe_tag", &cli->params, &result, err));
    CHECK(add_uses(&totals, result, err));
    struct grid *grid = open_tag_grid();
    print_tag(grid, result);
    grid_close(grid);
    output_write(sum_of(&totals, 0) > 0 ? SLICE("\n") : SLICE_EMPTY);
    print_uses(&totals, headings, COUNT_OF(headings));
    return FACET_OK;
}

static enum facet_code run_merge(struct cli *cli, struct facet_error *err)
{
    static const char *const headings[] = {"TABLE", "INDEX", "ROWS", "MOVED", "DUPLICATES"};
    struct totals totals = {.arena = &cli->arena};
    CHECK(cli_pages(cli, "merge_tag", &cli->params, add_uses, &totals, err));
    print_uses(&totals, headings, COUNT_OF(headings));
    output_note("Cells moved: %" PRId64 "; dropped as duplicates: %" PRId64, sum_of(&totals, 1),
                sum_of(&totals, 2));
    return FACET_OK;
}

static enum facet_code run_delete(struct cli *cli, struct facet_error *err)
{
    static const char *const headings[] = {"TABLE", "INDEX", "ROWS", "REMOVED"};
    struct totals totals = {.arena = &cli->arena};
    CHECK(cli_pages(cli, "delete_tag", &cli->params, add_uses, &totals, err));
    print_uses(&totals, headings, COUNT_OF(headings));
    return FACET_OK;
}

static enum facet_code run_list_groups(struct cli *cli, struct facet_error *err)
{
    const msgpack_object *result = NULL;
    CHECK(cli_call(cli, "list_tag_groups", &cli->params, &result, err));
    struct grid *grid = GRID_OPEN("GROUP", "TAGS", "DESCRIPTION");
    msgpack_object_array groups = wire_get_array(result, "groups");
    for (uint32_t i = 0; i < groups.size; i++) {
        grid_members(grid, &groups.ptr[i], "group tags description");
    }
    grid_close(grid);
    return FACET_OK;
}

static enum facet_code end_group(struct cli *cli, const char *method, const char *outcome,
                                 struct facet_error *err)
{
    const msgpack_object *result = NULL;
    CHECK(cli_call(cli, method, &cli->params, &result, err));
    output_note("Tags %s: %" PRId64, outcome, wire_get_int(result, "tags", 0));
    return FACET_OK;
}

static enum facet_code run_rename_group(struct cli *cli, struct facet_error *err)
{
    return end_group(cli, "rename_tag_group", "in the group", err);
}

static enum facet_code run_merge_group(struct cli *cli, struct facet_error *err)
{
    return end_group(cli, "merge_tag_group", "moved", err);
}

static enum facet_code run_delete_group(struct cli *cli, struct facet_error *err)
{
    return end_group(cli, "delete_tag_group", "left in no group", err);
}

const struct cli_command cli_catalogue_commands[] = {
    {"tag create", "CATALOGUE TAG", "Add a tag to a catalogue. TAG is the id that rows use.",
     "facet tag create music_catalogue 83 --name jazz --group genre --source Last.fm", tag_options,
     2, 2, .params = "table tag", .method = "create_tag"},
    {"tag list", "CATALOGUE", "List a catalogue's tags.",
     "facet tag list music_catalogue --group genre", list_options, 1, 1, .params = "table",
     .run = run_list},
    {"tag show", "CATALOGUE TAG", "Show a tag, and how many rows of each table have it.",
     "facet tag show music_catalogue 83", NULL, 2, 2, .params = "table tag", .run = run_show},
    {"tag update", "CATALOGUE TAG",
     "Change a tag's name, group or source. An empty value removes it.",
     "facet tag update music_catalogue 83 --group style", tag_options, 2, 2, .params = "table tag",
     .run = run_update},
    {"tag rename", "CATALOGUE TAG NAME",
     "Change what a tag is called. Rows and queries go on using its id; to change that, create the "
     "new tag and merge this one into it.",
     "facet tag rename music_catalogue 83 Jazz", NULL, 3, 3, .params = "table tag name",
     .method = "update_tag"},
    {"tag merge", "CATALOGUE TAG INTO",
     "Move a tag's cells to another tag, in every table that uses the catalogue. If it is cut "
     "short, run it again.",
     "facet tag merge music_catalogue 304 102", NULL, 3, 3, .params = "table tag into",
     .run = run_merge, .patient = true},
    {"tag delete", "CATALOGUE TAG",
     "Delete a tag. One that is in use is refused, with the count of rows that have it. If a "
     "forced delete is cut short, run it again.",
     "facet tag delete music_catalogue 83 --force", delete_options, 2, 2, .params = "table tag",
     .run = run_delete, .patient = true},
    {"group create", "CATALOGUE GROUP", "Add a group of tags to a catalogue.",
     "facet group create music_catalogue mood", group_options, 2, 2, .params = "table group",
     .method = "create_tag_group"},
    {"group list", "CATALOGUE", "List a catalogue's groups, each with its count of tags.",
     "facet group list music_catalogue", NULL, 1, 1, .params = "table", .run = run_list_groups},
    {"group rename", "CATALOGUE GROUP NAME", "Rename a group of tags.",
     "facet group rename music_catalogue mood feeling", NULL, 3, 3, .params = "table group name",
     .run = run_rename_group},
    {"group merge", "CATALOGUE GROUP INTO", "Move a group's tags to another, and delete it.",
     "facet group merge music_catalogue style genre", NULL, 3, 3, .params = "table group into",
     .run = run_merge_group},
    {"group delete", "CATALOGUE GROUP", "Delete a group of tags. One that has tags is refused.",
     "facet group delete music_catalogue mood", delete_group_options, 2, 2, .params = "table group",
     .run = run_delete_group},
    {0},
};
