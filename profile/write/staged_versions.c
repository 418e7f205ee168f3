#include "profile/write/staged_versions.h"

#include <xxhash.h>

struct staged_version *staged_versions_up_to(const struct staged_versions *staged,
                                             const struct profile_version *version)
{
    struct staged_version *found = NULL;
    for (struct staged_version *at = staged->root; at != NULL;) {
        bool within = record_compare_versions(&at->version, version) >= 0;
        found = within ? at : found;
        at = at->subtrees[within];
    }
    return found;
}

static uint64_t priority_of(const struct staged_version *node)
{
    return XXH3_64bits(&node, sizeof(node));
}

/* Returns the new root. */
static struct staged_version *plant(struct staged_version *root, struct staged_version *node)
{
    if (root == NULL) {
        return node;
    }
    bool side = record_compare_versions(&node->version, &root->version) < 0;
    root->subtrees[side] = plant(root->subtrees[side], node);
    if (root->subtrees[side] != node || priority_of(node) < priority_of(root)) {
        return root;
    }
    root->subtrees[side] = node->subtrees[!side];
    node->subtrees[!side] = root;
    return node;
}

void staged_versions_set(struct staged_versions *staged, struct arena *arena,
                         const struct profile_version *version, bool removed)
{
    struct staged_version *older = staged_versions_up_to(staged, version);
    if (older != NULL && record_compare_versions(&older->version, version) == 0) {
        older->version = *version;
        older->removed = removed;
        return;
    }
    struct staged_version **link = older != NULL ? &older->newer : &staged->oldest;
    struct staged_version *node = arena_alloc(arena, sizeof(*node));
    *node = (struct staged_version){*version, removed, older, .newer = *link};
    if (node->newer != NULL) {
        node->newer->older = node;
    }
    *link = node;
    staged->root = plant(staged->root, node);
}
