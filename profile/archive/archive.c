#include "profile/archive/archive.h"

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "profile/archive/writer.h"
#include "profile/db_private.h"
#include "profile/engine/rocks/copies/backup.h"
#include "profile/engine/rocks/files/erasures_file.h"
#include "profile/maintenance/storage.h"
#include "profile/replica/replica.h"
#include "profile/write/erased.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
    COPY_PAUSE_US = 500000,
    COPY_BYTES = 16 * 1024 * 1024,
    BACKUP_PAUSE_US = 100000,
    FIRST_RETRY_US = 1000000,
    LONGEST_RETRY_US = 300 * 1000000,
};

struct archive {
    struct profile_db *db;
    char *directory;
    /* A backup takes long, and the log must go on being copied meanwhile. */
    struct ticker copier, backer;
    int64_t retry_us, retry_at_us; /* The backer's own. */

    pthread_mutex_t lock; /* Guards the next four. It comes after the erasure lock. */
    struct archive_writer writer;
    bool erasures_saved;
    uint64_t erasure;        /* The last that ERASURES holds, as the position of its end. */
    uint64_t file_ends_here; /* A backup's position, so that pruning can cut exactly there. */

    pthread_mutex_t status_lock; /* Guards the rest. */
    struct archive_status status;
    struct facet_error backup_failure;
    int64_t complete_us;
};

/* The log's last record, and a time up to which no other will follow. */
struct head {
    struct log_mark mark;
    int64_t until_ms;
    uint64_t erasure;
};

static struct head read_head(struct profile_db *db)
{
    int64_t now = profile_now(db);
    /* A commit that read the clock earlier has then ended. */
    lock_take(&db->commit_lock);
    lock_release(&db->commit_lock);
    struct arena arena = {0};
    struct replica_status status;
    replica_status(db, &arena, &status);
    arena_fini(&arena);
    /* A follower's own clock says nothing of the records that are on their way. */
    bool idle = status.role == REPLICA_PRIMARY && now > status.last.time;
    return (struct head){status.last, (idle ? now : status.last.time) - 1, status.erasure};
}

/* Not under the erasure lock, since an erasure holds that while it waits for the archive. */
static enum facet_code save_erasures(struct archive *archive, uint64_t erasure,
                                     struct facet_error *err)
{
    struct archive_writer *writer = &archive->writer;
    struct stat file = {0};
    fstatat(writer->directory, ERASURES_FILE, &file, 0);
    if (archive->erasures_saved && archive->erasure == erasure &&
        (uint64_t)file.st_size >= writer->contents.erasures_bytes) {
        return FACET_OK;
    }
    struct buffer saved = {0};
    struct profile_view view;
    profile_view_open(archive->db, &view);
    enum facet_code rc = erased_save(&view, &saved, err);
    profile_view_close(&view);
    TRY(rc);
    TRY(erasures_file_write(writer->directory, buffer_slice(&saved), err));
    writer->contents.erasures_bytes = saved.size;
    archive->erasures_saved = true;
    archive->erasure = erasure;
out:
    buffer_fini(&saved);
    return rc;
}

static enum facet_code check_chain(struct archive *archive, struct facet_error *err)
{
    const struct archive_chain *chain = archive_last_chain(&archive->writer.contents);
    if (!replica_has(archive->db, (struct log_mark){chain->epoch, .position = chain->position})) {
        return error_set(err, FACET_CONFLICT, "the store's log does not continue it");
    }
    return archive_writer_check_files(&archive->writer, err);
}

static enum facet_code save_contents(struct archive *archive, struct facet_error *err)
{
    const struct archive_writer *writer = &archive->writer;
    CHECK(archive_contents_write(writer->folder, &writer->contents, err));
    replica_archived(archive->db, archive_last_chain(&writer->contents)->position,
                     archive->erasure);
    return FACET_OK;
}

/* Stops short of `position` at a record that the standby has not confirmed. */
static enum facet_code extend_chain(struct archive *archive, uint64_t position,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct buffer records = {0};
    const struct archive_chain *chain = archive_last_chain(&archive->writer.contents);
    while (chain->position < position) {
        records.size = 0;
        TRY(replica_read_log(archive->db, chain->position, COPY_BYTES, &records, err));
        if (records.size == 0) {
            break;
        }
        TRY(archive_writer_add(&archive->writer, buffer_slice(&records),
                               chain->position == archive->file_ends_here, err));
        TRY(chain->position < position ? save_contents(archive, err) : FACET_OK);
    }
out:
    buffer_fini(&records);
    return rc;
}

