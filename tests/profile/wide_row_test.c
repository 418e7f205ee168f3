/* What very many columns in a row, or events in a millisecond, cost. */
#include "base/error.h"
#include "profile/db_private.h"
#include "profile/limits.h"
#include "profile/write/txn_private.h"
#include "tests/support/store/cells.h"

enum {
    COLUMNS = 4000,
    EVENTS = 1200,
    BURST = 100,
};

static size_t bytes_a_step;

static int64_t time_of(int column)
{
    return FIXTURE_START_MS - column * 7 % 1000;
}

static void set_up(void)
{
    fixture_open();
    bytes_a_step = 0;
    fixture_create("t", "f ttl=100, g, e events=1");
}

static void widen(const char *family)
{
    struct facet_error err;
    static struct profile_change changes[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) {
        changes[i] = PUT_AT(test_format("%s:q/%04d", family, i), "v", time_of(i));
    }
    ck_ok(cells_mutate("t", SLICE("r"), changes, COLUMNS, &err));
}

static struct cells_read history_in_pages(void)
{
    struct cells_read read = cells_read_of("t", "r");
    read.history = true;
    read.page_cells = 50;
    return read;
}

START_TEST(the_history_of_a_wide_row_takes_two_passes)
{
    widen("f");
    struct cells_read read = history_in_pages();
    uint64_t before = fx.tap.entries_read;
    ck_assert_uint_eq(cells_finish(&read), COLUMNS);
    ck_assert_uint_lt(fx.tap.entries_read - before, 3 * COLUMNS);
    for (const struct profile_cell *cell = read.cells + 1; cell < read.cells + COLUMNS; cell++) {
        if (cell[-1].time < cell->time ||
            (cell[-1].time == cell->time &&
             slice_compare(cell[-1].qualifier, cell->qualifier) >= 0)) {
            ck_abort_msg("cell %td is out of order", cell - read.cells);
        }
    }
}
END_TEST

START_TEST(its_later_pages_see_writes_and_expiry)
{
    struct facet_error err;
    widen("f");
    struct cells_read read = history_in_pages();
    ck_ok(cells_next_page(&read, &err));
    ck_ok(cells_next_page(&read, &err));
    ck_ok(MUTATE("t", "r", DELETE("f:q/0100"), DELETE("f:q/0101"), PUT_AT("g:old", "v", 5)));
    ck_ok(cells_next_page(&read, &err));
    ck_ok(cells_next_page(&read, &err));
    fx.now += 100000 - 900; /* The oldest tenth expires. */
    ck_assert_uint_eq(cells_finish(&read), COLUMNS - COLUMNS / 10 - 2 + 1);
}
END_TEST

/* Rising, falling, scattered, two rising series in turns, and numbers that sort as text. */
static const char *long_event(int pattern, int i)
{
    const int numbers[] = {i, EVENTS - i, i * 7919 % EVENTS, i % 2 * 50000 + i, i};
    return test_format("%0130d%0*d", 0, pattern == 4 ? 1 : 5, numbers[pattern]);
}

START_TEST(a_long_event_finds_its_rank_without_reading_all_of_its_time)
{
    struct facet_error err;
    struct profile_change changes[BURST];
    for (int i = 0; i < EVENTS; i++) {
        changes[i % BURST] = PUT_AT("e:v", long_event(_i, i), 5);
        if (i % BURST == BURST - 1) {
            ck_ok(cells_mutate("t", SLICE("r"), changes, BURST, &err));
        }
    }
    uint64_t before = fx.tap.entries_read;
    for (int i = 0; i < 10; i++) {
        ck_ok(MUTATE("t", "r", PUT_AT("e:v", long_event(_i, i * 131), 5)));
        ck_assert_int_eq(cells_outcomes[0].effect, PROFILE_UNCHANGED);
    }
    ck_assert_uint_lt(fx.tap.entries_read - before, 10 * 120);

    struct cells_read read = cells_read_of("t", "r");
    ck_assert_uint_eq(cells_finish(&read), EVENTS);
    for (size_t i = 1; i < EVENTS; i++) {
        if (slice_compare(read.cells[i - 1].value, read.cells[i].value) <= 0) {
            ck_abort_msg("event %zu is out of order", i);
        }
    }
    /* A rank that grew with the events would make their keys' size quadratic. */
    read = cells_read_of("t", "r");
    for (read.page_cells = 97; read.pages == 0 || read.cursor.size > 0;) {
        ck_ok(cells_next_page(&read, &err));
        ck_assert_uint_lt(read.cursor.size, RECORD_TIE_VALUE_BYTES + 60);
    }
}
END_TEST

