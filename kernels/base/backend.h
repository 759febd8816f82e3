/* What a back end provides, and memory on its devices. */
#ifndef SPIKED_KERNELS_BASE_BACKEND_H
#define SPIKED_KERNELS_BASE_BACKEND_H

#include "kernels/base/account.h"

SK_BEGIN_C

typedef enum { SK_CPU, SK_CUDA } sk_backend_kind;
typedef struct sk_device sk_device;

typedef struct {
    sk_backend_kind backend;
    char name[256];
    uint64_t memory_bytes;
    uint32_t max_lanes; /* 1 on a GPU, whose kernels take the whole card; the cores on a CPU */
} sk_device_info;

typedef struct sk_lane sk_lane;
struct sk_network;
struct sk_slice;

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

    /* Moves the gains of lane->network by one reward. It need not have finished, unless `wait` is set. */
    sk_status (*reward)(sk_lane *lane, double strength, bool wait, sk_error *error);

    /* Begins lane->slice on lane->network and fills in lane->result, whose first_step and
     * rewards are set. The runtime sets `reported`, `sample_count` and `elapsed_ns`, and moves the network's
     * step. Without `finished`, it runs the whole slice before returning. */
    void (*launch)(sk_lane *lane);
    bool (*finished)(sk_lane *lane);

    /* The rest may be left out. `stand_by` is as sk_lane_stand_by. `run_members` does the work of `launch`
     * for each of the lane's members that has no error, and waits. */
    void (*stand_by)(sk_lane *lane);
    bool (*can_share)(const struct sk_network *network, const struct sk_slice *slice);
    sk_status (*run_members)(sk_lane *lane, sk_error *error);
} sk_backend;

struct sk_device {
    const sk_backend *backend;
    sk_device_info info;
    int ordinal;
    void *own;                  /* the back end's */
    struct sk_team_pool *teams; /* a CPU's spare threads */
};

/* CLOCK_MONOTONIC. */
uint64_t sk_now_ns(void);

/* For a build or a machine without CUDA: SK_DEVICE_UNUSABLE if it has an NVIDIA GPU, else SK_NO_DEVICE. */
sk_status sk_status_without_cuda(void);

/* A copy of `from`, or zeros if that is NULL. */
sk_status sk_buffer_create(sk_device *device, sk_account *account, const void *from, size_t bytes,
                           sk_buffer *buffer, sk_error *error);

/* The same for host memory that outlives the buffer, which a CPU then uses in place. */
sk_status sk_buffer_mirror(sk_device *device, sk_account *account, void *from, size_t bytes,
                           sk_buffer *buffer, sk_error *error);

void sk_buffer_free(sk_buffer *buffer);

/* Some of a buffer, to read or write. */
static inline sk_buffer sk_buffer_part(const sk_buffer *whole, size_t offset, size_t bytes) {
    sk_buffer part = *whole;
    part.data = bytes ? (char *)part.data + offset : NULL;
    part.bytes = bytes;
    return part;
}

sk_status sk_buffer_read(const sk_buffer *buffer, void *to, sk_error *error);
sk_status sk_buffer_write(sk_buffer *buffer, const void *from, sk_error *error); /* zeros if `from` is NULL */

SK_END_C

#endif
