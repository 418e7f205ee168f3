/* contents  sized store id | last number | bytes of ERASURES | chains, to the end
 * chain     epoch | position | time | count | bases | count | files
 * base      id | position | time
 * file      number | first | last | bytes
 *
 * All numbers but the times are varints. */
#include "profile/archive/contents.h"

#include "base/codec.h"
#include "base/error.h"
#include "base/map.h"
#include "profile/engine/rocks/files/checked_file.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXTENSION ".records"

struct archive_name archive_file_name(uint64_t number)
{
    struct archive_name name;
    snprintf(name.text, sizeof(name.text), "%06" PRIu64 EXTENSION, number);
    return name;
}

static void decode_chain(struct decoder *in, struct arena *arena, struct archive_chain *chain)
{
    *chain = (struct archive_chain){.epoch = decode_varint(in)};
    chain->position = decode_varint(in);
    chain->until_ms = decode_i64(in);
    for (uint64_t left = decode_varint(in); left > 0 && !in->failed; left--) {
        struct archive_base *base = ARENA_PUSH(arena, chain->bases, chain->base_count);
        base->id = (uint32_t)decode_varint(in);
        base->position = decode_varint(in);
        base->time_ms = decode_i64(in);
    }
    for (uint64_t left = decode_varint(in); left > 0 && !in->failed; left--) {
        struct archive_file *file = ARENA_PUSH(arena, chain->files, chain->file_count);
        file->number = decode_varint(in);
        file->first = decode_varint(in);
        file->last = decode_varint(in);
        file->bytes = decode_varint(in);
    }
}

static void encode_chain(struct buffer *out, const struct archive_chain *chain)
{
    codec_put_varint(out, chain->epoch);
    codec_put_varint(out, chain->position);
    codec_put_i64(out, chain->until_ms);
    codec_put_varint(out, chain->base_count);
    for (size_t i = 0; i < chain->base_count; i++) {
        codec_put_varint(out, chain->bases[i].id);
        codec_put_varint(out, chain->bases[i].position);
        codec_put_i64(out, chain->bases[i].time_ms);
    }
    codec_put_varint(out, chain->file_count);
    for (size_t i = 0; i < chain->file_count; i++) {
        codec_put_varint(out, chain->files[i].number);
        codec_put_varint(out, chain->files[i].first);
        codec_put_varint(out, chain->files[i].last);
        codec_put_varint(out, chain->files[i].bytes);
    }
}

bool archive_contents_decode(struct facet_slice stored, struct archive_contents *contents)
{
    struct decoder in = {.rest = stored};
    struct facet_slice store = decode_sized(&in);
    snprintf(contents->store.text, sizeof(contents->store.text), "%.*s", (int)store.size,
             store.data);
    contents->last_number = decode_varint(&in);
    contents->erasures_bytes = decode_varint(&in);
    while (!in.failed && in.rest.size > 0) {
        decode_chain(&in, &contents->arena,
                     ARENA_PUSH(&contents->arena, contents->chains, contents->chain_count));
    }
    return !in.failed;
}

static int holds_records(const struct dirent *entry)
{
    return strcmp(entry->d_name + strspn(entry->d_name, "0123456789"), EXTENSION) == 0;
}

