/* A consumer of the stream of one of segment_rules.h's segments. */
#ifndef TESTS_SUPPORT_SEGMENT_CONSUMER_H
#define TESTS_SUPPORT_SEGMENT_CONSUMER_H

#include "tests/support/model/segment_rules.h"

/* It holds no pointer, so it may outlive its process in shared memory. Zeroed, it begins with the
 * oldest record. */
struct consumer {
    struct feed_cursor cursor;
    bool members[USERS];
    int changes;
};

/* Reads to the stream's end, and fails the test unless each row's enters and leaves alternate. Adds
 * the time of each change to its user's text in `heard`. */
void consumer_read(struct consumer *consumer, enum rule_name name, struct buffer heard[USERS]);

#endif
