/* Two stores in one process, between which the test itself carries the log. */
#include "coproc/endpoints/merge.h"
#include "coproc/feed/feed.h"
#include "coproc/feed/read.h"
#include "coproc/restore.h"
#include "profile/engine/rocks/rocks.h"
#include "profile/maintenance/erase.h"
#include "profile/maintenance/storage.h"
#include "profile/replica/follower.h"
#include "profile/replica/state.h"
#include "profile/sync.h"
#include "tests/support/model/model_indexes.h"
#include "tests/support/model/model_random.h"
#include "tests/support/model/model_reads.h"
#include "tests/support/model/seeds.h"
#include "tests/support/secrets.h"
#include "tests/support/store/fixture.h"
#include "tests/support/store/query.h"
#include "tests/support/store/segments.h"

#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STEPS = 120,
    PART_BYTES = 300,
    LOG_BYTES = 1024 * 1024,
};

struct node {
    const char *name;
    struct store *store;
};

static struct facet_error err;
static struct node nodes[3], *primary, *follower;
static bool waiting;
static int64_t timeout_ms;

static int64_t read_clock(void *context)
{
    (void)context;
    return fx.now;
}

static struct engine *open_engine(const struct node *node)
{
    struct engine *engine = NULL;
    ck_ok(
        rocks_open(&(struct rocks_options){test_path(node->name), 64 << 20, false}, &engine, &err));
    return engine;
}

/* The fixture's helpers then work on that one. */
static void use(const struct node *node)
{
    fx.store = node->store;
    fx.db = node->store->db;
}

static void reopen(struct node *node)
{
    store_close(node->store);
    const struct store_options options = {.clock.now_ms = read_clock,
                                          .bitmap_bytes = 16 << 20,
                                          .common_rows = 2,
                                          .replica = {node == follower, .wait_for_standby = waiting,
                                                      .log_bytes = LOG_BYTES,
                                                      .timeout_ms = timeout_ms}};
    ck_ok(store_open(open_engine(node), &options, &node->store, &err));
    use(primary);
}

static void open_primary(void)
{
    fx.now = FIXTURE_START_MS;
    waiting = false;
    timeout_ms = 0;
    nodes[2] = (struct node){.name = "c"};
    *(primary = &nodes[0]) = (struct node){.name = "a"};
    *(follower = &nodes[1]) = (struct node){.name = "b"};
    reopen(primary);
}

static void close_both(void)
{
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        store_close(nodes[i].store);
    }
    arena_fini(&fx.arena);
}

static struct log_extent extent_of(const struct node *node)
{
    struct engine *engine = profile_engine(node->store->db);
    return engine->log->extent(engine);
}

/* With `between` after each small part. */
static void copy_to_follower(void (*between)(void))
{
    struct engine *from = profile_engine(primary->store->db), *to = open_engine(follower);
    const struct replica_self self = {replica_new_id(), .standing = REPLICA_FOLLOWS};
    struct replica_part part = {0};
    struct buffer records = {0};
    ck_ok(replica_copy(primary->store->db, &(struct replica_caller){.id = self.id}, &part, &err));
    ck_ok(to->log->begin(to, part.at, NULL, 0, &err));
    for (;;) {
        ck_ok(to->log->copy_in(to, buffer_slice(&part.steps), &err));
        struct log_record *parsed = NULL;
        size_t count = part.steps.size = records.size = 0;
        ck_ok(replica_read_log(primary->store->db, to->log->extent(to).last.position, SIZE_MAX,
                               &records, &err));
        ck_ok(log_split_records(buffer_slice(&records), &fx.arena, &parsed, &count, &err));
        ck_ok(to->log->apply(to, parsed, count, &err));
        if (part.cursor.size == 0) {
            break;
        }
        if (between != NULL) {
            between();
        }
        ck_ok(from->log->copy_out(from, &part.cursor, PART_BYTES, &part.steps, &part.at, &err));
    }
    ck_ok(replica_self_save(to, &self, &err));
    to->ops->close(to);
    buffer_fini(&part.steps);
    buffer_fini(&records);
    reopen(follower);
}

