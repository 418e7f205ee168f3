/* A primary and its followers as real servers, driven by the command line. */
#include "tests/support/secrets.h"
#include "tests/support/server/outcome.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct test_server a, b, c;
static const char *settings;

#define ON(node, ...) FACET("--url", (node).url, __VA_ARGS__)
#define TRY_ON(node, ...) FACET_RUN("--url", (node).url, __VA_ARGS__)
#define SHOWS(node, words, ...) (strstr(TRY_ON(node, __VA_ARGS__).out, (words)) != NULL)

static void name(struct test_server *node, const char *letter)
{
    *node = (struct test_server){.url = test_format("ipc://%s.sock", test_path(letter)),
                                 .data = test_path(letter),
                                 .log = test_format("%s.log", test_path(letter))};
}

/* `followed` may be NULL. */
static void start(struct test_server *node, const struct test_server *followed)
{
    const char *config =
        test_write_file("facet.conf", slice_of(test_format("memory = 64MB\n%s\n", settings)));
    server_launch(node, (const char *[]){"--config", config, "--listen", node->url,
                                         followed != NULL ? "--follow" : NULL,
                                         followed != NULL ? followed->url : NULL, NULL});
}

static void name_all(void)
{
    name(&a, "a");
    name(&b, "b");
    name(&c, "c");
    settings = "";
}

static void stop_all(void)
{
    struct test_server *all[] = {&c, &b, &a};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i]->pid != 0) {
            server_end(all[i], SIGTERM);
        }
    }
}

static const char *item(const struct test_server *node, const char *label)
{
    const char *status = test_format("\n%s", ON(*node, "status"));
    const char *line = strstr(status, test_format("\n%s\t", label));
    ck_assert_msg(line != NULL, "no %s in %s", label, status);
    line += strlen(label) + 2;
    return test_format("%.*s", (int)strcspn(line, "\n"), line);
}

static const char *id_of(const struct test_server *follower, const struct test_server *primary)
{
    const char *address = strstr(ON(*primary, "status"), follower->url);
    ck_assert_ptr_nonnull(address);
    return test_format("%.16s", address - 17);
}

static void await_level(const struct test_server *follower, const struct test_server *primary)
{
    WAIT_UNTIL(SHOWS(*follower, "connected, lag", "status"));
    WAIT_UNTIL(strcmp(item(follower, "position"), item(primary, "position")) == 0);
}

static void start_pair(void)
{
    start(&a, NULL);
    start(&b, &a);
    WAIT_UNTIL(SHOWS(b, "standby\tyes", "status"));
    ON(a, "shell", "-c", "create 't', 'f'; put 't', 'first', 'f:a', '1'");
    await_level(&b, &a);
}

static void start_waiting_pair(void)
{
    settings = "wait_for_standby = yes\nstandby_timeout = 60s";
    start_pair();
}

static bool has_row(const struct test_server *node, const char *row)
{
    return *ON(*node, "scan", "t", "--prefix", row) != '\0';
}

/* Pauses the standby, and returns the process of a put that then waits for it. */
static pid_t put_unconfirmed(const struct test_server *standby)
{
    await_level(standby, &a);
    const char *before = item(&a, "position");
    kill(standby->pid, SIGSTOP);
    pid_t writer = test_spawn((const char *[]){test_build_path("facet"), "--url", a.url, "put", "t",
                                               "doubtful", "f:a", "1", NULL});
    WAIT_UNTIL(strcmp(item(&a, "position"), before) != 0);
    return writer;
}

static int status_of(pid_t process)
{
    int status = 0;
    waitpid(process, &status, 0);
    return status;
}

static const char *set_aside_in(const struct test_server *node)
{
    return RUN_IN_SH("printf %s \"$1\"/set-aside-*/ | grep -v '[*]' | tr -d '\\n'", node->data).out;
}

