/* The spikes of consecutive steps, from `head` to `tail`. A buffer owns a piece for each slice, which it
 * shares with the replies that carry them. */
#ifndef SPIKED_DAEMON_OBJECTS_SPIKE_BUFFER_H
#define SPIKED_DAEMON_OBJECTS_SPIKE_BUFFER_H

#include "daemon/objects/outputs.h"

/* A step, and how many of the buffer's spikes came before it. */
struct mark {
    uint64_t step, spikes;
};

struct spike_buffer {
    struct link pieces;
    size_t piece_count;
    struct mark head, tail;
};

void spike_buffer_init(struct spike_buffer *buffer, uint64_t step);
uint64_t spike_buffer_bytes(const struct spike_buffer *buffer);

/* Takes the reference to the arena that holds the block. If it begins after the tail, all before it goes. */
void spike_buffer_add(struct spike_buffer *buffer, struct arena *arena, struct spike_block block);
void spike_buffer_drop_before(struct spike_buffer *buffer, uint64_t step);

/* Drops the oldest steps, but never the newest. */
void spike_buffer_fit(struct spike_buffer *buffer, uint64_t bytes);

/* Shares the steps from `first`, which is from the head to the tail, with the arena: at least one if there is
 * one, and then as many as fit. Gives the marks before and after them. */
void spike_buffer_read(const struct spike_buffer *buffer, uint64_t first, uint64_t max_bytes,
                       struct arena *arena, struct spike_ropes *spikes, struct mark *begin, struct mark *end);

#endif
