/* Unique values, merges, aliases and erasures against a model. On HBase the steps go through two
 * servers in turn, and clients of both race. The tests share their tables, which cost most there.
 */
#include "coproc/endpoints/merge.h"
#include "index/build/build.h"
#include "index/unique.h"
#include "profile/db_private.h"
#include "profile/maintenance/erase.h"
#include "profile/maintenance/merge_steps.h"
#include "profile/write/alias.h"
#include "tests/support/model/seeds.h"
#include "tests/support/server/cluster.h"
#include "tests/support/store/cells.h"
#include "tests/support/store/query.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

static struct facet_error err;

static void open_stores(void)
{
    fixture_open();
    struct profile_view view;
    profile_view_open(fx.db, &view);
    bool made = view.table_count > 0;
    profile_view_close(&view);
    if (!made) {
        const struct index_spec spec = {
            index_kinds[INDEX_COLUMN], INDEX_TEXT, {SLICE("a:mail")}, .unique = true};
        fixture_create("v", "a versions=1, e events=1");
        fixture_create("u", "a versions=1, e events=1");
        ck_ok(
            index_create(fx.store->jobs, SLICE("u"), SLICE("mail"), &spec, 0, &(int64_t){0}, &err));
    }
}

/* Rows are "table/key". */
static struct profile_row_name name_of(const char *row)
{
    struct profile_row_name name;
    slice_split(slice_of(row), '/', &name.table, &name.row);
    return name;
}

static enum facet_code merge(struct profile_db *db, const char *from, const char *into, bool alias)
{
    const struct merge_rule rules[] = {{PROFILE_MERGE_ADD, .name = SLICE("a:n")},
                                       {PROFILE_MERGE_NEWEST, .name = SLICE("a:mail")}};
    const struct merge_request request = {name_of(from), name_of(into), rules, COUNT_OF(rules),
                                          .alias = alias};
    return merge_rows(db, &request, &(struct merge_report){0}, &(struct facet_error){0});
}

static enum facet_code change(struct profile_db *db, const char *row, struct profile_change change)
{
    struct arena arena = {0};
    struct profile_row_name name = name_of(row);
    enum facet_code rc = profile_mutate(
        db, name.table, &(struct profile_mutation){name.row, &change, .change_count = 1}, &arena,
        &(struct profile_result){0}, &(struct facet_error){0});
    arena_fini(&arena);
    return rc;
}

static const char *versions_of(const char *row)
{
    return fixture_versions(test_format("%.1s", row), row + 2);
}

/* The model */

enum {
    KEYS = 8, /* The first half are visitors. */
    MAILS = 3,
    STEPS = 120,
    STEPS_AN_ERASURE = 60,
    NONE = -1,
};

struct cell {
    int value;
    int64_t time; /* 0: there is none. */
};

static struct row {
    struct cell mail, count;
    bool events[STEPS]; /* By the step that first sent each, which gives its time. */
} rows[KEYS];

static const char *keys[KEYS];
static int aliases[KEYS];
static int64_t dropped_before[KEYS], start;
static struct past_merge {
    int from, into;
    int64_t held_before;
} merges[STEPS];
static size_t merge_count;

static int end_of(int key)
{
    return aliases[key] == NONE ? key : end_of(aliases[key]);
}