START_TEST(a_follower_serves_every_kind_of_read)
{
    start(&a, NULL);
    const char *before =
        "create 't', 'f', {NAME => 'e', EVENTS => true}, "
        "{NAME => 'm', IS_MOB => true, MOB_THRESHOLD => 4}; put 't', '1', 'f:age', '20'; "
        "put 't', '1', 'm:photo', 'before the copy'; create 'gone', 'f'";
    ON(a, "shell", "-c", before);
    start(&b, &a);
    ON(a, "feed", "enable", "t");
    const char *after = "create_index 't', 'age', {COLUMN => 'f:age', TYPE => 'int'}; "
                        "create_index 't', 'played', {EVENTS => 'e:play'}; create_segment 't', "
                        "'young', 'age < 25'; "
                        "put 't', '2', 'f:age', '30'; put 't', '2', 'e:play', 'm1'; "
                        "put 't', '2', 'm:photo', 'after the copy'; drop 'gone'";
    ON(a, "shell", "-c", after);
    await_level(&b, &a);
    ck_assert_str_eq(ON(b, "count", "t", "age = 30"), "1\n");
    ck_assert_str_eq(ON(b, "count", "t"), "2\n");
    ON(a, "shell", "-c", "put 't', '3', 'f:age', '30'; put 't', '2', 'f:age', '21'");
    await_level(&b, &a);
    const char *const reads[][4] = {
        {"scan", "t"},
        {"count", "t"},
        {"find", "t", "age = 30"},
        {"find", "t", "SEGMENT young AND e:play = 'm1' SINCE 1d"},
        {"top", "t", "e:play"},
        {"segment", "list", "t"},
        {"shell", "-c", "list"},
    };
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        const char *wanted = ON(a, reads[i][0], reads[i][1], reads[i][2]);
        ck_assert_str_ne(wanted, "");
        ck_assert_str_eq(ON(b, reads[i][0], reads[i][1], reads[i][2]), wanted);
    }
    ON(b, "index", "verify", "t", "age");
    ON(b, "index", "verify", "t", "played");
    ck_assert_str_eq(item(&b, "store"), item(&a, "store"));
    ck_says(TRY_ON(b, "put", "t", "4", "f:age", "1"), 1, test_format("the primary is %s", a.url));
}
END_TEST

START_TEST(a_watcher_of_a_follower_is_woken_and_keeps_its_place_through_a_promotion)
{
    start_pair();
    ON(a, "feed", "enable", "t");
    ON(a, "shell", "-c", "create_segment 't', 's', \"f:a = '2'\"");
    await_level(&b, &a);
    const char *seen = test_path("seen");
    test_write_file("seen", SLICE_EMPTY);
    pid_t watcher = test_spawn((const char *[]){
        "sh", "-c", "exec \"$0\" --url \"$1\" watch t --segment s --oldest --json >\"$2\"",
        test_build_path("facet"), b.url, seen, NULL});
    ON(a, "put", "t", "one", "f:a", "2");
    WAIT_UNTIL(strstr(test_read_file(seen).data, "\"one\""));
    ON(b, "promote");
    ON(b, "put", "t", "two", "f:a", "2");
    WAIT_UNTIL(strstr(test_read_file(seen).data, "\"two\""));
    ck_assert_ptr_null(strstr(strstr(test_read_file(seen).data, "\"one\"") + 1, "\"one\""));
    kill(watcher, SIGKILL);
    waitpid(watcher, NULL, 0);
}
END_TEST

/* The stream's first records, as "enter a leave a". */
static const char *stream_on(const struct test_server *node, const char *segment, const char *count)
{
    const char *lines = ON(*node, "watch", "u", "--segment", segment, "--oldest", "--limit", count);
    return test_output(
        test_run((const char *[]){"cut", "-f2,3", "--output-delimiter= ", NULL}, lines));
}

