/* The tag catalogue: its rules in the store, and its commands against a server. */
#include "apps/tags/catalogue.h"
#include "coproc/endpoints/merge.h"
#include "index/build/build.h"
#include "index/kinds/kinds.h"
#include "profile/limits.h"
#include "profile/maintenance/alter.h"
#include "tests/support/server/outcome.h"
#include "tests/support/store/fixture.h"
#include "tests/support/store/index.h"
#include "tests/support/store/listeners.h"

static struct catalogue catalogue;

static void create_index(const char *name, enum index_kind_id kind, const char *column)
{
    struct facet_error err;
    int64_t job = 0;
    struct index_spec spec = {index_kinds[kind], INDEX_TEXT, .columns = {slice_of(column)}};
    ck_ok(index_create(fx.store->jobs, SLICE("t"), slice_of(name), &spec, 0, &job, &err));
}

static void set_up(void)
{
    fixture_open();
    fixture_create("tags", "info versions=1");
    fixture_create("t", "e events=1, o");
    create_index("event", INDEX_QUALIFIERS, "e:tag/");
    create_index("plain", INDEX_QUALIFIERS, "o:tag/");
    create_index("value", INDEX_COLUMN, "o:region");
    fixture_put("tags", "_catalogue", "info:use/t", "event plain  value");
    catalogue = (struct catalogue){fx.db, SLICE("tags"), &fx.arena};
    fixture_put("tags", "a", "info:name", "a");
    fixture_put("tags", "b", "info:name", "b");
    fixture_put("tags", "c", "info:name", "c");
}

static struct tag_use total;

/* Merges, or with a NULL `into` deletes by force, to the end. Adds up `total`. */
static enum facet_code retire(const char *id, const char *into, struct facet_error *err)
{
    struct facet_slice cursor = SLICE_EMPTY;
    total = (struct tag_use){0};
    do {
        struct tag_uses done;
        enum facet_code rc = into != NULL ? tag_merge(fx.store->jobs, &catalogue, slice_of(id),
                                                      slice_of(into), &cursor, &done, err)
                                          : tag_delete(fx.store->jobs, &catalogue, slice_of(id),
                                                       true, &cursor, &done, err);
        if (rc != FACET_OK) {
            return rc;
        }
        for (size_t i = 0; i < done.count; i++) {
            total.rows += done.items[i].rows;
            total.cells += done.items[i].cells;
            total.duplicates += done.items[i].duplicates;
        }
    } while (cursor.size > 0);
    return FACET_OK;
}

/* A first merge changes the table's definition, in commits that the tests below do not count. */
static void merge_others_first(void)
{
    struct facet_error err;
    fixture_put("tags", "other", "info:name", "other");
    ck_ok(retire("other", "c", &err));
}

static void load_rows(void)
{
    fixture_put_at("t", "r1", "e:tag/a", "x", 1);
    fixture_put_at("t", "r1", "e:tag/a", "y", 1);
    fixture_put_at("t", "r1", "e:tag/b", "y", 1);
    fixture_put_at("t", "r1", "e:tag/ab", "z", 1);
    fixture_put_at("t", "r2", "o:tag/a", "old", 1);
    fixture_put_at("t", "r2", "o:tag/a", "new", 2);
    fixture_put_at("t", "r3", "o:tag/a", "newer", 9);
    fixture_put_at("t", "r3", "o:tag/b", "stays", 1);
    fixture_put_at("t", "r4", "o:region", "c", 1);
    fixture_put_at("t", "r4", "o:region", "a", 2);
}

static const char *all_rows(void)
{
    const char *rows = "";
    for (int i = 1; i <= 4; i++) {
        rows = test_format("%s[%s]", rows, fixture_versions("t", test_format("r%d", i)));
    }
    return rows;
}

static void clear_rows(void)
{
    for (int i = 1; i <= 4; i++) {
        fixture_delete("t", test_format("r%d", i), "");
    }
}

#define MERGED_ROWS                                                                                \
    "[e:tag/ab=z@1 e:tag/b=y@1 e:tag/b=x@1][o:tag/b=new@2 o:tag/b=old@1]"                          \
    "[o:tag/b=newer@9 o:tag/b=stays@1][o:region=b@2 o:region=c@1]"
#define DELETED_ROWS "[e:tag/ab=z@1 e:tag/b=y@1][][o:tag/b=stays@1][]"

