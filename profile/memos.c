#include "profile/memos.h"

#include "base/memory.h"
#include "profile/db_private.h"

#include <stdlib.h>

/* The store's address varies between runs, so names cannot be chosen to collide. */
static XXH128_hash_t hash_of(const struct profile_db *db, struct facet_slice name)
{
    return XXH3_128bits_withSeed(name.data, name.size, (uintptr_t)db);
}

static struct profile_memo remove_at(struct memos *memos, size_t at)
{
    struct profile_memo memo = memos->kept[at].memo;
    memos->bytes -= memo.bytes.size;
    memmove(&memos->kept[at], &memos->kept[at + 1], (--memos->count - at) * sizeof(*memos->kept));
    return memo;
}

static void end_oldest(struct memos *memos)
{
    struct profile_memo memo = remove_at(memos, 0);
    buffer_fini(&memo.bytes);
}

void profile_memo_put(struct profile_db *db, struct facet_slice name, struct profile_memo *memo)
{
    struct memos *memos = &db->memos;
    struct buffer *bytes = &memo->bytes;
    if (bytes->size == 0 || bytes->size > ALL_MEMO_BYTES) {
        buffer_fini(bytes);
        return;
    }
    bytes->data = memory_resize(bytes->data, bytes->capacity = bytes->size);
    struct kept_memo kept = {hash_of(db, name), *memo, clock_now_ms(db->clock)};
    *memo = (struct profile_memo){0};
    pthread_mutex_lock(&memos->lock);
    memos->bytes += kept.memo.bytes.size;
    while (memos->count == MAX_MEMOS || memos->bytes > ALL_MEMO_BYTES) {
        end_oldest(memos);
    }
    memos->kept[memos->count++] = kept;
    pthread_mutex_unlock(&memos->lock);
}

struct profile_memo profile_memo_take(struct profile_db *db, struct facet_slice name)
{
    struct memos *memos = &db->memos;
    struct profile_memo memo = {0};
    XXH128_hash_t hash = hash_of(db, name);
    pthread_mutex_lock(&memos->lock);
    for (size_t i = 0; i < memos->count && memo.bytes.data == NULL; i++) {
        if (XXH128_isEqual(memos->kept[i].name, hash)) {
            memo = remove_at(memos, i);
        }
    }
    pthread_mutex_unlock(&memos->lock);
    return memo;
}

void db_end_memos(struct profile_db *db, bool all)
{
    struct memos *memos = &db->memos;
    int64_t now = clock_now_ms(db->clock);
    pthread_mutex_lock(&memos->lock);
    while (memos->count > 0 && (all || llabs(now - memos->kept[0].put_ms) > HELD_VIEW_IDLE_MS)) {
        end_oldest(memos);
    }
    pthread_mutex_unlock(&memos->lock);
}