START_TEST(a_promoted_follower_goes_on_with_due_times_joins_and_identity)
{
    start_pair();
    const char *schema =
        "create 'u', 'f', {NAME => 'e', EVENTS => true}; "
        "create_index 'u', 'mail', {COLUMN => 'f:mail', UNIQUE => true, FOLD_CASE => true}; "
        "create_segment 'u', 'fans', 'e:play IN (FIND t)'; "
        "create_segment 'u', 'brief', 'e:play SINCE 700ms'; put 'u', 'ann', 'f:mail', 'Ann'";
    ON(a, "shell", "-c", schema);
    ON(a, "put", "u", "gone", "f:mail", "Gone");
    ON(a, "erase", "u", "gone");
    ON(a, "merge", "u", "cookie", "u", "ann", "--alias");
    ON(a, "put", "u", "cookie", "e:play", "first");
    await_level(&b, &a);
    server_end(&a, SIGKILL);
    ck_contains(ON(b, "segment", "of", "u", "cookie"), "fans\n");
    WAIT_UNTIL(!SHOWS(b, "brief", "segment", "of", "u", "ann"));
    ON(b, "promote");
    ck_assert_str_eq(stream_on(&b, "brief", "2"), "enter ann\nleave ann\n");
    const char *times = ON(b, "watch", "u", "--segment", "brief", "--oldest", "--once", "--json");
    const char *entered = strstr(times, "\"time\":") + 7, *left = strstr(entered, "\"time\":") + 7;
    ck_assert_int_eq(strtoll(left, NULL, 10) - strtoll(entered, NULL, 10), 701);

    ON(b, "delete", "t", "first");
    ck_assert_str_eq(ON(b, "segment", "of", "u", "ann"), "");
    ck_assert_str_eq(stream_on(&b, "fans", "2"), "enter ann\nleave ann\n");
    ck_says(TRY_ON(b, "put", "u", "bob", "f:mail", "ANN"), 1, "is unique");
    TRY_ON(b, "put", "u", "gone", "f:mail", "Gone", "--time", "5");
    ON(b, "segment", "create", "u", "fans", "mail EXISTS");
    ck_assert_str_eq(ON(b, "segment", "list", "u"),
                     "brief\t0\te:play SINCE 700ms\nfans\t1\tmail EXISTS\n");
    ck_assert_str_eq(stream_on(&b, "fans", "3"), "enter ann\nleave ann\nenter ann\n");
}
END_TEST

START_TEST(a_switchover_loses_nothing_and_needs_no_new_copy)
{
    start_pair();
    ck_says(TRY_ON(a, "promote"), 1, "primary already");
    ON(a, "put", "t", "last", "f:a", "1");
    ck_says(TRY_ON(b, "promote"), 0, "handed over every write");
    ck_assert(has_row(&b, "last"));
    const char *audit = test_read_file(test_path("a/audit.log")).data;
    ck_contains(audit, "\"method\":\"supersede\",\"outcome\":\"ok\"");
    ck_contains(audit, b.url);
    ck_says(TRY_ON(a, "put", "t", "x", "f:a", "1"), 1, test_format("the primary is %s", b.url));
    ON(b, "shell", "-c", "create 'u', 'f'; put 't', 'new', 'f:a', '1'");
    server_end(&a, SIGTERM);
    start(&a, &b);
    await_level(&a, &b);
    ck_assert_str_eq(ON(a, "count", "t"), "3\n");
    ck_assert_str_eq(item(&a, "epoch"), "2");
    ck_assert_ptr_null(strstr(test_read_file(a.log).data, "copying"));

    /* With its old settings the promoted one stays the primary, until the other is promoted. */
    server_end(&b, SIGKILL);
    start(&b, &a);
    ON(b, "put", "t", "again", "f:a", "1");
    ON(a, "promote");
    WAIT_UNTIL(SHOWS(b, "epoch\t3", "status"));
    ck_assert(has_row(&a, "again"));
}
END_TEST