static enum facet_code fetch(struct replica_shipment *shipment)
{
    struct replica_fetch request = {0};
    struct buffer none = {0}; /* Unlike a plain sync, this does not wait for the standby. */
    replica_read_log(primary->store->db, extent_of(primary).last.position, 1, &none, &err);
    buffer_fini(&none);
    ck_ok(replica_describe(follower->store->db, &request, &err));
    request.caller.store = slice_of(profile_engine(primary->store->db)->id.text);
    *shipment = (struct replica_shipment){0};
    enum facet_code rc = replica_ship(primary->store->db, &request, shipment, &err);
    struct buffer own = shipment->records;
    shipment->records.data = (char *)arena_copy(&fx.arena, buffer_slice(&own)).data;
    buffer_fini(&own);
    return rc;
}

static void catch_up(void)
{
    struct replica_shipment shipment;
    do {
        ck_ok(fetch(&shipment));
        ck_assert_int_eq(shipment.verdict, REPLICA_IN_STEP);
        ck_ok(replica_apply(follower->store->db, buffer_slice(&shipment.records), &err));
    } while (shipment.records.size > 0);
}

/* The old primary then follows, with whatever it has. */
static void promote(void)
{
    ck_ok(replica_promote(follower->store->db, &(struct replica_promotion){0}, &err));
    struct node *old = primary;
    primary = follower;
    reopen(follower = old);
}

/* The model */

static struct arena arena;

static struct model_family families[] = {
    {"a", .versions = 3},
    {"a-", .versions = 4, .ttl_seconds = 5},
    {"e", .versions = INT64_MAX, .events = true},
    {"m", .versions = 2},
};

static struct model model = {
    .families = families, .family_count = COUNT_OF(families), .arena = &arena};

static bool indexed;

static void create_indexes(void)
{
    model_create_indexes(&model);
    indexed = true;
}

static void mutate(void)
{
    struct profile_mutation mutation = random_mutation();
    struct profile_result result;
    bool valid = model_mutate(&model, &mutation, &result);
    if (!valid && !indexed) {
        return; /* The model refuses what is not an int, which the store does only with the index.
                 */
    }
    bool taken =
        profile_mutate(fx.db, SLICE(MODEL_TABLE), &mutation, &arena, &result, &err) == FACET_OK &&
        result.error == NULL;
    ck_assert(valid == taken);
}

static void work(void)
{
    uint64_t roll = random_below(100);
    if (roll < 8) {
        fx.now = model.now += (int64_t)random_below(3000);
        model_prune(&model);
    } else if (roll < 14) {
        ck_ok(profile_sweep(fx.db, &err));
    } else if (roll < 16) {
        struct model_family *family = random_family();
        family->versions = family->events ? family->versions : 1 + (int64_t)random_below(4);
        ck_ok(fixture_alter(MODEL_TABLE,
                            test_format("%s versions=%lld is_mob=%d mob_threshold=2", family->name,
                                        (long long)family->versions, random_one_in(2)),
                            &err));
        model_prune(&model);
    } else if (roll < 18) {
        fixture_create("passing", "f");
        fixture_put("passing", "r", "f:a", "1");
        ck_ok(profile_drop_table(fx.db, SLICE("passing"), &err));
    } else {
        mutate();
    }
}

