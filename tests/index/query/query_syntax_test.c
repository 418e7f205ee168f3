#include "base/text.h"
#include "index/query/syntax.h"
#include "tests/support/suite.h"

#include <inttypes.h>
#include <stdlib.h>

static void show(const struct query_node *node, struct buffer *out)
{
    static const char *const kinds[] = {"", "not", "and", "or"};
    static const char *const comparisons[] = {"in", "!=",      "<",      "<=",    ">",
                                              ">=", "between", "starts", "exists"};
    const struct query_condition *condition = &node->condition;
    buffer_format(out, "(%s", kinds[node->kind]);
    if (node->kind == QUERY_TERM) {
        buffer_format(out, "%s%s%s %s", condition->latest ? "latest " : "", SHOWN(condition->name),
                      condition->is_prefix ? "..." : "", comparisons[condition->comparison]);
        for (size_t i = 0; i < condition->literal_count; i++) {
            const char *quote = condition->literals[i].type == LITERAL_TEXT ? "`" : "";
            buffer_format(out, " %s%s%s", quote, SHOWN(condition->literals[i].text), quote);
        }
        if (condition->since.kind != TIME_NONE) {
            buffer_format(out, " %s %" PRId64, condition->since.kind == TIME_AGE ? "age" : "since",
                          condition->since.ms);
        }
        if (condition->until.kind != TIME_NONE) {
            buffer_format(out, " until %" PRId64, condition->until.ms);
        }
    }
    for (const struct query_node *operand = node->first; operand; operand = operand->next) {
        buffer_add_byte(out, ' ');
        show(operand, out);
    }
    buffer_add_byte(out, ')');
}

/* The tree, or else the error. The text is copied so that a sanitizer sees a read past its end. */
static const char *parsed(struct facet_slice text)
{
    struct facet_error err;
    struct arena arena = {0};
    struct buffer out = {0};
    struct query_node *root;
    char *exact = memcpy(malloc(text.size + (text.size == 0)), text.data, text.size);
    if (query_parse(slice_make(exact, text.size), ARGS_NONE, &arena, &root, &err) == FACET_OK) {
        show(root, &out);
    } else {
        buffer_add(&out, slice_of(err.message));
    }
    const char *result = test_format("%s", buffer_text(&out));
    free(exact);
    buffer_fini(&out);
    arena_fini(&arena);
    return result;
}

static const char *const examples[][2] = {
    {" ", "(and)"},
    {"a=1 or b<2 AND not c>=-3.5e1", "(or (a in 1) (and (b < 2) (not (c >= -3.5e1))))"},
    {"(a!=1 Or b<=2)and\n\tc>+3", "(and (or (a != 1) (b <= 2)) (c > +3))"},
    {"a BETWEEN 1 AND 2 AND b in('x',2)", "(and (a between 1 2) (b in `x` 2))"},
    {"f:tag/7 starts with '' OR f: exists", "(or (f:tag/7 starts ``) (f: exists))"},
    {"a = 'it''s +\\-'", "(a in `it's +\\-`)"},
    {"a = \"\\x00\\xfF\\n\\\"\\\\\"\"\"", "(a in `\\x00\\xFF\\x0A\"\\\"`)"},
    {"'f:a b' = 'AND' AND \"not\" = 1 AND in IN (1)",
     "(and (f:a b in `AND`) (not in 1) (in in 1))"},
    {"tag = 'x' SINCE 2d", "(tag in `x` age 172800000)"},
    {"tag since '1970-01-02' or tag SINCE -0000000000005",
     "(or (tag exists since 86400000) (tag exists since -5))"},
    {"tag SINCE 1970-01-01T00:01Z", "(tag exists since 60000)"},
    {"a <> 1 AND NOT b not in (1, 'x')", "(and (a != 1) (not (b != 1 `x`)))"},
    {"f:a/* SINCE 0 UNTIL 1654819200000", "(f:a/... exists since 0 until 1654819200000)"},
    {"'f:a*' UNTIL 1s OR 'f:a b'* = '?'", "(or (f:a* exists until 1000) (f:a b... in `?`))"},
    {"LATEST(f:*) = 1 OR latest (latest) < 2", "(or (latest f:... in 1) (latest latest < 2))"},
    {"latest = 1 AND until UNTIL 0", "(and (latest in 1) (until exists until 0))"},

    {"age > AND x = 1",
     "syntax error at character 7: expected a number, or text in quotes: age > <here>AND x = 1"},
    {"城 = '北京' 城",
     "syntax error at character 10: expected AND, OR or the end: 城 = '北京' <here>城"},
    {"a = 'x", "syntax error at character 5: this quote is not closed: a = <here>'x"},
    {"(a = 1", "syntax error at character 7: expected AND, OR or ): (a = 1<here>"},
    {"a IN (1 2)", "syntax error at character 9: expected a comma or ): a IN (1 <here>2)"},
    {"a = 1 OR OR", "syntax error at character 10: expected an index or a family:qualifier column: "
                    "a = 1 OR <here>OR"},
    {"a = \x1b[2J",
     "syntax error at character 5: expected a number, or text in quotes: a = <here>\\x1B[2J"},
};

