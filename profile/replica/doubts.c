/* Commits that the standby has not confirmed, where no snapshot can hide them: after a restart, and
 * in a backup. Most are the store's own upkeep, which need not be hidden. */
#include "base/error.h"
#include "profile/replica/private.h"

enum {
    READ_BYTES = 1024 * 1024
};

static bool is_of_a_feed(const struct profile_db *db, char tag)
{
    for (size_t i = 0; i < db->observer_count; i++) {
        if (db->observers[i].note_tag == tag && db->observers[i].log_end != NULL) {
            return true;
        }
    }
    return false;
}

static void note_record(const struct profile_db *db, const struct log_record *record,
                        struct doubts *doubts)
{
    bool upkeep = log_makes_space(record), feeds = false;
    struct facet_slice steps = record->steps;
    for (struct log_step step; log_next_step(&steps, &step);) {
        struct facet_slice tag = step.entry.key;
        if (step.action == ENGINE_NOTE) {
            upkeep |= tag.size > 0 && *tag.data == LOG_UPKEEP_NOTE;
            feeds |= tag.size == 0 || is_of_a_feed(db, *tag.data);
        }
    }
    if (!upkeep) {
        doubts->reads = record->mark.position;
    }
    if (!upkeep || feeds) {
        doubts->feeds = record->mark.position;
    }
}

/* What cannot be read may be anything. */
static void find_doubts(const struct replica *replica, uint64_t after, uint64_t last,
                        struct doubts *doubts)
{
    struct engine *engine = replica->engine;
    struct buffer records = {0};
    struct facet_slice rest = {0};
    struct facet_error ignored;
    for (struct log_record record; after < last; after = record.mark.position) {
        if (rest.size == 0) {
            records.size = 0;
            if (engine->log->read(engine, after, last, READ_BYTES, &records, &ignored) ==
                FACET_OK) {
                rest = buffer_slice(&records);
            }
        }
        if (log_next_record(&rest, &record, &ignored) != FACET_OK) {
            doubts->reads = doubts->feeds = last;
            break;
        }
        note_record(replica->db, &record, doubts);
    }
    buffer_fini(&records);
}

enum facet_code replica_load_confirmed(struct replica *replica, struct facet_error *err)
{
    const struct replica_state *state = &replica->state;
    if (state->standby == 0 || state->primary != replica->self.id ||
        replica->self.standing == REPLICA_FOLLOWS) {
        return FACET_OK;
    }
    struct buffer stored = {0};
    enum facet_code rc =
        replica->engine->log->load_file(replica->engine, LOG_FILE_CONFIRMED, &stored, err);
    struct decoder in = {.rest = buffer_slice(&stored)};
    struct log_mark mark = {.position = decode_u64(&in)};
    mark.epoch = decode_u64(&in);
    buffer_fini(&stored);
    /* A power cut may bring back a mark from a history that this server has since given up. */
    replica->confirmed = replica_holds(replica, mark) ? mark.position : 0;
    if (replica->options.wait_for_standby && !replica->engine->read_only) {
        find_doubts(replica, replica->confirmed, replica->synced, &replica->doubts);
    }
    return rc;
}

void replica_settle_doubts(struct replica *replica, uint64_t confirmed)
{
    struct doubts *doubts = &replica->doubts;
    doubts->reads = doubts->reads <= confirmed ? 0 : doubts->reads;
    doubts->feeds = doubts->feeds <= confirmed ? 0 : doubts->feeds;
}

static enum facet_code refuse(const char *what, struct facet_error *err)
{
    return error_set(err, FACET_BUSY,
                     "the server stopped with commits that its standby has not confirmed, and "
                     "shows %s until that is back or `facet promote --alone`",
                     what);
}

enum facet_code replica_admit_read(struct profile_db *db, struct facet_error *err)
{
    return db->replica == NULL || db->replica->doubts.reads == 0 ? FACET_OK
                                                                 : refuse("nothing", err);
}

enum facet_code replica_admit_feed_read(struct profile_db *db, struct facet_error *err)
{
    return db->replica == NULL || db->replica->doubts.feeds == 0 ? FACET_OK
                                                                 : refuse("no feed or stream", err);
}

bool replica_has_confirmed_writes(struct profile_db *db)
{
    struct replica *replica = db->replica;
    if (!db->waits || !db->logging) {
        return true;
    }
    uint64_t last = replica_extent(replica).last.position;
    replica_await_standby(db);
    pthread_mutex_lock(&replica->lock);
    uint64_t confirmed = db->waits && replica->state.standby != 0 ? replica->confirmed : last;
    pthread_mutex_unlock(&replica->lock);
    struct doubts doubts = {0};
    find_doubts(replica, confirmed, last, &doubts);
    return doubts.reads == 0;
}
