/* The form of every stored or exported file but a journal: a kind, sections of bytes and a checksum.
 *
 * docs/storage.md defines it. All these functions block, and any thread may call them. */
#ifndef SPIKED_DAEMON_STORAGE_CONTAINER_H
#define SPIKED_DAEMON_STORAGE_CONTAINER_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STORED_FORMAT 2

struct section {
    const void *data;
    size_t bytes;
};

/* A section that is to be written. Its bytes are those of `message`, if there is one. */
struct section_source {
    bool tagged; /* the bytes come after the tag */
    uint64_t tag;
    const ProtobufCMessage *message;
    struct section content;
};

struct container {
    uint32_t format, kind;
    const struct section_source *sections;
    size_t count;
};

size_t container_bytes(const struct container *container);

/* Hands the file's bytes to `sink` in order, and stops if that returns false. */
bool container_emit(const struct container *container,
                    bool (*sink)(void *context, const void *data, size_t bytes), void *context);
void container_pack(const struct container *container, uint8_t *file); /* container_bytes of them */

struct container_reader {
    uint32_t format, kind;
    size_t count;
    const uint8_t *at;
};

enum container_verdict { CONTAINER_OK, CONTAINER_DAMAGED, CONTAINER_NEWER };

/* Checks the whole file. Unless it is whole, `why` says what is wrong. */
enum container_verdict container_open(struct section file, struct container_reader *reader, const char **why);

/* The next of its `count` sections. It points into the file, at a multiple of 8 bytes. */
struct section container_next(struct container_reader *reader);

#endif