START_TEST(a_query_parses_or_says_where_it_fails)
{
    ck_assert_str_eq(parsed(slice_of(examples[_i][0])), examples[_i][1]);
}
END_TEST

START_TEST(each_mistake_is_named)
{
    static const char *const mistakes[][2] = {
        {"a == 1", "expected =, !=, <"},
        {"a", "expected =, !=, <"},
        {"a = rock", "text in quotes"},
        {"a = 1e999", "expected a number"},
        {"a IN ()", "expected a number"},
        {"a IN 1", "expected ( after IN"},
        {"a BETWEEN 1 OR 2", "the AND of BETWEEN"},
        {"a STARTS 'x'", "expected WITH"},
        {"a STARTS WITH 1", "expected text in quotes"},
        {"a SINCE soon", "an age such as 90d"},
        {"a SINCE '2010-02-30'", "an age such as 90d"},
        {"a = \"\\x4\"", "character 6: the escapes are"},
        {"a SINCE 1998", "may be a year, a day or seconds"},
        {"a SINCE '20100301'", "may be a year, a day or seconds"},
        {"a UNTIL 1654819200", "may be a year, a day or seconds"},
        {"a NOT = 1", "expected IN after NOT"},
        {"LATEST(a = 1", "the ) of LATEST"},
        {"a = ?", "needs argument 1, but args has 0"},
        {"? = 1", "expected an index"},
        {"()", "expected an index"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        ck_contains(parsed(slice_of(mistakes[i][0])), mistakes[i][1]);
    }
}
END_TEST

static const char *parsed_repeat(const char *piece, size_t count, const char *end)
{
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_add(&text, slice_of(piece));
    }
    buffer_add(&text, slice_of(end));
    const char *result = parsed(buffer_slice(&text));
    buffer_fini(&text);
    return result;
}

START_TEST(limits_are_named)
{
    ck_contains(parsed_repeat("NOT ", MAX_QUERY_DEPTH, "a = 1"), "(not (a in 1))");
    ck_contains(parsed_repeat("NOT ", MAX_QUERY_DEPTH + 1, "a = 1"), "max_query_depth is 32");
    ck_contains(parsed_repeat("(", 100000, ""), "max_query_depth is 32");
    ck_contains(parsed_repeat("(a=1) OR ", MAX_QUERY_TERMS - 1, "a=2"), "(a in 1) (a in 2))");
    ck_contains(parsed_repeat("a=1 OR ", MAX_QUERY_TERMS, "a=2"), "max_query_terms is 256");
    ck_contains(parsed_repeat(" ", MAX_QUERY_BYTES, "a"), "max_query_bytes is 262144");
}
END_TEST

START_TEST(an_error_in_a_long_query_shows_its_surroundings)
{
    const char *message =
        parsed_repeat("名 = 'é' AND ", 100, "age ! 1 AND and so on, and on, and on");
    ck_contains(message, "character 1205: ");
    ck_contains(message, "é' AND age <here>! 1 AND and so on, and on, and...");
    ck_assert_ptr_null(strstr(message, "\\x"));
}
END_TEST

START_TEST(cut_and_damaged_queries_parse_or_fail_cleanly)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct facet_slice text = slice_of(examples[i][0]);
        for (size_t size = 0; size <= text.size; size++) {
            char damaged[100];
            memcpy(damaged, text.data, text.size);
            damaged[test_random(&seed, text.size)] = "\0\xFF'\"\\(), =x"[test_random(&seed, 11)];
            const char *results[] = {parsed(slice_make(text.data, size)),
                                     parsed(slice_make(damaged, text.size))};
            for (size_t j = 0; j < COUNT_OF(results); j++) {
                ck_assert(results[j][0] == '(' || strstr(results[j], "<here>") != NULL);
            }
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("query_syntax");
    TCase *syntax = test_case(suite, "syntax");
    tcase_add_loop_test(syntax, a_query_parses_or_says_where_it_fails, 0, COUNT_OF(examples));
    tcase_add_test(syntax, each_mistake_is_named);
    tcase_add_test(syntax, limits_are_named);
    tcase_add_test(syntax, an_error_in_a_long_query_shows_its_surroundings);
    tcase_add_test(syntax, cut_and_damaged_queries_parse_or_fail_cleanly);
    return suite;
}