START_TEST(a_merge_moves_each_kind_of_use)
{
    struct facet_error err;
    load_rows();
    ck_ok(retire("a", "b", &err));
    ck_assert_str_eq(all_rows(), MERGED_ROWS);
    ck_assert(total.rows == 4 && total.cells == 5 && total.duplicates == 1);
    ck_assert_str_eq(fixture_get("tags", "a"), "info:into=b info:name=a info:state=merged");

    ck_ok(retire("a", "b", &err));
    ck_assert(total.rows == 0);
    ck_fails(retire("c", "a", &err), FACET_CONFLICT, "tag 'a' has been merged into 'b'");
    ck_fails(retire("b", "b", &err), FACET_INVALID, "into itself");
    ck_fails(retire("b", "", &err), FACET_INVALID, "neither empty");
    ck_fails(retire("_catalogue", NULL, &err), FACET_INVALID, "nor '_catalogue'");
    ck_fails(retire("b", "d", &err), FACET_NOT_FOUND, "has no tag 'd'");
    ck_assert_str_eq(all_rows(), MERGED_ROWS);
}
END_TEST

START_TEST(two_numbers_merge_by_the_familys_rule)
{
    struct facet_error err;
    fixture_put_at("t", "r", "o:tag/a", "3", 1);
    fixture_put_at("t", "r", "o:tag/b", "4", 2);
    ck_fails(retire("a", "b", &err), FACET_IO, "'o:tag/b' (two numbers, which may be counters)");
    fixture_change("t", "r",
                   (struct profile_change){PROFILE_INCREMENT, SLICE("o:tag/a"), .delta = 10});
    ck_assert_str_eq(fixture_get("t", "r"), "o:tag/a=13 o:tag/b=4");
    struct profile_family_spec adding = {SLICE("o"), .on_merge = SLICE("add")};
    ck_ok(profile_alter_table(fx.store->jobs, SLICE("t"), &adding, 1, &(uint64_t){0}, &err));
    ck_ok(retire("a", "b", &err));
    ck_assert_str_eq(fixture_get("t", "r"), "o:tag/b=17");
}
END_TEST

START_TEST(writes_of_a_merged_tag_go_to_the_other)
{
    struct facet_error err;
    fixture_put("t", "r", "o:tag/c", "4");
    ck_ok(retire("a", "b", &err));
    ck_ok(retire("b", "c", &err));
    fixture_reopen();
    catalogue.db = fx.db;
    fixture_put("t", "r", "e:tag/a", "a");
    fixture_put("t", "r", "o:region", "a");
    fixture_put("t", "r", "o:regional", "a");
    fixture_change("t", "r",
                   (struct profile_change){PROFILE_INCREMENT, SLICE("o:tag/a"), .delta = 1});
    ck_assert_str_eq(fixture_get("t", "r"), "e:tag/c=a o:region=c o:regional=a o:tag/c=5");

    fixture_put("tags", "c", "info:into", "a");
    struct profile_change put = {PROFILE_PUT, SLICE("o:region"), .value = SLICE("a")};
    ck_fails(profile_mutate(fx.db, SLICE("t"),
                            &(struct profile_mutation){SLICE("s"), &put, .change_count = 1},
                            &fx.arena, &(struct profile_result){0}, &err),
             FACET_REFUSED, "leads on more than 64 times");
    ck_ok(retire("a", NULL, &err));
    fixture_put("t", "s", "o:tag/a", "");
    ck_ok(profile_drop_table(fx.db, SLICE("tags"), &err));
    fixture_put("t", "s", "o:tag/b", "");
    ck_assert_str_eq(fixture_get("t", "s"), "o:tag/a= o:tag/b=");
}
END_TEST

START_TEST(a_visitors_merged_tag_meets_the_other_by_its_rule)
{
    struct facet_error err;
    struct merge_report report;
    fixture_create("visitors", "o");
    fixture_put_at("visitors", "v", "o:tag/a", "1", 1);
    fixture_put_at("visitors", "v", "o:tag/a", "5", 2);
    fixture_put_at("t", "r", "o:tag/b", "30", 3);
    ck_ok(retire("a", "b", &err));
    struct merge_request request = {
        {SLICE("visitors"), SLICE("v")},
        {SLICE("t"), SLICE("r")},
        .rules = &(struct merge_rule){PROFILE_MERGE_ADD, .name = SLICE("o")}};
    ck_fails(merge_rows(fx.db, &request, &report, &err), FACET_INVALID, "'o:tag/b' (two numbers");
    fixture_put_at("visitors", "v", "o:tag/b", "200", 2);
    request.rule_count = 1;
    ck_ok(merge_rows(fx.db, &request, &report, &err));
    ck_assert_str_eq(fixture_get("t", "r"), "o:tag/b=235");
}
END_TEST