static int commits_left;

/* As a table with many indexes would. The memory is never touched. */
static enum facet_code weigh_down(void *context, const struct profile_attachment *attachment,
                                  struct profile_edit *edit, struct facet_error *err)
{
    (void)context, (void)attachment;
    arena_alloc(profile_txn_arena(edit->txn), edit->step_count * bytes_a_step);
    return commits_left-- > 0 ? FACET_OK : error_set(err, FACET_REFUSED, "no more");
}

/* As a framed gateway does. */
static enum facet_code take_little(void *context, const struct profile_attachment *attachment,
                                   struct profile_edit *edit, struct facet_error *err)
{
    CHECK(weigh_down(context, attachment, edit, err));
    return limit_check("the call", edit->step_count, "hbase_frame_size", COLUMNS / 2, err);
}

static void make_a_wide_row(__typeof__(weigh_down) *before, int commits)
{
    cells_index("t", "q", INDEX_QUALIFIERS, "f:q/", INDEX_TEXT);
    widen("f");
    widen("g");
    commits_left = commits;
    for (size_t i = 0; i < fx.db->observer_count; i++) {
        if (strcmp(fx.db->observers[i].kind, "bitmaps") == 0) {
            fx.db->observers[i].before = before;
        }
    }
}

START_TEST(a_row_too_large_for_another_write_is_deleted_in_one_commit)
{
    struct facet_error err;
    struct profile_result result;
    bytes_a_step = MAX_COMMIT_BYTES / (2 * COLUMNS) + 1;
    make_a_wide_row(weigh_down, 100);
    ck_fails(MUTATE("t", "r", DELETE(""), PUT("g:x", "1")), FACET_LIMIT, "max_commit_bytes");
    uint64_t before = fx.tap.entries_read, commit = fx.db->last_commit;
    /* Refused before the first family is read. */
    ck_fails(MUTATE("t", "r", DELETE("f"), DELETE("typo")), FACET_NOT_FOUND, "typo");
    ck_assert_uint_lt(fx.tap.entries_read - before, 10);
    if (_i == 0) {
        ck_ok(MUTATE("t", "r", DELETE("")));
        ck_assert_int_eq(cells_outcomes[0].effect, PROFILE_CHANGED);
    } else {
        struct profile_mutation both = {
            SLICE("r"), (struct profile_change[]){DELETE("g"), DELETE("f")}, .change_count = 2};
        ck_ok(profile_batch(fx.db, SLICE("t"), &both, 1, &fx.arena, &result, &err));
        ck_assert(result.applied && result.outcomes[1].effect == PROFILE_CHANGED);
    }
    ck_assert_uint_eq(fx.db->last_commit, commit + 1);
    ck_assert_uint_lt(fx.tap.entries_read - before, 7 * COLUMNS);
    ck_assert_str_eq(fixture_get("t", "r"), "");
    ck_assert_str_eq(cells_entries("t", "q"), "");
    ck_assert_int_eq(cells_count("t", ""), 0);
}
END_TEST

START_TEST(a_delete_past_its_limit_changes_nothing)
{
    struct facet_error err;
    bytes_a_step = MAX_DELETE_BYTES / (2 * COLUMNS) + 1;
    make_a_wide_row(weigh_down, 100);
    uint64_t commit = fx.db->last_commit;
    ck_fails(MUTATE("t", "r", DELETE("")), FACET_LIMIT, "max_delete_bytes");
    ck_contains(err.message, "erase the row");
    ck_assert_uint_eq(fx.db->last_commit, commit);
}
END_TEST

