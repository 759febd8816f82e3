#include "daemon/base/arena.h"

#include "daemon/base/log.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BYTES = 768, MAX_CHUNK_BYTES = 65536 };

struct chunk {
    struct chunk *next;
    alignas(max_align_t) char bytes[];
};

struct cleanup {
    struct cleanup *next;
    void (*run)(void *);
    void *pointer;
};

struct arena {
    atomic_size_t holders;
    sk_account *account;
    size_t charged, bytes, room;
    char *unused;
    struct chunk *chunks;
    struct cleanup *cleanups;
    alignas(max_align_t) char first[];
};

static void *or_abort(void *memory) {
    if (!memory) {
        log_error("the host has no memory left");
        abort();
    }
    return memory;
}

void *new_record(size_t size) {
    return or_abort(calloc(1, size));
}

void *grow_records(void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity)
        return items;
    *capacity = count ? 2 * count : 8;
    return or_abort(realloc(items, *capacity * size));
}

static void *no_memory(size_t count, size_t size, struct fault *why) {
    fail(why, FAULT_NO_MEMORY, "the host has no memory left for %zu values of %zu bytes", count, size);
    return NULL;
}

static bool addressable(size_t count, size_t size) {
    return size == 0 || count <= PTRDIFF_MAX / 2 / size;
}

void *new_array(size_t count, size_t size, struct fault *why) {
    void *memory = addressable(count, size) ? malloc(count * size + 1) : NULL;
    return memory ? memory : no_memory(count, size, why);
}

struct arena *arena_sized(sk_account *account, size_t first_bytes) {
    struct arena *arena = or_abort(malloc(sizeof *arena + first_bytes));
    memset(arena, 0, sizeof *arena);
    atomic_init(&arena->holders, 1);
    arena->account = account;
    arena->bytes = sizeof *arena + first_bytes;
    arena->unused = arena->first;
    arena->room = first_bytes;
    return arena;
}

struct arena *arena_new(sk_account *account) {
    return arena_sized(account, FIRST_BYTES);
}

struct arena *arena_retain(struct arena *arena) {
    atomic_fetch_add_explicit(&arena->holders, 1, memory_order_relaxed);
    return arena;
}

void arena_release(struct arena *arena) {
    if (!arena || atomic_fetch_sub_explicit(&arena->holders, 1, memory_order_acq_rel) > 1)
        return;
    for (struct cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->run(cleanup->pointer);
    while (arena->chunks) {
        struct chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        free(chunk);
    }
    sk_account_refund(arena->account, arena->charged);
    free(arena);
}

size_t arena_bytes(const struct arena *arena) {
    return arena->bytes;
}

static char *add_chunk(struct arena *arena, size_t size) {
    struct chunk *chunk = malloc(sizeof *chunk + size);
    if (!chunk)
        return NULL;
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    arena->bytes += size;
    return chunk->bytes;
}

static void *take(struct arena *arena, size_t size) {
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > arena->room) {
        size_t next = arena->bytes < MAX_CHUNK_BYTES ? arena->bytes : MAX_CHUNK_BYTES;
        if (size > next / 2)
            return add_chunk(arena, size);
        char *fresh = add_chunk(arena, next);
        if (!fresh)
            return NULL;
        arena->unused = fresh;
        arena->room = next;
    }
    arena->unused += size;
    arena->room -= size;
    return arena->unused - size;
}

bool arena_charge(struct arena *arena, size_t bytes, struct fault *why) {
    if (!arena->account)
        return true;
    if (!charge(arena->account, bytes, why))
        return false;
    arena->charged += bytes;
    return true;
}

bool arena_charge_all(struct arena *arena, sk_account *account, struct fault *why) {
    arena->account = account;
    return arena->bytes <= arena->charged || arena_charge(arena, arena->bytes - arena->charged, why);
}

void *arena_array(struct arena *arena, size_t count, size_t size, struct fault *why) {
    if (!addressable(count, size))
        return no_memory(count, size, why);
    if (!arena_charge(arena, count * size, why))
        return NULL;
    void *memory = take(arena, count * size);
    return memory ? memory : no_memory(count, size, why);
}

void *arena_copy(struct arena *arena, const void *values, size_t count, size_t size, struct fault *why) {
    void *copy = arena_array(arena, count, size, why);
    return copy && count ? memcpy(copy, values, count * size) : copy;
}

void *arena_record(struct arena *arena, size_t size) {
    return memset(or_abort(take(arena, size)), 0, size);
}

char *arena_text(struct arena *arena, const char *text) {
    size_t size = strlen(text) + 1;
    return memcpy(arena_record(arena, size), text, size);
}

void arena_defer(struct arena *arena, void (*cleanup)(void *), void *pointer) {
    struct cleanup *entry = arena_record(arena, sizeof *entry);
    *entry = (struct cleanup){.next = arena->cleanups, .run = cleanup, .pointer = pointer};
    arena->cleanups = entry;
}

static void release_kept(void *other) {
    arena_release(other);
}

void arena_include(struct arena *arena, struct arena *other) {
    arena_keep(arena, other);
    arena->bytes += other->bytes;
}

void arena_keep(struct arena *arena, struct arena *other) {
    arena_defer(arena, release_kept, arena_retain(other));
}