static enum facet_code copy_up_to(struct archive *archive, struct head head,
                                  struct facet_error *err)
{
    struct archive_writer *writer = &archive->writer;
    if (writer->folder < 0) {
        archive->erasures_saved = false;
        CHECK(archive_writer_open(writer, archive->db->engine, archive->directory, err));
    }
    CHECK(save_erasures(archive, head.erasure, err));
    if (writer->contents.chain_count == 0) {
        archive_writer_begin_chain(writer, head.mark);
    }
    enum facet_code rc = check_chain(archive, err);
    bool broken = rc == FACET_CORRUPT;
    rc = rc == FACET_OK ? extend_chain(archive, head.mark.position, err) : rc;
    if (broken || rc == FACET_GONE || rc == FACET_CONFLICT) {
        log_line("the archive begins again with a new backup: %s", err->message);
        archive_writer_begin_chain(writer, head.mark);
    } else {
        CHECK(rc);
    }
    struct archive_chain *chain = archive_last_chain(&writer->contents);
    if (chain->position >= head.mark.position && head.until_ms > chain->until_ms) {
        chain->until_ms = head.until_ms;
    }
    return save_contents(archive, err);
}

/* Someone may have deleted it, or pruned the directory through another server. */
static bool has_base(const struct archive *archive, const struct archive_chain *chain)
{
    return chain->base_count > 0 &&
           rocks_has_backup(archive->directory, chain->bases[chain->base_count - 1].id);
}

static void show_contents(struct archive *archive, int64_t complete_us)
{
    const struct archive_contents *contents = &archive->writer.contents;
    const struct archive_chain *chain = archive_last_chain(contents);
    struct archive_status status = {has_base(archive, chain),
                                    .from_ms = chain->base_count > 0 ? chain->bases[0].time_ms : 0,
                                    .position = chain->position};
    status.until_ms = chain->until_ms > status.from_ms ? chain->until_ms : status.from_ms;
    for (chain = contents->chains; chain < contents->chains + contents->chain_count; chain++) {
        for (size_t i = 0; i < chain->file_count; i++) {
            status.bytes += chain->files[i].bytes;
        }
    }
    pthread_mutex_lock(&archive->status_lock);
    archive->status = status;
    archive->complete_us = complete_us > 0 ? complete_us : archive->complete_us;
    pthread_mutex_unlock(&archive->status_lock);
}

/* After a failure the files, and not the memory, say what the archive holds. */
static enum facet_code give_up(struct archive *archive, struct facet_error *err)
{
    archive_writer_close(&archive->writer);
    error_wrap(err, "archive '%s'", SHOWN(slice_of(archive->directory)));
    pthread_mutex_lock(&archive->status_lock);
    archive->status.failure = *err;
    pthread_mutex_unlock(&archive->status_lock);
    return err->code;
}

static enum facet_code catch_up(struct archive *archive, struct facet_error *err)
{
    int64_t started_us = clock_steady_us();
    struct head head = read_head(archive->db);
    if (copy_up_to(archive, head, err) != FACET_OK) {
        return give_up(archive, err);
    }
    bool complete = archive_last_chain(&archive->writer.contents)->position >= head.mark.position;
    show_contents(archive, complete ? started_us : 0);
    return FACET_OK;
}

static enum facet_code copy(void *context, struct facet_error *err)
{
    struct archive *archive = context;
    pthread_mutex_lock(&archive->lock);
    enum facet_code rc = catch_up(archive, err);
    pthread_mutex_unlock(&archive->lock);
    return rc;
}

/* Where a backup begins. */
struct start {
    size_t chain_count; /* 0 if the archive is out of order. */
    uint64_t position;
};

static struct start before_backup(struct archive *archive)
{
    struct start start = {0};
    pthread_mutex_lock(&archive->lock);
    if (catch_up(archive, &(struct facet_error){0}) == FACET_OK) {
        const struct archive_contents *contents = &archive->writer.contents;
        start = (struct start){contents->chain_count, archive_last_chain(contents)->position};
        archive->file_ends_here = start.position;
    }
    pthread_mutex_unlock(&archive->lock);
    return start;
}

static enum facet_code prune(struct archive *archive, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct archive_writer *writer = &archive->writer;
    struct arena arena = {0};
    uint32_t *ids = NULL;
    size_t count = 0;
    TRY(rocks_backup_ids(archive->directory, &arena, &ids, &count, err));
    archive_contents_prune(&writer->contents, ids, count);
    TRY(save_contents(archive, err));
    TRY(archive_remove_unlisted(writer->folder, &writer->contents, err));
out:
    arena_fini(&arena);
    return rc;
}

/* The backup counts once the archive has every record that it may hold. Otherwise a crash could
 * leave it with commits that the store then lost. */
static enum facet_code after_backup(struct archive *archive, struct start start, struct head end,
                                    uint32_t id, bool pruning, struct facet_error *err)
{
    CHECK(catch_up(archive, err));
    struct archive_contents *contents = &archive->writer.contents;
    struct archive_chain *chain = archive_last_chain(contents);
    if (contents->chain_count != start.chain_count) {
        return error_set(err, FACET_IO, "the archive's log broke off meanwhile");
    }
    if (chain->position < end.mark.position) {
        return error_set(err, FACET_IO, "it holds writes that the standby has not confirmed");
    }
    archive_contents_forget_from(contents, id);
    *ARENA_PUSH(&contents->arena, chain->bases, chain->base_count) =
        (struct archive_base){id, start.position, end.until_ms + 1};
    if ((pruning ? prune(archive, err) : save_contents(archive, err)) != FACET_OK) {
        return give_up(archive, err);
    }
    show_contents(archive, 0);
    return FACET_OK;
}

