#include "tests/support/model/segment_rules.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_CELLS = 256
};

const char *const user_keys[USERS] = {"u0", "u1", "u2", "u3", "u4", "u5"};
const char *const song_keys[SONGS] = {"m0", "m1", "m2", "m3"};

/* The rows, as a plain read shows them */

struct cell {
    char column[16], value[32];
    int64_t time, expires;
    bool newest;
};

static struct row {
    struct cell cells[MAX_CELLS];
    size_t count;
} users[USERS], songs[SONGS];

static int64_t at; /* The time that the rules answer for. */

static enum facet_code copy_cell(void *context, const struct profile_cell *read,
                                 struct facet_error *err)
{
    (void)err;
    struct row *row = context;
    if (row->count == MAX_CELLS) {
        ck_abort_msg("a row has too many cells");
    }
    struct cell *cell = &row->cells[row->count++];
    int64_t ttl = read->family->ttl_seconds * SECOND;
    *cell = (struct cell){.time = read->time, .expires = ttl > 0 ? read->time + ttl : INT64_MAX};
    snprintf(cell->column, sizeof(cell->column), "%s:%.*s", read->family->name.data,
             (int)read->qualifier.size, read->qualifier.data);
    snprintf(cell->value, sizeof(cell->value), "%.*s", (int)read->value.size, read->value.data);
    cell->newest = row->count == 1 || strcmp(cell[-1].column, cell->column) != 0;
    return FACET_OK;
}

static void read_rows(void)
{
    struct facet_error err;
    struct profile_view view;
    struct profile_select all = PROFILE_SELECT_CURRENT;
    all.versions = PROFILE_UNLIMITED_VERSIONS;
    profile_view_open(fx.db, &view);
    for (size_t i = 0; i < USERS + SONGS; i++) {
        struct row *row = i < USERS ? &users[i] : &songs[i - USERS];
        const struct profile_table *table = NULL;
        struct profile_page page = profile_page_whole(&fx.arena, copy_cell, row);
        row->count = 0;
        ck_ok(profile_view_table(&view, slice_of(i < USERS ? "users" : "music"), &table, &err));
        ck_ok(profile_get(&view, table, slice_of(i < USERS ? user_keys[i] : song_keys[i - USERS]),
                          &all, &page, &err));
    }
    profile_view_close(&view);
}

/* The rules */

#define EVER INT64_MAX

/* Its live cells in that column, from `since` to `until` seconds old. */
#define EACH(it, row, name, since, until)                                                          \
    for (const struct cell *(it) = (row)->cells; (it) < (row)->cells + (row)->count; (it)++)       \
        if (strncmp((it)->column, name, strlen(name)) == 0 && within(it, since, until))

static bool within(const struct cell *cell, int64_t since, int64_t until)
{
    return at < cell->expires && (since == EVER || cell->time >= at - since * SECOND) &&
           (until == EVER || cell->time < at - until * SECOND);
}

static int count(const struct row *row, const char *column, const char *value, int64_t since,
                 int64_t until)
{
    int found = 0;
    EACH(cell, row, column, since, until)
    {
        found += value == NULL || strcmp(cell->value, value) == 0;
    }
    return found;
}