START_TEST(an_old_primary_sets_aside_what_only_it_has)
{
    start_pair();
    server_end(&b, SIGTERM);
    ON(a, "put", "t", "lost", "f:a", "1");
    server_end(&a, SIGKILL);
    start(&b, NULL);
    ck_says(TRY_ON(b, "put", "t", "x", "f:a", "1"), 1, "is a follower");
    ck_says(TRY_ON(b, "promote"), 0, "may lack writes");
    ON(b, "put", "t", "new", "f:a", "1");
    start(&a, &b);
    ck_contains(test_read_file(a.log).data, "is set aside in");
    await_level(&a, &b);
    ck_assert(has_row(&a, "new") && !has_row(&a, "lost"));
    ck_contains(ON(b, "erase", "t", "lost"), "the store that was set aside by the follower");

    c.data = set_aside_in(&a);
    server_launch(&c, (const char *[]){"--read-only", NULL});
    ck_assert(has_row(&c, "lost"));
}
END_TEST

START_TEST(a_promoted_server_fences_an_old_primary_that_comes_back)
{
    start_pair();
    server_end(&a, SIGKILL);
    ON(b, "promote");
    start(&a, NULL);
    server_await_line(&a, "takes no more writes");
    ck_says(TRY_ON(a, "put", "t", "x", "f:a", "1"), 1, test_format("the primary is %s", b.url));
}
END_TEST

START_TEST(a_primary_that_does_not_step_down_has_not_handed_over)
{
    start_pair();
    server_end(&a, SIGTERM);
    ck_assert_int_eq(unlink(test_path("a/CONFIRMED")), 0);
    server_launch(&a, (const char *[]){"--listen", a.url, "--read-only", NULL});
    ck_says(TRY_ON(b, "promote"), 0, "may lack writes");
    server_end(&a, SIGTERM);
    ck_assert(access(test_path("a/CONFIRMED"), F_OK) != 0);
    start(&a, NULL);
    server_await_line(&a, "takes no more writes");
}
END_TEST

START_TEST(a_fenced_primary_that_has_no_log_can_be_promoted_again)
{
    start_pair();
    const char *id = id_of(&b, &a);
    server_end(&b, SIGTERM);
    WAIT_UNTIL(TRY_ON(a, "follower", "forget", id).status == 0);
    ON(a, "put", "t", "unlogged", "f:a", "1");
    server_end(&a, SIGTERM);
    start(&b, &a);
    ON(b, "promote");
    start(&a, NULL);
    server_await_line(&a, "takes no more writes");
    server_end(&b, SIGTERM);
    server_end(&a, SIGTERM);
    start(&a, NULL);
    ON(a, "promote");
    ON(a, "put", "t", "new", "f:a", "1");
    ck_assert_str_eq(item(&a, "epoch"), "3");
    start(&b, &a);
    ck_assert(has_row(&b, "unlogged") && has_row(&b, "new"));
}
END_TEST

START_TEST(a_restored_backup_follows_without_a_copy_if_the_log_reaches_it)
{
    start(&a, NULL);
    ON(a, "shell", "-c", "create 't', 'f'; put 't', 'first', 'f:a', '1'");
    ON(a, "backup", test_path("backups"));
    FACET("restore", test_path("backups"), "--data", b.data);
    start(&b, &a);
    ck_contains(test_read_file(b.log).data, "copying");
    ck_assert_str_eq(set_aside_in(&b), "");
    WAIT_UNTIL(SHOWS(b, "standby\tyes", "status"));

    ON(a, "erase", "t", "first");
    ON(a, "backup", test_path("backups"));
    ON(a, "put", "t", "later", "f:a", "1");
    FACET("restore", test_path("backups"), "--data", c.data);
    start(&c, &a);
    await_level(&c, &a);
    ck_assert(has_row(&c, "later"));
    ck_assert_ptr_null(strstr(test_read_file(c.log).data, "copying"));
    ck_assert_str_eq(item(&c, "store"), item(&a, "store"));
    ck_assert_str_eq(item(&c, "standby"), "no");
    server_end(&a, SIGKILL);
    ck_says(TRY_ON(c, "promote"), 0, "read replica");
}
END_TEST

