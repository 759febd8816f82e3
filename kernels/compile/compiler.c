#include "kernels/compile/compiler.h"

#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct sk_allocation {
    struct sk_allocation *next;
    max_align_t memory[];
};

void sk_refuse(sk_compiler *compiler, sk_status status, const char *format, ...) {
    char *message = compiler->error->message;
    size_t room = sizeof compiler->error->message;
    int used = compiler->line ? snprintf(message, room, "%s, line %u, column %u: ", compiler->place,
                                         compiler->line, compiler->column)
                              : snprintf(message, room, "%s: ", compiler->place);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, room - used, format, arguments);
    va_end(arguments);
    /* It may quote a name that was refused for its characters. */
    for (char *c = message; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    compiler->error->status = status;
    longjmp(compiler->refused, 1);
}

void sk_compiler_at(sk_compiler *compiler, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(compiler->place, sizeof compiler->place, format, arguments);
    va_end(arguments);
    compiler->line = 0;
}

void sk_refuse_past(sk_compiler *compiler, const char *what, uint64_t count, uint64_t limit) {
    if (count > limit)
        sk_refuse(compiler, SK_LIMIT, "%" PRIu64 " %s are over the limit of %" PRIu64, count, what, limit);
}

static void *allocate(sk_compiler *compiler, struct sk_allocation **list, size_t count, size_t size) {
    struct sk_allocation *allocation =
        count < SIZE_MAX / 2 / size ? calloc(1, sizeof *allocation + count * size) : NULL;
    if (!allocation)
        sk_refuse(compiler, SK_NO_MEMORY, "the host is out of memory");
    allocation->next = *list;
    *list = allocation;
    return allocation->memory;
}

void *sk_keep(sk_compiler *compiler, size_t count, size_t size) {
    compiler->program->bytes += sizeof(struct sk_allocation) + count * size;
    return allocate(compiler, &compiler->program->allocations, count, size);
}

void *sk_scratch(sk_compiler *compiler, size_t count, size_t size) {
    return allocate(compiler, &compiler->scratch, count, size);
}

void *sk_keep_copy(sk_compiler *compiler, const void *from, size_t count, size_t size) {
    void *copy = sk_keep(compiler, count, size);
    return count ? memcpy(copy, from, count * size) : copy;
}

void sk_allocations_free(struct sk_allocation *allocations) {
    for (struct sk_allocation *next; allocations; allocations = next) {
        next = allocations->next;
        free(allocations);
    }
}

const uint32_t *sk_keep_ascending(sk_compiler *compiler, const char *what, sk_array array, uint32_t bound) {
    if (!array.data)
        return NULL;
    const uint32_t *kept = sk_keep_copy(compiler, array.data, array.count, sizeof *kept);
    for (size_t k = 0; k < array.count; k++) {
        if (kept[k] >= bound)
            sk_refuse(compiler, SK_INVALID, "its %s include %u, but there are only %u", what, kept[k], bound);
        if (k && kept[k] <= kept[k - 1])
            sk_refuse(compiler, SK_INVALID, "its %s must be ascending and distinct, but %u follows %u", what,
                      kept[k], kept[k - 1]);
    }
    return kept;
}

void sk_tree_add(sk_compiler *compiler, void **tree, const void *record,
                 int (*compare)(const void *, const void *)) {
    if (!tsearch(record, tree, compare))
        sk_refuse(compiler, SK_NO_MEMORY, "the host is out of memory");
}

void *sk_tree_find(void *const *tree, const void *key, int (*compare)(const void *, const void *)) {
    void **node = tfind(key, tree, compare);
    return node ? *node : NULL;
}

static void leave_alone(void *record) {
    (void)record;
}

void sk_tree_clear(void **tree) {
    tdestroy(*tree, leave_alone);
    *tree = NULL;
}
