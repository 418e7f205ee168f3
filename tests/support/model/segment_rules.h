/* Segments of the fixture's table "users", some of which join "music", and plain C that finds their
 * members in the rows' cells. */
#ifndef TESTS_SUPPORT_SEGMENT_RULES_H
#define TESTS_SUPPORT_SEGMENT_RULES_H

#include "tests/support/store/segments.h"

enum {
    USERS = 6,
    SONGS = 4,
    SECOND = 1000,
};

enum rule_name {
    LAPSED,
    OFTEN,
    QUIET,
    YOUNG,
    BOTH,
    JOINED,
    PATH,
    SPEND,
    TAGS,
    DEEP,
    RULES
};

extern const char *const user_keys[USERS], *const song_keys[SONGS];

const char *rule_segment(enum rule_name name);

/* Each has two queries, which replace each other. */
const char *rule_query(enum rule_name name, bool other);

/* Takes the rows, and which query each segment has, from the store. The rest answer by those. */
void rules_read(void);

bool rule_joins(enum rule_name name);
bool rule_holds_at(enum rule_name name, size_t user, int64_t time);

#define rule_holds(name, user) rule_holds_at(name, user, fx.now)

/* Fails the test, and shows the query and the row. */
void rule_fail(enum rule_name name, size_t user, const char *condition);

#define RULE_EXPECT(condition, name, user)                                                         \
    ((condition) ? (void)0 : rule_fail(name, user, #condition))

#endif