START_TEST(another_store_is_neither_followed_nor_touched)
{
    start(&a, NULL);
    start(&b, NULL);
    ON(b, "shell", "-c", "create 't', 'f'; put 't', 'own', 'f:a', '1'");
    server_end(&b, SIGTERM);
    const char *own = test_write_file("b/copy", SLICE("the user's"));
    ck_says(FACET_RUN("serve", "--data", b.data, "--listen", b.url, "--follow", a.url), 1,
            "holds the store");
    ck_assert_int_eq(access(own, F_OK), 0);
    ck_says(FACET_RUN("serve", "--data", b.data, "--follow", "nowhere"), 1, "follow: ");
    ck_says(FACET_RUN("serve", "--data", b.data, "--follow", a.url, "--read-only"), 2, "read-only");
    start(&b, NULL);
    ON(b, "put", "t", "more", "f:a", "1");
    ck_assert(has_row(&b, "own"));
    ck_assert_str_eq(item(&a, "position"), "0");
}
END_TEST

START_TEST(an_erasure_reaches_logs_and_followers_or_names_them)
{
    settings = "standby_timeout = 60s";
    start_pair();
    start(&c, &a);
    uint64_t random = 1;
    const char *key = secret_draw(&random), *value = secret_draw(&random);
    ON(a, "feed", "enable", "t");
    ON(a, "shell", "-c", "create_index 't', 'a', {COLUMN => 'f:a'}");
    ON(a, "put", "t", key, "f:a", value);
    await_level(&c, &a);
    const char *absent = id_of(&c, &a);
    server_end(&c, SIGTERM);
    WAIT_UNTIL(SHOWS(a, "replica, away", "status"));
    const char *receipt = ON(a, "erase", "t", key);
    ck_contains(receipt, test_format("Not reached:\n  the follower %s at %s\n  b", absent, c.url));
    for (int i = 0; i < 2; i++) {
        ck_assert_str_eq(secret_files(a.data, i ? key : value), "");
        ck_assert_str_eq(secret_files(b.data, i ? key : value), "");
        ck_assert_str_ne(secret_files(c.data, i ? key : value), "");
    }
    /* The log no longer has what it missed, so it finds that it must copy again. */
    start(&c, &a);
    server_await_line(&c, "no longer reaches back");
    WAIT_UNTIL(SHOWS(c, "connected, lag 0", "status"));
    ck_assert_str_eq(secret_files(c.data, key), "");

    ON(b, "promote");
    ON(b, "put", "t", key, "f:a", "replayed", "--time", "1000");
    ck_assert(!has_row(&b, key));
}
END_TEST

START_TEST(writes_are_refused_while_the_standby_is_away)
{
    settings = "wait_for_standby = yes";
    start(&a, NULL);
    ck_says(TRY_ON(a, "shell", "-c", "create 't', 'f'"), 1, "none has joined");
    server_end(&a, SIGTERM);
    start_waiting_pair();
    start(&c, &a);
    /* A follower's address is a commit too, which the second put confirms. */
    ON(a, "put", "t", "wake", "f:a", "1");
    WAIT_UNTIL(SHOWS(a, b.url, "status") && SHOWS(a, c.url, "status"));
    ON(a, "put", "t", "second", "f:a", "1");
    ck_assert(has_row(&b, "second"));
    server_end(&b, SIGKILL);
    WAIT_UNTIL(SHOWS(a, "refused until", "status"));
    for (int life = 0; life < 2; life++) {
        ck_says(TRY_ON(a, "put", "t", "refused", "f:a", "1"), 1, "it is away");
        ck_assert(has_row(&a, "second"));
        server_end(&a, SIGKILL);
        start(&a, NULL);
    }
    ON(a, "follower", "standby", id_of(&c, &a));
    WAIT_UNTIL(SHOWS(c, "standby\tyes", "status"));
    ON(a, "put", "t", "third", "f:a", "1");
    ck_assert(has_row(&c, "third") && !has_row(&c, "refused"));
    ck_says(TRY_ON(a, "follower", "forget", "b"), 1, "not a follower's id");
    ON(a, "follower", "forget", id_of(&b, &a));
    ck_assert(!SHOWS(a, b.url, "status"));
}
END_TEST

