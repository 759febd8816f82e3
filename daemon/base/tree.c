#include "daemon/base/tree.h"

#include <stddef.h>

/* From the address, so that no choice of keys can unbalance a tree. */
static uint64_t priority(const struct tree_node *node) {
    uint64_t mixed = (uintptr_t)node * UINT64_C(0x9E3779B97F4A7C15);
    return (mixed ^ mixed >> 32) * UINT64_C(0x9E3779B97F4A7C15);
}

static struct tree_node **towards(struct tree_node *from, const struct tree_node *node) {
    return tree_key_less(node->key, from->key) ? &from->left : &from->right;
}

void tree_insert(struct tree_node **tree, struct tree_node *node) {
    while (*tree && priority(*tree) > priority(node))
        tree = towards(*tree, node);
    struct tree_node *rest = *tree, **lower = &node->left, **higher = &node->right;
    *tree = node;
    while (rest) {
        if (tree_key_less(rest->key, node->key)) {
            *lower = rest;
            rest = *(lower = &rest->right);
        } else {
            *higher = rest;
            rest = *(higher = &rest->left);
        }
    }
    *lower = *higher = NULL;
}

void tree_remove(struct tree_node **tree, struct tree_node *node) {
    while (*tree != node)
        tree = towards(*tree, node);
    struct tree_node *lower = node->left, *higher = node->right;
    while (lower && higher) {
        if (priority(lower) > priority(higher)) {
            *tree = lower;
            lower = *(tree = &lower->right);
        } else {
            *tree = higher;
            higher = *(tree = &higher->left);
        }
    }
    *tree = lower ? lower : higher;
}

struct tree_node *tree_first(struct tree_node *tree) {
    while (tree && tree->left)
        tree = tree->left;
    return tree;
}

struct tree_node *tree_after(struct tree_node *tree, struct tree_key key) {
    struct tree_node *found = NULL;
    while (tree)
        tree = tree_key_less(key, tree->key) ? (found = tree)->left : tree->right;
    return found;
}

struct tree_node *tree_before(struct tree_node *tree, struct tree_key key) {
    struct tree_node *found = NULL;
    while (tree)
        tree = tree_key_less(tree->key, key) ? (found = tree)->right : tree->left;
    return found;
}
