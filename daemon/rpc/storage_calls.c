/* Calls on snapshots, recordings and files in transit. */
#include "daemon/rpc/routes.h"
#include "daemon/storage/transfer.h"

static PB(SnapshotInfo) *saved_encode(struct arena *arena, const struct saved *saved) {
    PB(SnapshotInfo) *info = PB_NEW(arena, snapshot_info);
    info->label = arena_text(arena, saved->label);
    info->step = saved->step;
    info->bytes = saved->bytes;
    info->unix_time_ms = saved->unix_time_ms;
    return info;
}

static void reply_saved(struct call *call) {
    CALL_RESULT(call, SNAPSHOT, saved_encode(call->reply->arena, call->state));
    call_finish(call);
}

void handle_save_snapshot(struct call *call) {
    call->state = TASK_NEW(&call->task, struct saved);
    snapshot_save(call_network(call), call->request->save_snapshot->label, call->state,
                  call_then(call, reply_saved));
}

void handle_list_snapshots(struct call *call) {
    PB(SnapshotList) *list = CALL_RESULT(call, SNAPSHOTS, NULL);
    const struct saved *saved = snapshots_list(call->task.arena, call_network(call), &list->n_snapshots);
    PB_LIST(call->reply->arena, list, snapshots, list->n_snapshots);
    for (size_t i = 0; i < list->n_snapshots; i++)
        list->snapshots[i] = saved_encode(call->reply->arena, &saved[i]);
    call_finish(call);
}

void handle_restore_snapshot(struct call *call) {
    snapshot_restore(call_network(call), call->request->restore_snapshot->label,
                     call_then(call, handle_describe_network));
}

void handle_delete_snapshot(struct call *call) {
    snapshot_delete(call_network(call), call->request->delete_snapshot->label, call_then(call, call_finish));
}

void handle_record(struct call *call) {
    if (call->request->record->on) {
        recording_start(call_network(call), call_then(call, handle_describe_network));
    } else {
        recording_stop(call_network(call), &call->task.fault);
        handle_describe_network(call);
    }
}

/* ---- Files ---- */

static struct file *call_file(const struct call *call) {
    return (struct file *)call_subject(call);
}

static void reply_file(struct call *call) {
    PB(File) *reply = CALL_RESULT(call, FILE, NULL);
    reply->id = call_file(call)->object.id;
    reply->bytes = call_file(call)->bytes;
    call_finish(call);
}

static bool create_file(struct call *call) {
    return call_create(call, &file_new(call->rpc->registry, call->task.user)->object, "");
}

void handle_export_network(struct call *call) {
    const PB(Export) *request = call->request->export_network;
    enum export_of what = request->what_case == PB_ENUM(EXPORT__WHAT_SNAPSHOT)    ? EXPORT_SNAPSHOT
                          : request->what_case == PB_ENUM(EXPORT__WHAT_RECORDING) ? EXPORT_RECORDING
                                                                                  : EXPORT_PRESENT;
    if (create_file(call))
        network_export(call_network(call), what, what == EXPORT_SNAPSHOT ? request->snapshot : "",
                       call_file(call), call_then(call, reply_file));
}

void handle_read_file(struct call *call) {
    struct file *file = call_file(call);
    uint64_t offset = call->request->read_file->offset;
    PB(FileData) *reply = CALL_RESULT(call, FILE_DATA, NULL);
    if (file_read(file, offset, &reply->data.len, &call->task.fault)) {
        reply->data.data = file->data + offset;
        arena_keep(call->reply->arena, file->arena);
    }
    call_finish(call);
}

void handle_write_file(struct call *call) {
    const PB(WriteFile) *piece = call->request->write_file;
    if (!call->object) {
        if (!create_file(call))
            return;
        if (!file_allocate(call_file(call), piece->bytes, &call->task.fault)) {
            call_finish(call);
            return;
        }
        file_reveal(call_file(call), false);
    }
    file_write(call_file(call), piece->offset, piece->data.data, piece->data.len,
               call_then(call, reply_file));
}
