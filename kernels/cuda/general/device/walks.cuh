// The ways in which a block finds the elements of a stage over edges, or of a serial stage. Each calls
// body(element), and keeps whatever order the stage needs.
#pragma once

#include "kernels/cuda/general/device/exchange.cuh"

// The block's slots that a population has.
struct Slots {
    uint32_t first, end;

    __device__ __forceinline__ explicit Slots(const sk_gpu_population &owners)
        : first(from_tile(owners.first_tile)),
          end(from_tile(owners.first_tile + (owners.count + SK_GPU_TILE - 1) / SK_GPU_TILE)) {}

    INLINE uint32_t from_tile(uint32_t tile) {
        return (tile + gridDim.x - 1 - blockIdx.x) / gridDim.x * SK_GPU_TILE;
    }
};

INLINE uint32_t position_in(const sk_gpu_population &owners, uint32_t slot) {
    return (tile_number(slot / SK_GPU_TILE) - owners.first_tile) * SK_GPU_TILE + slot % SK_GPU_TILE;
}

INLINE uint32_t history_from(const Context &c, uint64_t sender, uint32_t age) {
    uint32_t clock = c.clock(c.now) - age;
    return *sk_gpu_history_word(&c.args.shape, &c.args.history, sender, clock) << (31 - clock % 32);
}

INLINE bool has_sent(const Context &c, uint64_t sender, uint32_t age) {
    return history_from(c, sender, age) >> 31;
}

// Whether the owner in this slot sent the event at any age that an edge has.
INLINE bool may_be_due(const Context &c, const sk_gpu_action &action, uint64_t sender) {
    uint32_t clock = c.clock(c.now);
    for (uint32_t age = action.ages.least; age <= action.ages.most; age += (clock - age) % 32 + 1)
        if (history_from(c, sender, age) >> (31 - min(action.ages.most - age, 31U)))
            return true;
    return false;
}

INLINE uint64_t own_sender(const Context &c, const sk_gpu_action &action, uint32_t slot) {
    return blockIdx.x * c.args.shape.senders + action.source.channel * c.args.shape.slots + slot;
}

template <bool Triggered> INLINE bool has_work(const Context &c, const sk_gpu_action &action, uint32_t slot) {
    return position_in(action.owners, slot) < action.owners.count &&
           (!Triggered || may_be_due(c, action, own_sender(c, action, slot)));
}

// One owner's edges, or every `stride`-th of them.
template <bool Triggered, typename Body>
INLINE void walk_edges_of(const Context &c, const sk_gpu_action &action, uint32_t slot, uint32_t first,
                          uint32_t stride, Body body) {
    const uint32_t *starts = action.starts + position_in(action.owners, slot), *edges = action.edges;
    bool all_due = !Triggered || action.ages.least == action.ages.most;
#pragma unroll 1
    for (uint32_t k = __ldg(starts) + first, end = __ldg(starts + 1); k < end; k += stride) {
        uint32_t edge = __ldg(edges + k);
        if (all_due || has_sent(c, own_sender(c, action, slot), sk_gpu_age_of(&action.ages, edge)))
            body(edge);
    }
}

// All edges, or those that their owner's own event triggers. A thread takes each owner's in order.
template <bool Triggered, typename Body>
INLINE void walk_in_order(Context &c, const sk_gpu_action &action, Body body) {
    Slots slots(action.owners);
#pragma unroll 1
    for (uint32_t slot = slots.first + threadIdx.x; slot < slots.end; slot += blockDim.x)
        if (has_work<Triggered>(c, action, slot))
            walk_edges_of<Triggered>(c, action, slot, 0, 1, body);
}

// The same where order does not matter, so that the whole block can share one owner's edges.
template <bool Triggered, typename Body>
INLINE void walk_at_once(Context &c, const sk_gpu_action &action, Body body) {
    Slots slots(action.owners);
#pragma unroll 1
    for (uint32_t first = slots.first; first < slots.end; first += blockDim.x) {
        bool listed = first + threadIdx.x < slots.end && has_work<Triggered>(c, action, first + threadIdx.x);
        if (listed)
            shared().list[atomicAdd(&shared().listed, 1U)] = first + threadIdx.x;
        uint32_t count = __syncthreads_count(listed);
        if (!count)
            continue;
        if (threadIdx.x == 0)
            shared().listed = 0;
        uint32_t shift = lanes_for(count, 3), groups = blockDim.x >> shift;
#pragma unroll 1
        for (uint32_t k = threadIdx.x >> shift; k < count && threadIdx.x < groups << shift; k += groups)
            walk_edges_of<Triggered>(c, action, shared().list[k], threadIdx.x & ((1U << shift) - 1),
                                     1U << shift, body);
        __syncthreads();
    }
}

// Edges that the other end's event triggers have been marked. Bit b of the owner's cell says that one of its
// words b, b + 32 and so on has a mark.
template <typename Body> INLINE void walk_marked(Context &c, const sk_gpu_action &action, Body body) {
    const sk_gpu_delivery &delivery = c.args.delivery;
    Slots slots(action.owners);
#pragma unroll 1
    for (uint32_t slot = slots.first + threadIdx.x; slot < slots.end; slot += blockDim.x) {
        uint32_t *cell = c.cell(c.now.row, action.column + slot), summary = *cell;
        if (!summary)
            continue;
        *cell = 0;
        uint32_t position = position_in(action.owners, slot), first = __ldg(action.starts + position);
        uint32_t words = (__ldg(action.starts + position + 1) - first + 31) / 32;
        uint32_t *marks = delivery.marks + (uint64_t)c.now.row * delivery.mark_words +
                          (action.first_mark_word + sk_gpu_first_mark_word(action.starts, position));
        // One flat loop, so that the threads of a warp run their n-th edges together.
        uint32_t left = summary, group = 0, word = 0, bits = 0;
        while (true) {
            while (!bits) {
                group += left ? 0 : 32;
                left = left ? left : summary;
                word = group + __ffs(left) - 1;
                left &= left - 1;
                if (word >= words)
                    break;
                if ((bits = marks[word]))
                    marks[word] = 0;
            }
            if (!bits)
                break;
            body(__ldg(action.edges + (first + word * 32 + __ffs(bits) - 1)));
            bits &= bits - 1;
        }
    }
}

INLINE bool is_due(const Context &c, const sk_gpu_action &action, uint32_t element) {
    if (action.senders)
        return has_sent(c, sk_gpu_sender_of(&c.args.shape, action.source, __ldg(action.senders + element)),
                        sk_gpu_age_of(&action.ages, element));
    return !action.had || action.had[element];
}

// Block 0 finds what is due, and its first thread runs it.
template <typename Body> INLINE void walk_serially(Context &c, const sk_gpu_action &action, Body body) {
#pragma unroll 1
    for (uint32_t first = 0; blockIdx.x == 0 && first < action.count; first += blockDim.x) {
        bool due = first + threadIdx.x < action.count && is_due(c, action, first + threadIdx.x);
        shared().list[threadIdx.x] = due;
        uint32_t left = __syncthreads_count(due);
#pragma unroll 1
        for (uint32_t k = 0; threadIdx.x == 0 && left; k++)
            if (shared().list[k]) {
                body(first + k);
                left--;
            }
        __syncthreads();
    }
}
