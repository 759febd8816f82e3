/* An input is a state folder. Each file is a piece that holds its kind, its number of sections and its name,
 * and then a piece for each section. They get a true checksum, since no mutation would find one; kind 0
 * stands for a file's raw bytes. Whatever loads is then used. */
#include "daemon/storage/document.h"
#include "daemon/storage/folder.h"
#include "tests/fuzz/harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILES = 12 };

const ProtobufCMessageDescriptor *piece_type(const section *pieces, size_t index, size_t *skipped) {
    *skipped = 0;
    for (size_t head = 0; head < index && pieces[head].bytes >= 3;) {
        const uint8_t *bytes = pieces[head].data;
        if (index == head + 1 + SECTION_ENTRY)
            return PB_DESCRIPTOR(file_entry);
        if (index == head + 1 + SECTION_BODY)
            return bytes[0] <= DOCUMENT_CRASHES ? document_body_type(bytes[0]) : NULL;
        head += 1 + bytes[1] % CONTAINER_MAX_SECTIONS;
    }
    return NULL;
}

static void write_raw(int folder, const char *name, section bytes) {
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (file < 0)
        return;
    if (write(file, bytes.data, bytes.bytes) < 0)
        abort();
    close(file);
}

static bool write_next_file(int folder, section *input) {
    section head;
    if (!next_piece(input, &head) || head.bytes < 3)
        return false;
    const char *bytes = head.data;
    container file = {.kind = (uint8_t)bytes[0]};
    while (file.section_count < (uint8_t)bytes[1] % CONTAINER_MAX_SECTIONS &&
           next_piece(input, &file.sections[file.section_count]))
        file.section_count++;
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)head.bytes - 2, bytes + 2);
    if (strchr(name, '/') || !file.section_count)
        return false;
    if (file.kind)
        folder_write(folder, name, &file, NULL);
    else
        write_raw(folder, name, file.sections[0]);
    return true;
}

static void send_call(PB(Request__CallCase) number, void *argument) {
    uint8_t packed[256];
    PB(Request) request = SPIKED__V1__REQUEST__INIT;
    *(void **)message_choose(
        &request.base, protobuf_c_message_descriptor_get_field(PB_DESCRIPTOR(request), number)) = argument;
    harness_request("root", (section){packed, spiked__v1__request__pack(&request, packed)});
}

#define SEND(call, argument) send_call(SPIKED__V1__REQUEST__CALL_##call, argument)

static void use_network(PB(Ref) *network) {
    PB(Step) step = SPIKED__V1__STEP__INIT;
    PB(SaveSnapshot) save = SPIKED__V1__SAVE_SNAPSHOT__INIT;
    PB(SnapshotRef) kept = SPIKED__V1__SNAPSHOT_REF__INIT;
    step.network = save.network = kept.network = network;
    step.steps = 40;
    kept.label = "kept";
    SEND(STEP, &step);
    SEND(SAVE_SNAPSHOT, &save);
    SEND(RESTORE_SNAPSHOT, &kept);
    SEND(DELETE_NETWORK, network);
}

static void use_everything(const struct registry *registry) {
    PB(Empty) nothing = SPIKED__V1__EMPTY__INIT;
    PB(Ref) ref = SPIKED__V1__REF__INIT;
    PB(ReadJob) read = SPIKED__V1__READ_JOB__INIT;
    SEND(LIST_TOKENS, &nothing);
    SEND(LIST_GRAPHS, &nothing);
    SEND(LIST_NETWORKS, &nothing);
    read.job = &ref;
    read.wait_ms = 1;
    for (size_t i = 0; i < registry->shelves[KIND_JOB].count; i++) {
        ref.id = registry->shelves[KIND_JOB].objects[i]->id;
        SEND(READ_JOB, &read);
    }
    for (size_t i = registry->shelves[KIND_NETWORK].count; i-- > 0;) {
        ref.id = registry->shelves[KIND_NETWORK].objects[i]->id;
        use_network(&ref);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    section input = {data, size};
    int folder = harness_empty_folder();
    for (int files = 0; files < MAX_FILES && write_next_file(folder, &input); files++)
        continue;
    if (harness_start())
        use_everything(&harness_server()->registry);
    harness_stop();
    return 0;
}