START_TEST(a_follower_agrees_with_the_model_through_a_copy_restarts_and_promotions)
{
    random_start(&model, (uint64_t)_i);
    model.now = fx.now;
    model.int_column = SLICE("a-:n");
    fixture_create(MODEL_TABLE,
                   "a, a- versions=4 ttl=5, e events=1, m versions=2 is_mob=1 mob_threshold=2");
    if (_i % 2 == 0) {
        create_indexes();
    }
    for (int step = 0; step < STEPS; step++) {
        work();
    }
    copy_to_follower(work);
    if (!indexed) {
        create_indexes();
    }
    for (int step = 0; step < STEPS; step++) {
        snprintf(model_step_name, sizeof(model_step_name), "seed %d, step %d", _i, step);
        for (uint64_t count = 1 + random_below(4); count-- > 0;) {
            work();
        }
        catch_up();
        if (step % 50 == 20) {
            reopen(follower);
        } else if (step % 50 == 40) {
            promote();
            catch_up();
        }
        use(follower);
        model_check_everything(&model);
        model_check_random_read(&model);
        model_check_random_query(&model);
        model_check_random_query(&model);
        use(primary);
    }
    ck_ok(profile_sweep(fx.db, &err));
    catch_up();
    use(follower);
    model_check_entries(&model);
}
END_TEST

/* The log */

static void open_pair(void)
{
    open_primary();
    fixture_create("t", "f");
    copy_to_follower(NULL);
    catch_up();
}

START_TEST(a_store_has_a_log_only_while_it_has_a_follower)
{
    fixture_create("t", "f");
    fixture_put("t", "r", "f:a", "1");
    ck_assert_uint_eq(extent_of(primary).last.position, 0);
    copy_to_follower(NULL);
    catch_up();
    struct replica_status status;
    replica_status(fx.db, &fx.arena, &status);
    uint64_t id = status.followers[0].id;
    ck_fails(replica_forget(fx.db, id, &err), FACET_BUSY, "stop it first");
    reopen(primary);
    ck_ok(replica_forget(fx.db, id, &err));
    fixture_put("t", "r", "f:a", "unlogged");
    ck_assert_uint_eq(extent_of(primary).last.position, 0);

    /* Another follower begins the log again. The first has read to its old end. */
    struct replica_part part = {0};
    ck_ok(replica_copy(fx.db, &(struct replica_caller){.id = 7}, &part, &err));
    buffer_fini(&part.cursor);
    buffer_fini(&part.steps);
    struct replica_shipment shipment;
    ck_ok(fetch(&shipment));
    ck_assert_int_eq(shipment.verdict, REPLICA_BEHIND);
}
END_TEST

START_TEST(the_log_stays_within_its_size_whoever_needs_it)
{
    const char *value = test_format("%0*d", 20000, 1);
    for (int i = 0; i < 150; i++) {
        fixture_put("t", test_format("r%d", i), "f:a", value);
    }
    WAIT_UNTIL(extent_of(primary).bytes <= LOG_BYTES);
    ck_assert_uint_gt(extent_of(primary).bytes, LOG_BYTES - 2 * strlen(value));
    struct log_extent before = extent_of(primary);
    reopen(primary);
    ck_assert_uint_eq(extent_of(primary).first, before.first);
    ck_assert_uint_eq(extent_of(primary).bytes, before.bytes);
    struct replica_shipment shipment;
    ck_ok(fetch(&shipment));
    ck_assert_int_eq(shipment.verdict, REPLICA_BEHIND);
}
END_TEST

START_TEST(a_damaged_repeated_or_missing_record_is_refused)
{
    fixture_put("t", "r", "f:a", "1");
    fixture_put("t", "r", "f:a", "2");
    struct replica_shipment shipment;
    ck_ok(fetch(&shipment));
    struct profile_db *db = follower->store->db;
    struct facet_slice all = buffer_slice(&shipment.records), second = all;
    struct log_record first;
    ck_ok(log_next_record(&second, &first, &err));
    for (size_t i = 1; i < first.bytes.size; i++) {
        ck_assert_int_eq(replica_apply(db, slice_make(all.data, i), &err), FACET_CORRUPT);
        shipment.records.data[i] ^= 1;
        ck_assert_int_eq(replica_apply(db, all, &err), FACET_CORRUPT);
        shipment.records.data[i] ^= 1;
    }
    ck_fails(replica_apply(db, second, &err), FACET_CONFLICT, "does not follow");
    ck_ok(replica_apply(db, all, &err));
    ck_fails(replica_apply(db, all, &err), FACET_CONFLICT, "does not follow");
    use(follower);
    ck_assert_str_eq(fixture_get("t", "r"), "f:a=2");
}
END_TEST

