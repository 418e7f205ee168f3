/* The one budget of memory for all of a process's transactions. They draw on a pool, and those that
 * find it empty go on one at a time, each up to the limit. Nobody is refused for another's sake,
 * and the one whose turn it is waits for nobody who wants it. */
#include "profile/limits.h"
#include "profile/locks.h"
#include "profile/write/txn_private.h"

#include <stdatomic.h>

enum {
    POOL_BYTES = 64 * 1024 * 1024,
    UNCOUNTED_BYTES = 256 * 1024, /* So that a small write neither counts nor waits. */
};

static _Atomic size_t drawn_bytes;
static struct lock large_write = LOCK_OF(LOCK_LARGE_WRITE);

static void repay(struct profile_txn *txn)
{
    if (txn->drawn_bytes > 0) {
        drawn_bytes -= txn->drawn_bytes;
        txn->drawn_bytes = 0;
    }
}

enum facet_code txn_check_size(struct profile_txn *txn, struct facet_error *err)
{
    size_t used = txn->arena.used_bytes + txn->reused.used_bytes;
    if (used > txn->drawn_bytes + UNCOUNTED_BYTES && !txn->large) {
        size_t more = used - txn->drawn_bytes;
        txn->drawn_bytes = used;
        txn->large = atomic_fetch_add(&drawn_bytes, more) + more > POOL_BYTES;
        if (txn->large) {
            lock_take(&large_write);
            repay(txn);
        }
    }
    if (txn->only_deletes) {
        return limit_check("the memory for this delete", used, "max_delete_bytes", MAX_DELETE_BYTES,
                           err);
    }
    return limit_check("the memory for this write", used, "max_commit_bytes", MAX_COMMIT_BYTES,
                       err);
}

enum facet_code txn_check_data_size(const struct profile_txn *txn, struct facet_error *err)
{
    uint64_t size = 0;
    for (size_t i = 0; (txn->drawn_bytes > 0 || txn->large) && i < txn->write_count; i++) {
        const struct engine_entry *entry = &txn->writes[i].entry;
        size += entry->row.size + entry->key.size + entry->value.size;
    }
    return limit_check("the size of the keys and values that this write changes", size,
                       "max_commit_data_bytes", MAX_COMMIT_DATA_BYTES, err);
}

void txn_leave_budget(struct profile_txn *txn)
{
    repay(txn);
    if (txn->large) {
        lock_release(&large_write);
    }
    txn->large = false;
}

void txn_free_memory(struct profile_txn *txn)
{
    arena_fini(&txn->arena);
    arena_fini(&txn->reused);
    txn_leave_budget(txn);
}
