/* The stored forms of rows and versions. */
#include "base/arena.h"
#include "profile/record.h"
#include "tests/support/suite.h"

static struct buffer out, other;
static struct facet_error err;

static const struct profile_version inline_version = {.time = -2, .size = 2, .value = {"hi", 2}};
static const struct profile_version mob_event = {
    .time = INT64_MAX, .tie = {"t\0e", 3}, .in_mob = true, .size = 3200};

static void expect_version(const struct profile_version *got, const struct profile_version *put)
{
    ck_assert_int_eq(got->time, put->time);
    ck_assert_uint_eq(got->size, put->size);
    ck_assert(got->in_mob == put->in_mob && slice_equal(got->tie, put->tie));
    ck_assert(put->in_mob ? got->value.data == NULL : slice_equal(got->value, put->value));
}

START_TEST(a_row_round_trips_and_every_truncation_is_corrupt)
{
    struct profile_row row = {UINT32_MAX, UINT64_MAX, 300}, got;
    record_put_row(&out, &row);
    ck_ok(record_row(buffer_slice(&out), &got, &err));
    ck_assert(got.number == row.number && got.revision == row.revision && got.column_count == 300);
    for (size_t size = 0; size < out.size; size++) {
        ck_assert_int_eq(record_row(slice_make(out.data, size), &got, &err), FACET_CORRUPT);
    }
}
END_TEST

START_TEST(a_head_round_trips_and_no_truncation_passes_for_it)
{
    const struct profile_head heads[] = {
        {inline_version, 1, inline_version.time, .scheduled = false},
        {inline_version, 2, -3, .scheduled = true},
        {mob_event, 70000, INT64_MIN, .scheduled = true},
        {mob_event, 70000, INT64_MIN, .run = {-900, -100}},
    };
    struct profile_head head = heads[_i], got;
    record_put_head(&out, &head);
    ck_ok(record_head(buffer_slice(&out), &got, &err));
    expect_version(&got.newest, &head.newest);
    ck_assert(got.count == head.count && got.oldest_time == head.oldest_time &&
              got.scheduled == head.scheduled);
    ck_assert(got.run.from == head.run.from && got.run.until == head.run.until);
    /* An inline value runs to the end of the record. */
    for (size_t size = 0; size < out.size - head.newest.value.size; size++) {
        ck_assert_int_eq(record_head(slice_make(out.data, size), &got, &err), FACET_CORRUPT);
    }
}
END_TEST

START_TEST(a_version_round_trips)
{
    struct profile_version version = _i == 0 ? inline_version : mob_event, got;
    record_put_version_key(&other, SLICE("q\0"), version.time, version.tie);
    record_put_version(&out, &version);
    ck_ok(record_version(buffer_slice(&other), buffer_slice(&out), &got, &err));
    expect_version(&got, &version);
    for (size_t size = 0; size < other.size - version.tie.size; size++) {
        ck_assert_int_eq(
            record_version(slice_make(other.data, size), buffer_slice(&out), &got, &err),
            FACET_CORRUPT);
    }
    ck_assert_int_eq(record_version(buffer_slice(&other), SLICE_EMPTY, &got, &err), FACET_CORRUPT);
}
END_TEST

/* Checks that `out` is past `other`, and makes it the next to be passed. */
static void expect_rise(void)
{
    ck_assert_int_gt(slice_compare(buffer_slice(&out), buffer_slice(&other)), 0);
    buffer_set(&other, buffer_slice(&out));
    out.size = 0;
}

START_TEST(version_keys_go_by_qualifier_then_newest_then_greatest_value)
{
    const struct facet_slice qualifiers[] = {SLICE(""), SLICE("\0"), SLICE("q"), SLICE("q\xFF")};
    const int64_t times[] = {INT64_MAX, 256, 1, -1, INT64_MIN};
    const struct facet_slice values[] = {SLICE("\xFF"), SLICE("x\1"), SLICE("x\0"),
                                         SLICE("x"),    SLICE("\0"),  SLICE("")};
    static struct buffer tie;
    for (size_t q = 0; q < COUNT_OF(qualifiers); q++) {
        for (size_t t = 0; t < COUNT_OF(times); t++) {
            for (size_t v = 0; v < COUNT_OF(values); v++) {
                tie.size = 0;
                record_put_tie(&tie, values[v]);
                record_put_version_key(&out, qualifiers[q], times[t], buffer_slice(&tie));
                expect_rise();
            }
            record_put_version_bound(&out, qualifiers[q], times[t]);
            expect_rise();
        }
    }
}
END_TEST

START_TEST(there_is_always_a_rank_between_two_others)
{
    enum {
        RANKS = 400
    };
    static struct facet_slice ranks[RANKS + 2]; /* Between two empty ones. */
    static struct arena arena;
    uint64_t state = 1;
    for (size_t count = 0; count < RANKS; count++) {
        const size_t places[] = {0, count, count / 2, count > 0, test_random(&state, count + 1)};
        struct facet_slice *below = &ranks[places[_i]];
        out.size = 0;
        record_put_rank(&out, below[0], below[1], (int)test_random(&state, 3) - 1);
        struct facet_slice rank = arena_copy(&arena, buffer_slice(&out));
        ck_assert(slice_compare(below[0], rank) < 0 &&
                  (below[1].size == 0 || slice_compare(rank, below[1]) < 0));
        memmove(below + 2, below + 1, (count - places[_i]) * sizeof(*below));
        below[1] = rank;
    }
}
END_TEST

START_TEST(dues_round_trip_and_go_by_time)
{
    const int64_t times[] = {INT64_MIN, -1, 0, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct profile_due due = {times[i], slice_make("r\0w", 3 - i / 2), SLICE("q\0")}, got;
        record_put_due(&out, &due);
        ck_ok(record_due(buffer_slice(&out), &got, &err));
        ck_assert(got.time == due.time && slice_equal(got.row, due.row) &&
                  slice_equal(got.qualifier, due.qualifier));
        for (size_t size = 0; size < out.size - due.qualifier.size; size++) {
            ck_assert_int_eq(record_due(slice_make(out.data, size), &got, &err), FACET_CORRUPT);
        }
        expect_rise();
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("record");
    TCase *records = test_case(suite, "records");
    tcase_add_test(records, a_row_round_trips_and_every_truncation_is_corrupt);
    tcase_add_loop_test(records, a_head_round_trips_and_no_truncation_passes_for_it, 0, 4);
    tcase_add_loop_test(records, a_version_round_trips, 0, 2);
    tcase_add_test(records, version_keys_go_by_qualifier_then_newest_then_greatest_value);
    tcase_add_loop_test(records, there_is_always_a_rank_between_two_others, 0, 5);
    tcase_add_test(records, dues_round_trip_and_go_by_time);
    return suite;
}
