/* A disk that misbehaves on request. The library disk.so is preloaded into the real server, and
 * stands between it and the files of its data directory. The test steers it through this
 * structure, which both processes map from one file. */
#ifndef TESTS_SYSTEM_TORTURE_DISK_H
#define TESTS_SYSTEM_TORTURE_DISK_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define DISK_VARIABLE "FACET_TORTURE_DISK"

enum {
    DISK_FILE_SLOTS = 1 << 18
};

/* The store only appends to its files, so one number says what a power cut would leave of each. */
struct disk_file {
    _Atomic uint64_t inode;
    _Atomic int64_t synced_bytes; /* -1 until it or its folder is synced. */
    _Atomic bool spoilt;          /* A sync failed. As in Linux, a later one does not mend that. */
};

struct disk {
    char directory[PATH_MAX];

    _Atomic int64_t calls;      /* Opens, listings, reads, writes, syncs and changes of names. */
    _Atomic int64_t fault_call; /* The call with this number goes wrong; 0 for none. */
    _Atomic int fault_errno;    /* How; 0 kills the process, halfway through if it is a write. */
    char fault_name[64];        /* Which call that was, such as "write of 000012.log". */
    _Atomic bool
        fault_in_log; /* Instead, the next call that `fault_name` names, on a write-ahead log. */

    _Atomic int64_t reads_to_fault; /* Of table and blob files. The one that makes it 0 fails. */

    _Atomic bool full_for_tables; /* Writes of table files fail, though space seems free. */
    _Atomic bool limited;
    _Atomic int64_t limit_call; /* The call with this number sets `limited`; 0 for none. */
    _Atomic int64_t free_bytes; /* While limited. */

    _Atomic int unnoted_files; /* Made, while `files` still describes their inodes' last use. */
    struct disk_file files[DISK_FILE_SLOTS];
};

static inline struct disk_file *disk_file(struct disk *disk, uint64_t inode)
{
    for (uint64_t i = 0; i < DISK_FILE_SLOTS; i++) {
        struct disk_file *file = &disk->files[(inode + i) % DISK_FILE_SLOTS];
        uint64_t holder = 0;
        if (atomic_compare_exchange_strong(&file->inode, &holder, inode) || holder == inode) {
            return file;
        }
    }
    abort();
}

#endif