START_TEST(a_delete_brings_back_no_replaced_value_and_takes_no_other_event)
{
    struct facet_error err;
    create_index("last", INDEX_COLUMN, "e:last");
    fixture_put("tags", "_catalogue", "info:use/t", "value last");
    for (int time = 1; time <= 2; time++) {
        fixture_put_at("t", "r", "o:region", time == 1 ? "c" : "a", time);
        fixture_put_at("t", "r", "e:last", time == 1 ? "c" : "a", time);
    }
    ck_ok(retire("a", NULL, &err));
    ck_assert_str_eq(fixture_versions("t", "r"), "e:last=c@1");
}
END_TEST

static _Atomic int commits_left;

static bool fail_late_commits(enum tap_call call)
{
    return call != TAP_COMMIT || commits_left-- > 0;
}

static enum facet_code retire_with(int commits, const char *id, const char *into,
                                   struct facet_error *err)
{
    commits_left = commits;
    fx.tap.before = fail_late_commits;
    enum facet_code rc = retire(id, into, err);
    fx.tap.before = NULL;
    return rc;
}

START_TEST(work_cut_short_at_any_commit_can_be_finished)
{
    struct facet_error err;
    const char *into = _i == 0 ? "b" : NULL;
    int commits = 0;
    merge_others_first();
    for (enum facet_code rc = FACET_IO; rc != FACET_OK; commits++) {
        load_rows();
        rc = retire_with(commits, "a", into, &err);
        if (rc != FACET_OK && commits > 0) {
            ck_contains(err.message, "is unfinished");
            ck_contains(fixture_get("tags", "a"), into != NULL ? "=merging" : "=deleting");
        }
        if (commits == 3) {
            fixture_reopen();
            catalogue.db = fx.db;
        }
        if (rc != FACET_OK) {
            ck_ok(retire("a", into, &err));
        }
        ck_assert_str_eq(all_rows(), into != NULL ? MERGED_ROWS : DELETED_ROWS);
        ck_assert_str_eq(fixture_get("tags", "a"),
                         into != NULL ? "info:into=b info:name=a info:state=merged" : "");
        clear_rows();
        fixture_delete("tags", "a", "");
        fixture_put("tags", "a", "info:name", "a");
    }
    ck_assert_int_eq(commits, 8); /* The beginning, the job's hold, four rows, the end, no fault. */
}
END_TEST

static atomic_int job_commits;
static atomic_bool released;
static pthread_t test_thread;

/* Lets the job move one row, and holds it at the next. */
static bool hold_second_row(enum tap_call call)
{
    if (call == TAP_COMMIT && !pthread_equal(pthread_self(), test_thread) && ++job_commits == 2) {
        WAIT_UNTIL(released);
    }
    return true;
}

START_TEST(a_merge_is_a_job_that_outlives_its_call)
{
    struct facet_error err;
    struct tag_uses uses;
    struct facet_slice cursor = SLICE_EMPTY;
    merge_others_first();
    load_rows();
    test_thread = pthread_self();
    fx.tap.before = hold_second_row;
    ck_ok(tag_merge(fx.store->jobs, &catalogue, SLICE("a"), SLICE("b"), &cursor, &uses, &err));
    struct job_status status = job_fixture_status(0);
    ck_assert(cursor.size > 0 && status.running && status.total == 4);
    ck_assert_str_eq(status.type, "merge_tag");
    released = true;
    ck_ok(jobs_wait(fx.store->jobs, status.id, NULL, &err));
    ck_assert_str_eq(all_rows(), MERGED_ROWS);
    ck_ok(tag_merge(fx.store->jobs, &catalogue, SLICE("a"), SLICE("b"), &cursor, &uses, &err));
    ck_assert(cursor.size == 0 &&
              uses.items[0].rows + uses.items[1].rows + uses.items[2].rows == 4);
}
END_TEST

START_TEST(a_merge_resumes_after_a_restart)
{
    struct facet_error err;
    merge_others_first();
    load_rows();
    ck_assert_int_eq(retire_with(3, "a", "b", &err), FACET_IO); /* Its hold stays, as in a crash. */
    fixture_reopen();
    ck_ok(tag_resume_jobs(fx.store->jobs, &err));
    WAIT_UNTIL(strstr(fixture_get("tags", "a"), "=merged") != NULL);
    ck_assert_str_eq(all_rows(), MERGED_ROWS);
}
END_TEST