static enum facet_code list_files(int folder, struct arena *arena, struct facet_slice **names,
                                  size_t *count, struct facet_error *err)
{
    struct dirent **entries = NULL;
    int listed = scandirat(folder, ".", &entries, holds_records, NULL);
    if (listed < 0) {
        return error_set(err, FACET_IO, "cannot list " ARCHIVE_FOLDER "/: %s", strerror(errno));
    }
    for (int i = 0; i < listed; i++) {
        *ARENA_PUSH(arena, *names, *count) = arena_copy(arena, slice_of(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return FACET_OK;
}

enum facet_code archive_contents_read(int folder, struct archive_contents *contents,
                                      struct facet_error *err)
{
    struct buffer stored = {0};
    enum facet_code rc = checked_file_read(folder, ARCHIVE_CONTENTS, &stored, err);
    bool missing = rc == FACET_OK && stored.size == 0;
    if (rc == FACET_CORRUPT ||
        (rc == FACET_OK && !missing && !archive_contents_decode(buffer_slice(&stored), contents))) {
        rc = error_set(err, FACET_CORRUPT, ARCHIVE_FOLDER "/" ARCHIVE_CONTENTS " is damaged");
    }
    buffer_fini(&stored);
    if (!missing) {
        return rc;
    }
    struct facet_slice *names = NULL;
    size_t count = 0;
    CHECK(list_files(folder, &contents->arena, &names, &count, err));
    return count == 0
               ? FACET_OK
               : error_set(err, FACET_CORRUPT, ARCHIVE_FOLDER "/" ARCHIVE_CONTENTS " is missing");
}

enum facet_code archive_contents_write(int folder, const struct archive_contents *contents,
                                       struct facet_error *err)
{
    struct buffer out = {0};
    codec_put_sized(&out, slice_of(contents->store.text));
    codec_put_varint(&out, contents->last_number);
    codec_put_varint(&out, contents->erasures_bytes);
    for (size_t i = 0; i < contents->chain_count; i++) {
        encode_chain(&out, &contents->chains[i]);
    }
    enum facet_code rc = checked_file_write(folder, ARCHIVE_CONTENTS, buffer_slice(&out), err);
    buffer_fini(&out);
    return rc;
}

void archive_contents_forget_from(struct archive_contents *contents, uint32_t id)
{
    for (size_t i = 0; i < contents->chain_count; i++) {
        struct archive_chain *chain = &contents->chains[i];
        while (chain->base_count > 0 && chain->bases[chain->base_count - 1].id >= id) {
            chain->base_count--;
        }
    }
}

static void prune_chain(struct archive_chain *chain, const uint32_t *ids, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < chain->base_count; i++) {
        for (size_t j = 0; j < count; j++) {
            if (ids[j] == chain->bases[i].id) {
                chain->bases[kept++] = chain->bases[i];
                break;
            }
        }
    }
    chain->base_count = kept;
    kept = 0;
    for (size_t i = 0; i < chain->file_count; i++) {
        if (chain->base_count > 0 && chain->files[i].last > chain->bases[0].position) {
            chain->files[kept++] = chain->files[i];
        }
    }
    chain->file_count = kept;
}

void archive_contents_prune(struct archive_contents *contents, const uint32_t *ids, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < contents->chain_count; i++) {
        prune_chain(&contents->chains[i], ids, count);
        if (contents->chains[i].base_count > 0 || i + 1 == contents->chain_count) {
            contents->chains[kept++] = contents->chains[i];
        }
    }
    contents->chain_count = kept;
}

enum facet_code archive_remove_unlisted(int folder, const struct archive_contents *contents,
                                        struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct map listed = {0};
    for (size_t i = 0; i < contents->chain_count; i++) {
        const struct archive_chain *chain = &contents->chains[i];
        for (size_t j = 0; j < chain->file_count; j++) {
            struct archive_name name = archive_file_name(chain->files[j].number);
            map_claim(&listed, &arena, slice_of(name.text))->value = &listed;
        }
    }
    struct facet_slice *names = NULL;
    size_t count = 0;
    TRY(list_files(folder, &arena, &names, &count, err));
    for (size_t i = 0; i < count; i++) {
        if (map_find(&listed, names[i]) == NULL && unlinkat(folder, names[i].data, 0) != 0) {
            TRY(error_set(err, FACET_IO, "cannot remove " ARCHIVE_FOLDER "/%s: %s", names[i].data,
                          strerror(errno)));
        }
    }
out:
    arena_fini(&arena);
    return rc;
}

void archive_contents_fini(struct archive_contents *contents)
{
    arena_fini(&contents->arena);
    *contents = (struct archive_contents){0};
}
