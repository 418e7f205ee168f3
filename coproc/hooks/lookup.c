/* It uses the host as any plugin does. Replay needs no care: a play that was there already is no
 * change, and a backfill puts events that are identified by the play's time and key. */
#include "coproc/hooks/lookup.h"

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"
#include "profile/limits.h"

enum {
    ON,
    FROM,
    READ,
    INTO,
};

static const struct facet_parameter parameters[] = {
    [ON] = {.name = "on"},
    [FROM] = {.name = "from"},
    [READ] = {.name = "read"},
    [INTO] = {.name = "into"},
    {0},
};

/* A column, whose value counts; or with a final *, a prefix, and what follows it counts. */
struct source {
    struct facet_slice column;
    bool is_prefix;
};

static struct source source_of(struct facet_slice text)
{
    bool is_prefix = text.size > 0 && text.data[text.size - 1] == '*';
    return (struct source){slice_make(text.data, text.size - is_prefix), is_prefix};
}

/* Empty if the column is none of the source's. */
static struct facet_slice source_read(struct source source, struct facet_slice column,
                                      struct facet_slice value)
{
    if (source.is_prefix && slice_starts_with(column, source.column)) {
        return slice_after(column, source.column.size);
    }
    return slice_equal(column, source.column) && !source.is_prefix ? value : SLICE_EMPTY;
}

struct recording {
    struct facet_hook_call *call;
    struct source tags;
    int64_t time;
    struct buffer column;
};

static bool record_tag(void *context, const struct facet_cell *cell)
{
    struct recording *recording = context;
    struct facet_hook_call *call = recording->call;
    struct facet_slice tag = source_read(recording->tags, cell->column, cell->value);
    if (tag.size == 0) {
        return true;
    }
    buffer_set(&recording->column, call->arguments[INTO]);
    buffer_add(&recording->column, tag);
    return call->host->put(call, buffer_slice(&recording->column), cell->row, &recording->time) ==
           FACET_OK;
}

static struct facet_slice event_of(int64_t time, struct facet_slice key, struct arena *arena)
{
    return arena_join(arena, slice_make(&time, sizeof(time)), key);
}

/* A play that comes with its taste events, as in a merge, has had its lookup. */
static struct map list_brought(const struct facet_hook_call *call, struct arena *arena)
{
    struct map brought = {0};
    for (size_t i = 0; i < call->change_count && !call->backfill; i++) {
        const struct facet_change *change = &call->changes[i];
        if (change->kind == FACET_CHANGE_PUT && change->value.size <= MAX_KEY_BYTES &&
            slice_starts_with(change->column, call->arguments[INTO])) {
            map_claim(&brought, arena, event_of(change->time, change->value, arena))->value = arena;
        }
    }
    return brought;
}

static enum facet_code before(struct facet_hook_call *call)
{
    enum facet_code rc = FACET_OK;
    struct source trigger = source_of(call->arguments[ON]);
    struct recording recording = {.call = call, .tags = source_of(call->arguments[READ])};
    const struct facet_select select = {.columns = &recording.tags.column,
                                        .column_count = !recording.tags.is_prefix,
                                        .prefixes = &recording.tags.column,
                                        .prefix_count = recording.tags.is_prefix};
    struct arena arena = {0};
    struct map brought = list_brought(call, &arena);
    for (size_t i = 0; i < call->change_count && rc == FACET_OK; i++) {
        const struct facet_change *change = &call->changes[i];
        struct facet_slice key = source_read(trigger, change->column, change->value);
        if (change->kind == FACET_CHANGE_PUT && key.size > 0 && key.size <= MAX_KEY_BYTES &&
            (brought.count == 0 ||
             map_find(&brought, event_of(change->time, key, &arena)) == NULL)) {
            recording.time = change->time;
            rc = call->host->get(call, call->arguments[FROM].data, key, &select, record_tag,
                                 &recording);
        }
    }
    buffer_fini(&recording.column);
    arena_fini(&arena);
    return rc;
}

const struct facet_plugin lookup_plugin = {
    .version = FACET_COPROC_VERSION,
    .parameters = parameters,
    .before = before,
};

static enum facet_code check_column(const struct profile_table *table,
                                    const struct facet_slice *arguments, size_t which,
                                    struct facet_error *err)
{
    const struct profile_family *family = NULL;
    struct facet_slice qualifier;
    enum facet_code rc = profile_table_column(table, arguments[which], &family, &qualifier, err);
    if (rc != FACET_OK) {
        error_wrap(err, "argument '%s'", parameters[which].name);
    }
    return rc;
}

enum facet_code lookup_check(const struct facet_slice *arguments, const struct profile_view *view,
                             const struct profile_table *table, struct facet_error *err)
{
    const struct profile_table *from = NULL;
    CHECK(profile_view_definition(view, arguments[FROM], &from, err));
    CHECK(check_column(table, arguments, ON, err));
    CHECK(check_column(from, arguments, READ, err));
    CHECK(check_column(table, arguments, INTO, err));
    struct source trigger = source_of(arguments[ON]), into = source_of(arguments[INTO]);
    if (into.is_prefix) {
        return error_set(err, FACET_INVALID, "argument 'into' is always a prefix: leave out the *");
    }
    /* A backfill would take what the hook recorded for something to look up. */
    if (slice_starts_with(trigger.column, into.column) ||
        (trigger.is_prefix && slice_starts_with(into.column, trigger.column))) {
        return error_set(err, FACET_INVALID, "the columns of 'into' (%s) and 'on' (%s) overlap",
                         SHOWN(into.column), SHOWN(arguments[ON]));
    }
    return FACET_OK;
}