START_TEST(nobody_sees_a_commit_that_the_standby_has_not_confirmed)
{
    start_waiting_pair();
    start(&c, &a);
    await_level(&c, &a);
    pid_t writer = put_unconfirmed(&b);
    ck_assert(!has_row(&a, "doubtful") && !has_row(&c, "doubtful"));
    server_end(&b, SIGKILL);
    server_end(&a, SIGKILL);
    ck_assert_int_ne(status_of(writer), 0);

    start(&a, NULL);
    ck_says(TRY_ON(a, "scan", "t"), 1, "has not confirmed");
    WAIT_UNTIL(SHOWS(a, "replica, connected", "status"));
    ck_assert(!has_row(&c, "doubtful"));
    if (_i == 0) {
        start(&b, &a);
    } else {
        ON(a, "promote", "--alone");
        ON(a, "put", "t", "alone", "f:a", "1");
    }
    WAIT_UNTIL(SHOWS(a, "doubtful", "scan", "t") && SHOWS(c, "doubtful", "scan", "t"));
}
END_TEST

START_TEST(a_restored_backup_shows_no_commit_that_the_standby_has_not_confirmed)
{
    start_waiting_pair();
    pid_t writer = put_unconfirmed(&b);
    server_end(&b, SIGKILL);
    ck_assert_int_ne(status_of(writer), 0);
    struct test_run backup = TRY_ON(a, "backup", test_path("backups"));
    FACET("restore", test_path("backups"), "--data", c.data);
    c.pid = test_spawn((const char *[]){
        "sh", "-c", "exec \"$0\" serve --data \"$1\" --listen \"$2\" --follow \"$3\" 2>\"$4\"",
        test_build_path("facet"), c.data, c.url, a.url, test_write_file("c.log", SLICE_EMPTY),
        NULL});
    WAIT_UNTIL(strstr(test_read_file(c.log).data, "has not confirmed") ||
               SHOWS(c, "first", "scan", "t"));
    ck_assert(!SHOWS(c, "doubtful", "scan", "t"));
    ck_says(backup, 1, "has not confirmed");
    start(&b, &a);
    WAIT_UNTIL(SHOWS(c, "doubtful", "scan", "t"));
}
END_TEST

START_TEST(a_commit_larger_than_max_transfer_bytes_reaches_the_standby)
{
    settings = "wait_for_standby = yes\nstandby_timeout = 10s\n"
               "max_request_bytes = 1MB\nmax_transfer_bytes = 2MB";
    start_pair();
    const char *value = test_write_file("value", slice_of(test_format("%0*d", 300000, 1)));
    for (int i = 0; i < 8; i++) {
        ON(a, "put", "t", "wide", test_format("f:%d", i), "--file", value);
    }
    ON(a, "merge", "t", "wide", "t", "merged");
    ck_assert_str_eq(ON(b, "find", "t", ""), "first\nmerged\n");
}
END_TEST

START_TEST(a_backup_into_the_archive_waits_for_the_standby)
{
    settings = test_format("wait_for_standby = yes\nstandby_timeout = 60s\narchive = %s",
                           test_path("archive"));
    start(&a, NULL);
    ON(a, "promote", "--alone");
    ON(a, "shell", "-c", "create 't', 'f'");
    WAIT_UNTIL(SHOWS(a, "can restore", "status"));
    settings = "";
    start(&b, &a);
    WAIT_UNTIL(SHOWS(b, "standby\tyes", "status"));
    pid_t writer = put_unconfirmed(&b);
    pid_t backer = test_spawn((const char *[]){test_build_path("facet"), "--url", a.url, "backup",
                                               test_path("archive"), "--keep", "1", NULL});
    WAIT_UNTIL(access(test_path("archive/db/meta/1"), F_OK) != 0);
    WAIT_UNTIL(!SHOWS(a, "can restore", "status"));
    kill(b.pid, SIGCONT);
    ck_assert_int_eq(status_of(writer), 0);
    ck_assert_int_eq(status_of(backer), 0);
}
END_TEST

