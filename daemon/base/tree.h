/* Intrusive ordered sets, as treaps. A tree is a pointer to its root, NULL when empty, and owns nothing.
 * glibc's tsearch cannot find the neighbours of a key. */
#ifndef SPIKED_DAEMON_BASE_TREE_H
#define SPIKED_DAEMON_BASE_TREE_H

#include <stdint.h>

struct tree_key {
    uint64_t major, minor;
};

struct tree_node {
    struct tree_node *left, *right;
    struct tree_key key; /* distinct within a tree */
};

static inline int tree_key_less(struct tree_key one, struct tree_key other) {
    return one.major != other.major ? one.major < other.major : one.minor < other.minor;
}

void tree_insert(struct tree_node **tree, struct tree_node *node);
void tree_remove(struct tree_node **tree, struct tree_node *node); /* which is in it */

/* These give NULL if there is none. */
struct tree_node *tree_first(struct tree_node *tree);
struct tree_node *tree_after(struct tree_node *tree, struct tree_key key);
struct tree_node *tree_before(struct tree_node *tree, struct tree_key key);

#endif
