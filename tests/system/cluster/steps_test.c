/* Every kind of write, broken off at each of its calls to HBase in every way. */
#include "tests/support/server/outcome.h"
#include "tests/support/server/victim.h"
#include "tests/support/store/journal.h"

#include <unistd.h>

enum {
    ABSENT = -1,
    AGES = 10, /* Each trial has this many numbers to itself. */
    LATER_AGE = 7,
};

/* A row holds a number as its age and, in a second index, as its only tag. */
static const struct write {
    const char *name;
    int before, after;
    bool by_increment;
} writes[] = {
    {"a new row", ABSENT, 1, false},
    {"a changed row", 1, 2, false},
    {"a deleted row", 1, ABSENT, false},
    {"an increment", 1, 2, true},
};

static const struct fault {
    const char *name;
    bool kills;
    enum relay_verdict verdict;
} faults[] = {
    {"killed before it", true, RELAY_LOSE_REQUEST},     {"killed after it", true, RELAY_LOSE_REPLY},
    {"killed, and it arrives late", true, RELAY_DELAY}, {"it is lost", false, RELAY_LOSE_REQUEST},
    {"its reply is lost", false, RELAY_LOSE_REPLY},     {"it arrives late", false, RELAY_DELAY},
};

static struct trial {
    const struct write *write;
    const char *row, *name;
    int base;
    struct victim_call call;
} trial;

static struct journal_reader journals;

#define EXPECT(condition, format, ...)                                                             \
    ck_assert_msg((condition), "%s: " format, trial.name, __VA_ARGS__)

static const char *change_to(int age, int former, bool by_increment)
{
    const char *changes = "{'op': 'delete'}";
    if (age != ABSENT) {
        changes = by_increment
                      ? "{'op': 'increment', 'column': 'f:age'}"
                      : test_format("{'column': 'f:age', 'value': '%d'}", trial.base + age);
        changes = test_format("%s, {'op': 'delete', 'column': 'f:tag/%d'},"
                              "{'column': 'f:tag/%d', 'value': 'yes'}",
                              changes, trial.base + former, trial.base + age);
    }
    return test_format("{'table': 't', 'row': '%s', 'changes': [%s]}", trial.row, changes);
}

static const char *the_write(void)
{
    return change_to(trial.write->after, trial.write->before, trial.write->by_increment);
}

struct reading {
    int age, tag, ages, tags;
};

static bool take_cell(void *context, const struct facet_cell *cell)
{
    struct reading *reading = context;
    bool is_age = slice_is(cell->column, "f:age");
    struct facet_slice text = is_age ? cell->value : slice_after(cell->column, strlen("f:tag/"));
    int number = (int)strtol(test_format("%.*s", (int)text.size, text.data), NULL, 10) - trial.base;
    if (is_age ? reading->ages++ == 0 : reading->tags++ == 0) {
        *(is_age ? &reading->age : &reading->tag) = number;
    }
    return true;
}

static void expect_found(const char *query, bool found)
{
    const char *keys = cluster_find(witness, "t", query);
    EXPECT(strcmp(keys, found ? test_format("%s ", trial.row) : "") == 0, "%s finds '%s'", query,
           keys);
}

/* The row must be whole, and every index must agree with it. */
static struct reading inspect(void)
{
    struct facet_error err;
    struct reading row = {.age = ABSENT, .tag = ABSENT};
    ck_ok(facet_get(witness, "t", slice_of(trial.row), &(struct facet_select){.versions = 10},
                    take_cell, &row, &err));
    EXPECT(row.age == row.tag && row.tags <= 1, "the age %d has the tag %d", row.age, row.tag);
    const int ages[] = {1, 2, LATER_AGE};
    for (size_t i = 0; i < COUNT_OF(ages); i++) {
        int number = trial.base + ages[i];
        expect_found(test_format("age = %d", number), row.age == ages[i]);
        expect_found(test_format("tag = '%d'", number), row.age == ages[i]);
    }
    return row;
}

static void expect_outcome(struct reading row, bool must_be_done)
{
    const struct write *write = trial.write;
    EXPECT(row.age == write->after || (!must_be_done && row.age == write->before),
           "the row has the age %d", row.age);
    int versions = row.age == ABSENT ? 0 : write->by_increment ? row.ages : row.age;
    EXPECT(row.ages == versions, "the age has %d versions", row.ages);
}

/* They have a record for each write that landed, and the witness's cached rows have followed them.
 */
static void expect_journaled(struct reading row, int later_writes, int other_rows)
{
    const struct write *write = trial.write;
    int landed = (write->before != ABSENT) + (row.age == write->after) + later_writes;
    int records = (int)journal_reader_count(&journals, trial.row);
    EXPECT(records == landed, "%d records for %d writes", records, landed);
    struct facet_error err;
    int64_t count = 0;
    ck_ok(facet_count(witness, "t", "", &count, &err));
    EXPECT(count == other_rows + (row.age != ABSENT || later_writes > 0), "%ld rows", count);
}

/* Whatever is left half done or still on its way must not disturb the next write to the row. */
static void check_aftermath(const struct fault *fault, int *rows)
{
    struct reading row = inspect();
    expect_outcome(row, trial.call.acknowledged);
    expect_journaled(row, 0, *rows);
    bool late = trial.call.held && fault->verdict == RELAY_DELAY;
    if (late && trial.base / AGES % 2 == 0) {
        relay_deliver(&victim_relay);
        late = false;
        struct reading after = inspect();
        /* Only a write whose fate nobody was told may still land. */
        expect_outcome(after, row.age == trial.write->after);
        row = after;
    }
    cluster_call(witness, "mutate", change_to(LATER_AGE, row.age, false));
    if (late && trial.write->before == ABSENT && fault->kills) {
        HBASE("compact", test_format("%s:t.*_entries", cluster_namespace()));
    }
    if (late) {
        relay_deliver(&victim_relay);
    }
    expect_journaled(row, 1, *rows);
    row = inspect();
    EXPECT(row.age == LATER_AGE, "the next write left the age %d", row.age);
    ++*rows;
}

