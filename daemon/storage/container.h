/* The form of every stored or exported file: a kind, sections of bytes and a checksum.
 *
 * docs/operations.md defines it. All these functions block, and any thread may call them. */
#ifndef SPIKED_DAEMON_STORAGE_CONTAINER_H
#define SPIKED_DAEMON_STORAGE_CONTAINER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONTAINER_FORMAT 1
#define CONTAINER_MAX_SECTIONS 8

typedef struct {
    const void *data;
    size_t bytes;
} section;

/* It borrows its sections. */
typedef struct {
    uint32_t kind;
    uint32_t section_count;
    section sections[CONTAINER_MAX_SECTIONS];
} container;

typedef enum { CONTAINER_OK, CONTAINER_DAMAGED, CONTAINER_NEWER } container_verdict;

size_t container_bytes(const container *container);

/* Hands the file's bytes to `sink` in order, and stops if that returns false. */
bool container_emit(const container *container, bool (*sink)(void *context, const void *data, size_t bytes),
                    void *context);

void container_pack(const container *container, uint8_t *file); /* container_bytes of them */

/* The sections point into `file`, at multiples of 8 bytes. Unless it is whole, `why` says what is wrong. */
container_verdict container_parse(const uint8_t *file, size_t bytes, container *container, const char **why);

#endif
