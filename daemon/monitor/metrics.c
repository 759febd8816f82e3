/* What the daemon exposes. Anyone who reaches the endpoint may read it, so it names users but not their work.
 */
#include "daemon/monitor/exposition.h"
#include "daemon/monitor/monitor.h"
#include "daemon/scheduler/scheduler.h"
#include "daemon/storage/storage.h"
#include "daemon/transport/transport.h"

#include <string.h>

static double seconds(uint64_t ns) {
    return (double)ns / NS_PER_SECOND;
}

static void expose_calls(exposition *out, const struct server *server) {
    expose_single(out, "connections", "Open connections.", transport_peer_count(server->transport));
    expose_single(out, "open_requests", "Requests that are waiting or running.", server->open_calls);
    expose_family(out, "requests_total", "Requests, by call.");
    const ProtobufCMessageDescriptor *request = PB_DESCRIPTOR(request);
    for (const ProtobufCFieldDescriptor *call = request->fields; call < request->fields + request->n_fields;
         call++)
        if (call->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            expose_labelled(out, server->calls_by_number[call->id], "call", call->name);
    expose_family(out, "errors_total", "Requests that were refused or failed, by error code.");
    for (int code = FAULT(INVALID); code <= FAULT(INTERNAL); code++) {
        const char *name = protobuf_c_enum_descriptor_get_value(PB_DESCRIPTOR(error_code), code)->name;
        expose_labelled(out, server->errors_by_code[code], "code", name + strlen("ERROR_CODE_"));
    }
    expose_family(out, "objects", "Graphs, networks, jobs and other things that clients have made.");
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        expose_labelled(out, server->registry.shelves[kind].count, "kind", kind_name(kind));
}

struct family {
    const char *name, *help;
};

#define COUNT(array) (sizeof(array) / sizeof *(array))

static void expose_devices(exposition *out, const struct scheduler *scheduler) {
    static const struct family families[] = {
        {"device_memory_bytes", "Device memory that the daemon uses."},
        {"device_memory_limit_bytes", "The most that it may use."},
        {"device_slices_total", "Slices of work."},
        {"device_busy_seconds_total", "Time spent in slices."},
    };
    for (size_t f = 0; f < COUNT(families); f++) {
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

static void expose_users(exposition *out, const struct server *server) {
    static const struct family families[] = {
        {"user_device_memory_bytes", "Device memory, by user."},
        {"user_host_memory_bytes", "Host memory, by user."},
        {"user_disk_bytes", "Bytes in the state folder, by user."},
        {"user_requests_total", "Requests, by user."},
        {"user_device_seconds_total", "Device time, by user."},
    };
    for (size_t f = 0; f < COUNT(families); f++) {
        expose_family(out, families[f].name, families[f].help);
        LIST_EACH (at, &server->tenants) {
            const struct tenant *user = CONTAINER_OF(at, struct tenant, link);
            const double values[] = {tenant_device_bytes(user, server), sk_account_used(&user->host_memory),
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
    expose_single(out, "storage_files_set_aside", "Files set aside at this start.", storage->files_set_aside);
}

char *metrics_render(const struct server *server) {
    char *text = NULL;
    size_t bytes;
    exposition out = {.text = open_memstream(&text, &bytes)};
    if (!out.text)
        return NULL;
    expose_family(&out, "build_info", "The version and back end.");
    expose_labelled(&out, 1, "version", SPIKED_VERSION, "backend",
                    server->scheduler->on_gpu ? "cuda" : "cpu");
    expose_calls(&out, server);
    expose_devices(&out, server->scheduler);
    expose_users(&out, server);
    if (server->storage)
        expose_storage(&out, server->storage);
    fclose(out.text);
    return text;
}
