/* Device memory that is taken piece by piece and freed together. */
#ifndef SPIKED_KERNELS_BASE_POOL_H
#define SPIKED_KERNELS_BASE_POOL_H

#include "kernels/base/backend.h"

SK_BEGIN_C

/* Whoever makes one fills in the first two, and leaves the rest zero. */
typedef struct {
    sk_device *device;
    sk_account *account;
    struct sk_pool_piece *pieces;
} sk_pool;

/* Sets the pointer at `pointer` to so many zero bytes, or to NULL if that is none. */
sk_status sk_pool_take(sk_pool *pool, size_t bytes, void *pointer, sk_error *error);

#define SK_POOL_TAKE(pool, pointer, count, error) \
    sk_pool_take(pool, (size_t)(count) * sizeof *(pointer), (void *)&(pointer), error)

/* It may then be used again. */
void sk_pool_free(sk_pool *pool);

SK_END_C

#endif
