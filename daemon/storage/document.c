/* Owns nothing: what it makes lives in the caller's arena. */
#include "daemon/storage/document.h"

#include "daemon/storage/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct {
    const ProtobufCMessageDescriptor *body;
    uint32_t sections;
    const char *noun;
} kinds[] = {
    [DOCUMENT_GRAPH] = {PB_DESCRIPTOR(graph_labels), SECTION_IDS + 1, "a graph"},
    [DOCUMENT_NETWORK] = {PB_DESCRIPTOR(stored_network), 2, "a network"},
    [DOCUMENT_JOB] = {PB_DESCRIPTOR(stored_job), 2, "a job"},
    [DOCUMENT_GRANTS] = {PB_DESCRIPTOR(stored_grants), 2, "grants"},
    [DOCUMENT_TOKEN] = {PB_DESCRIPTOR(stored_token), 2, "a token"},
    [DOCUMENT_CRASHES] = {PB_DESCRIPTOR(stored_crashes), 2, "a count of crashes"},
};

const ProtobufCMessageDescriptor *document_body_type(enum document_kind kind) {
    return kinds[kind].body;
}

uint64_t unix_time_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

bool disk_ok(int failure, const char *doing, const char *name, struct fault *why) {
    return !failure || fail(why, failure == ENOMEM ? FAULT(NO_MEMORY) : FAULT(STORAGE),
                            "cannot %s %s in the state folder: %s", doing, name, strerror(failure));
}

static bool pack_section(struct arena *arena, const ProtobufCMessage *message, section *packed,
                         struct fault *why) {
    size_t bytes = message ? protobuf_c_message_get_packed_size(message) : 0;
    if (bytes > MAX_BODY_BYTES)
        return fail(why, FAULT(LIMIT), "its file would take %zu bytes, and the limit is %d", bytes,
                    MAX_BODY_BYTES);
    uint8_t *data = arena_array(arena, bytes, 1, why);
    if (data && message)
        protobuf_c_message_pack(message, data);
    *packed = (section){data, bytes};
    return data != NULL;
}

bool document_pack(struct arena *arena, enum document_kind kind, struct document *document,
                   struct fault *why) {
    container *container = &document->container;
    container->kind = kind;
    container->section_count = kinds[kind].sections;
    return pack_section(arena, (ProtobufCMessage *)document->entry, &container->sections[SECTION_ENTRY],
                        why) &&
           pack_section(arena, document->body, &container->sections[SECTION_BODY], why);
}

static void *unpack_section(struct arena *arena, const ProtobufCMessageDescriptor *type, section packed,
                            struct fault *why) {
    void *message = message_unpack(arena, type, packed.data, packed.bytes, why);
    if (why->code == FAULT(INVALID))
        why->code = FAULT(STORAGE);
    return message;
}

bool document_parse(struct arena *arena, enum document_kind kind, section file, struct document *document,
                    struct fault *why) {
    container *container = &document->container;
    const char *problem;
    container_verdict verdict = container_parse(file.data, file.bytes, container, &problem);
    if (verdict != CONTAINER_OK)
        return fail(why, verdict == CONTAINER_NEWER ? FAULT(UNSUPPORTED) : FAULT(STORAGE), "%s", problem);
    if (container->kind != kind || container->section_count != kinds[kind].sections)
        return fail(why, FAULT(STORAGE), "it does not hold %s", kinds[kind].noun);
    document->file = file;
    document->entry =
        unpack_section(arena, PB_DESCRIPTOR(file_entry), container->sections[SECTION_ENTRY], why);
    return document->entry &&
           (document->body = unpack_section(arena, kinds[kind].body, container->sections[SECTION_BODY], why));
}

bool document_read(struct arena *arena, enum document_kind kind, int folder, const char *name,
                   struct document *document, struct fault *why) {
    uint8_t *data;
    size_t bytes;
    if (!disk_ok(folder_read(folder, name, &data, &bytes), "read", name, why))
        return false;
    arena_defer(arena, free, data);
    return document_parse(arena, kind, (section){data, bytes}, document, why);
}