START_TEST(a_primary_with_commits_of_its_own_has_diverged)
{
    fixture_put("t", "r", "f:a", "lost");
    promote();
    for (int i = 0; i < 3; i++) {
        struct replica_shipment shipment;
        ck_ok(fetch(&shipment));
        ck_assert_int_eq(shipment.verdict, REPLICA_DIVERGED);
        fixture_put("t", "r", "f:b", test_format("%d", i));
    }
}
END_TEST

START_TEST(a_follower_of_a_newer_epoch_supersedes_the_primary)
{
    ck_ok(replica_promote(follower->store->db, &(struct replica_promotion){0}, &err));
    struct replica_shipment shipment;
    ck_fails(fetch(&shipment), FACET_CONFLICT, "epoch 2");
    ck_fails(profile_admit_write(fx.db, &err), FACET_READ_ONLY, "no longer the primary");
    reopen(primary);
    ck_fails(profile_admit_write(fx.db, &err), FACET_READ_ONLY, "no longer the primary");
    ck_assert_uint_eq(replica_next_epoch(fx.db), 3);
}
END_TEST

/* No number would be left for the promotion that undoes it. */
START_TEST(an_epoch_past_the_limit_supersedes_nobody)
{
    const struct replica_fetch request = {{7, .store = slice_of(profile_engine(fx.db)->id.text)},
                                          .at = {UINT64_MAX, .position = 1}};
    ck_fails(replica_ship(fx.db, &request, &(struct replica_shipment){0}, &err), FACET_LIMIT,
             "max_epoch");
    ck_ok(profile_admit_write(fx.db, &err));
}
END_TEST

START_TEST(a_space_that_comes_before_its_schema_outlasts_a_restart)
{
    fixture_create("u", "f");
    fixture_put("u", "r", "f:a", "1");
    struct replica_shipment shipment;
    ck_ok(fetch(&shipment));
    struct facet_slice rest = buffer_slice(&shipment.records);
    struct log_record record;
    ck_ok(log_next_record(&rest, &record, &err));
    ck_assert(log_makes_space(&record));
    ck_ok(replica_apply(follower->store->db, record.bytes, &err));
    reopen(follower);
    ck_ok(profile_sweep(follower->store->db, &err));
    catch_up();
    use(follower);
    ck_assert_str_eq(fixture_get("u", "r"), "f:a=1");
}
END_TEST

START_TEST(a_promotion_frees_the_ids_of_spaces_whose_schema_never_came)
{
    ck_ok(fixture_alter("t", "g", &err));
    struct replica_shipment shipment;
    ck_ok(fetch(&shipment));
    struct facet_slice rest = buffer_slice(&shipment.records);
    struct log_record record;
    ck_ok(log_next_record(&rest, &record, &err));
    ck_ok(replica_apply(follower->store->db, record.bytes, &err));
    promote();
    fixture_create("u", "f"); /* Its first space has that id, and another layout. */
    fixture_put("u", "r", "f:a", "1");
    ck_assert_str_eq(fixture_get("u", "r"), "f:a=1");
}
END_TEST

/* Feeds */

static enum facet_code skip_record(struct feed_page *page, const struct feed_record *record,
                                   struct facet_error *failure)
{
    (void)page, (void)record, (void)failure;
    return FACET_OK;
}

static enum facet_code read_feed(const struct node *node, struct feed_cursor *cursor)
{
    struct feed_page page = {
        .after = slice_of(cursor->text), .records = 100, .bytes = 1 << 20, .emit = skip_record};
    enum facet_code rc = feed_read(node->store->db, SLICE("t"), &page, &err);
    *cursor = rc == FACET_OK ? page.next : *cursor;
    return rc;
}

