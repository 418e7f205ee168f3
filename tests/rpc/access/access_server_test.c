/* Tokens, logs and files, as the operator of a real server meets them. */
#include "facet.h"
#include "rpc/access/audit.h"
#include "rpc/access/listening.h"
#include "tests/support/server/access.h"
#include "tests/support/server/server.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOKENS "--tokens", test_path("tokens")
#define CREATE(...) first_line(FACET("token", "create", TOKENS, __VA_ARGS__))
#define REFUSAL(...) refusal(FACET_RUN(__VA_ARGS__))
#define RUN(...) test_output(test_run((const char *[]){__VA_ARGS__, NULL}, NULL))

static const char *first_line(const char *text)
{
    return test_format("%.*s", (int)strcspn(text, "\n"), text);
}

static const char *refusal(struct test_run run)
{
    ck_assert_int_ne(run.status, 0);
    return run.err;
}

static const char *configuration(const char *settings)
{
    return test_write_file("conf", slice_of(test_format("durability = os\n%s", settings)));
}

static void start(const char *settings)
{
    server_start_with((const char *[]){TOKENS, "--config", configuration(settings), NULL});
}

static void use(const char *token)
{
    setenv("FACET_TOKEN", token, 1);
}

static const char *audit_log(void)
{
    return test_read_file(test_path("data/audit.log")).data;
}

START_TEST(tokens_come_and_go_without_a_restart_and_are_written_nowhere)
{
    const char *root = CREATE("root", "--admin", "*");
    start("slow_call = 1ms");
    ck_contains(REFUSAL("count", "t"), "needs a token; put it in FACET_TOKEN");
    use(root);
    FACET("shell", "-c", "create 't', 'f'");
    const char *web = CREATE("web", "--write", "t", "--read", "u");
    ck_assert_str_eq(FACET("token", "list", TOKENS),
                     "root\tadmin\t*\nweb\tread\tu\nweb\twrite\tt\n");
    use(test_format("%s\r\n", web));
    ck_assert_str_eq(FACET("shell", "-c", "whoami"), "web\n");
    FACET("put", "t", "r", "f:a", "1");
    ck_contains(REFUSAL("shell", "-c", "truncate 't'"), "'web' lacks the role admin on table 't'");

    struct facet_error err;
    struct facet_client *client = NULL;
    int64_t count = 0;
    use("overridden");
    ck_ok(facet_open(&(struct facet_options){.token = web}, &client, &err));
    ck_ok(facet_count(client, "t", NULL, &count, &err));
    FACET("token", "revoke", "web", TOKENS);
    ck_fails(facet_count(client, "t", NULL, &count, &err), FACET_DENIED, "revoked");
    facet_close(client);
    use(root);
    ck_assert_str_eq(FACET("count", "t"), "1\n");

    const char *written = test_format("%s%s%s%s", test_read_file(server.log).data, audit_log(),
                                      test_read_file(test_path("tokens")).data,
                                      REFUSAL("token", "revoke", root, TOKENS));
    ck_assert(strstr(written, root + 6) == NULL && strstr(written, web + 6) == NULL);
}
END_TEST

START_TEST(the_file_is_kept_as_people_save_it_and_damage_locks_everybody_out)
{
    const char *line = first_line(test_read_file(TOKEN_FILE("root admin:*")).data);
    const char *saved = test_format("\xEF\xBB\xBF# Ours\r\n\r\n  %s \r\n# end", line);
    ck_assert_int_eq(chmod(test_write_file("tokens", slice_of(saved)), 0640), 0);
    CREATE("web", "--read", "t");
    ck_contains(test_read_file(test_path("tokens")).data, "# end\nweb ");
    ck_assert_str_eq(RUN("stat", "-c%a", test_path("tokens")), "640\n");
    ck_contains(REFUSAL("token", "create", "web", "--read", "t", TOKENS), "already");
    ck_contains(REFUSAL("token", "create", "a b", "--read", "t", TOKENS), "no token name");
    ck_contains(REFUSAL("token", "create", "a", "--read", "t admin:*", TOKENS), "no table name");
    ck_contains(REFUSAL("token", "create", "a", "--read", "t_index", TOKENS), "grants from 't'");
    ck_contains(REFUSAL("token", "create", "a", TOKENS), "--read, --write, --admin or --follow");
    ck_contains(REFUSAL("token", "revoke", "a", TOKENS), "no token named 'a'");

    start("");
    use("root!");
    FACET("stats");
    test_write_file("tokens", slice_of(test_format("%s\nweb oops\n", line)));
    WAIT_UNTIL(FACET_RUN("stats").status != 0);
    ck_contains(REFUSAL("stats"), "unknown, or has been revoked");
    ck_contains(server_logged("no token is accepted"), "tokens:2: expected a name and a hash");
    test_write_file("tokens", slice_of(line));
    WAIT_UNTIL(FACET_RUN("stats").status == 0);
}
END_TEST