static const struct cell *current(const struct row *row, const char *column, int64_t since)
{
    EACH(cell, row, column, since, EVER)
    {
        return cell->newest ? cell : NULL;
    }
    return NULL;
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static bool holds(enum rule_name name, const struct row *row);

static bool is_lapsed(const struct row *row, bool other)
{
    return other ? count(row, "bhvr:play", NULL, 6, 2) > 0
                 : count(row, "bhvr:play", NULL, 10, EVER) > 0 &&
                       count(row, "bhvr:play", NULL, 3, EVER) == 0;
}

static bool is_often(const struct row *row, bool other)
{
    return other ? count(row, "bhvr:play", "m1", EVER, EVER) == 2
                 : count(row, "bhvr:play", NULL, 8, EVER) >= 3;
}

static bool is_quiet(const struct row *row, bool other)
{
    return other ? current(row, "attr:age", EVER) == NULL
                 : count(row, "bhvr:play", NULL, 5, EVER) < 1;
}

static bool is_young(const struct row *row, bool other)
{
    const struct cell *age = current(row, "attr:age", other ? 6 : EVER);
    return age != NULL && (other ? number(age->value) >= 22 : number(age->value) < 25);
}

static bool is_both(const struct row *row, bool other)
{
    return other ? holds(OFTEN, row) || holds(QUIET, row)
                 : holds(LAPSED, row) && !holds(YOUNG, row);
}

static bool is_joined(const struct row *row, bool other)
{
    bool found = false;
    EACH(play, row, "bhvr:play", other ? EVER : 12, EVER)
    {
        const struct row *song = &songs[play->value[1] - '0'];
        const struct cell *tag = current(song, "info:tag", EVER);
        found |= other ? count(song, "log:spin", NULL, 6, EVER) >= 2
                       : tag != NULL && strcmp(tag->value, "rock") == 0;
    }
    return other ? !found && count(row, "bhvr:play", NULL, EVER, EVER) > 0 : found;
}

static bool is_path(const struct row *row, bool other)
{
    const struct cell *last = current(row, "bhvr:play", 7);
    bool found = false;
    EACH(first, row, "bhvr:play", EVER, EVER)
    {
        EACH(second, row, "bhvr:play", 9, 1)
        {
            found |= strcmp(first->value, "m0") == 0 && strcmp(second->value, "m0") != 0 &&
                     second->time > first->time && second->time - first->time <= 4 * SECOND;
        }
    }
    return other ? last != NULL && strcmp(last->value, "m2") == 0 : found;
}

static bool is_spend(const struct row *row, bool other)
{
    long sum = 0;
    bool low = false;
    EACH(buy, row, "few:buy", other ? EVER : 10, other ? 2 : EVER)
    {
        sum += number(buy->value);
        low |= number(buy->value) < 0;
    }
    return other ? low : sum > 2;
}

static bool is_tags(const struct row *row, bool other)
{
    const struct cell *latest = NULL;
    EACH(tag, row, "bhvr:tag/", EVER, EVER)
    {
        latest = latest == NULL || tag->time > latest->time ? tag : latest;
    }
    return other ? latest != NULL && within(latest, EVER, 1) && strcmp(latest->value, "1") == 0
                 : count(row, "bhvr:tag/a", NULL, 5, EVER) > 0;
}

static bool is_deep(const struct row *row, bool other)
{
    int different = 0;
    bool found = false;
    for (size_t i = 0; i < SONGS; i++) {
        const struct cell *by = current(&songs[i], "info:by", EVER);
        char view[32];
        snprintf(view, sizeof(view), "{\"track\":\"m%zu\",\"ms\":2}", i);
        different += count(row, "bhvr:play", song_keys[i], EVER, 1) > 0;
        found |= by != NULL && holds(YOUNG, &users[by->value[1] - '0']) &&
                 count(row, "bhvr:view", view, EVER, EVER) > 0;
    }
    return other ? different >= 2 : found;
}

static const struct rule {
    const char *name;
    bool (*test)(const struct row *row, bool other);
    const char *queries[2];
} rules[RULES] = {
    {"lapsed",
     is_lapsed,
     {"bhvr:play SINCE 10s AND NOT bhvr:play SINCE 3s", "bhvr:play SINCE 6s UNTIL 2s"}},
    {"often", is_often, {"COUNT(bhvr:play SINCE 8s) >= 3", "COUNT(bhvr:play = 'm1') = 2"}},
    {"quiet", is_quiet, {"COUNT(bhvr:play SINCE 5s) < 1", "NOT attr:age EXISTS"}},
    {"young", is_young, {"age < 25", "attr:age >= 22 SINCE 6s"}},
    {"both", is_both, {"SEGMENT lapsed AND NOT SEGMENT young", "SEGMENT often OR SEGMENT quiet"}},
    {"joined",
     is_joined,
     {"bhvr:play IN (FIND music WHERE info:tag = 'rock') SINCE 12s",
      "bhvr:play NOT IN (FIND music WHERE SEGMENT hot)"}},
    {"path",
     is_path,
     {"bhvr:play = 'm0' THEN bhvr:play != 'm0' SINCE 9s UNTIL 1s WITHIN 4s",
      "LATEST(bhvr:play) = 'm2' SINCE 7s"}},
    {"spend", is_spend, {"SUM(few:buy SINCE 10s) > 2", "MIN(few:buy UNTIL 2s) < 0"}},
    {"tags", is_tags, {"tag = 'a' SINCE 5s", "LATEST(bhvr:tag/*) = '1' UNTIL 1s"}},
    {"deep",
     is_deep,
     {"bhvr:view[track IN (FIND music WHERE info:by IN (FIND users WHERE SEGMENT young)) AND ms > "
      "1]",
      "COUNT(DISTINCT bhvr:play UNTIL 1s) >= 2"}},
};

/* As the store has them. */
static struct definition {
    bool other, joins;
} definitions[RULES];

static bool holds(enum rule_name name, const struct row *row)
{
    return count(row, "", NULL, EVER, EVER) > 0 && rules[name].test(row, definitions[name].other);
}

static void read_definitions(void)
{
    struct facet_error err;
    struct profile_view view;
    profile_view_open(fx.db, &view);
    for (size_t i = 0; i < RULES; i++) {
        const struct segment *segment = NULL;
        ck_ok(segment_find(segment_set_in(&view, SLICE("users"))->table, slice_of(rules[i].name),
                           &segment, &err));
        definitions[i] = (struct definition){slice_is(segment->query, rules[i].queries[1]),
                                             segment->standing.join_count > 0};
    }
    profile_view_close(&view);
}

void rules_read(void)
{
    read_definitions();
    read_rows();
}

const char *rule_segment(enum rule_name name)
{
    return rules[name].name;
}

const char *rule_query(enum rule_name name, bool other)
{
    return rules[name].queries[other];
}

bool rule_joins(enum rule_name name)
{
    return definitions[name].joins;
}

bool rule_holds_at(enum rule_name name, size_t user, int64_t time)
{
    at = time;
    return holds(name, &users[user]);
}

void rule_fail(enum rule_name name, size_t user, const char *condition)
{
    ck_abort_msg("at %" PRId64 ": %s, for %s in %s (%s): %s", fx.now, condition, user_keys[user],
                 rules[name].name, rules[name].queries[definitions[name].other],
                 fixture_versions("users", user_keys[user]));
}
