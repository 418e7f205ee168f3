/* Whether an erasure's receipt is true, judged by searching the data directory for a secret. */
#ifndef TESTS_SYSTEM_TORTURE_ERASURE_H
#define TESTS_SYSTEM_TORTURE_ERASURE_H

#include <stdint.h>

/* Random letters, which compression leaves as they are. */
const char *erasure_draw_secret(uint64_t *random);

/* Their names, or "" if there is none. */
const char *erasure_files_with(const char *secret);

/* Restarts the machine if need be, since a fault may have stopped all writes. */
void erasure_insist(const char *table, const char *row);

/* On a running machine: fails one call of the disk while data is dropped, rebuilt or erased, for
 * every `stride` calls of each. Whenever a receipt comes, no byte may be left. */
void erasure_endure_faults(int64_t stride, uint64_t *random);

#endif
