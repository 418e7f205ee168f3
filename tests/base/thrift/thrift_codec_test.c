/* Thrift's binary protocol: fixed bytes, and input that is damaged or lies about its size. */
#include "base/thrift/thrift.h"
#include "tests/support/suite.h"

#define HEAD "\x80\x01\0\x01\0\0\0\x03get\0\0\0\x07"
#define BODY                                                                                       \
    "\x0b\0\x01\0\0\0\x02\0\xff"                                                                   \
    "\x0a\0\x02\xff\xff\xff\xff\xff\xff\xff\xfe"                                                   \
    "\x0d\0\x03\x0b\x0c\0\0\0\x01\0\0\0\x01k\x08\0\x01\x80\0\0\0\0"                                \
    "\x0f\0\x04\x02\0\0\0\x02\x01\0"                                                               \
    "\0"
#define FRAME "\0\0\0\x44"

static struct thrift_message message;
static struct buffer received;
static struct facet_slice unsent;

static enum facet_code give_one_byte(void *context, struct facet_error *err)
{
    (void)context;
    if (unsent.size == 0) {
        *err = (struct facet_error){FACET_UNAVAILABLE, "waits for more"};
        return FACET_UNAVAILABLE;
    }
    buffer_add_byte(&received, (unsigned char)unsent.data[0]);
    unsent = slice_after(unsent, 1);
    return FACET_OK;
}

static enum facet_code read_bytes(struct facet_slice bytes, struct facet_error *err)
{
    buffer_fini(&received);
    unsent = bytes;
    struct thrift_source source = {&received, give_one_byte, NULL, 1000, "max_test_bytes"};
    return thrift_read_message(&source, &message, err);
}

START_TEST(a_message_is_written_and_read_as_these_bytes)
{
    struct facet_slice wanted = _i == 1 ? SLICE(FRAME HEAD BODY) : SLICE(HEAD BODY);
    struct thrift_header header = {_i == 1, THRIFT_CALL, SLICE("get"), 7};
    struct buffer out = {0};
    thrift_begin_message(&out, &header);
    thrift_string_field(&out, 1, SLICE("\0\xff"));
    thrift_number_field(&out, 2, THRIFT_I64, -2);
    struct thrift_list list =
        thrift_open_map(thrift_field(&out, 3, THRIFT_MAP), THRIFT_STRING, THRIFT_STRUCT);
    thrift_string(thrift_item(&list), SLICE("k"));
    thrift_number_field(&out, 1, THRIFT_I32, INT32_MIN);
    thrift_end_struct(&out);
    list = thrift_open_list(thrift_field(&out, 4, THRIFT_LIST), THRIFT_BOOL);
    thrift_number(thrift_item(&list), THRIFT_BOOL, true);
    thrift_number(thrift_item(&list), THRIFT_BOOL, false);
    thrift_end_message(&out, &header);
    ck_assert(slice_equal(buffer_slice(&out), wanted));
    buffer_fini(&out);

    struct facet_error err;
    ck_ok(read_bytes(wanted, &err));
    ck_assert(message.header.framed == header.framed && message.header.sequence == 7);
    ck_assert(slice_is(message.header.name, "get") && message.size == wanted.size);
    ck_assert(slice_equal(thrift_as_string(thrift_member(message.body, 1)), SLICE("\0\xff")));
    ck_assert_int_eq(thrift_as_number(thrift_member(message.body, 2)), -2);
    ck_assert_uint_eq(thrift_walk(thrift_member(message.body, 4)).left, 2);
    ck_assert_int_eq(thrift_member(message.body, 5).type, THRIFT_NONE);
    struct thrift_walk map = thrift_walk(thrift_member(message.body, 3));
    struct thrift_value key, value;
    ck_assert(thrift_next(&map, &key) && thrift_next(&map, &value) && !thrift_next(&map, &key));
    ck_assert(slice_is(thrift_as_string(key), "k"));
    ck_assert_int_eq(thrift_as_number(thrift_member(value, 1)), INT32_MIN);

    for (size_t size = 0; size < wanted.size; size++) {
        ck_fails(read_bytes(slice_make(wanted.data, size), &err), FACET_UNAVAILABLE, "waits");
    }
}
END_TEST

START_TEST(bad_messages_are_refused_without_waiting_for_more)
{
#define DEEPER "\x0c\0\x01\x0c\0\x01\x0c\0\x01\x0c\0\x01"
    struct facet_error err;
    ck_fails(read_bytes(SLICE(HEAD "\x0b\0\x01\x7f\xff\xff\xff"), &err), FACET_LIMIT,
             "max_test_bytes is 1000");
    ck_fails(read_bytes(SLICE(HEAD "\x0f\0\x01\x0c\xff\xff\xff\xff"), &err), FACET_LIMIT, "1000");
    ck_fails(read_bytes(SLICE("\x7f\xff\xff\xff" HEAD), &err), FACET_LIMIT, "frame");
    ck_assert(slice_is(message.header.name, "get"));
    ck_fails(read_bytes(SLICE(HEAD DEEPER DEEPER DEEPER DEEPER), &err), FACET_LIMIT, "nesting");
    ck_fails(read_bytes(SLICE(HEAD "\x0f\0\x01\0\0\0\0\x09"), &err), FACET_INVALID,
             "no Thrift type");
    ck_fails(read_bytes(SLICE("\0\0\0\x43" HEAD BODY), &err), FACET_INVALID, "longer than its");
    ck_fails(read_bytes(SLICE("\0\0\0\x45" HEAD BODY), &err), FACET_INVALID, "shorter than its");
    ck_fails(read_bytes(SLICE("POST / HTTP/1.1"), &err), FACET_UNSUPPORTED, "binary protocol");
    ck_fails(read_bytes(SLICE("\x82\x21\0\x03"), &err), FACET_UNSUPPORTED, "compact");
}
END_TEST

static void walk_all(struct thrift_value container)
{
    struct thrift_walk walk = thrift_walk(container);
    for (struct thrift_value part; thrift_next(&walk, &part);) {
        if (part.encoded.data + part.encoded.size >
            container.encoded.data + container.encoded.size) {
            ck_abort_msg("a part ends after its container");
        }
        walk_all(part);
    }
}

START_TEST(a_damaged_message_that_is_accepted_can_be_walked)
{
    uint64_t seed = 1;
    int accepted = 0;
    for (int i = 0; i < 20000; i++) {
        char bytes[] = HEAD BODY;
        struct facet_error err;
        for (int changes = 0; changes < 2; changes++) {
            bytes[test_random(&seed, sizeof(bytes))] = (char)test_random(&seed, 17);
        }
        if (read_bytes(slice_make(bytes, sizeof(bytes)), &err) == FACET_OK) {
            walk_all(message.body);
            accepted++;
        }
    }
    ck_assert(accepted > 1000 && accepted < 19000);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("thrift_codec");
    TCase *tests = test_case(suite, "codec");
    tcase_add_loop_test(tests, a_message_is_written_and_read_as_these_bytes, 0, 2);
    tcase_add_test(tests, bad_messages_are_refused_without_waiting_for_more);
    tcase_add_test(tests, a_damaged_message_that_is_accepted_can_be_walked);
    return suite;
}
