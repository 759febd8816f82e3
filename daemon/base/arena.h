/* Arenas: memory that is freed all at once, when its last holder lets go.
 *
 * One thread at a time allocates from an arena; any thread may retain or release it. What is finished can
 * so be shared, without copying, between a network, its snapshots and replies on their way out. */
#ifndef SPIKED_DAEMON_BASE_ARENA_H
#define SPIKED_DAEMON_BASE_ARENA_H

#include "daemon/base/fault.h"

struct arena;

/* Zeroed memory from malloc for a record whose size no client chooses. A process that cannot get that much
 * cannot report anything either, so it aborts. */
void *new_record(size_t size);

/* Room for one more element in an array of records, from malloc. It aborts likewise. */
void *grow_records(void *items, size_t count, size_t *capacity, size_t size);

/* Uninitialised memory from malloc, of a size that a client chose. */
void *new_array(size_t count, size_t size, struct fault *why);

struct arena *arena_new(sk_account *account);                       /* the account may be NULL */
struct arena *arena_sized(sk_account *account, size_t first_bytes); /* for when there are very many */
struct arena *arena_retain(struct arena *arena);
void arena_release(struct arena *arena); /* accepts NULL */
size_t arena_bytes(const struct arena *arena);

/* Charges its account for memory that ends with it. */
bool arena_charge(struct arena *arena, size_t bytes, struct fault *why);

/* Charges all that it holds, records too, to the account that it has, or to this one if it has none. */
bool arena_charge_all(struct arena *arena, sk_account *account, struct fault *why);

/* Like new_array, charged to the arena's account. All allocations are aligned for any type. */
void *arena_array(struct arena *arena, size_t count, size_t size, struct fault *why);
void *arena_copy(struct arena *arena, const void *values, size_t count, size_t size, struct fault *why);

/* Like new_record. */
void *arena_record(struct arena *arena, size_t size);
char *arena_text(struct arena *arena, const char *text);

/* What the arena does as it ends: call a function, or release another arena, which it now retains. */
void arena_defer(struct arena *arena, void (*cleanup)(void *), void *pointer);
void arena_keep(struct arena *arena, struct arena *other);
void arena_include(struct arena *arena, struct arena *other); /* keeps it, and counts it in arena_bytes */

#endif
