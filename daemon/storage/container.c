/* Owns nothing. Numbers are little-endian, as is every machine that the daemon runs on. */
#include "daemon/storage/container.h"

#include <assert.h>
#include <sodium.h>
#include <string.h>

#define MAGIC "spiked\r\n" /* a transfer that rewrites line ends breaks it at once */
#define CHECKSUM_BYTES 32

typedef struct {
    char magic[8];
    uint32_t format, kind;
    uint64_t file_bytes;
    uint64_t section_count;
} header;

static_assert(sizeof(header) == 32 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "the header is stored as it is");

static size_t padding(size_t bytes) {
    return -bytes % 8;
}

size_t container_bytes(const container *container) {
    size_t total = sizeof(header) + CHECKSUM_BYTES;
    for (uint32_t i = 0; i < container->section_count; i++)
        total += sizeof(uint64_t) + container->sections[i].bytes + padding(container->sections[i].bytes);
    return total;
}

typedef struct {
    crypto_generichash_state checksum;
    bool (*sink)(void *context, const void *data, size_t bytes);
    void *context;
} emitter;

static bool emit(emitter *out, const void *data, size_t bytes) {
    if (bytes == 0)
        return true;
    crypto_generichash_update(&out->checksum, data, bytes);
    return out->sink(out->context, data, bytes);
}

bool container_emit(const container *container, bool (*sink)(void *context, const void *data, size_t bytes),
                    void *context) {
    emitter out = {.sink = sink, .context = context};
    crypto_generichash_init(&out.checksum, NULL, 0, CHECKSUM_BYTES);
    header head = {.format = CONTAINER_FORMAT,
                   .kind = container->kind,
                   .file_bytes = container_bytes(container),
                   .section_count = container->section_count};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    if (!emit(&out, &head, sizeof head))
        return false;
    for (uint32_t i = 0; i < container->section_count; i++) {
        uint64_t bytes = container->sections[i].bytes, zeros = 0;
        if (!emit(&out, &bytes, sizeof bytes) || !emit(&out, container->sections[i].data, bytes) ||
            !emit(&out, &zeros, padding(bytes)))
            return false;
    }
    uint8_t checksum[CHECKSUM_BYTES];
    crypto_generichash_final(&out.checksum, checksum, sizeof checksum);
    return sink(context, checksum, sizeof checksum);
}

static bool append(void *context, const void *data, size_t bytes) {
    uint8_t **end = context;
    *end = mempcpy(*end, data, bytes);
    return true;
}

void container_pack(const container *container, uint8_t *file) {
    container_emit(container, append, &file);
}

static const char *find_damage(const uint8_t *file, size_t bytes, header *head) {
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

static bool find_sections(const uint8_t *at, const uint8_t *end, uint64_t count, container *container) {
    if (count == 0 || count > CONTAINER_MAX_SECTIONS || padding(end - at) != 0)
        return false;
    while (container->section_count < count) {
        uint64_t bytes;
        if (at == end)
            return false;
        memcpy(&bytes, at, sizeof bytes);
        at += sizeof bytes;
        if (bytes > (size_t)(end - at))
            return false;
        container->sections[container->section_count++] = (section){at, bytes};
        at += bytes + padding(bytes);
    }
    return at == end;
}

container_verdict container_parse(const uint8_t *file, size_t bytes, container *container, const char **why) {
    header head;
    memset(container, 0, sizeof *container);
    if ((*why = find_damage(file, bytes, &head)))
        return CONTAINER_DAMAGED;
    /* After the checksum, so that a flipped bit never passes for a later format. */
    if (head.format > CONTAINER_FORMAT) {
        *why = "a later version of spiked wrote it";
        return CONTAINER_NEWER;
    }
    container->kind = head.kind;
    if (find_sections(file + sizeof head, file + bytes - CHECKSUM_BYTES, head.section_count, container))
        return CONTAINER_OK;
    *why = "its sections do not fill it";
    return CONTAINER_DAMAGED;
}