static enum facet_code repeat_a_long_key(struct profile_txn *txn, void *context,
                                         struct facet_error *err)
{
    static const char key[MAX_KEY_BYTES];
    const struct profile_table *table = NULL;
    (void)context;
    CHECK(profile_view_table(profile_txn_view(txn), SLICE("t"), &table, err));
    for (size_t i = 0; i <= MAX_COMMIT_DATA_BYTES / sizeof(key); i++) {
        txn_stage(txn, ENGINE_DELETE, table->rows,
                  (struct engine_entry){.row = {key, sizeof(key)}});
    }
    return FACET_OK;
}

START_TEST(a_commit_that_no_follower_could_fetch_is_refused)
{
    struct facet_error err;
    ck_fails(profile_transact(fx.db, NULL, 0, repeat_a_long_key, NULL, &err), FACET_LIMIT,
             "max_commit_data_bytes");
}
END_TEST

START_TEST(a_row_too_large_for_a_gateway_is_deleted_in_parts)
{
    struct facet_error err;
    make_a_wide_row(take_little, 100);
    ck_ok(_i == 0 ? MUTATE("t", "r", DELETE("")) : MUTATE("t", "r", DELETE("g"), DELETE("f")));
    ck_assert_int_eq(cells_outcomes[_i].effect, PROFILE_CHANGED);
    ck_assert_str_eq(fixture_get("t", "r"), "");
    ck_assert_str_eq(cells_entries("t", "q"), "");
}
END_TEST

START_TEST(a_delete_that_stops_halfway_is_no_refusal)
{
    struct facet_error err;
    make_a_wide_row(take_little, 2);
    ck_fails(MUTATE("t", "r", DELETE("")), FACET_IO, "deleted only in part: no more");
}
END_TEST

static enum facet_code meet_another_limit(void *context,
                                          const struct profile_attachment *attachment,
                                          struct profile_edit *edit, struct facet_error *err)
{
    (void)context, (void)attachment;
    return edit->step_count > COLUMNS / 2 ? error_set(err, FACET_LIMIT, "a hook's own") : FACET_OK;
}

START_TEST(a_delete_that_parts_would_not_suit_is_refused_whole)
{
    struct facet_error err;
    make_a_wide_row(_i == 0 ? take_little : meet_another_limit, 100);
    struct profile_change change = DELETE("");
    change.newest_only = _i == 0; /* Sent again, it would take a second version. */
    ck_fails(MUTATE("t", "r", change), FACET_LIMIT, _i == 0 ? "hbase_frame_size" : "a hook's own");
    ck_assert_int_eq(cells_count("t", "q = '0000'"), 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("wide_row");
    TCase *tests = test_case(suite, "wide");
    tcase_add_checked_fixture(tests, set_up, fixture_close);
    tcase_add_test(tests, the_history_of_a_wide_row_takes_two_passes);
    tcase_add_test(tests, its_later_pages_see_writes_and_expiry);
    tcase_add_loop_test(tests, a_long_event_finds_its_rank_without_reading_all_of_its_time, 0, 5);
    tcase_add_loop_test(tests, a_row_too_large_for_another_write_is_deleted_in_one_commit, 0, 2);
    tcase_add_test(tests, a_delete_past_its_limit_changes_nothing);
    tcase_add_test(tests, a_commit_that_no_follower_could_fetch_is_refused);
    tcase_add_loop_test(tests, a_row_too_large_for_a_gateway_is_deleted_in_parts, 0, 2);
    tcase_add_test(tests, a_delete_that_stops_halfway_is_no_refusal);
    tcase_add_loop_test(tests, a_delete_that_parts_would_not_suit_is_refused_whole, 0, 2);
    return suite;
}
