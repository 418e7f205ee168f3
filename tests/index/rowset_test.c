/* What row sets do themselves, held to what CRoaring does. */
#include "index/rowset.h"
#include "tests/support/suite.h"

/* Each chunk has one of these sizes, which lie around every change of form. */
static struct rowset *random_rows(uint64_t *random)
{
    static const uint32_t sizes[] = {0, 1, 300, 4095, 4096, 4097, 5000, 30000, ROWSET_CHUNK_ROWS};
    static const uint32_t chunks[] = {0, 1, 2, 9, UINT16_MAX};
    struct rowset *rows = rowset_new();
    for (size_t i = 0; i < COUNT_OF(chunks); i++) {
        uint32_t size = sizes[test_random(random, COUNT_OF(sizes))];
        uint32_t low = (uint32_t)test_random(random, ROWSET_CHUNK_ROWS);
        uint32_t stride = 2 * (uint32_t)test_random(random, ROWSET_CHUNK_ROWS / 2) + 1;
        for (uint32_t j = 0; j < size; j++, low = (low + stride) % ROWSET_CHUNK_ROWS) {
            rowset_set(&rows, chunks[i] * ROWSET_CHUNK_ROWS + low, true);
        }
    }
    rowset_set(&rows, 0, false);
    return rows;
}

static void check_same(const struct rowset *got, const struct rowset *wanted)
{
    struct rowset_cursor a = rowset_after(got, 0), b = rowset_after(wanted, 0);
    uint32_t first = 0, second = 0;
    while (first == second && rowset_next(&a, &first)) {
        rowset_next(&b, &second);
    }
    ck_assert_uint_eq(first, second);
    ck_assert(!rowset_next(&b, &second));
    ck_assert_uint_eq(rowset_count(got), rowset_count(wanted));
}

START_TEST(intersections_agree_with_the_library)
{
    uint64_t random = 1;
    for (int round = 0; round < 40; round++) {
        struct rowset *got = random_rows(&random), *wanted = rowset_share(got);
        for (int i = 0; i < 3; i++) {
            struct rowset *other = random_rows(&random), *before = got;
            bool without = test_random(&random, 2) == 0;
            got = rowset_intersect(before, other, without);
            (without ? roaring_bitmap_andnot_inplace
                     : roaring_bitmap_and_inplace)(rowset_edit(&wanted), other->bits);
            check_same(got, wanted);
            if (test_random(&random, 4) == 0) {
                roaring_bitmap_or_inplace(rowset_edit(&got), other->bits);
                roaring_bitmap_or_inplace(rowset_edit(&wanted), other->bits);
            }
            rowset_release(before);
            rowset_release(other);
        }
        struct buffer bytes = {0};
        rowset_serialize(got, &bytes);
        rowset_release(got);
        got = rowset_of(roaring_bitmap_portable_deserialize_safe(bytes.data, bytes.size));
        check_same(got, wanted);
        buffer_fini(&bytes);
        rowset_release(got);
        rowset_release(wanted);
    }
}
END_TEST

START_TEST(chunks_read_back_as_they_were_written)
{
    uint64_t random = 2;
    struct buffer bytes = {0};
    for (int round = 0; round < 12; round++) {
        struct rowset *rows = random_rows(&random), *read = rowset_new();
        roaring_bitmap_run_optimize(rows->bits);
        for (uint32_t chunk = 0; chunk <= UINT16_MAX; chunk++) {
            bytes.size = 0;
            rowset_put_chunk(rows, chunk, &bytes);
            if (bytes.size > 0) {
                ck_assert(rowset_add_chunk(read, chunk, buffer_slice(&bytes)));
            }
        }
        check_same(read, rows);
        rowset_release(rows);
        rowset_release(read);
    }
    buffer_fini(&bytes);
}
END_TEST

START_TEST(a_damaged_chunk_is_refused)
{
    static const char zeros[8194];
    struct rowset *rows = rowset_new();
    ck_assert(!rowset_add_chunk(rows, 0, SLICE_EMPTY));
    ck_assert(!rowset_add_chunk(rows, 0, SLICE("\1\0\2")));
    ck_assert(!rowset_add_chunk(rows, 0, SLICE("\2\0\1\0")));
    ck_assert(!rowset_add_chunk(rows, 0, slice_make(zeros, 8192)));
    ck_assert(!rowset_add_chunk(rows, 0, slice_make(zeros, 8194)));
    ck_assert(!rowset_add_chunk(rows, 65536, SLICE("\1\0")));
    ck_assert(rowset_add_chunk(rows, 1, SLICE("\2\0\0\1")));
    ck_assert(rowset_count(rows) == 2 && rowset_has(rows, 65538) && rowset_has(rows, 65792));
    rowset_release(rows);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rowset");
    TCase *sets = test_case(suite, "sets");
    tcase_add_test(sets, intersections_agree_with_the_library);
    tcase_add_test(sets, chunks_read_back_as_they_were_written);
    tcase_add_test(sets, a_damaged_chunk_is_refused);
    return suite;
}
