/* Calls about snapshots, recordings and exported files. */
#include "convert.h"

#include <string.h>

static spiked_snapshot decode_snapshot(spiked_client *client, const Spiked__V1__SnapshotInfo *snapshot) {
    (void)client;
    return (spiked_snapshot){.label = snapshot->label,
                             .step = snapshot->step,
                             .bytes = snapshot->bytes,
                             .unix_time_ms = snapshot->unix_time_ms};
}

spiked_status spiked_save_snapshot(spiked_client *client, spiked_ref network, const char *label,
                                   spiked_snapshot *snapshot) {
    ENTER(client);
    Spiked__V1__SaveSnapshot *call = NEW(client, save_snapshot);
    call->network = encode_ref(client, network);
    call->label = (char *)label;
    const Spiked__V1__SnapshotInfo *reply = RPC(client, SAVE_SNAPSHOT, call, SNAPSHOT);
    if (snapshot)
        *snapshot = decode_snapshot(client, reply);
    return SPIKED_OK;
}

spiked_status spiked_list_snapshots(spiked_client *client, spiked_ref network,
                                    const spiked_snapshot **snapshots, size_t *count) {
    ENTER(client);
    const Spiked__V1__SnapshotList *reply =
        RPC(client, LIST_SNAPSHOTS, encode_ref(client, network), SNAPSHOTS);
    RETURN_LIST(client, spiked_snapshot, snapshots, count, reply->snapshots, reply->n_snapshots,
                decode_snapshot);
}

static Spiked__V1__SnapshotRef *encode_snapshot_ref(spiked_client *client, spiked_ref network,
                                                    const char *label) {
    Spiked__V1__SnapshotRef *message = NEW(client, snapshot_ref);
    message->network = encode_ref(client, network);
    message->label = (char *)label;
    return message;
}

spiked_status spiked_restore_snapshot(spiked_client *client, spiked_ref network, const char *label,
                                      spiked_network_info *info) {
    ENTER(client);
    Spiked__V1__SnapshotRef *call = encode_snapshot_ref(client, network, label);
    return return_network(client, RPC(client, RESTORE_SNAPSHOT, call, NETWORK), info);
}

spiked_status spiked_delete_snapshot(spiked_client *client, spiked_ref network, const char *label) {
    ENTER(client);
    RPC(client, DELETE_SNAPSHOT, encode_snapshot_ref(client, network, label), DONE);
    return SPIKED_OK;
}

spiked_status spiked_record(spiked_client *client, spiked_ref network, bool on) {
    ENTER(client);
    Spiked__V1__Record *call = NEW(client, record);
    call->network = encode_ref(client, network);
    call->on = on;
    RPC(client, RECORD, call, NETWORK);
    return SPIKED_OK;
}

spiked_status spiked_export_network(spiked_client *client, spiked_ref network, spiked_export_kind kind,
                                    const char *label, spiked_array *file) {
    ENTER(client);
    if ((unsigned)kind > SPIKED_EXPORT_RECORDING)
        return failure(SPIKED_INVALID, "there is no kind of export %d", kind);
    refuse_unused(client, label && *label && kind != SPIKED_EXPORT_SNAPSHOT, "label",
                  "without SPIKED_EXPORT_SNAPSHOT");
    Spiked__V1__Export *call = NEW(client, export);
    call->network = encode_ref(client, network);
    if (kind == SPIKED_EXPORT_SNAPSHOT) {
        call->what_case = SPIKED__V1__EXPORT__WHAT_SNAPSHOT;
        call->snapshot = (char *)(label ? label : "");
    } else {
        call->what_case = kind == SPIKED_EXPORT_RECORDING ? SPIKED__V1__EXPORT__WHAT_RECORDING
                                                          : SPIKED__V1__EXPORT__WHAT_PRESENT;
        call->present = NEW(client, empty);
    }
    spiked_array whole = read_whole_file(client, RPC(client, EXPORT_NETWORK, call, FILE));
    if (file)
        *file = whole;
    return SPIKED_OK;
}

spiked_status spiked_import_network(spiked_client *client, spiked_array file, const char *name,
                                    const spiked_ref *graph, spiked_imported *imported) {
    ENTER(client);
    if (file.type != SPIKED_U8 || !file.count || !file.data)
        return failure(SPIKED_INVALID, "the file to import is empty, or is not an array of U8");
    Spiked__V1__WriteFile *write = NEW(client, write_file);
    write->bytes = file.count;
    for (; write->offset < file.count; write->offset += write->data.len) {
        size_t left = file.count - write->offset;
        write->data.data = (uint8_t *)file.data + write->offset;
        write->data.len = left < chunk_bytes(client) ? left : chunk_bytes(client);
        const Spiked__V1__File *written = RPC(client, WRITE_FILE, write, FILE);
        write->file = written->id;
    }
    Spiked__V1__Import *call = NEW(client, import);
    call->file = write->file;
    call->name = (char *)name;
    call->graph = graph ? encode_ref(client, *graph) : NULL;
    const Spiked__V1__Imported *reply = RPC(client, IMPORT_NETWORK, call, IMPORTED);
    if (imported)
        *imported = (spiked_imported){
            .network = decode_ref(reply->network), .step = reply->step, .end_step = reply->end_step};
    return SPIKED_OK;
}
