/* The music schema's hooks and catalogue, and their answers on the Last.fm files. */
#include "tests/support/lastfm.h"

#include <stdlib.h>

#define TAGGINGS "hetrec-lastfm/user_taggedartists-timestamps.dat"
#define LISTENS "hetrec-lastfm/user_artists.dat"

#define ROCK "73"
#define HIP_HOP "102"
#define HIP_SPACE_HOP "304"

static void set_up(void)
{
    server_start();
    lastfm_create_schema();
}

START_TEST(plays_alone_give_the_taste_of_users_and_visitors)
{
    const char *statements = "put 'music_tags', 'm1', 'info:tag/jazz', 'editor';"
                             "put 'music_tags', 'm1', 'info:region', '欧美';"
                             "put 'music_user_bhvr_attr', 'u', 'bhvr:play', 'm1', 7;"
                             "put 'music_user_bhvr_attr_nreg', 'v', 'bhvr:play', 'm1', 8";
    FACET("shell", "-c", statements);
    const char *query = "taste = 'jazz' AND music_region = '欧美' AND NOT tag = 'jazz'";
    ck_assert_str_eq(FACET("find", MUSIC_USERS, query), "u\n");
    ck_assert_str_eq(FACET("find", MUSIC_VISITORS, query), "v\n");

    FACET("tag", "create", MUSIC_CATALOGUE, "欧美", "--group=region");
    ck_contains(FACET("tag", "show", MUSIC_CATALOGUE, "欧美"),
                "music_tags\tregion\t1\n" MUSIC_USERS "\tmusic_region\t1\n" MUSIC_VISITORS
                "\tmusic_region\t1\n");
}
END_TEST

START_TEST(a_merge_brings_plays_in_their_order_and_taste_by_old_and_new_tags)
{
    const char *statements = "put 'music_tags', 'm1', 'info:tag/jazz', 'editor';"
                             "put 'music_user_bhvr_attr_nreg', 'v', 'bhvr:play', 'm1', 7;"
                             "put 'music_user_bhvr_attr_nreg', 'v', 'bhvr:play', 'm2', 8;"
                             "deleteall 'music_tags', 'm1';"
                             "put 'music_tags', 'm2', 'info:tag/soul', 'editor';"
                             "enable_feed 'music_user_bhvr_attr'";
    FACET("shell", "-c", statements);
    FACET("merge", MUSIC_VISITORS, "v", MUSIC_USERS, "u");
    ck_contains(FACET("watch", MUSIC_USERS, "--oldest", "--once", "--json"),
                "[{\"op\":\"put\",\"column\":\"bhvr:play\",\"time\":7,\"value\":\"m1\"},"
                "{\"op\":\"put\",\"column\":\"bhvr:play\",\"time\":8,\"value\":\"m2\"},"
                "{\"op\":\"put\",\"column\":\"bhvr:taste/jazz\",\"time\":7,\"value\":\"m1\"},"
                "{\"op\":\"put\",\"column\":\"bhvr:taste/soul\",\"time\":8,\"value\":\"m2\"}]");
    ck_assert_str_eq(FACET("find", MUSIC_USERS, "taste = 'jazz' AND taste = 'soul'"), "u\n");
    ck_assert_str_eq(FACET("count", MUSIC_VISITORS, "taste >= ''"), "0\n");
}
END_TEST

/* A copy of the file's header and of its lines that meet an awk condition. */
static const char *lines_where(const char *file, const char *condition)
{
    const char *argv[] = {"awk", test_format("NR == 1 || %s", condition), test_data_path(file),
                          NULL};
    return test_write_file("lines.dat", slice_of(test_output(test_run(argv, NULL))));
}

/* Under FACET_ALL_TAGS, every tagging: the plays below then make millions of taste events. */
static const char *taggings_of(const char *tags)
{
    return getenv("FACET_ALL_TAGS") != NULL
               ? test_data_path(TAGGINGS)
               : lines_where(TAGGINGS, test_format("$3 ~ /^(%s)$/", tags));
}

static void import_artist_tags(const char *taggings)
{
    FACET("import", MUSIC_PIECES, taggings, "--row={artistID}", "--cell=info:tag/{tagID}=users");
}

/* Of the users with an odd or an even id. The file has totals and no times, so each line stands for
 * one play. */
