#include "daemon/scheduler/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static bool open_device(struct scheduler *scheduler, const daemon_config *config, sk_backend_kind backend,
                        int ordinal, callback wake, struct fault *why) {
    sk_error error;
    sk_device *engine;
    if (!engine_ok(sk_device_open(backend, ordinal, &engine, &error), &error, why))
        return false;
    uint32_t index = scheduler->device_count++;
    struct device *device = &scheduler->devices[index];
    *device = (struct device){.scheduler = scheduler,
                              .index = index,
                              .engine = engine,
                              .info = sk_device_describe(engine),
                              .memory = {.name = device->memory_name, .limit = config->device_memory},
                              .next_due_ns = UINT64_MAX};
    snprintf(device->memory_name, sizeof device->memory_name, "the server's memory on device %u", index);
    if (backend == SK_CPU)
        device->memory.parent = &scheduler->users->host_memory;
    list_init(&device->ready);

    uint32_t lanes =
        backend == SK_CPU && config->threads ? (uint32_t)config->threads : device->info->max_lanes;
    device->lanes = new_record(lanes * sizeof *device->lanes);
    for (; device->lane_count < lanes; device->lane_count++)
        if (!engine_ok(
                sk_lane_create(engine, wake, scheduler, &device->lanes[device->lane_count].engine, &error),
                &error, why))
            return false;
    return true;
}

static bool open_gpus(struct scheduler *scheduler, const daemon_config *config, callback wake,
                      struct fault *why) {
    for (size_t i = 0; i < MAX(config->device_count, 1); i++)
        if (!open_device(scheduler, config, SK_CUDA, config->device_count ? config->devices[i] : 0, wake,
                         why))
            return false;
    return true;
}

bool devices_open(struct scheduler *scheduler, const daemon_config *config, callback wake,
                  struct fault *why) {
    const char *reason = "it was asked for";
    if (config->backend != BACKEND_CPU) {
        scheduler->on_gpu = open_gpus(scheduler, config, wake, why);
        if (!scheduler->on_gpu && (config->backend == BACKEND_CUDA || config->device_count))
            return fail_within(why, "cannot use the GPU");
        scheduler->gpu_unusable = !scheduler->on_gpu && why->engine != SK_NO_DEVICE;
        if (scheduler->gpu_unusable)
            log_warning("the GPU cannot be used, so the CPU is", log_text("reason", why->message));
        if (config->backend == BACKEND_AUTO)
            reason = scheduler->on_gpu ? "a usable GPU was found" : why->message;
    }
    snprintf(scheduler->backend_reason, sizeof scheduler->backend_reason, "%.300s", reason);
    fault_clear(why);
    if (!scheduler->on_gpu) {
        devices_close(scheduler);
        if (!open_device(scheduler, config, SK_CPU, 0, wake, why))
            return false;
    }
    for (uint32_t i = 0; i < scheduler->device_count; i++) {
        struct device *device = &scheduler->devices[i];
        users_add_device(scheduler->users, &device->memory,
                         device->info->backend == SK_CPU ? 0 : device->info->memory_bytes);
        log_info("device opened", log_text("backend", scheduler->on_gpu ? "cuda" : "cpu"),
                 log_text("reason", scheduler->backend_reason), log_text("name", device->info->name),
                 log_count("lanes", device->lane_count));
    }
    return true;
}

void devices_close_lanes(struct scheduler *scheduler) {
    for (struct device *device = scheduler->devices; device < scheduler->devices + scheduler->device_count;
         device++)
        while (device->lane_count)
            sk_lane_destroy(device->lanes[--device->lane_count].engine);
}

void devices_close(struct scheduler *scheduler) {
    devices_close_lanes(scheduler);
    while (scheduler->device_count) {
        struct device *device = &scheduler->devices[--scheduler->device_count];
        free(device->lanes);
        sk_device_close(device->engine);
    }
}

static int64_t spare_bytes(const struct device *device) {
    uint64_t limit = device->memory.limit ? device->memory.limit : UINT64_MAX;
    return (int64_t)MIN(limit, device->info->memory_bytes) - (int64_t)sk_account_used(&device->memory);
}

struct device *scheduler_roomiest(struct scheduler *scheduler) {
    struct device *best = &scheduler->devices[0];
    for (uint32_t i = 1; i < scheduler->device_count; i++)
        if (spare_bytes(&scheduler->devices[i]) > spare_bytes(best))
            best = &scheduler->devices[i];
    return best;
}
