/* Intrusive circular lists. A list owns nothing; a zeroed link is in no list. */
#ifndef SPIKED_DAEMON_BASE_LIST_H
#define SPIKED_DAEMON_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct link {
    struct link *prev, *next;
};

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove `at`, but no other link. */
#define LIST_EACH(at, list)                                                   \
    for (struct link *at = (list)->next, *at##_next = at->next; at != (list); \
         at = at##_next, at##_next = at->next)

static inline void list_init(struct link *list) {
    list->prev = list->next = list;
}

static inline bool list_empty(const struct link *list) {
    return list->next == list;
}

static inline bool is_linked(const struct link *link) {
    return link->next != NULL;
}

static inline void link_after(struct link *place, struct link *link) {
    link->prev = place;
    link->next = place->next;
    place->next->prev = link;
    place->next = link;
}

static inline void list_append(struct link *list, struct link *link) {
    link_after(list->prev, link);
}

static inline void link_remove(struct link *link) {
    if (!is_linked(link))
        return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    link->prev = link->next = NULL;
}

/* Removes the first link, which must exist. */
static inline struct link *list_shift(struct link *list) {
    struct link *first = list->next;
    link_remove(first);
    return first;
}

/* Empties `from` into `to`, which need not be initialised. */
static inline void list_move(struct link *from, struct link *to) {
    link_after(from, to);
    link_remove(from);
    list_init(from);
}

#endif
