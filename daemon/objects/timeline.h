/* A timeline: what one network did and when, for a while. With none, the functions that add to it do nothing.
 */
#ifndef SPIKED_DAEMON_OBJECTS_TIMELINE_H
#define SPIKED_DAEMON_OBJECTS_TIMELINE_H

#include "daemon/objects/network.h"

#define TIMELINE_SPANS (1 << 19)
#define TIMELINE_NAMES 256

struct timeline {
    struct task *task;
    struct network *network;
    struct link waiting;
    const char *names[TIMELINE_NAMES];
    size_t name_count, count;
    uint8_t name[TIMELINE_SPANS];
    uint32_t block[TIMELINE_SPANS], sm[TIMELINE_SPANS];
    uint64_t step[TIMELINE_SPANS], begin_ns[TIMELINE_SPANS], end_ns[TIMELINE_SPANS];
};

/* An operation that fills in the timeline, and ends when the time is up or that is full. */
void timeline_record(struct network *network, struct timeline *timeline, uint32_t duration_ms,
                     struct task *task);

/* One of the daemon's own spans, which ends now. `name` is a string constant. */
void timeline_note(struct network *network, const char *name, uint64_t begin_ns);
void timeline_note_slice(struct network *network, const sk_result *result);
void timeline_end(struct network *network);

#endif
