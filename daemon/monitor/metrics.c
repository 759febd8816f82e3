/* What the daemon exposes. Anyone who reaches the endpoint may read it, so it names no work, and users only
 * if told to. */
#include "daemon/codec/proto.h"
#include "daemon/monitor/exposition.h"
#include "daemon/monitor/monitor.h"

#include "spiked/version.h"

#include <string.h>

static double seconds(uint64_t ns) {
    return (double)ns / NS_PER_SECOND;
}

static void expose_calls(exposition *out, const struct rpc *rpc, const struct transport *transport) {
    expose_single(out, "connections", "Open connections.", transport_peer_count(transport));
    expose_single(out, "open_requests", "Requests that are waiting or running.", rpc->open_calls);
    expose_family(out, "requests_total", "Requests, by call.");
    const ProtobufCMessageDescriptor *request = PB_DESCRIPTOR(request);
    for (const ProtobufCFieldDescriptor *call = request->fields; call < request->fields + request->n_fields;
         call++)
        if (call->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            expose_labelled(out, rpc->calls_by_number[call->id], "call", call->name);
    expose_family(out, "errors_total", "Requests that were refused or failed, by error code.");
    for (int code = FAULT_INVALID; code <= FAULT_INTERNAL; code++) {
        const char *name = protobuf_c_enum_descriptor_get_value(PB_DESCRIPTOR(error_code), code)->name;
        expose_labelled(out, rpc->errors_by_code[code], "code", name + strlen("ERROR_CODE_"));
    }
    expose_family(out, "objects", "Graphs, networks, jobs and other things that clients have made.");
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        expose_labelled(out, rpc->registry->shelves[kind].count, "kind", kind_name(kind));
}

struct family {
    const char *name, *help;
};

static void expose_devices(exposition *out, const struct scheduler *scheduler) {
    static const struct family families[] = {
        {"device_memory_bytes", "Device memory that the daemon uses."},
        {"device_memory_limit_bytes", "The most that it may use."},
        {"device_slices_total", "Slices of work."},
        {"device_busy_seconds_total", "Time spent in slices."},
    };
    for (size_t f = 0; f < SK_COUNT_OF(families); f++) {
        expose_family(out, families[f].name, families[f].help);
        for (uint32_t i = 0; i < scheduler->device_count; i++) {
            const struct device *device = &scheduler->devices[i];
            const double values[] = {sk_account_used(&device->memory),
                                     device->memory.limit ? device->memory.limit : device->info->memory_bytes,
                                     device->slices, seconds(device->busy_ns)};
            char index[16];
            snprintf(index, sizeof index, "%u", i);
            expose_labelled(out, values[f], "device", index);
        }
    }
    const struct runner *oldest = scheduler_oldest(scheduler);
    expose_single(out, "oldest_slice_seconds", "How long the oldest running slice has run.",
                  oldest ? seconds(now_ns() - oldest->started_ns) : 0);
}

static void expose_users(exposition *out, const struct users *users) {
    static const struct family families[] = {
        {"user_device_memory_bytes", "Device memory, by user."},
        {"user_host_memory_bytes", "Host memory, by user."},
        {"user_disk_bytes", "Bytes in the state folder, by user."},
        {"user_requests_total", "Requests, by user."},
        {"user_device_seconds_total", "Device time, by user."},
    };
    for (size_t f = 0; f < SK_COUNT_OF(families); f++) {
        expose_family(out, families[f].name, families[f].help);
        EACH_USER (at, users) {
            const struct user *user = user_at(at);
            const double values[] = {user_device_bytes(users, user), sk_account_used(&user->host_memory),
                                     sk_account_used(&user->disk), user->requests,
                                     seconds(user->device_time_ns)};
            expose_labelled(out, values[f], "user", user->name);
        }
    }
}

static void expose_storage(exposition *out, const struct storage *storage) {
    expose_single(out, "storage_files_written_total", "Files put in the state folder.",
                  storage->files_written);
    expose_single(out, "storage_written_bytes_total", "Their bytes.", storage->bytes_written);
    expose_single(out, "storage_failures_total", "Saves and removals that failed.", storage->failures);
    expose_single(out, "storage_files_set_aside", "Files set aside since the start.",
                  storage->set_aside_count);
}

char *metrics_render(const struct rpc *rpc, const struct transport *transport) {
    const struct registry *registry = rpc->registry;
    char *text = NULL;
    size_t bytes;
    exposition out = {.text = open_memstream(&text, &bytes)};
    if (!out.text)
        return NULL;
    expose_family(&out, "build_info", "The version and back end.");
    expose_labelled(&out, 1, "version", SPIKED_VERSION, "backend",
                    registry->scheduler->on_gpu ? "cuda" : "cpu");
    expose_calls(&out, rpc, transport);
    expose_devices(&out, registry->scheduler);
    expose_single(&out, "host_memory_bytes", "Host memory that is charged to users.",
                  sk_account_used(&registry->users->host_memory));
    if (registry->users->config->metrics_users)
        expose_users(&out, registry->users);
    if (rpc->storage->folder >= 0)
        expose_storage(&out, rpc->storage);
    fclose(out.text);
    return text;
}