/* False if the write has fewer calls than that. */
static bool run_trial(const struct write *write, const struct fault *fault, int call, int *rows)
{
    trial = (struct trial){
        .write = write,
        .row = test_format("row-%04d-key", *rows),
        .name =
            test_format("%s, call %d, %s (trial %d)", write->name, call + 1, fault->name, *rows),
        .base = (*rows + 1) * AGES,
    };
    if (write->before != ABSENT) {
        cluster_call(witness, "mutate", change_to(write->before, ABSENT, false));
    }
    trial.call = (struct victim_call){"mutate", the_write(), trial.row, .calls_left = call};
    bool held = victim_hold(&trial.call);
    if (held) {
        expect_outcome(inspect(), false);
    }
    victim_break(&trial.call, fault->verdict, fault->kills);
    EXPECT(trial.call.acknowledged || (held && fault->kills), "%s", trial.call.refusal.message);
    check_aftermath(fault, rows);
    return held;
}

static void break_each_call(const struct write *write, const struct fault *fault, int *rows)
{
    int calls = 0;
    for (; run_trial(write, fault, calls, rows); calls++) {
        /* Trials take turns in whether a late call comes before or after the next write. */
        if (fault->verdict == RELAY_DELAY) {
            ck_assert(run_trial(write, fault, calls, rows));
        }
    }
    ck_assert_int_ge(calls, 4); /* The read, the marks, the row, and the confirmation. */
}

START_TEST(a_write_broken_off_anywhere_leaves_rows_and_queries_exact)
{
    SHELL("create 't', {NAME => 'f', VERSIONS => 10};"
          "create_index 't', 'age', {COLUMN => 'f:age', TYPE => 'int'};"
          "create_index 't', 'tag', {QUALIFIERS => 'f:tag/'}");
    int rows = 0;
    fixture_open();
    for (size_t i = 0; i < COUNT_OF(writes) * COUNT_OF(faults); i++) {
        break_each_call(&writes[i / COUNT_OF(faults)], &faults[i % COUNT_OF(faults)], &rows);
    }
    ck_assert_str_eq(FACET("count", "t"), test_format("%d\n", rows));
    ck_assert_str_eq(FACET("count", "t", "NOT age >= 0"), "0\n");
    FACET("index", "verify", "t", "age");
    FACET("index", "verify", "t", "tag");
    journal_reader_fini(&journals);
    fixture_close();
}
END_TEST

/* Variants: it makes the row, or changes it. Without an index, a change marks no entry. */
START_TEST(a_dead_servers_commit_cannot_land_behind_a_build)
{
    SHELL("create 't', {NAME => 'f', VERSIONS => 10}");
    trial = (struct trial){&writes[_i], .row = "late-row", .name = writes[_i].name};
    if (trial.write->before != ABSENT) {
        cluster_call(witness, "mutate", change_to(trial.write->before, ABSENT, false));
    }
    trial.call = (struct victim_call){"mutate", the_write(), trial.row, .verb = "checkAndMutate"};
    ck_assert(victim_hold(&trial.call));
    victim_break(&trial.call, RELAY_DELAY, true);
    SHELL("create_index 't', 'age', {COLUMN => 'f:age', TYPE => 'int'};"
          "create_index 't', 'tag', {QUALIFIERS => 'f:tag/'}");
    relay_deliver(&victim_relay);
    expect_outcome(inspect(), false);
    cluster_call(witness, "mutate", change_to(LATER_AGE, trial.write->before, false));
    ck_assert_int_eq(inspect().age, LATER_AGE);
}
END_TEST

static bool hbase_has_rows_tables(void)
{
    const char *pattern = test_format("%s:t[0-9]+", cluster_namespace());
    const char *argv[] = {"scripts/hbase", "regions", getenv("HBASE_DIR"), pattern, NULL};
    return test_run(argv, NULL).status == 0;
}

/* The witness removes what the victim made for it, so the victim's commit must not land. */
START_TEST(a_table_whose_maker_died_does_not_appear_without_its_storage)
{
    struct victim_call call = {"create_table", "{'table': 'orphan', 'families': [{'name': 'f'}]}",
                               .word = "orphan"};
    ck_assert(victim_hold(&call));
    ck_assert(hbase_has_rows_tables());
    victim_break(&call, RELAY_DELAY, true);
    while (hbase_has_rows_tables()) {
        usleep(250000);
    }
    relay_deliver(&victim_relay);
    FACET("shell", "-c", "create 'orphan', 'f'; put 'orphan', 'r', 'f:q', 'v'");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("steps");
    TCase *rows = test_case(suite, "rows"), *schema = test_case(suite, "schema");
    tcase_add_checked_fixture(rows, victim_prepare, victim_clear_away);
    tcase_add_test(rows, a_write_broken_off_anywhere_leaves_rows_and_queries_exact);
    tcase_add_checked_fixture(schema, victim_prepare, victim_clear_away);
    tcase_add_loop_test(schema, a_dead_servers_commit_cannot_land_behind_a_build, 0, 2);
    tcase_add_test(schema, a_table_whose_maker_died_does_not_appear_without_its_storage);
    return suite;
}