/* The clock stands still, so both primaries count their positions within one millisecond. */
START_TEST(a_follower_takes_over_what_its_primary_had_yet_to_record_of_segments)
{
    fixture_create("u", "a, e events=1");
    segment_fixture_name_tags("u");
    fixture_put("u", "1", "a:tag/73", "");
    fixture_put("u", "1", "e:play", "24");
    segment_fixture_define("u", "brief", "e:play SINCE 5s");
    segment_fixture_define("u", "joins", "e:play IN (FIND tags)");
    segment_fixture_define("u", "named", "tag = 'rock'");
    catch_up();
    use(follower);
    ck_assert_str_eq(segment_fixture_of("u", "1"), "brief named");
    use(primary);
    fixture_put("tags", "73", "info:name", "metal");
    fixture_put("tags", "24", "info:name", "pop");
    catch_up();
    fx.now += 9000;
    use(follower);
    ck_assert_str_eq(segment_fixture_of("u", "1"), "joins");
    promote();
    segment_fixture_catch_up();
    catch_up();
    use(follower);
    ck_assert_str_eq(segment_fixture_stream("u", "brief"), "+1@0 -1@5001");
    ck_assert_str_eq(segment_fixture_stream("u", "joins"), "+1@9000");
    ck_assert_str_eq(segment_fixture_stream("u", "named"), "+1@0 -1@9000");
}
END_TEST

START_TEST(a_cursor_to_a_lost_record_matches_no_later_one)
{
    struct feed_cursor kept = {""}, lost = {""};
    ck_ok(feed_enable(fx.db, SLICE("t"), 3600, &err));
    fixture_put("t", "r", "f:a", "kept");
    ck_ok(read_feed(primary, &kept));
    catch_up();
    fixture_put("t", "r", "f:a", "lost");
    ck_ok(read_feed(primary, &lost));
    ck_fails(read_feed(follower, &lost), FACET_BUSY, "has not reached");
    promote();
    fixture_put("t", "r", "f:a", "first");
    fixture_put("t", "r", "f:a", "second");
    ck_fails(read_feed(primary, &lost), FACET_GONE, "promotion");
    ck_ok(read_feed(primary, &kept));
}
END_TEST

START_TEST(a_cursor_is_gone_on_another_primary_of_the_same_epoch)
{
    struct feed_cursor shared = {""}, own = {""};
    ck_ok(feed_enable(fx.db, SLICE("t"), 3600, &err));
    fixture_put("t", "r", "f:a", "shared");
    ck_ok(read_feed(primary, &shared));
    catch_up();
    follower = &nodes[2];
    copy_to_follower(NULL);
    for (struct node *node = &nodes[1]; node <= &nodes[2]; node++) {
        ck_ok(replica_promote(node->store->db, &(struct replica_promotion){0}, &err));
        use(node);
        fixture_put("t", "r", "f:a", node->name);
    }
    ck_ok(read_feed(&nodes[1], &own));
    ck_fails(read_feed(&nodes[2], &own), FACET_GONE, "promotion");
    ck_ok(read_feed(&nodes[1], &own));
    ck_ok(read_feed(&nodes[2], &shared));
    primary = &nodes[1];
    ck_fails(fetch(&(struct replica_shipment){0}), FACET_CONFLICT, "epoch 2");
}
END_TEST

/* Waiting for the standby */

/* The standby has all, and counts as being here from now on, though it fetches nothing. */
static void begin_waiting(void)
{
    waiting = true;
    timeout_ms = 60000;
    catch_up();
    reopen(primary);
    catch_up();
}

static void restart_ahead_of_the_standby(void)
{
    ck_assert_uint_gt(extent_of(primary).last.position, extent_of(follower).last.position);
    reopen(primary);
}

static void *keep_up(void *context)
{
    profile_show_commits_at_once();
    ck_ok(profile_sweep(fx.db, &err));
    ck_ok(segments_catch_up(fx.store->segments, &err));
    return context;
}

/* With what the store's own threads then do. */
static void pass_time(int64_t ms)
{
    pthread_t thread;
    fx.now += ms;
    pthread_create(&thread, NULL, keep_up, NULL);
    pthread_join(thread, NULL);
}