/* Under the erasure lock, so that an erasure's records, which name its keys, lie before the cut. */
static enum facet_code add_base(struct archive *archive, uint32_t keep, struct engine_backup *made,
                                struct facet_error *err)
{
    struct start start = before_backup(archive);
    CHECK(profile_backup_locked(archive->db, archive->directory, keep, made, err));
    struct head end = read_head(archive->db);
    replica_await_standby(archive->db);
    pthread_mutex_lock(&archive->lock);
    enum facet_code rc = after_backup(archive, start, end, made->id, keep > 0, err);
    pthread_mutex_unlock(&archive->lock);
    if (rc != FACET_OK) {
        error_wrap(err, "backup %" PRIu32 " was made, but `restore --until` cannot go on from it",
                   made->id);
    }
    return rc;
}

static bool is_same_directory(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

enum facet_code archive_backup(struct archive *archive, struct profile_db *db,
                               const char *directory, uint32_t keep, struct engine_backup *made,
                               struct facet_error *err)
{
    if (archive == NULL || !is_same_directory(directory, archive->directory)) {
        return profile_backup(db, directory, keep, made, err);
    }
    lock_take(&db->erasure_lock);
    enum facet_code rc = add_base(archive, keep, made, err);
    lock_release(&db->erasure_lock);
    return rc;
}

static bool lacks_base(struct archive *archive)
{
    pthread_mutex_lock(&archive->status_lock);
    bool lacking = !archive->status.restorable && archive->status.failure.code == FACET_OK;
    pthread_mutex_unlock(&archive->status_lock);
    return lacking;
}

static enum facet_code back_up_if_needed(void *context, struct facet_error *err)
{
    struct archive *archive = context;
    if (!lacks_base(archive) || clock_steady_us() < archive->retry_at_us) {
        return FACET_OK;
    }
    struct engine_backup made = {0};
    lock_take(&archive->db->erasure_lock);
    enum facet_code rc = lacks_base(archive) ? add_base(archive, 0, &made, err) : FACET_OK;
    lock_release(&archive->db->erasure_lock);
    if (rc == FACET_OK && made.id != 0) {
        log_line("the archive can be restored from backup %" PRIu32 " on", made.id);
    }
    int64_t longer_us = archive->retry_us == 0 ? FIRST_RETRY_US : 2 * archive->retry_us;
    longer_us = longer_us < LONGEST_RETRY_US ? longer_us : LONGEST_RETRY_US;
    archive->retry_us = rc == FACET_OK ? 0 : longer_us;
    archive->retry_at_us = clock_steady_us() + archive->retry_us;
    pthread_mutex_lock(&archive->status_lock);
    archive->backup_failure = rc == FACET_OK ? (struct facet_error){0} : *err;
    pthread_mutex_unlock(&archive->status_lock);
    return rc;
}

struct archive_status archive_status(struct archive *archive)
{
    pthread_mutex_lock(&archive->status_lock);
    struct archive_status status = archive->status;
    status.age_ms = (clock_steady_us() - archive->complete_us) / 1000;
    if (status.failure.code == FACET_OK && !status.restorable) {
        status.failure = archive->backup_failure;
    }
    pthread_mutex_unlock(&archive->status_lock);
    return status;
}

static void free_archive(struct archive *archive)
{
    archive_writer_close(&archive->writer);
    free(archive->directory);
    free(archive);
}

enum facet_code archive_start(struct profile_db *db, const char *directory,
                              struct archive **started, struct facet_error *err)
{
    struct archive *archive = memory_zeroed(1, sizeof(*archive));
    *archive = (struct archive){
        .db = db,
        .directory = memory_copy_text(directory),
        .copier = {.tick = copy, .context = archive, .pause_us = COPY_PAUSE_US},
        .backer = {.tick = back_up_if_needed, .context = archive, .pause_us = BACKUP_PAUSE_US},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .writer = ARCHIVE_WRITER_CLOSED,
        .status_lock = PTHREAD_MUTEX_INITIALIZER,
        .complete_us = clock_steady_us(),
    };
    enum facet_code rc = copy(archive, err);
    TRY(rc == FACET_INVALID || rc == FACET_EXISTS || rc == FACET_UNSUPPORTED ? rc : FACET_OK);
    TRY(ticker_start(&archive->copier, "the archive", err));
    TRY(ticker_start(&archive->backer, "the archive's backups", err));
    *started = archive;
out:
    if (rc != FACET_OK) {
        ticker_stop(&archive->copier);
        free_archive(archive);
    }
    return rc;
}

void archive_stop(struct archive *archive)
{
    if (archive == NULL) {
        return;
    }
    ticker_stop(&archive->backer);
    ticker_stop(&archive->copier);
    struct facet_error err;
    if (copy(archive, &err) != FACET_OK) {
        log_line("%s", err.message);
    }
    free_archive(archive);
}
