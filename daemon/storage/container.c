/* Numbers are little-endian, as is every machine that the daemon runs on. */
#include "daemon/storage/container.h"

#include <assert.h>
#include <sodium.h>
#include <string.h>

#define MAGIC "spiked\r\n" /* a transfer that rewrites line ends breaks it at once */
#define CHECKSUM_BYTES 32

struct header {
    char magic[8];
    uint32_t format, kind;
    uint64_t file_bytes;
    uint64_t section_count;
};

static_assert(sizeof(struct header) == 32 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "the header is stored as it is");

static size_t padding(size_t bytes) {
    return -bytes % 8;
}

/* ---- Writing ---- */

static uint64_t section_bytes(const struct section_source *source) {
    return (source->tagged ? sizeof source->tag : 0) + source->content.bytes;
}

size_t container_bytes(const struct container *container) {
    size_t total = sizeof(struct header) + CHECKSUM_BYTES;
    for (size_t i = 0; i < container->count; i++)
        total += sizeof(uint64_t) + section_bytes(&container->sections[i]) +
                 padding(container->sections[i].content.bytes);
    return total;
}

struct emitter {
    ProtobufCBuffer buffer;
    bool (*sink)(void *context, const void *data, size_t bytes);
    void *context;
    crypto_generichash_state *checksum;
    bool sound;
};

static void emit(ProtobufCBuffer *buffer, size_t bytes, const uint8_t *data) {
    struct emitter *out = (struct emitter *)buffer;
    if (!bytes || !out->sound)
        return;
    crypto_generichash_update(out->checksum, data, bytes);
    out->sound = out->sink(out->context, data, bytes);
}

bool container_emit(const struct container *container,
                    bool (*sink)(void *context, const void *data, size_t bytes), void *context) {
    crypto_generichash_state state;
    struct emitter out = {{emit}, sink, context, &state, true};
    crypto_generichash_init(&state, NULL, 0, CHECKSUM_BYTES);
    struct header head = {.format = container->format,
                          .kind = container->kind,
                          .file_bytes = container_bytes(container),
                          .section_count = container->count};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    emit(&out.buffer, sizeof head, (const uint8_t *)&head);
    for (size_t i = 0; out.sound && i < container->count; i++) {
        const struct section_source *source = &container->sections[i];
        uint64_t lead[] = {section_bytes(source), source->tag}, zeros = 0;
        emit(&out.buffer, source->tagged ? sizeof lead : sizeof *lead, (const uint8_t *)lead);
        if (source->message)
            protobuf_c_message_pack_to_buffer(source->message, &out.buffer);
        else
            emit(&out.buffer, source->content.bytes, source->content.data);
        emit(&out.buffer, padding(*lead), (const uint8_t *)&zeros);
    }
    uint8_t checksum[CHECKSUM_BYTES];
    crypto_generichash_final(&state, checksum, sizeof checksum);
    return out.sound && sink(context, checksum, sizeof checksum);
}

static bool append(void *context, const void *data, size_t bytes) {
    uint8_t **end = context;
    *end = mempcpy(*end, data, bytes);
    return true;
}

void container_pack(const struct container *container, uint8_t *file) {
    container_emit(container, append, &file);
}

/* ---- Reading ---- */

static const char *find_damage(const uint8_t *file, size_t bytes, struct header *head) {
    if (bytes < sizeof *head + CHECKSUM_BYTES)
        return "it is too short to be one of spiked's files";
    memcpy(head, file, sizeof *head);
    if (memcmp(head->magic, MAGIC, sizeof head->magic) != 0)
        return "it does not begin as spiked's files do";
    if (head->file_bytes != bytes)
        return head->file_bytes > bytes ? "it is cut short" : "it is longer than its header says";
    uint8_t checksum[CHECKSUM_BYTES];
    crypto_generichash(checksum, sizeof checksum, file, bytes - sizeof checksum, NULL, 0);
    if (memcmp(checksum, file + bytes - sizeof checksum, sizeof checksum) != 0)
        return "its checksum does not match";
    return NULL;
}

struct section container_next(struct container_reader *reader) {
    uint64_t bytes;
    memcpy(&bytes, reader->at, sizeof bytes);
    struct section section = {reader->at + sizeof bytes, bytes};
    reader->at += sizeof bytes + bytes + padding(bytes);
    return section;
}

static bool sections_fill(struct container_reader reader, const uint8_t *end) {
    if (padding(end - reader.at) != 0)
        return false;
    for (size_t i = 0; i < reader.count; i++) {
        uint64_t bytes;
        if (reader.at == end)
            return false;
        memcpy(&bytes, reader.at, sizeof bytes);
        if (bytes > (size_t)(end - reader.at) - sizeof bytes)
            return false;
        container_next(&reader);
    }
    return reader.at == end;
}

enum container_verdict container_open(struct section file, struct container_reader *reader,
                                      const char **why) {
    const uint8_t *bytes = file.data;
    struct header head;
    if ((*why = find_damage(bytes, file.bytes, &head)))
        return CONTAINER_DAMAGED;
    /* After the checksum, so that a flipped bit never passes for a later format. */
    if (head.format > STORED_FORMAT) {
        *why = "a later version of spiked wrote it";
        return CONTAINER_NEWER;
    }
    *reader = (struct container_reader){head.format, head.kind, head.section_count, bytes + sizeof head};
    *why = "its sections do not fill it";
    return sections_fill(*reader, bytes + file.bytes - CHECKSUM_BYTES) ? CONTAINER_OK : CONTAINER_DAMAGED;
}
