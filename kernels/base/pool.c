#include "kernels/base/pool.h"

#include <stdlib.h>
#include <string.h>

struct sk_pool_piece {
    sk_buffer buffer;
    struct sk_pool_piece *next;
};

sk_status sk_pool_take(sk_pool *pool, size_t bytes, void *pointer, sk_error *error) {
    struct sk_pool_piece *piece = calloc(1, sizeof *piece);
    if (!piece)
        return sk_fail_host_memory(error, "a network");
    piece->next = pool->pieces;
    pool->pieces = piece;
    SK_TRY(sk_buffer_create(pool->device, pool->account, NULL, bytes, &piece->buffer, error));
    memcpy(pointer, (void *)&piece->buffer.data, sizeof(void *));
    return SK_OK;
}

void sk_pool_free(sk_pool *pool) {
    while (pool->pieces) {
        struct sk_pool_piece *piece = pool->pieces;
        pool->pieces = piece->next;
        sk_buffer_free(&piece->buffer);
        free(piece);
    }
}