START_TEST(an_unfinished_merge_holds_both_tags)
{
    struct facet_error err;
    struct tag_uses uses;
    struct facet_slice cursor = SLICE_EMPTY;
    merge_others_first();
    load_rows();
    ck_assert_int_eq(retire_with(2, "a", "b", &err), FACET_IO);
    const char *const others[][2] = {{"b", "a"}, {"a", "c"},  {"b", "c"},
                                     {"c", "a"}, {"a", NULL}, {"b", NULL}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        ck_fails(retire(others[i][0], others[i][1], &err), FACET_CONFLICT,
                 "tag 'a' is being merged into 'b'; finish that merge first");
    }
    ck_fails(tag_delete(fx.store->jobs, &catalogue, SLICE("b"), false, &cursor, &uses, &err),
             FACET_CONFLICT, "finish that merge");
    cursor = SLICE("nonsense");
    ck_fails(tag_merge(fx.store->jobs, &catalogue, SLICE("a"), SLICE("b"), &cursor, &uses, &err),
             FACET_INVALID, "cursor");
}
END_TEST

START_TEST(a_merge_that_has_moved_rows_is_not_reported_as_refused)
{
    struct facet_error err;
    const char *long_id = test_format("%0*d", MAX_KEY_BYTES, 0); /* Too long for a column's name. */
    fixture_put("tags", "_catalogue", "info:use/t", "value plain");
    fixture_put("tags", long_id, "info:name", "long");
    load_rows();
    ck_fails(retire("a", long_id, &err), FACET_IO, "the merge is unfinished");
    ck_contains(fixture_get("tags", "a"), "=merging");
}
END_TEST

START_TEST(a_truncated_catalogue_deletes_no_tag)
{
    struct facet_error err;
    struct tag_uses uses;
    load_rows();
    ck_ok(profile_truncate_table(fx.db, SLICE("tags"), &err));
    fixture_put("tags", "a", "info:name", "a");
    ck_fails(tag_delete(fx.store->jobs, &catalogue, SLICE("a"), false, &(struct facet_slice){0},
                        &uses, &err),
             FACET_INVALID, "has no column info:use/TABLE");
}
END_TEST

START_TEST(a_wide_row_takes_several_commits)
{
    enum {
        ROWS = 3,
        EVENTS = 5000
    };
    struct facet_error err;
    struct profile_change *events = ARENA_NEW(&fx.arena, struct profile_change, EVENTS);
    for (int i = 0; i < EVENTS; i++) {
        events[i] =
            (struct profile_change){PROFILE_PUT, SLICE("e:tag/a"), slice_make(&"xyz"[i % 3], 1),
                                    .time = i / 3, .timed = true};
    }
    for (int i = 0; i < ROWS; i++) {
        struct profile_result result;
        struct profile_mutation mutation = {slice_of(test_format("r%d", i)), events,
                                            .change_count = EVENTS};
        ck_ok(profile_mutate(fx.db, SLICE("t"), &mutation, &fx.arena, &result, &err));
    }
    ck_ok(retire("a", "b", &err));
    ck_assert(total.rows == ROWS && total.cells == (uint64_t)ROWS * EVENTS);
    const char *cells = fixture_versions("t", "r2");
    size_t moved = 0;
    for (const char *at = cells; *at != '\0'; at++) {
        moved += at[0] == '/' && at[1] == 'b';
    }
    ck_assert(moved == EVENTS && strstr(cells, "tag/a") == NULL);
}
END_TEST

START_TEST(a_delete_counts_live_rows_and_needs_every_use)
{
    struct facet_error err;
    struct tag_uses uses;
    struct facet_slice cursor = SLICE_EMPTY;
    load_rows();
    ck_fails(tag_delete(fx.store->jobs, &catalogue, SLICE("a"), false, &cursor, &uses, &err),
             FACET_REFUSED, "1 row of t (event), 2 rows of t (plain), 1 row of t (value)");
    ck_ok(index_drop(fx.db, SLICE("t"), SLICE("value"), &err));
    ck_fails(retire("a", NULL, &err), FACET_NOT_FOUND, "the catalogue's column 'info:use/t'");
    ck_assert_str_eq(fixture_get("tags", "a"), "info:name=a");

    fixture_put("tags", "_catalogue", "info:use/t", "event");
    ck_ok(fixture_alter("t", "e ttl=10", &err));
    fixture_put("t", "r", "e:tag/a", "x");
    ck_fails(tag_delete(fx.store->jobs, &catalogue, SLICE("a"), false, &cursor, &uses, &err),
             FACET_REFUSED, "1 row");
    fx.now += 10000;
    ck_ok(tag_delete(fx.store->jobs, &catalogue, SLICE("a"), false, &cursor, &uses, &err));
    ck_assert_str_eq(fixture_get("tags", "a"), "");

    catalogue.table = SLICE("t");
    ck_fails(retire("r2", NULL, &err), FACET_INVALID, "table 't' is no tag catalogue");
}
END_TEST

