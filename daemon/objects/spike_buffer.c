#include "daemon/objects/spike_buffer.h"

#include <stdlib.h>
#include <sys/param.h>

enum { PIECE_OVERHEAD = 256, FREE_PIECES = 4096 };

struct piece {
    struct link link;
    struct arena *arena;
    struct spike_block block;
};

void spike_buffer_init(struct spike_buffer *buffer, uint64_t step) {
    *buffer = (struct spike_buffer){.head = {step, 0}, .tail = {step, 0}};
    list_init(&buffer->pieces);
}

/* Many small pieces cost memory of their own, which counts too. */
uint64_t spike_buffer_bytes(const struct spike_buffer *buffer) {
    uint64_t values = buffer->tail.step - buffer->head.step + buffer->tail.spikes - buffer->head.spikes;
    return values * sizeof(uint32_t) + (MAX(buffer->piece_count, FREE_PIECES) - FREE_PIECES) * PIECE_OVERHEAD;
}

static void mark_advance(struct mark *mark, const struct spike_block *block) {
    mark->step += block->steps;
    mark->spikes += block->count;
}

/* The longest start of a block that has at most so many steps and values. */
static struct spike_block block_start(struct spike_block block, uint64_t steps, uint64_t values) {
    if (block.steps <= steps && block.steps + block.count <= values)
        return block;
    size_t kept = 0, count = 0;
    while (kept < MIN(steps, block.steps) && kept + 1 + count + block.per_step[kept] <= values)
        count += block.per_step[kept++];
    block.steps = kept;
    block.count = count;
    return block;
}

/* Takes the steps before `step` off the block, which begins at the mark, and moves the mark past them. */
static void block_skip(struct spike_block *block, struct mark *mark, uint64_t step) {
    struct spike_block gone = block_start(*block, step - mark->step, UINT64_MAX);
    mark_advance(mark, &gone);
    *block = (struct spike_block){mark->step, block->steps - gone.steps, block->count - gone.count,
                                  block->per_step + gone.steps, block->neurons + gone.count};
}

void spike_buffer_add(struct spike_buffer *buffer, struct arena *arena, struct spike_block block) {
    if (block.first_step > buffer->tail.step) {
        spike_buffer_drop_before(buffer, buffer->tail.step);
        buffer->head.step = buffer->tail.step = block.first_step;
    }
    struct piece *piece = new_record(sizeof *piece);
    *piece = (struct piece){.arena = arena, .block = block};
    list_append(&buffer->pieces, &piece->link);
    buffer->piece_count++;
    mark_advance(&buffer->tail, &block);
}

static struct piece *piece_at(const struct link *link) {
    return CONTAINER_OF(link, struct piece, link);
}

void spike_buffer_drop_before(struct spike_buffer *buffer, uint64_t step) {
    while (buffer->head.step < step) {
        struct piece *piece = piece_at(buffer->pieces.next);
        block_skip(&piece->block, &buffer->head, step);
        if (!piece->block.steps) {
            link_remove(&piece->link);
            buffer->piece_count--;
            arena_release(piece->arena);
            free(piece);
        }
    }
}

void spike_buffer_fit(struct spike_buffer *buffer, uint64_t bytes) {
    while (spike_buffer_bytes(buffer) > bytes && buffer->head.step + 1 < buffer->tail.step) {
        uint64_t excess = (spike_buffer_bytes(buffer) - bytes) / sizeof(uint32_t);
        uint64_t steps = block_start(piece_at(buffer->pieces.next)->block, UINT64_MAX, excess).steps;
        spike_buffer_drop_before(buffer, MIN(buffer->head.step + MAX(steps, 1), buffer->tail.step - 1));
    }
}

void spike_buffer_read(const struct spike_buffer *buffer, uint64_t first, uint64_t max_bytes,
                       struct arena *arena, struct spike_ropes *spikes, struct mark *begin,
                       struct mark *end) {
    uint64_t values = max_bytes / sizeof(uint32_t);
    size_t pieces = 0;
    *begin = *end = buffer->head;
    LIST_EACH (at, &buffer->pieces) {
        struct spike_block rest = piece_at(at)->block;
        if (!pieces) {
            block_skip(&rest, begin, first);
            *end = *begin;
            if (!rest.steps)
                continue;
            values = MAX(values, 1 + (uint64_t)rest.per_step[0]);
        }
        struct spike_block taken = block_start(rest, UINT64_MAX, values);
        arena_keep(arena, piece_at(at)->arena);
        spike_ropes_append(arena, spikes, &taken);
        mark_advance(end, &taken);
        values -= taken.steps + taken.count;
        if (taken.steps < rest.steps || ++pieces == LOOP_ENTRIES)
            break;
    }
}
