#include "coproc/store.h"

#include "base/error.h"
#include "base/memory.h"
#include "coproc/feed/feed.h"
#include "coproc/hooks/backfill.h"
#include "coproc/hooks/hook_observer.h"
#include "coproc/hooks/redirect.h"
#include "coproc/index_hook.h"
#include "coproc/segments/read.h"
#include "coproc/segments/segments.h"
#include "index/build/build.h"
#include "profile/archive/archive.h"
#include "profile/maintenance/alter.h"

static struct buffer added_observers;

void store_add_observer(struct profile_observer observer)
{
    buffer_add(&added_observers, slice_make(&observer, sizeof(observer)));
}

enum facet_code store_open(struct engine *engine, const struct store_options *options,
                           struct store **store, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    bool archiving = options->archive != NULL && *options->archive != '\0';
    struct store *opened = memory_zeroed(1, sizeof(*opened));
    opened->bitmaps = index_bitmaps_new(options->bitmap_bytes, options->common_rows);
    opened->hooks = hooks_new(options->plugin_folder, opened->bitmaps);
    opened->waits = feed_waits_new();
    opened->segments = segments_new(opened->bitmaps, opened->waits);

    const struct profile_observer own[] = {
        hook_observer(opened->hooks, options->jobs_paused),
        index_hook_observer(opened->bitmaps),
        index_bitmaps_observer(opened->bitmaps),
        feed_observer(opened->waits),
        redirect_observer(),
        segments_observer(opened->segments),
        segments_names_observer(opened->segments),
    };
    struct buffer observers = {0};
    buffer_add(&observers, slice_make(own, sizeof(own)));
    buffer_add(&observers, buffer_slice(&added_observers));
    struct profile_options profile_options = {
        .clock = options->clock,
        .skip_sync = options->skip_sync,
        .sweep_interval_ms = options->sweep_interval_ms,
        .observers = (const struct profile_observer *)observers.data,
        .observer_count = observers.size / sizeof(*own),
        .replica = options->replica,
    };
    profile_options.replica.archiving |= archiving;
    TRY(profile_open(engine, &profile_options, &opened->db, err));

    opened->jobs = jobs_new(opened->db, options->jobs_paused);
    TRY(jobs_resume(opened->jobs, &index_build_job, NULL, err));
    TRY(jobs_resume(opened->jobs, &backfill_job, NULL, err));
    TRY(profile_resume_alters(opened->jobs, err));
    TRY(segments_start(opened->segments, opened->jobs, options->sweep_interval_ms > 0, err));
    opened->publisher = (struct feed_publisher){opened->db, .stream_of = segments_any_stream};
    TRY(options->sweep_interval_ms > 0 ? feed_publisher_start(&opened->publisher, err) : FACET_OK);
    TRY(archiving ? archive_start(opened->db, options->archive, &opened->archive, err) : FACET_OK);
    *store = opened;
    opened = NULL;
out:
    buffer_fini(&observers);
    store_close(opened);
    return rc;
}

void store_close(struct store *store)
{
    if (store == NULL) {
        return;
    }
    feed_publisher_stop(&store->publisher);
    segments_stop(store->segments);
    jobs_free(store->jobs);
    archive_stop(store->archive);
    profile_close(store->db);
    segments_free(store->segments);
    feed_waits_free(store->waits);
    hooks_free(store->hooks);
    index_bitmaps_free(store->bitmaps);
    free(store);
}