START_TEST(a_restart_refuses_only_the_reads_that_could_show_an_unconfirmed_commit)
{
    struct feed_cursor cursor = {""};
    fixture_create("u", "f ttl=20");
    fixture_put("u", "r", "f:a", "1");
    fixture_put("t", "r", "f:a", "1");
    segment_fixture_define("t", "fresh", "f:a EXISTS SINCE 30s");
    ck_ok(feed_enable(fx.db, SLICE("t"), 3600, &err));
    begin_waiting();

    struct replica_part part = {0};
    ck_ok(replica_copy(fx.db, &(struct replica_caller){.id = 7}, &part, &err));
    buffer_fini(&part.cursor);
    buffer_fini(&part.steps);
    restart_ahead_of_the_standby();
    ck_ok(replica_admit_read(fx.db, &err));
    ck_ok(profile_backup(fx.db, test_path("backups"), 0, &(struct engine_backup){0}, &err));
    catch_up();

    pass_time(21000);
    restart_ahead_of_the_standby();
    ck_ok(replica_admit_read(fx.db, &err));
    ck_ok(read_feed(primary, &cursor));
    catch_up();

    pass_time(10000);
    restart_ahead_of_the_standby();
    ck_ok(replica_admit_read(fx.db, &err));
    ck_fails(read_feed(primary, &cursor), FACET_BUSY, "has not confirmed");
    catch_up();
    ck_ok(read_feed(primary, &cursor));

    fixture_put("t", "r", "f:a", "2");
    restart_ahead_of_the_standby();
    ck_fails(replica_admit_read(fx.db, &err), FACET_BUSY, "has not confirmed");
    ck_fails(profile_backup(fx.db, test_path("backups"), 0, &(struct engine_backup){0}, &err),
             FACET_IO, "has not confirmed");
    catch_up();
    ck_ok(replica_admit_read(fx.db, &err));
}
END_TEST

/* What a power cut would leave of the primary's file. */
static _Atomic uint64_t durably_confirmed;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
int fsync(int file)
{
    char link[32], path[PATH_MAX] = "";
    uint64_t position = 0;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, "/a/CONFIRMED") != NULL &&
        pread(file, &position, sizeof(position), 0) > 0) {
        durably_confirmed = be64toh(position);
    }
    return (int)syscall(SYS_fsync, file);
}

START_TEST(a_confirmation_soon_outlasts_a_power_cut)
{
    begin_waiting();
    fixture_put("t", "r", "f:a", "1");
    catch_up();
    WAIT_UNTIL(durably_confirmed == extent_of(primary).last.position);
    fixture_put("t", "r", "f:a", "2");
    catch_up();
    reopen(primary);
    ck_assert_uint_eq(durably_confirmed, extent_of(primary).last.position);
}
END_TEST

START_TEST(a_confirmation_from_another_history_shows_no_commit)
{
    begin_waiting();
    fixture_put("t", "r", "f:a", "unconfirmed");
    struct log_mark last = extent_of(primary).last;
    const uint64_t stale[] = {htobe64(last.position), htobe64(last.epoch ^ 1)};
    test_write_file("a/CONFIRMED", slice_make(stale, sizeof(stale)));
    restart_ahead_of_the_standby();
    ck_fails(replica_admit_read(fx.db, &err), FACET_BUSY, "has not confirmed");
    catch_up();
    ck_ok(replica_admit_read(fx.db, &err));
}
END_TEST

/* Erasure */

static _Atomic bool erased;

static void *erase(void *key)
{
    struct facet_error failure;
    struct erase_report report = {.versions = &(uint64_t){0}};
    const struct facet_slice row = slice_of(key);
    ck_assert_int_eq(profile_erase(primary->store->jobs, SLICE("t"), &row, 1, &report, &failure),
                     FACET_OK);
    buffer_fini(&report.unreached);
    erased = true;
    return NULL;
}

