/* The CPU as a device: its memory is the heap's, and its `own` points to the loops that suit it. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/cpu/run.h"
#include "kernels/cpu/team.h"
#include "kernels/cpu/vector.h"

#define ALIGNMENT 64
#define HUGE_PAGE (1U << 21)

static uint32_t usable_cores(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (uint32_t)CPU_COUNT(&allowed);
    return (uint32_t)sysconf(_SC_NPROCESSORS_ONLN); /* more than a cpu_set_t holds */
}

static sk_status open_device(sk_device *device, sk_error *error) {
    const sk_cpu_loops *loops = sk_cpu_avx2_loops() ? sk_cpu_avx2_loops() : &sk_cpu_plain_loops;
    sk_device_info *info = &device->info;
    device->own = (void *)loops;
    info->max_lanes = usable_cores();
    info->memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    snprintf(info->name, sizeof info->name, "CPU (%u cores, %s)", info->max_lanes, loops->name);
    return sk_team_pool_open(device, error);
}

static sk_status allocate(sk_device *device, size_t bytes, void **memory, sk_error *error) {
    *memory = NULL;
    if (bytes > device->info.memory_bytes ||
        posix_memalign(memory, bytes < HUGE_PAGE ? ALIGNMENT : HUGE_PAGE, bytes) != 0)
        return sk_fail(error, SK_NO_MEMORY, "no memory left for %zu more bytes", bytes);
    if (bytes >= HUGE_PAGE) /* edges are reached at random, so small pages would mostly miss the TLB */
        madvise(*memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return SK_OK;
}

static void release(sk_device *device, void *memory) {
    (void)device;
    free(memory);
}

static sk_status copy(sk_device *device, void *to, const void *from, size_t bytes, sk_error *error) {
    (void)device, (void)error;
    memcpy(to, from, bytes);
    return SK_OK;
}

static sk_status clear(sk_device *device, const sk_buffer *buffers, size_t count, sk_error *error) {
    (void)device, (void)error;
    for (const sk_buffer *buffer = buffers; buffer < buffers + count; buffer++)
        if (buffer->bytes)
            memset(buffer->data, 0, buffer->bytes);
    return SK_OK;
}

const sk_backend sk_cpu_backend = {
    .open = open_device,
    .close = sk_team_pool_close,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .clear = clear,
    .open_lane = sk_cpu_open_lane,
    .close_lane = sk_cpu_close_lane,
    .reward = sk_cpu_reward,
    .launch = sk_cpu_launch,
};
