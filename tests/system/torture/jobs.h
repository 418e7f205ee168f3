/* A disk that is full for a moment during each kind of job. */
#ifndef TESTS_SYSTEM_TORTURE_JOBS_H
#define TESTS_SYSTEM_TORTURE_JOBS_H

#include <stdint.h>

/* On a machine that has not started. Runs each job on a sound disk, and then `rounds` times on one
 * that fills at a random call. */
void jobs_endure_full_disks(int64_t rounds, uint64_t *random);

#endif
