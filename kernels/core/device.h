/* What a back end provides, and memory on its devices. */
#ifndef SPIKED_KERNELS_CORE_DEVICE_H
#define SPIKED_KERNELS_CORE_DEVICE_H

#include "kernels/core/error.h"

SK_BEGIN_C

/* Device memory with its charge. A zeroed one is empty, and may be freed. */
typedef struct {
    void *data;
    size_t bytes;
    sk_device *device;
    sk_account *account;
    bool borrowed;
} sk_buffer;

typedef struct {
    sk_status (*open)(sk_device *device, sk_error *error); /* fills in the info */
    void (*close)(sk_device *device);

    /* These have finished when they return. Memory is aligned to 64 bytes at least. */
    sk_status (*allocate)(sk_device *device, size_t bytes, void **memory, sk_error *error);
    void (*release)(sk_device *device, void *memory);
    sk_status (*copy)(sk_device *device, void *to, const void *from, size_t bytes, sk_error *error);
    sk_status (*clear)(sk_device *device, const sk_buffer *buffers, size_t count, sk_error *error);

    sk_status (*open_lane)(sk_lane *lane, sk_error *error);
    void (*close_lane)(sk_lane *lane); /* also after a failed open_lane */

    /* Begins lane->slice on lane->network and fills in lane->result, whose first_step is set and the rest
     * zero. The core sets `reported`, `sample_count` and `elapsed_ns`, and moves the network's step. Without
     * `finished`, it runs the whole slice before returning. */
    void (*launch)(sk_lane *lane);
    bool (*finished)(sk_lane *lane);
} sk_backend;

extern const sk_backend sk_cpu_backend, sk_cuda_backend;

struct sk_device {
    const sk_backend *backend;
    sk_device_info info;
    int ordinal;
    void *own; /* the back end's */
};

/* A copy of `from`, or zeros if that is NULL. */
sk_status sk_buffer_create(sk_device *device, sk_account *account, const void *from, size_t bytes,
                           sk_buffer *buffer, sk_error *error);

/* The same for host memory that outlives the buffer, which a CPU then uses in place. */
sk_status sk_buffer_mirror(sk_device *device, sk_account *account, void *from, size_t bytes,
                           sk_buffer *buffer, sk_error *error);

void sk_buffer_free(sk_buffer *buffer);

/* Frees `buffer` and moves `replacement` there. */
void sk_buffer_replace(sk_buffer *buffer, sk_buffer *replacement);

sk_status sk_buffer_read(const sk_buffer *buffer, void *to, sk_error *error);
sk_status sk_buffer_write(sk_buffer *buffer, const void *from, sk_error *error); /* zeros if `from` is NULL */

SK_END_C

#endif
