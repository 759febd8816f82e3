/* An input is a state folder. Each file is a piece that holds its kind, its number of parts, its format and
 * its name, and then a piece for each part: a container's sections, or a journal's records. They get true
 * checksums, since no mutation would find those. Whatever loads is then used. */
#include "daemon/storage/document.h"
#include "daemon/storage/folder.h"
#include "daemon/storage/journal.h"
#include "tests/fuzz/harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILES = 12, MAX_PARTS = 64, TAG_BYTES = 8 };
enum { HEAD_KIND, HEAD_PARTS, HEAD_FORMAT, HEAD_NAME };
enum { RAW_BYTES = 0, JOURNAL = DOCUMENT_CRASHES + 1 }; /* the kinds that are not documents */

static const ProtobufCMessageDescriptor *part_type(uint8_t kind, size_t part, struct section piece,
                                                   size_t *skipped) {
    if (kind == JOURNAL)
        return part ? PB_DESCRIPTOR(journal_record) : PB_DESCRIPTOR(journal_head);
    if (kind == RAW_BYTES || kind > DOCUMENT_CRASHES)
        return NULL;
    if (part < 2)
        return part ? document_body_type(kind) : PB_DESCRIPTOR(file_entry);
    if (piece.bytes < TAG_BYTES)
        return NULL;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(document_body_type(kind), *(const uint8_t *)piece.data);
    *skipped = TAG_BYTES;
    return field && field->type == PROTOBUF_C_TYPE_MESSAGE ? field->descriptor : NULL;
}

const ProtobufCMessageDescriptor *piece_type(const struct section *pieces, size_t index, size_t *skipped) {
    *skipped = 0;
    for (size_t head = 0; head < index && pieces[head].bytes > HEAD_NAME;) {
        const uint8_t *bytes = pieces[head].data;
        size_t parts = bytes[HEAD_PARTS] % MAX_PARTS;
        if (index <= head + parts)
            return part_type(bytes[HEAD_KIND], index - head - 1, pieces[index], skipped);
        head += 1 + parts;
    }
    return NULL;
}

static void write_parts(int folder, const char *name, const struct section_source *parts, size_t count,
                        bool sealed) {
    static uint8_t record[JOURNAL_LEAD_BYTES + UINT16_MAX];
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    char *rest;
    uint64_t id = strtoull(name, &rest, 10), number = *rest ? strtoull(rest + 1, NULL, 10) : 0, offset = 0;
    size_t lead = sealed ? JOURNAL_LEAD_BYTES : 0;
    for (size_t i = 0; file >= 0 && i < count; offset += lead + parts[i++].content.bytes) {
        memcpy(record + lead, parts[i].content.data, parts[i].content.bytes);
        if (sealed)
            journal_seal(record, parts[i].content.bytes, id, number, offset);
        if (write(file, record, lead + parts[i].content.bytes) < 0)
            abort();
    }
    if (file >= 0)
        close(file);
}

static bool write_next_file(int folder, struct section *input) {
    struct section head;
    if (!next_piece(input, &head) || head.bytes <= HEAD_NAME)
        return false;
    const uint8_t *bytes = head.data;
    struct section_source parts[MAX_PARTS] = {0};
    struct container file = {.format = bytes[HEAD_FORMAT], .kind = bytes[HEAD_KIND], .sections = parts};
    while (file.count < bytes[HEAD_PARTS] % MAX_PARTS && next_piece(input, &parts[file.count].content))
        file.count++;
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)head.bytes - HEAD_NAME, (const char *)bytes + HEAD_NAME);
    if (strchr(name, '/') || !file.count)
        return false;
    if (file.kind == RAW_BYTES || file.kind == JOURNAL)
        write_parts(folder, name, parts, file.count, file.kind == JOURNAL);
    else
        folder_write(folder, name, &file, NULL);
    return true;
}

static void send_call(PB(Request__CallCase) number, void *argument) {
    uint8_t packed[256];
    PB(Request) request = SPIKED__V1__REQUEST__INIT;
    *(void **)message_choose(
        &request.base, protobuf_c_message_descriptor_get_field(PB_DESCRIPTOR(request), number)) = argument;
    harness_request("root", (struct section){packed, spiked__v1__request__pack(&request, packed)});
}

#define SEND(call, argument) send_call(SPIKED__V1__REQUEST__CALL_##call, argument)

static void use_network(PB(Ref) *network) {
    PB(Step) step = SPIKED__V1__STEP__INIT;
    PB(SaveSnapshot) save = SPIKED__V1__SAVE_SNAPSHOT__INIT;
    PB(SnapshotRef) kept = SPIKED__V1__SNAPSHOT_REF__INIT;
    PB(Export) export = SPIKED__V1__EXPORT__INIT;
    PB(Empty) nothing = SPIKED__V1__EMPTY__INIT;
    export.what_case = SPIKED__V1__EXPORT__WHAT_RECORDING;
    export.recording = &nothing;
    step.network = export.network = save.network = kept.network = network;
    step.steps = 40;
    kept.label = "kept";
    SEND(STEP, &step);
    SEND(EXPORT_NETWORK, &export);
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
    struct section input = {data, size};
    int folder = harness_empty_folder();
    for (int files = 0; files < MAX_FILES && write_next_file(folder, &input); files++)
        continue;
    if (harness_start())
        use_everything(&harness_server()->registry);
    harness_stop();
    return 0;
}