START_TEST(a_follower_that_is_promoted_amid_a_copy_drops_it_and_may_lack_writes)
{
    start_waiting_pair();
    server_end(&b, SIGTERM);
    WAIT_UNTIL(TRY_ON(a, "promote", "--alone").status == 0);
    ON(a, "erase", "t", "first");
    start(&c, &a);
    WAIT_UNTIL(SHOWS(c, "standby\tyes", "status"));
    /* No copy becomes whole before this is confirmed. */
    pid_t writer = put_unconfirmed(&c);
    b.pid = test_spawn((const char *[]){test_build_path("facet"), "serve", "--data", b.data,
                                        "--listen", b.url, "--follow", a.url, NULL});
    WAIT_UNTIL(access(test_path("b/copy/db"), F_OK) == 0);
    server_end(&b, SIGKILL);
    server_end(&c, SIGKILL);
    server_end(&a, SIGKILL);
    status_of(writer);
    start(&b, NULL);
    ck_assert(access(test_path("b/copy"), F_OK) != 0);
    ck_says(TRY_ON(b, "promote"), 0, "may lack writes");
}
END_TEST

START_TEST(a_promoted_standby_waits_unless_it_is_told_to_go_alone)
{
    start_waiting_pair();
    server_end(&a, SIGKILL);
    struct test_run promoted = TRY_ON(b, "promote");
    ck_says(promoted, 0, "until a standby joins");
    ck_assert_ptr_null(strstr(promoted.err, "may lack"));
    ck_says(TRY_ON(b, "put", "t", "x", "f:a", "1"), 1, "none has joined");
    ck_assert(has_row(&b, "first"));
    ON(b, "promote", "--alone");
    ON(b, "put", "t", "x", "f:a", "1");
    start(&a, &b);
    WAIT_UNTIL(SHOWS(b, "wait for the standby", "status"));
}
END_TEST

START_TEST(a_build_waits_for_the_standby_and_goes_on_after_a_promotion)
{
    start_waiting_pair();
    struct buffer rows = {0};
    for (int i = 0; i < 30; i++) {
        buffer_format(&rows, "put 't', 'r%d', 'f:a', '2';", i);
    }
    ON(a, "shell", "-c", buffer_text(&rows));
    buffer_fini(&rows);
    ON(a, "shell", "-c", "create_index 't', 'a', {COLUMN => 'f:a'}");
    pid_t builder = test_spawn((const char *[]){test_build_path("facet"), "--url", a.url, "index",
                                                "rebuild", "t", "a", "--rate", "40", NULL});
    WAIT_UNTIL(SHOWS(b, "running", "job", "list"));
    if (_i == 0) {
        server_end(&b, SIGKILL);
        WAIT_UNTIL(SHOWS(a, "refused until", "status"));
        start(&b, &a);
    } else {
        server_end(&a, SIGKILL);
        ON(b, "promote", "--alone");
    }
    WAIT_UNTIL(!SHOWS(b, "running", "job", "list"));
    ck_assert_ptr_null(strstr(ON(*(_i == 0 ? &a : &b), "job", "list"), "failed"));
    ck_assert_str_eq(ON(b, "count", "t", "a = '2'"), "30\n");
    waitpid(builder, NULL, 0);
}
END_TEST

