/* Files in transit, which carry exports, imports and very large replies. A file is an object of its maker's,
 * in host memory. Its bytes never change once it is complete; until then one task at a time adds to them. */
#ifndef SPIKED_DAEMON_STORAGE_TRANSFER_H
#define SPIKED_DAEMON_STORAGE_TRANSFER_H

#include "daemon/codec/message.h"
#include "daemon/objects/network.h"

struct file {
    struct object object;
    struct arena *arena; /* charged to the owner */
    uint8_t *data;
    uint64_t bytes, filled;
    bool filling, read;
};

struct file *file_new(struct registry *registry, struct user *owner);

/* For a file that is listed and hidden. Any thread may allocate it; the loop then reveals it. */
bool file_allocate(struct file *file, uint64_t bytes, struct fault *why);
void file_reveal(struct file *file, bool complete);

/* Gives as much from the offset as a reply should hold. */
bool file_read(struct file *file, uint64_t offset, size_t *bytes, struct fault *why);

/* An operation. A piece may be sent again. */
void file_write(struct file *file, uint64_t offset, const void *data, size_t bytes, struct task *task);

enum export_of { EXPORT_PRESENT, EXPORT_SNAPSHOT, EXPORT_RECORDING };

/* An operation, on a held network, that lets go of it as soon as it can. It fills and reveals the file. */
void network_export(struct network *network, enum export_of what, const char *label, struct file *file,
                    struct task *task);

/* Blocks. The network that a file holds, in the arena. */
const PB(StoredNetwork) *file_parse(struct arena *arena, const struct file *file, struct fault *why);
bool file_check_complete(const struct file *file, struct fault *why);

#endif