START_TEST(commands_at_once_lose_no_token_even_beside_a_running_server)
{
    server_start();
    const char *file = test_path("data/tokens");
    ck_contains(REFUSAL("token", "revoke", "a", "--tokens", file), "no token named");
    ck_assert_int_ne(access(file, F_OK), 0);
    RUN("sh", "-c",
        "for n in a b c d; do \"$0\" token create $n --read t --tokens \"$1\" & done; wait",
        test_build_path("facet"), file);
    ck_assert_uint_eq(strlen(FACET("token", "list", "--tokens", file)), 4 * strlen("a\tread\tt\n"));
}
END_TEST

static const char *failure_to_start(const char *settings)
{
    return REFUSAL("serve", "--data", test_path("data"), "--listen", "tcp://127.0.0.1:0",
                   "--config", configuration(settings));
}

START_TEST(a_server_that_could_not_keep_its_promises_does_not_start)
{
    const char *tokens = test_format("tokens = %s\n", test_path("tokens"));
    ck_contains(failure_to_start(tokens), "No such file");
    ck_assert_int_eq(chmod(TOKEN_FILE("old read:t"), 0666), 0);
    ck_contains(failure_to_start(tokens), "every user may write");
    ck_assert_int_eq(chmod(test_path("tokens"), 0600), 0);
    ck_contains(failure_to_start(test_format("%sthrift = 127.0.0.1:0", tokens)), "no login");
    ck_contains(failure_to_start(test_format("%stelnet = 127.0.0.1:0", tokens)), "telnet_token");
    ck_contains(failure_to_start(test_format("audit_log = %s", test_path("no/log"))), "audit log");
}
END_TEST

/* Nothing is bound here: the address is only judged. */
START_TEST(beyond_loopback_takes_tokens_or_plain_words)
{
    struct facet_error err;
    struct rpc_config config;
    struct rpc_address everywhere = {.host = "0.0.0.0", .tls = true};
    rpc_config_init(&config);
    ck_fails(listening_admit(&config, &everywhere, &err), FACET_DENIED, "facet token create");
    ck_ok(rpc_config_set(&config, _i ? "tokens" : "listen_beyond_loopback_without_tokens", "yes",
                         &err));
    ck_ok(listening_admit(&config, &everywhere, &err));
    rpc_config_fini(&config);
}
END_TEST

START_TEST(an_endpoint_reads_only_what_its_caller_may)
{
    TOKEN_FILE("root admin:*", "web read:t");
    start(test_format("plugins = %s", test_build_path("tests/coproc/plugins")));
    use("root!");
    FACET("shell", "-c",
          "create 't', 'f'; create 'other', 'f'; put 'other', 'r', 'f:a', 'hidden', 3");
    int peer = peer_open(server.url);
    ck_contains(peer_call_as(peer, "root", "attach_hook", "{'table':'t','hook':'probe'}"),
                "result");
    const char *read =
        "{'table':'t','hook':'probe','endpoint':'read','arguments':{'table':'other'}}";
    ck_contains(peer_call_as(peer, "root", "call_endpoint", read), "hidden");
    ck_contains(peer_call_as(peer, "web", "call_endpoint", read),
                "lacks the role read on table `other`");
    FACET("hook", "detach", "t", "probe");
    FACET("hook", "attach", "t", "probe", "--rights", "server");
    ck_contains(peer_call_as(peer, "web", "call_endpoint", read), "hidden");
}
END_TEST

