/* The shell's parser, with no server. */
#include "base/memory.h"
#include "cli/shell/parse.h"
#include "cli/shell/quoting.h"
#include "tests/support/suite.h"

static void render(struct buffer *out, const struct shell_value *value)
{
    if (value->key.data != NULL) {
        buffer_add(out, value->key);
        buffer_add_byte(out, '=');
    }
    if (value->kind == SHELL_STRING) {
        quoted_write(out, value->text);
    } else if (value->kind == SHELL_LIST || value->kind == SHELL_MAP) {
        buffer_add_byte(out, value->kind == SHELL_MAP ? '{' : '[');
        for (size_t i = 0; i < value->count; i++) {
            buffer_add(out, i > 0 ? SLICE(" ") : SLICE_EMPTY);
            render(out, &value->items[i]);
        }
        buffer_add_byte(out, value->kind == SHELL_MAP ? '}' : ']');
    } else {
        buffer_add(out, value->text);
    }
}

/* Each statement as name[arguments], then any failure as "!PLACE message", or "?PLACE message" if
 * more lines could mend it. The text is copied, so that a sanitizer sees a read past its end. */
static const char *parsed(struct facet_slice text)
{
    char *copy = memory_resize(NULL, text.size + (text.size == 0));
    memcpy(copy, text.data, text.size);
    struct shell_parser parser = {.text = slice_make(copy, text.size)};
    struct shell_statement statement;
    struct facet_error err;
    struct arena arena = {0};
    struct buffer out = {0};
    for (;;) {
        if (shell_parse(&parser, &arena, &statement, &err) != FACET_OK) {
            if (parser.fault >= text.size) {
                ck_abort_msg("%s: the place is past the end", err.message);
            }
            buffer_format(&out, "%c%zu %s", parser.incomplete ? '?' : '!', parser.fault,
                          err.message);
            break;
        }
        if (statement.name.size == 0) {
            break;
        }
        buffer_add(&out, statement.name);
        render(&out, &(struct shell_value){.kind = SHELL_LIST,
                                           .items = statement.arguments,
                                           .count = statement.count});
    }
    const char *result = test_format("%s", buffer_text(&out));
    buffer_fini(&out);
    arena_fini(&arena);
    free(copy);
    return result;
}

static const char *const accepted[][2] = {
    {"", ""},
    {" ;; # nothing\n\n", ""},
    {"list", "list[]"},
    {"list(); list\r\nlist # it's all", "list[]list[]list[]"},
    {"create'glass',{NAME=>'c',IS_MOB=>true,MOB_THRESHOLD=>2048}",
     "create['glass' {NAME='c' IS_MOB=true MOB_THRESHOLD=2048}]"},
    {"alter 't', NAME => 'f', VERSIONS => 5", "alter['t' {NAME='f' VERSIONS=5}]"},
    {"create 't', {NAME => 'f'}, SPLITS => ['1', '2',]",
     "create['t' {NAME='f'} {SPLITS=['1' '2']}]"},
    {"alter 't', 'delete' => 'f'", "alter['t' {delete='f'}]"},
    {"create('t', {'NAME' => \"f\", :TTL => FOREVER, VERSIONS: 2})",
     "create['t' {NAME='f' TTL=FOREVER VERSIONS=2}]"},
    {"x TTL => org.apache.hadoop.hbase.HConstants::FOREVER", "x[{TTL=FOREVER}]"},
    {"create 't', # why\n  {NAME =>\n 'f'\n, TTL => 1\n}\nlist",
     "create['t' {NAME='f' TTL=1}]list[]"},
    {"get \\\n 't' \\\r\n, 'r'", "get['t' 'r']"},
    {"x 1_000, -5, +7, 0, 0.5, -1.5e-3, nil, false, {}, []",
     "x[1000 -5 7 0 0.5 -1.5e-3 nil false {} []]"},
    {"x 'a;b#c', 'two\nlines'", "x['a;b#c' \"two\\x0Alines\"]"},
    {"x '\\x00\\n', 'it\\'s', '\\\\'", "x['\\\\x00\\\\n' 'it\\'s' '\\\\']"},
    {"x \"\\x00\\xffz\\x9\\n\\t\\101\\0\\e\\\"\\\\\\q\"",
     "x[\"\\x00\\xFFz\\x09\\x0A\\x09A\\x00\\x1B\\\"\\\\q\"]"},
    {"x \"\\u4E2D\\u{6587}\", '周杰伦', \"\\#{a} #b\"", "x['中文' '周杰伦' '#{a} #b']"},
    {"\xEF\xBB\xBFget\xC2\xA0't'", "get['t']"},
    {"hbase(main):001:0> x 1,\nhbase(main):002:0* 2\nhbase> y\nfacet> z", "x[1 2]y[]z[]"},
};

START_TEST(reads_what_people_paste)
{
    ck_assert_str_eq(parsed(slice_of(accepted[_i][0])), accepted[_i][1]);
}
END_TEST

