/* The table `t` that jobs work on, and what each of its rows holds before and after. */
#ifndef TESTS_SYSTEM_TORTURE_JOB_MODEL_H
#define TESTS_SYSTEM_TORTURE_JOB_MODEL_H

enum job_effect {
    EFFECT_NONE,
    EFFECT_TTL,
    EFFECT_VERSIONS,
    EFFECT_FAMILY_DROP,
    /* Those above reach every row at once, and those below one row at a time. */
    EFFECT_BACKFILL,
    EFFECT_TAG_MERGE,
    EFFECT_TAG_DELETE,
    EFFECT_ERASURE,
};

/* `secret` is the last row's key, and a value in each of its families. */
void job_model_load(const char *secret);

enum job_progress {
    JOB_UNFINISHED, /* Any row may be as it was before. */
    JOB_FINISHED,
    JOB_FINISHED_AND_ERASED,
};

/* Fails the test unless a scan, the count and each index give what the model does. */
void job_model_check(enum job_effect effect, enum job_progress progress, const char *occasion);

#endif