START_TEST(following_needs_its_own_role_and_works_over_tls)
{
    const char *tokens = test_path("tokens"), *key = test_path("key"), *pem = test_path("pem");
    test_output(
        test_run((const char *[]){"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                  "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=a", "-addext",
                                  "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", pem, NULL},
                 NULL));
    const char *admin = FACET("token", "create", "admin", "--tokens", tokens, "--admin", "*");
    const char *follow = FACET("token", "create", "standby", "--tokens", tokens, "--follow");
    settings = test_format("tokens = %s\ntls_certificate = %s\ntls_key = %s", tokens, pem, key);
    a.url = "tls+tcp://127.0.0.1:0";
    start(&a, NULL);
    setenv("FACET_CA_FILE", pem, 1);
    setenv("FACET_TOKEN", test_format("%.*s", (int)strlen(follow) - 1, follow), 1);
    ck_says(TRY_ON(a, "shell", "-c", "create 't', 'f'"), 1, "lacks the role admin");
    ck_says(TRY_ON(a, "scan", "t"), 1, "lacks the role read");
    setenv("FACET_TOKEN", test_format("%.*s", (int)strlen(admin) - 1, admin), 1);
    ON(a, "shell", "-c", "create 't', 'f'; put 't', 'first', 'f:a', '1'");
    ck_says(FACET_RUN("serve", "--data", b.data, "--listen", b.url, "--follow", a.url), 2,
            "set 'tokens', or if the primary needs no token, unset FACET_TOKEN");
    ck_says(FACET_RUN("serve", "--data", b.data, "--listen", b.url, "--follow", a.url, "--tokens",
                      tokens),
            1, "lacks the role follow");
    unsetenv("FACET_CA_FILE");
    ck_says(FACET_RUN("serve", "--data", b.data, "--listen", b.url, "--follow", a.url, "--tokens",
                      tokens),
            1, "cannot trust");
    settings = test_format("follow_ca = %s\nfollow_token_file = %s", pem,
                           test_write_file("token", slice_of(follow)));
    ck_says(FACET_RUN("serve", "--data", b.data, "--listen", b.url, "--follow", a.url, "--config",
                      test_write_file("open.conf", slice_of(settings))),
            2, "unset 'follow_token_file'");
    settings = test_format("%s\ntokens = %s", settings, tokens);
    start(&b, &a);
    ck_assert(has_row(&b, "first"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("standby");
    TCase *following = test_case(suite, "following"), *waiting = test_case(suite, "waiting");
    tcase_add_checked_fixture(following, name_all, stop_all);
    tcase_add_test(following, a_follower_serves_every_kind_of_read);
    tcase_add_test(following,
                   a_watcher_of_a_follower_is_woken_and_keeps_its_place_through_a_promotion);
    tcase_add_test(following, a_promoted_follower_goes_on_with_due_times_joins_and_identity);
    tcase_add_test(following, a_switchover_loses_nothing_and_needs_no_new_copy);
    tcase_add_test(following, an_old_primary_sets_aside_what_only_it_has);
    tcase_add_test(following, a_promoted_server_fences_an_old_primary_that_comes_back);
    tcase_add_test(following, a_primary_that_does_not_step_down_has_not_handed_over);
    tcase_add_test(following, a_fenced_primary_that_has_no_log_can_be_promoted_again);
    tcase_add_test(following, a_restored_backup_follows_without_a_copy_if_the_log_reaches_it);
    tcase_add_test(following, another_store_is_neither_followed_nor_touched);
    tcase_add_test(following, an_erasure_reaches_logs_and_followers_or_names_them);
    tcase_add_test(following, following_needs_its_own_role_and_works_over_tls);
    tcase_add_checked_fixture(waiting, name_all, stop_all);
    tcase_add_test(waiting, writes_are_refused_while_the_standby_is_away);
    tcase_add_loop_test(waiting, nobody_sees_a_commit_that_the_standby_has_not_confirmed, 0, 2);
    tcase_add_test(waiting, a_restored_backup_shows_no_commit_that_the_standby_has_not_confirmed);
    tcase_add_test(waiting, a_commit_larger_than_max_transfer_bytes_reaches_the_standby);
    tcase_add_test(waiting, a_backup_into_the_archive_waits_for_the_standby);
    tcase_add_test(waiting, a_follower_that_is_promoted_amid_a_copy_drops_it_and_may_lack_writes);
    tcase_add_test(waiting, a_promoted_standby_waits_unless_it_is_told_to_go_alone);
    tcase_add_loop_test(waiting, a_build_waits_for_the_standby_and_goes_on_after_a_promotion, 0, 2);
    return suite;
}