static const char *import_plays(int parity)
{
    const char *plays = lines_where(LISTENS, test_format("$1 %% 2 == %d", parity));
    struct test_run run = FACET_RUN("import", MUSIC_USERS, plays, "--row={userID}",
                                    "--cell=bhvr:play={artistID}", "--time=2011-05-01");
    test_output(run);
    return run.err;
}

static long count_users(const char *query)
{
    return strtol(FACET("count", MUSIC_USERS, query), NULL, 10);
}

START_TEST(listeners_of_rock_follow_from_plays)
{
    /* Half the users played before the music had tags, and so need the backfill. */
    import_plays(1);
    import_artist_tags(taggings_of(ROCK));
    ck_assert_str_eq(FACET("count", MUSIC_PIECES, test_format("tag = '%s'", ROCK)), "2283\n");
    ck_assert_int_eq(count_users("taste = '" ROCK "'"), 0);
    import_plays(0);
    long at_once = count_users("taste >= ''");
    const char *report = FACET_RUN("hook", "backfill", MUSIC_USERS, "taste").err;
    long in_all = count_users("taste >= ''");
    ck_assert(at_once > 0 && in_all > at_once);
    ck_contains(report, test_format("Rows 1892: %ld changed, 0 refused", in_all - at_once));
    ck_assert_int_eq(count_users("taste = '" ROCK "'"), 1866);
    ck_assert_int_eq(count_users("tag = '" ROCK "'"), 0);

    const char *events = FACET("aggregate", MUSIC_USERS, "bhvr:taste/*", "--all-versions");
    ck_contains(import_plays(0), "= 0 stored");
    ck_assert_str_eq(FACET("aggregate", MUSIC_USERS, "bhvr:taste/*", "--all-versions"), events);
}
END_TEST

static size_t lines_of(const char *text)
{
    size_t lines = 0;
    for (; *text != '\0'; text++) {
        lines += *text == '\n';
    }
    return lines;
}

static size_t hip_hop_taggings(void)
{
    return lines_of(FACET("scan", MUSIC_USERS, "--column=bhvr:tag/" HIP_HOP,
                          "--column=bhvr:tag/" HIP_SPACE_HOP, "--versions=100000"));
}

START_TEST(two_spellings_of_hip_hop_become_one)
{
    const char *taggings = taggings_of(HIP_HOP "|" HIP_SPACE_HOP);
    lastfm_import(LASTFM_TAG_NAMES);
    import_artist_tags(taggings);
    FACET("import", MUSIC_USERS, taggings, "--row={userID}", "--cell=bhvr:tag/{tagID}={artistID}",
          "--time={timestamp}");
    ck_assert_uint_eq(lines_of(FACET("tag", "list", MUSIC_CATALOGUE)), 11946);
    ck_assert_uint_eq(hip_hop_taggings(), 1889);
    ck_contains(FACET_RUN("tag", "delete", MUSIC_CATALOGUE, HIP_HOP).err,
                "183 rows of " MUSIC_USERS " (tag)");

    const char *report = FACET("tag", "merge", MUSIC_CATALOGUE, HIP_SPACE_HOP, HIP_HOP);
    ck_contains(report, MUSIC_USERS "\ttag\t93\t");
    ck_contains(strstr(report, MUSIC_USERS), "\t154\n");
    ck_assert_uint_eq(hip_hop_taggings(), 1735);
    ck_assert_int_eq(count_users("tag = '" HIP_HOP "'"), 221);
    ck_assert_str_eq(FACET("tag", "show", MUSIC_CATALOGUE, HIP_SPACE_HOP),
                     HIP_SPACE_HOP "\thip hop\t\t\tmerged into " HIP_HOP "\n");
    FACET("index", "verify", MUSIC_USERS, "tag");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("taste");
    TCase *music = test_case(suite, "music");
    tcase_add_checked_fixture(music, set_up, server_stop);
    tcase_add_test(music, plays_alone_give_the_taste_of_users_and_visitors);
    tcase_add_test(music, a_merge_brings_plays_in_their_order_and_taste_by_old_and_new_tags);
    test_add_with_data(music, listeners_of_rock_follow_from_plays, LASTFM_DATA);
    test_add_with_data(music, two_spellings_of_hip_hop_become_one, LASTFM_DATA);
    return suite;
}