static int holder_of(int mail)
{
    for (int key = KEYS / 2; key < KEYS; key++) {
        if (rows[key].mail.time != 0 && rows[key].mail.value == mail) {
            return key;
        }
    }
    return NONE;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t newest_time(const struct row *row)
{
    int64_t newest = later(row->mail.time, row->count.time);
    for (int i = 0; i < STEPS; i++) {
        newest = row->events[i] ? later(newest, start + i) : newest;
    }
    return newest;
}

static enum facet_code model_mail(int key, int mail)
{
    int end = end_of(key), holder = holder_of(mail);
    if (end >= KEYS / 2 && holder != NONE && holder != end) {
        return FACET_EXISTS;
    }
    rows[end].mail = (struct cell){mail, fx.now};
    return FACET_OK;
}

static enum facet_code model_merge(int from, int into, bool alias)
{
    into = end_of(into);
    if (from == into) {
        return FACET_INVALID;
    }
    if (alias && aliases[from] != NONE) {
        return end_of(from) == into ? FACET_OK : FACET_EXISTS;
    }
    struct row source = rows[from], target = rows[into];
    int64_t newest = newest_time(&source);
    if (source.mail.time > target.mail.time && source.mail.time >= dropped_before[into]) {
        int holder = holder_of((target.mail = source.mail).value);
        if (into >= KEYS / 2 && holder != NONE && holder != from && holder != into) {
            return FACET_EXISTS;
        }
    }
    if (source.count.time != 0 && target.count.time != 0) {
        target.count = (struct cell){source.count.value + target.count.value, fx.now};
    } else if (source.count.time != 0 && source.count.time >= dropped_before[into]) {
        target.count = source.count;
    }
    for (int i = 0; i < STEPS; i++) {
        target.events[i] |= source.events[i] && start + i >= dropped_before[into];
    }
    rows[from] = (struct row){0};
    rows[into] = target;
    for (int key = 0; !alias && newest != 0 && key < KEYS; key++) {
        aliases[key] = aliases[key] == from ? into : aliases[key];
    }
    aliases[from] = alias ? into : aliases[from];
    if (alias || newest != 0) {
        merges[merge_count++] = (struct past_merge){from, into, newest + (newest != 0)};
    }
    return FACET_OK;
}

static void model_erase(int erased)
{
    bool named[KEYS] = {0}, reached[KEYS] = {0};
    for (int key = 0; key < KEYS; key++) {
        for (int hop = key; hop != NONE; hop = aliases[hop]) {
            reached[key] = named[key] |= hop == erased;
        }
    }
    for (size_t i = merge_count; i-- > 0;) {
        struct past_merge *past = &merges[i];
        if (past->from != NONE && (reached[past->from] |= reached[past->into])) {
            dropped_before[past->from] = later(dropped_before[past->from], past->held_before);
            past->from = NONE;
        }
    }
    for (int key = 0; key < KEYS; key++) {
        dropped_before[key] = named[key] ? fx.now + 1 : dropped_before[key];
        if (named[key] || (reached[key] && aliases[key] != NONE && reached[aliases[key]])) {
            aliases[key] = NONE;
        }
    }
    rows[erased] = (struct row){0};
}

static const char *expected_versions(const struct row *row)
{
    struct buffer text = {0};
    if (row->mail.time != 0) {
        buffer_format(&text, " a:mail=m%d@%" PRId64, row->mail.value, row->mail.time);
    }
    if (row->count.time != 0) {
        buffer_format(&text, " a:n=%d@%" PRId64, row->count.value, row->count.time);
    }
    for (int i = STEPS; i-- > 0;) {
        if (row->events[i]) {
            buffer_format(&text, " e:play=x@%" PRId64, start + i);
        }
    }
    const char *kept = test_format("%s", buffer_text(&text) + (text.size > 0));
    buffer_fini(&text);
    return kept;
}

static const char *stored_holder(const char *mail)
{
    struct profile_view view;
    const struct index_definition *index = NULL;
    struct facet_slice row;
    profile_view_open(fx.db, &view);
    const struct profile_table *table = profile_view_find(&view, SLICE("u"));
    ck_ok(index_find(table, SLICE("mail"), &index, &err));
    ck_ok(index_unique_holder(&view, table, index, slice_of(mail), &fx.arena, &row, &err));
    profile_view_close(&view);
    return arena_copy(&fx.arena, row).data;
}

static void compare_key(int key)
{
    ck_assert_str_eq(versions_of(keys[key]), expected_versions(&rows[key]));
    struct profile_view view;
    profile_view_open(fx.db, &view);
    struct profile_row_name name = name_of(keys[key]);
    struct profile_row_ref end = {profile_view_find(&view, name.table), name.row};
    struct aliases found = {0};
    ck_ok(alias_follow(&view, &end, &fx.arena, NULL, &err));
    ck_assert(slice_is(end.row, keys[end_of(key)] + 2));
    ck_ok(alias_find_to(&view, name.table, name.row, false, &fx.arena, &found, &err));
    profile_view_close(&view);
    for (int other = 0; other < KEYS; other++) {
        found.count -= aliases[other] == key;
    }
    ck_assert_uint_eq(found.count, 0);
}

static void take_step(int step, int key, int other, uint64_t *random)
{
    int mail = (int)test_random(random, MAILS), end = end_of(key);
    struct profile_row_name name = name_of(keys[key]);
    uint64_t kind = test_random(random, 12);
    if (step % STEPS_AN_ERASURE == STEPS_AN_ERASURE / 2) {
        struct erase_report report = {.versions = &(uint64_t){0}};
        name = name_of(keys[end]);
        ck_ok(profile_erase(fx.store->jobs, name.table, &name.row, 1, &report, &err));
        buffer_fini(&report.to_compact);
        model_erase(end);
    } else if (kind < 4) {
        int event = kind < 2 ? step : (int)test_random(random, (uint64_t)step + 1);
        ck_assert(change(fx.db, keys[key], PUT_AT("e:play", "x", start + event)) == FACET_OK);
        rows[end].events[event] |= start + event >= later(dropped_before[key], dropped_before[end]);
    } else if (kind < 5) {
        ck_assert(change(fx.db, keys[key], INCREMENT("a:n", .delta = 1)) == FACET_OK);
        rows[end].count = (struct cell){rows[end].count.value + 1, fx.now};
    } else if (kind < 7) {
        ck_assert_int_eq(change(fx.db, keys[key], PUT("a:mail", test_format("m%d", mail))),
                         model_mail(key, mail));
    } else if (kind < 10) {
        ck_assert_int_eq(merge(fx.db, keys[key], keys[other], kind == 7),
                         model_merge(key, other, kind == 7));
    } else if (kind < 11) {
        bool dropped = false;
        ck_ok(alias_drop(fx.db, name, &dropped, &err));
        ck_assert(dropped == (aliases[key] != NONE));
        aliases[key] = NONE;
    } else {
        ck_assert(change(fx.db, keys[key], DELETE("a:mail")) == FACET_OK);
        rows[key].mail = (struct cell){0};
    }
}

START_TEST(keys_values_and_replays_follow_the_model)
{
    uint64_t random = (uint64_t)_i + 1;
    for (int key = 0; key < KEYS; key++) {
        keys[key] = test_format("%c/k%" PRIu64 "-%d", key < KEYS / 2 ? 'v' : 'u', random, key);
        aliases[key] = NONE;
    }
    start = fx.now;
    for (int step = 0; step < STEPS; step++, fx.now++) {
        int key = (int)test_random(&random, KEYS), other = (int)test_random(&random, KEYS);
        int ends[] = {end_of(key), end_of(other)};
        take_step(step, key, other, &random);
        if (test_random(&random, 2) == 0) {
            fixture_switch();
        }
        for (int i = 0; i < KEYS; i++) {
            if (step % 10 == 0 || i == key || i == ends[0] || i == ends[1]) {
                compare_key(i);
            }
        }
        int holder = holder_of(step % MAILS);
        ck_assert_str_eq(stored_holder(test_format("m%d", step % MAILS)),
                         holder == NONE ? "" : keys[holder] + 2);
    }
    for (int key = 0; key < KEYS; key++) {
        ck_assert(change(fx.db, keys[key], DELETE("")) == FACET_OK);
    }
}
END_TEST

/* Races between two servers */

enum {
    CLIENTS = 16,
    ADDRESSES = 12,
    A_BATCH = 2,
    VISITORS = 12,
    WRITERS = 4,
    WRITES_EACH = 4,
    OPPOSITE_MERGES = 10,
    REBUILDS = 3,
};

static pthread_barrier_t start_line;

struct client {
    size_t number;
    struct profile_db *db;
    pthread_t thread;
};

static void race(void *(*run)(void *client), size_t count)
{
    struct client clients[CLIENTS];
    pthread_barrier_init(&start_line, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++) {
        clients[i] = (struct client){i, .db = i % 2 == 0 ? fx.db : fx.other->db};
        ck_assert_int_eq(pthread_create(&clients[i].thread, NULL, run, &clients[i]), 0);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(clients[i].thread, NULL);
    }
}

static _Atomic unsigned winners[ADDRESSES];

static void *take_addresses(void *context)
{
    const struct client *client = context;
    struct arena arena = {0};
    for (size_t first = 0; first < ADDRESSES; first += A_BATCH) {
        char user[A_BATCH][32], visitor[A_BATCH][32], address[A_BATCH][32];
        struct profile_change puts[A_BATCH];
        struct profile_mutation mutations[A_BATCH];
        struct profile_result results[A_BATCH];
        size_t way = (client->number + first / A_BATCH) % 3;
        for (size_t i = 0; i < A_BATCH; i++) {
            snprintf(user[i], sizeof(user[i]), "u/%zu-%zu", client->number, first + i);
            snprintf(visitor[i], sizeof(visitor[i]), "v/%zu-%zu", client->number, first + i);
            snprintf(address[i], sizeof(address[i]), "user%zu", first + i);
            puts[i] = PUT("a:mail", address[i]);
            mutations[i] =
                (struct profile_mutation){slice_of(user[i] + 2), &puts[i], .change_count = 1};
            ck_assert(way != 2 || change(client->db, visitor[i], puts[i]) == FACET_OK);
        }
        pthread_barrier_wait(&start_line);
        ck_assert(way != 1 || profile_batch(client->db, SLICE("u"), mutations, A_BATCH, &arena,
                                            results, &(struct facet_error){0}) == FACET_OK);
        for (size_t i = 0; i < A_BATCH; i++) {
            enum facet_code rc = way == 0   ? change(client->db, user[i], puts[i])
                                 : way == 2 ? merge(client->db, visitor[i], user[i], false)
                                 : results[i].applied ? FACET_OK
                                                      : results[i].error->code;
            ck_assert_msg(rc == FACET_OK || rc == FACET_EXISTS, "code %d", rc);
            winners[first + i] += rc == FACET_OK;
        }
    }
    arena_fini(&arena);
    return NULL;
}

START_TEST(sixteen_clients_racing_by_put_batch_and_merge_leave_one_holder_each)
{
    race(take_addresses, CLIENTS);
    for (size_t i = 0; i < ADDRESSES; i++) {
        ck_assert_uint_eq(winners[i], 1);
        ck_assert_int_eq(cells_count("u", test_format("mail = 'user%zu'", i)), 1);
    }
}
END_TEST

/* Each visitor signs up while events arrive, and the account is merged on, with or without alias.
 */
static void *count_or_sign_up(void *context)
{
    const struct client *client = context;
    for (size_t visitor = 0; visitor < VISITORS; visitor++) {
        char cookie[16], account[16], last[16];
        snprintf(cookie, sizeof(cookie), "v/c%zu", visitor);
        snprintf(account, sizeof(account), "u/a%zu", visitor);
        snprintf(last, sizeof(last), "u/z%zu", visitor);
        bool alias = visitor % 2 == 0;
        if (client->number == WRITERS) {
            ck_assert(change(client->db, cookie, INCREMENT("a:n", .delta = 1)) == FACET_OK);
            ck_assert(alias || merge(client->db, cookie, account, true) == FACET_OK);
        }
        pthread_barrier_wait(&start_line);
        if (client->number == WRITERS && alias) {
            ck_assert(merge(client->db, cookie, account, true) == FACET_OK);
        } else if (client->number > WRITERS) {
            ck_assert(merge(client->db, account, last, alias) == FACET_OK);
        }
        for (int i = 0; client->number < WRITERS && i < WRITES_EACH; i++) {
            ck_assert(change(client->db, cookie, INCREMENT("a:n", .delta = 1)) == FACET_OK);
        }
    }
    return NULL;
}

START_TEST(sign_ups_racing_with_their_visitors_writes_strand_none)
{
    race(count_or_sign_up, WRITERS + 2);
    for (size_t visitor = 0; visitor < VISITORS; visitor++) {
        ck_assert_str_eq(fixture_get("v", test_format("c%zu", visitor)), "");
        ck_assert_str_eq(fixture_get("u", test_format("a%zu", visitor)), "");
        ck_assert_str_eq(fixture_get("u", test_format("z%zu", visitor)),
                         test_format("a:n=%d", 1 + WRITERS * WRITES_EACH));
    }
}
END_TEST

static void *merge_away(void *context)
{
    const struct client *client = context;
    const char *pair[] = {"v/r", "u/r"};
    for (int i = 0; i < OPPOSITE_MERGES; i++) {
        pthread_barrier_wait(&start_line);
        ck_assert(change(client->db, pair[client->number], INCREMENT("a:n", .delta = 1)) ==
                  FACET_OK);
        ck_assert(merge(client->db, pair[client->number], pair[1 - client->number], false) ==
                  FACET_OK);
    }
    return NULL;
}

START_TEST(opposite_merges_neither_deadlock_nor_lose_a_count)
{
    race(merge_away, 2);
    ck_assert_str_eq(test_format("%s%s", fixture_get("v", "r"), fixture_get("u", "r")),
                     test_format("a:n=%d", 2 * OPPOSITE_MERGES));
}
END_TEST

static _Atomic bool rebuilt;

/* Two clients each pass an address from row to row. For part of each merge, both rows have it. */
static void *rebuild_or_merge_on(void *context)
{
    const struct client *client = context;
    if (client->number == 0) {
        pthread_barrier_wait(&start_line);
        for (int i = 0; i < REBUILDS; i++) {
            int64_t job = 0;
            ck_ok(index_rebuild(fx.store->jobs, SLICE("u"), SLICE("mail"), 0, &job, &err));
            ck_ok(jobs_wait(fx.store->jobs, job, NULL, &err));
        }
        rebuilt = true;
        return NULL;
    }
    char address[32], from[48], into[48];
    snprintf(address, sizeof(address), "passed%zu", client->number);
    snprintf(into, sizeof(into), "u/%s", address);
    ck_assert(change(client->db, into, PUT("a:mail", address)) == FACET_OK);
    pthread_barrier_wait(&start_line);
    for (unsigned i = 0; !rebuilt; i++) {
        memcpy(from, into, sizeof(from));
        snprintf(into, sizeof(into), "u/%s-%u", address, i);
        ck_assert(merge(client->db, from, into, false) == FACET_OK);
    }
    return NULL;
}

START_TEST(a_unique_build_takes_no_merge_for_a_duplicate)
{
    race(rebuild_or_merge_on, 3);
    ck_assert_int_eq(cells_count("u", "mail = 'passed1' OR mail = 'passed2'"), 2);
}
END_TEST

START_TEST(a_unique_build_still_finds_a_duplicate)
{
    const struct index_spec spec = {
        index_kinds[INDEX_COLUMN], INDEX_TEXT, {SLICE("a:phone")}, .unique = true};
    int64_t job = 0;
    fixture_put("v", "twin1", "a:phone", "555");
    fixture_put("v", "twin2", "a:phone", "555");
    ck_ok(index_create(fx.store->jobs, SLICE("v"), SLICE("phone"), &spec, 0, &job, &err));
    ck_assert_int_eq(jobs_wait(fx.store->jobs, job, NULL, &err), FACET_EXISTS);
    ck_contains(err.message, "'555' in 'twin1' and 'twin2'");
}
END_TEST

/* As if a dead server's call had been on its way for a minute. */
START_TEST(an_erasure_removes_a_merges_listing_that_came_late)
{
    ck_ok(merge_steps_catch_up(fx.db, MERGES_ALL, &err));
    ck_ok(merge_steps_catch_up(fx.other->db, MERGES_ALL, &err));
    const struct pending_merge late = {.number = UINT32_MAX,
                                       .began = clock_now_ms((struct clock){0}) - 60000,
                                       .source = {SLICE("v"), .row = SLICE("late")},
                                       .target = {SLICE("u"), .row = SLICE("late")}};
    struct buffer key = {0};
    buffer_add(&key, SLICE(META_PENDING_PREFIX));
    codec_put_i64(&key, late.began);
    codec_put_u64(&key, late.number);
    const struct engine_write listing = {
        ENGINE_PUT,
        fx.db->meta.stored,
        {.row = buffer_slice(&key), .value = pending_merge_encode(&late, &fx.arena)}};
    struct profile_view view;
    profile_view_open(fx.db, &view);
    ck_ok(fx.db->engine->coordination->write_bulk(view.stored, &listing, 1, &err));
    profile_view_close(&view);

    struct erase_report report = {.versions = &(uint64_t){0}};
    ck_ok(profile_erase(fx.store->jobs, SLICE("v"), &late.source.row, 1, &report, &err));
    buffer_fini(&report.to_compact);
    struct facet_slice left = {0};
    profile_view_open(fx.db, &view);
    ck_ok(profile_view_get(&view, &fx.db->meta, (struct engine_key){.row = listing.entry.row},
                           &fx.arena, &left, &err));
    profile_view_close(&view);
    ck_assert_ptr_null(left.data);
    buffer_fini(&key);
}
END_TEST

enum {
    MERGES_AN_ERASURE = 30 /* Writers that never paused could keep it from committing. */
};

static _Atomic bool erased;
static _Atomic int merged_in[2];

static const char *link_of(size_t chain, int place)
{
    return test_format("u/chain%zu-%d", chain, place);
}

/* Two clients merge visitor after visitor into a row of their own, which the third erases. */
static void *erase_or_merge_in(void *context)
{
    const struct client *client = context;
    pthread_barrier_wait(&start_line);
    if (client->number == COUNT_OF(merged_in)) {
        const struct facet_slice targets[] = {name_of(link_of(0, 0)).row,
                                              name_of(link_of(1, 0)).row};
        struct erase_report report = {.versions = (uint64_t[2]){0}};
        ck_ok(profile_erase(fx.store->jobs, SLICE("u"), targets, 2, &report, &err));
        buffer_fini(&report.to_compact);
        erased = true;
        return NULL;
    }
    while (!erased && merged_in[client->number] < MERGES_AN_ERASURE) {
        const char *source = link_of(client->number, ++merged_in[client->number]);
        struct profile_change event = PUT_AT("e:early", source, merged_in[client->number]);
        ck_assert(change(client->db, source, event) == FACET_OK);
        ck_assert(merge(client->db, source, link_of(client->number, 0), client->number == 0) ==
                  FACET_OK);
    }
    return NULL;
}

/* Each event is dated before the erasure, so whichever came first, the target may not have it. */
START_TEST(merges_racing_with_their_targets_erasure_leave_it_nothing)
{
    race(erase_or_merge_in, COUNT_OF(merged_in) + 1);
    for (size_t chain = 0; chain < COUNT_OF(merged_in); chain++) {
        ck_assert_int_gt(merged_in[chain], 0);
        for (int place = 0; place <= merged_in[chain]; place++) {
            ck_assert_str_eq(versions_of(link_of(chain, place)), "");
        }
    }
}
END_TEST

static uint64_t round_trips(void)
{
    struct engine_stats stats;
    profile_engine(fx.db)->ops->stats(profile_engine(fx.db), &stats);
    return stats.round_trips;
}

START_TEST(a_put_reads_its_row_once_in_a_table_with_aliases)
{
    ck_assert(merge(fx.db, "v/gone", "u/stays", true) == FACET_OK);
    fixture_put("v", "plain", "a:x", "1");
    uint64_t before = round_trips();
    fixture_put("v", "plain", "a:x", "2");
    ck_assert_uint_eq(round_trips() - before, 2);
}
END_TEST

START_TEST(a_warm_count_takes_one_round_trip_in_a_table_with_merges)
{
    fixture_put("u", "first", "a:x", "1");
    fixture_put("u", "second", "a:y", "1");
    uint64_t stored = query_fixture_count("u", "", NULL);
    ck_assert(merge(fx.other->db, "u/first", "u/second", true) == FACET_OK);
    ck_assert_uint_eq(query_fixture_count("u", "", NULL), stored - 1);
    ck_assert_uint_eq(query_fixture_count("u", "", NULL), stored - 1);
    uint64_t before = round_trips();
    ck_assert_uint_eq(query_fixture_count("u", "", NULL), stored - 1);
    ck_assert_uint_eq(round_trips() - before, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("identity");
    TCase *tests = test_case(suite, "model");
    tcase_add_checked_fixture(tests, open_stores, fixture_close);
    test_add_seeds(tests, keys_values_and_replays_follow_the_model, 4, "identity");
    if (cluster_is_given()) {
        cluster_namespace();
        tests = test_case(suite, "races");
        tcase_add_checked_fixture(tests, open_stores, fixture_close);
        tcase_add_test(tests, sixteen_clients_racing_by_put_batch_and_merge_leave_one_holder_each);
        tcase_add_test(tests, sign_ups_racing_with_their_visitors_writes_strand_none);
        tcase_add_test(tests, opposite_merges_neither_deadlock_nor_lose_a_count);
        tcase_add_test(tests, a_unique_build_takes_no_merge_for_a_duplicate);
        tcase_add_test(tests, a_unique_build_still_finds_a_duplicate);
        tcase_add_test(tests, an_erasure_removes_a_merges_listing_that_came_late);
        tcase_add_test(tests, merges_racing_with_their_targets_erasure_leave_it_nothing);
        tcase_add_test(tests, a_warm_count_takes_one_round_trip_in_a_table_with_merges);
        tcase_add_test(tests, a_put_reads_its_row_once_in_a_table_with_aliases);
    }
    return suite;
}