START_TEST(tags_and_groups_from_the_command_line)
{
    const char *statements =
        "create 'c', 'info'; create 't', 'f'; create_index 't', 'tag', {QUALIFIERS => 'f:'};"
        "put 'c', '_catalogue', 'info:use/t', 'tag'; put 'c', '3', 'info:group', 'imported';"
        "put 't', 'r', 'f:1', ''; put 't', 's', 'f:1', '', 5; put 't', 's', 'f:2', '', 5";
    FACET("shell", "-c", statements);
    FACET("group", "create", "c", "genre", "--description=Kinds");
    ck_says(FACET_RUN("group", "create", "c", "imported"), 1, "already has a group");
    ck_says(FACET_RUN("tag", "create", "c", "1", "--group=gnere"), 1, "has no group 'gnere'");
    FACET("tag", "create", "c", "1", "--name=爵士", "--group=genre", "--source=editors");
    FACET("tag", "create", "c", "2", "--group=genre", "--source=users");
    ck_says(FACET_RUN("tag", "create", "c", "2"), 1, "already has a tag '2'");
    FACET("tag", "rename", "c", "2", "jazz");
    FACET("tag", "update", "c", "2", "--source=");
    ck_says(FACET_RUN("tag", "show", "c", "jazz"), 1, "it is the name of tag '2'");
    ck_assert_str_eq(FACET("tag", "show", "c", "1"), "1\t爵士\tgenre\teditors\t\n\nt\ttag\t2\n");

    ck_says(FACET_RUN("group", "rename", "c", "genre", "imported"), 1, "already has a group");
    ck_says(FACET_RUN("group", "rename", "c", "genre", "kind"), 0, "Tags in the group: 2");
    ck_assert_str_eq(FACET("group", "list", "c"), "imported\t1\t\nkind\t2\tKinds\n");
    ck_assert_str_eq(FACET("tag", "merge", "c", "1", "2"), "t\ttag\t2\t1\t1\n");
    ck_assert_str_eq(FACET("tag", "list", "c", "--group=kind"),
                     "1\t爵士\tkind\teditors\tmerged into 2\n2\tjazz\tkind\t\t\n");

    ck_says(FACET_RUN("group", "merge", "c", "imported", "kind"), 0, "Tags moved: 1");
    ck_says(FACET_RUN("group", "delete", "c", "kind"), 1, "group 'kind' has 3 tags");
    FACET("group", "delete", "c", "kind", "--force");
    ck_assert_str_eq(FACET("group", "list", "c"), "");
    ck_says(FACET_RUN("tag", "delete", "c", "2"), 1, "2 rows of t (tag)");
    ck_assert_str_eq(FACET("tag", "delete", "c", "2", "--force"), "t\ttag\t2\t2\n");
    FACET("tag", "delete", "c", "1");
    ck_assert_str_eq(FACET("tag", "list", "c"), "3\t3\t\t\t\n");
    ck_assert_str_eq(FACET("count", "t"), "0\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("catalogue");
    TCase *rules = test_case(suite, "rules");
    tcase_add_checked_fixture(rules, set_up, fixture_close);
    tcase_add_test(rules, a_merge_moves_each_kind_of_use);
    tcase_add_test(rules, two_numbers_merge_by_the_familys_rule);
    tcase_add_test(rules, writes_of_a_merged_tag_go_to_the_other);
    tcase_add_test(rules, a_visitors_merged_tag_meets_the_other_by_its_rule);
    tcase_add_test(rules, a_delete_brings_back_no_replaced_value_and_takes_no_other_event);
    tcase_add_loop_test(rules, work_cut_short_at_any_commit_can_be_finished, 0, 2);
    tcase_add_test(rules, a_merge_is_a_job_that_outlives_its_call);
    tcase_add_test(rules, a_merge_resumes_after_a_restart);
    tcase_add_test(rules, an_unfinished_merge_holds_both_tags);
    tcase_add_test(rules, a_merge_that_has_moved_rows_is_not_reported_as_refused);
    tcase_add_test(rules, a_wide_row_takes_several_commits);
    tcase_add_test(rules, a_delete_counts_live_rows_and_needs_every_use);
    tcase_add_test(rules, a_truncated_catalogue_deletes_no_tag);
    TCase *commands = test_case(suite, "commands");
    tcase_add_checked_fixture(commands, server_start, server_stop);
    tcase_add_test(commands, tags_and_groups_from_the_command_line);
    return suite;
}
