/* Segments in the fixture's store. */
#ifndef TESTS_SUPPORT_SEGMENTS_H
#define TESTS_SUPPORT_SEGMENTS_H

#include "coproc/segments/define.h"
#include "coproc/segments/read.h"
#include "tests/support/store/query.h"

/* It does not wait for the pass. */
enum facet_code segment_fixture_try(const char *table, const char *name, const char *query,
                                    struct facet_error *err);

/* These return when every stream is up to date. */
void segment_fixture_define(const char *table, const char *name, const char *query);
void segment_fixture_catch_up(void);

/* As "a b". */
const char *segment_fixture_of(const char *table, const char *row);

/* All that the stream keeps, as "+a@10 -a@20 ?": an enter, a leave and a marker, with their times
 * since FIXTURE_START_MS. */
const char *segment_fixture_stream(const char *table, const char *name);

/* Gives the table an index `tag` on a:tag/, and a catalogue `tags` in which 73 is rock. */
void segment_fixture_name_tags(const char *table);

#endif