static const char *const refused[][2] = {
    {"get 't", "?4 this quote is not closed"},
    {"get 't\\'\n", "?4 this quote is not closed"},
    {"x 't', {A => [1,\n", "?13 this bracket is not closed"},
    {"x {A\n", "?2 this bracket is not closed"},
    {"list; x 't',\n", "list[]?6 the statement is unfinished"},
    {"x 't' \\\n", "?0 the statement is unfinished"},
    {"x A =>\n", "?0 the statement is unfinished"},
    {"get 't' 'r'", "!8 expected a comma or the end of the statement, not ''r''"},
    {"x {A => 1]", "!9 expected a comma or }"},
    {"x {A = 1}", "!5 expected =>"},
    {"x {'a', 'b'}", "!3 an option is written NAME => value"},
    {"x 1 => 2", "!2 expected the name of an option"},
    {"x 't',, 1", "!6 expected a value"},
    {"x 05201", "!2 05201 is no plain decimal number; put it in quotes"},
    {"x 12ab", "!2 12ab is no plain decimal number"},
    {"x \"a\\xZZ\"", "!4 \\x needs hexadecimal digits"},
    {"x \"\\uD800\"", "!3 \\u needs a code point"},
    {"x \"\\u{\"", "!3 \\u needs a code point"},
    {"x \"row#{i}\"", "!6 the shell does not run Ruby code"},
    {"t = get_table 't'", "does not run Ruby code"},
    {"x Bytes.toBytes(5)", "does not run Ruby code"},
    {"x TTL => 24*3600", "does not run Ruby code"},
    {"get ‘t’", "use straight quotes"},
    {"get “t”", "use straight quotes"},
    {"get 't'，'r'", "use ASCII punctuation"},
    {"\033[2J", "!0 expected a statement, not '\\x1B[2J'"},
    {"x [[[[[[[[[", "!10 brackets are nested too deeply; the limit max_statement_nesting is 8"},
};

START_TEST(a_mistake_is_named_and_placed)
{
    const char *outcome = parsed(slice_of(refused[_i][0]));
    ck_contains(outcome, refused[_i][1]);
}
END_TEST

START_TEST(size_is_bounded)
{
    struct buffer text = {0};
    buffer_add(&text, SLICE("x "));
    for (int i = 0; i <= MAX_STATEMENT_VALUES; i++) {
        buffer_add(&text, SLICE("1,"));
    }
    ck_contains(parsed(buffer_slice(&text)), "max_statement_values is 100000");
    buffer_set(&text, SLICE("x '"));
    memset(buffer_extend(&text, MAX_STATEMENT_BYTES), 'a', MAX_STATEMENT_BYTES);
    buffer_add_byte(&text, '\'');
    ck_contains(parsed(buffer_slice(&text)), "max_statement_bytes is 16777216");
    buffer_fini(&text);
}
END_TEST

/* The prompt relies on this to know when to ask for another line. */
START_TEST(whole_lines_of_a_good_statement_are_never_wrong)
{
    const char *whole = accepted[_i][0];
    for (size_t size = 0; size < strlen(whole); size++) {
        const char *outcome = parsed(slice_make(whole, size));
        if (size > 0 && whole[size - 1] == '\n') {
            ck_assert_msg(strchr(outcome, '!') == NULL, "%s", outcome);
        }
    }
}
END_TEST

START_TEST(any_bytes_are_quoted_so_that_they_read_back)
{
    static const char alphabet[] = "\\'\"#{x0a\r\n\0\xFF\xE4\xB8\xAD";
    uint64_t seed = 1;
    struct arena arena = {0};
    struct buffer bytes = {0}, quoted = {0};
    struct facet_error err;
    for (int round = 0; round < 5000; round++) {
        bytes.size = quoted.size = 0;
        for (uint64_t left = test_random(&seed, 7); left > 0; left--) {
            buffer_add(&bytes, slice_make(&alphabet[test_random(&seed, sizeof(alphabet))], 1));
        }
        quoted_write(&quoted, buffer_slice(&bytes));
        struct facet_slice back;
        size_t fault = 0;
        ck_ok(quoted_read(buffer_slice(&quoted), &arena, &back, &fault, &err));
        if (quoted_size(buffer_slice(&quoted)) != quoted.size ||
            !slice_equal(back, buffer_slice(&bytes))) {
            ck_abort_msg("%s reads back otherwise", buffer_text(&quoted));
        }
    }
    buffer_fini(&bytes);
    buffer_fini(&quoted);
    arena_fini(&arena);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shell_parse");
    TCase *tests = test_case(suite, "parse");
    tcase_add_loop_test(tests, reads_what_people_paste, 0, COUNT_OF(accepted));
    tcase_add_loop_test(tests, a_mistake_is_named_and_placed, 0, COUNT_OF(refused));
    tcase_add_test(tests, size_is_bounded);
    tcase_add_loop_test(tests, whole_lines_of_a_good_statement_are_never_wrong, 0,
                        COUNT_OF(accepted));
    tcase_add_test(tests, any_bytes_are_quoted_so_that_they_read_back);
    return suite;
}
