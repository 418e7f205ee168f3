/* What a call answers when its job fails halfway. */
#ifndef PROFILE_JOBS_PARTIAL_H
#define PROFILE_JOBS_PARTIAL_H

#include "base/error.h"

/* Something has changed, so the code must not be a refusal's. The message keeps the cause. */
static inline enum facet_code jobs_fail_after_work(struct facet_error *err)
{
    bool says_so = error_leaves_doubt(err->code) || err->code == FACET_CANCELLED;
    return err->code = says_so ? err->code : FACET_IO;
}

#endif