START_TEST(the_audit_log_proves_an_erasure_without_the_key_and_all_files_are_private)
{
    umask(0022);
    TOKEN_FILE("root admin:*", "web write:t");
    start("");
    use("root!");
    FACET("shell", "-c", "create 't', {NAME => 'f', TTL => 86400}; put 't', 'ann@x', 'f:a', '1'");
    use("web!");
    REFUSAL("erase", "t", "ann@x");
    use("root!");
    FACET("erase", "t", "ann@x");
    FACET("snapshot", test_path("copy"));
    peer_call_as(peer_open(server.url), "web", "drop_table", "{'table':'\\n\\u001b[2J\\'\\u009b'}");

    const char *log = json_shorthand(slice_of(audit_log()));
    ck_contains(log, "'families':[{'name':'f','ttl':86400}]");
    ck_contains(log,
                "'method':'erase','outcome':'denied','door':'rpc','loopback':true,'token':'web'");
    ck_contains(log, "'method':'erase','outcome':'ok','door':'rpc','loopback':true,'token':'root'");
    ck_contains(audit_log(), "\\\\x0A\\\\x1B[2J\\\"\\\\xC2\\\\x9B");
    ck_assert(strstr(log, "ann@x") == NULL && strstr(log, "'put'") == NULL);
    for (const char *line = audit_log(); *line != '\0'; line = strchr(line, '\n') + 1) {
        json_t *parsed = json_loads(first_line(line), 0, NULL);
        ck_assert_msg(parsed != NULL, "not JSON: %s", first_line(line));
        json_decref(parsed);
    }
    const char *key = test_read_file(test_path("data/audit.key")).data;
    const char *digest =
        RUN("openssl", "sha256", "-r", "-hmac", key, test_write_file("row", SLICE("t/ann@x")));
    ck_contains(log, test_format("'rows':1,'digests':['%.32s']", digest));

    ck_assert_str_eq(RUN("find", server.data, test_path("copy"), "-perm", "/077"), "");

    ck_assert_int_eq(rename(test_path("data/audit.log"), test_path("audit.old")), 0);
    FACET("compact", "t");
    ck_contains(first_line(audit_log()), "compact");
    server_stop();
    start("");
    ck_assert_str_eq(test_read_file(test_path("data/audit.key")).data, key);
}
END_TEST

START_TEST(a_full_audit_log_falls_back_on_the_servers)
{
    TOKEN_FILE("root admin:*");
    start("audit_log = /dev/full\nslow_call = 1ms");
    use("root!");
    FACET("shell", "-c", "create 't', 'f'; put 't', 'ann@x', 'f:a', '1'");
    ck_contains(server_logged("audit: "), "create_table");
    FACET("erase", "t", "ann@x");
    ck_contains(server_logged("slow call: erase took "), "ok, door rpc, token 'root', table 't'");
    ck_assert_ptr_null(strstr(test_read_file(server.log).data, "ann@x"));
}
END_TEST

START_TEST(a_line_that_falls_back_is_whole)
{
    TOKEN_FILE("root admin:*");
    start("audit_log = /dev/full");
    use("root!");
    FACET("shell", "-c", "create 't', 'f'");
    FACET("erase", "t", "--file", test_write_file("keys", slice_of(RUN("seq", "100"))));
    ck_assert_uint_eq(strlen(server_logged("\"digests\":[")), 100 * (32 + 3) + 1);
}
END_TEST

START_TEST(on_hbase_the_lines_go_to_the_servers_log)
{
    struct facet_error err;
    struct rpc_config config;
    rpc_config_init(&config);
    ck_ok(rpc_config_set(&config, "hbase", "127.0.0.1:9090", &err));
    struct audit *audit = audit_new(&config);
    const struct rpc_request request = {.method = SLICE("drop_table")};

    int own = dup(STDERR_FILENO), log = creat(test_path("log"), 0600);
    dup2(log, STDERR_FILENO);
    audit_end(audit, &(struct audit_call){.request = &request}, FACET_DENIED);
    dup2(own, STDERR_FILENO);
    close(own);
    close(log);

    ck_contains(test_read_file(test_path("log")).data,
                "\"method\":\"drop_table\",\"outcome\":\"denied\"");
    audit_free(audit);
    rpc_config_fini(&config);
}
END_TEST

static void forget_token(void)
{
    unsetenv("FACET_TOKEN");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("access_server");
    TCase *tests = test_case(suite, "access");
    tcase_add_checked_fixture(tests, forget_token, server_stop);
    tcase_add_test(tests, tokens_come_and_go_without_a_restart_and_are_written_nowhere);
    tcase_add_test(tests, the_file_is_kept_as_people_save_it_and_damage_locks_everybody_out);
    tcase_add_test(tests, commands_at_once_lose_no_token_even_beside_a_running_server);
    tcase_add_test(tests, a_server_that_could_not_keep_its_promises_does_not_start);
    tcase_add_loop_test(tests, beyond_loopback_takes_tokens_or_plain_words, 0, 2);
    tcase_add_test(tests, an_endpoint_reads_only_what_its_caller_may);
    tcase_add_test(tests,
                   the_audit_log_proves_an_erasure_without_the_key_and_all_files_are_private);
    tcase_add_test(tests, a_full_audit_log_falls_back_on_the_servers);
    tcase_add_test(tests, a_line_that_falls_back_is_whole);
    tcase_add_test(tests, on_hbase_the_lines_go_to_the_servers_log);
    return suite;
}