static bool back_up_after_each_record(struct engine_backup *made)
{
    bool last = erased;
    struct replica_shipment shipment;
    ck_ok(fetch(&shipment));
    for (struct facet_slice rest = buffer_slice(&shipment.records); rest.size > 0;) {
        struct log_record record;
        ck_ok(log_next_record(&rest, &record, &err));
        ck_ok(replica_apply(follower->store->db, record.bytes, &err));
        ck_ok(profile_backup(follower->store->db, test_path("backups"), 0, made, &err));
    }
    return last;
}

/* Half of an erasure has its digests, and so looks like one that a restore need not repeat. */
START_TEST(a_followers_backup_from_any_moment_of_an_erasure_is_restored_without_the_row)
{
    uint64_t random = 1;
    const char *key = secret_draw(&random), *merged = secret_draw(&random);
    timeout_ms = 60000;
    reopen(primary);
    fixture_create("u", "f");
    ck_ok(feed_enable(fx.db, SLICE("t"), 3600, &err));
    fixture_put("t", "r", "f:a", "stays");
    fixture_put("u", merged, "f:a", "1");
    const struct merge_request merge = {{SLICE("u"), slice_of(merged)},
                                        .target = {SLICE("t"), slice_of(key)}};
    ck_ok(merge_rows(fx.db, &merge, &(struct merge_report){0}, &err));
    catch_up();

    pthread_t eraser;
    struct engine_backup made = {0};
    pthread_create(&eraser, NULL, erase, (void *)key);
    WAIT_UNTIL(back_up_after_each_record(&made));
    pthread_join(eraser, NULL);
    ck_assert_uint_ge(made.id, 4);
    for (uint32_t id = 1; id <= made.id; id++) {
        nodes[2].name = test_format("restored%u", id);
        const struct restore_request request = {test_path("backups"), id, test_path(nodes[2].name),
                                                .clock.now_ms = read_clock};
        ck_ok(store_restore(&request, &(struct restore_report){0}, &err));
        const char *holding = test_format("%s%s", secret_files(request.data, key),
                                          secret_files(request.data, merged));
        ck_assert_msg(*holding == '\0', "backup %u leaves%s", id, holding);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("replica");
    TCase *alone = test_case(suite, "alone");
    tcase_add_checked_fixture(alone, open_primary, close_both);
    test_add_seeds(alone, a_follower_agrees_with_the_model_through_a_copy_restarts_and_promotions,
                   2, "replica");
    tcase_add_test(alone, a_store_has_a_log_only_while_it_has_a_follower);
    TCase *pair = test_case(suite, "pair");
    tcase_add_checked_fixture(pair, open_pair, close_both);
    tcase_add_test(pair, the_log_stays_within_its_size_whoever_needs_it);
    tcase_add_test(pair, a_damaged_repeated_or_missing_record_is_refused);
    tcase_add_test(pair, a_primary_with_commits_of_its_own_has_diverged);
    tcase_add_test(pair, a_follower_of_a_newer_epoch_supersedes_the_primary);
    tcase_add_test(pair, an_epoch_past_the_limit_supersedes_nobody);
    tcase_add_test(pair, a_space_that_comes_before_its_schema_outlasts_a_restart);
    tcase_add_test(pair, a_promotion_frees_the_ids_of_spaces_whose_schema_never_came);
    tcase_add_test(pair, a_follower_takes_over_what_its_primary_had_yet_to_record_of_segments);
    tcase_add_test(pair, a_cursor_to_a_lost_record_matches_no_later_one);
    tcase_add_test(pair, a_cursor_is_gone_on_another_primary_of_the_same_epoch);
    tcase_add_test(pair, a_restart_refuses_only_the_reads_that_could_show_an_unconfirmed_commit);
    tcase_add_test(pair, a_confirmation_soon_outlasts_a_power_cut);
    tcase_add_test(pair, a_confirmation_from_another_history_shows_no_commit);
    tcase_add_test(pair,
                   a_followers_backup_from_any_moment_of_an_erasure_is_restored_without_the_row);
    return suite;
}
