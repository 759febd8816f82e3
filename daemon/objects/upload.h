/* An upload: a graph that arrives in chunks, and is not yet listed. It takes one task at a time. */
#ifndef SPIKED_DAEMON_OBJECTS_UPLOAD_H
#define SPIKED_DAEMON_OBJECTS_UPLOAD_H

#include "daemon/objects/graph.h"

struct upload {
    struct object object;
    struct graph *graph; /* NULL once it has been handed over */
    char graph_name[MAX_NAME_BYTES + 1];
    uint64_t received[PART_IDS + 1];
    struct gate gate;
};

struct chunk {
    enum graph_part part; /* if there are values, which have the part's type */
    uint64_t offset;
    const void *values;
    size_t count;
    struct labels labels;
};

struct upload *upload_new(struct registry *registry, struct user *owner);

/* An operation, on an upload that is listed and hidden. */
void upload_begin(struct upload *upload, const char *name, uint64_t neurons, uint64_t edges,
                  const struct labels *labels, struct task *task);

/* The rest are for the task that is inside the gate. */

bool upload_check_open(const struct upload *upload, struct fault *why);
bool upload_add(struct upload *upload, const struct chunk *chunk, struct fault *why); /* Blocks. */

/* Ends the upload, and gives the caller its graph. To be kept, that must have arrived whole, and is then
 * listed, hidden. */
struct graph *upload_take(struct upload *upload, bool to_keep, struct fault *why);

#endif
