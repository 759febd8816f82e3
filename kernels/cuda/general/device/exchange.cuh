// The exchange of events between blocks, and their delivery. Each block writes one word into every block's
// inbox, and waits for a word from each. Entries that do not fit the word spill into a list. Every word of
// either kind carries its round's number, so none needs a fence.
#pragma once

#include "kernels/cuda/general/device/context.cuh"
#include "kernels/cuda/general/ring.cuh"

constexpr uint64_t LOOK_EVERY_CYCLES = 200000; // at the interrupt, which is in host memory
constexpr uint32_t MOST_PREFETCHED = 1 << 14;  // records of one sender

INLINE uint64_t *spills_of(const Context &c, uint64_t round, uint32_t block) {
    return c.args.exchange.spills + ((uint32_t)(round % 2) * gridDim.x + block) * c.args.exchange.spill_room;
}

INLINE uint64_t *inbox_of(const Context &c, uint64_t round, uint32_t reader) {
    return c.args.exchange.inboxes + ((uint32_t)(round % 2) * gridDim.x + reader) * gridDim.x;
}

INLINE const uint32_t *segments_of(const Context &c, uint32_t block, uint32_t entry) {
    uint32_t sender = entry & ((1U << c.args.exchange.sender_bits) - 1);
    return c.args.delivery.starts + (uint64_t)(block * c.args.shape.senders + sender) * gridDim.x;
}

INLINE void send(const Context &c, uint32_t sender, uint32_t clock) {
    const sk_gpu_exchange &exchange = c.args.exchange;
    if (!c.args.delivery.starts)
        return;
    uint32_t entry = (clock - shared().exchanged.clock) << exchange.sender_bits | sender;
    uint32_t k = atomicInc(&shared().sent, UINT32_MAX); // an add would first look for other threads to join
    if (k < SK_GPU_OUTBOX)
        shared().outbox[k] = entry;
    if (k < exchange.direct)
        return;
    uint64_t round = shared().exchanged.round;
    publish(spills_of(c, round, blockIdx.x) + (k - exchange.direct), round << exchange.entry_bits | entry);
}

// The block that this thread swaps words with, if there is one. The last warps are the likeliest to have no
// neurons, and so nothing else to do meanwhile.
INLINE uint32_t partner() {
    return blockDim.x - 1 - threadIdx.x;
}

INLINE void prefetch_rows(const Context &c, uint32_t sent) {
    uint32_t k = partner();
    if (k >= sent || k >= 32 || gridDim.x == 1)
        return;
    const uint32_t *segments = segments_of(c, blockIdx.x, shared().outbox[k]);
    prefetch(segments, gridDim.x * sizeof *segments);
    uint32_t begin = __ldg(segments), count = __ldg(segments + gridDim.x) - begin;
    if (count)
        prefetch(c.args.delivery.records + begin, sk_min(count, MOST_PREFETCHED) * sizeof(sk_gpu_record));
}

INLINE void note_spill(uint32_t block, uint32_t count) {
    shared().spilled[atomicAdd(&shared().spilling, 1U)] = {block, count};
    atomicMax(&shared().most_spilled, count);
}

// From the top, a word has two bits of the round's number, a request to stop, the entries and their count.
INLINE void write_word(const Context &c, uint64_t round, uint32_t sent) {
    const uint32_t bits = c.args.exchange.entry_bits, direct = c.args.exchange.direct;
    uint64_t word = round / 2 << 62 | (uint64_t)shared().wants_stop << 61 | sent;
#pragma unroll
    for (uint32_t k = 0; k < SK_GPU_MOST_INLINE; k++)
        if (k < sent && k < direct)
            word |= (uint64_t)shared().outbox[k] << ((k + 1) * bits + 1);
    publish(inbox_of(c, round, partner()) + blockIdx.x, word);
}

INLINE void read_word(const Context &c, uint64_t round) {
    const uint32_t bits = c.args.exchange.entry_bits, direct = c.args.exchange.direct;
    uint64_t word;
    do
        word = poll(inbox_of(c, round, blockIdx.x) + partner());
    while (word >> 62 != round / 2 % 4);
    if (word >> 61 & 1)
        atomicOr(&shared().stops, 1U);
    uint32_t count = (uint32_t)word & ((2U << bits) - 1), inside = min(count, direct);
    if (!count)
        return;
    sk_gpu_letter *queue = shared().queue + atomicAdd(&shared().queued, inside);
#pragma unroll
    for (uint32_t k = 0; k < SK_GPU_MOST_INLINE; k++)
        if (k < inside) {
            uint32_t entry = (uint32_t)(word >> ((k + 1) * bits + 1)) & ((1U << bits) - 1);
            queue[k] = {partner(), entry};
        }
    if (count > inside)
        note_spill(partner(), count - inside);
}

// After the queue come the spills, as if each block that has any had as many as the most. The gaps are
// SK_NONE.
INLINE sk_gpu_letter letter_at(const Context &c, uint64_t round, uint32_t k, uint32_t queued) {
    if (k < queued)
        return gridDim.x == 1 ? sk_gpu_letter{0, shared().outbox[k]} : shared().queue[k];
    uint32_t spilling = shared().spilling, place = (k - queued) / spilling;
    sk_gpu_letter spill = shared().spilled[(k - queued) % spilling];
    if (place >= spill.entry)
        return {SK_NONE, 0};
    uint64_t entry;
    do
        entry = poll(spills_of(c, round, spill.block) + place) ^ round << c.args.exchange.entry_bits;
    while (entry >> c.args.exchange.entry_bits);
    return {spill.block, (uint32_t)entry};
}

// Several records are loaded before the first is used, since the time goes in waiting for them.
template <uint32_t AtOnce, typename Apply>
INLINE void walk_segment(const sk_gpu_record *records, const uint32_t *extras, uint32_t first, uint32_t end,
                         uint32_t stride, Apply apply) {
#pragma unroll 1
    for (; first < end; first += AtOnce * stride) {
        sk_gpu_record loaded[AtOnce];
        uint32_t extra[AtOnce];
#pragma unroll
        for (uint32_t k = 0; k < AtOnce; k++) {
            bool wanted = first + k * stride < end;
            loaded[k] = wanted ? load_record(records + (first + k * stride)) : sk_gpu_record{0, 0};
            extra[k] = wanted && extras ? __ldg(extras + (first + k * stride)) : 0;
        }
#pragma unroll
        for (uint32_t k = 0; k < AtOnce; k++)
            apply(first + k * stride < end, loaded[k], extra[k]);
    }
}

// As many threads share each of `count` jobs as can be spared, as a power of two.
INLINE uint32_t lanes_for(uint32_t count, uint32_t least) {
    int spare = __clz(count - 1) - __clz(blockDim.x) - 1;
    spare += spare >= 0 && (uint64_t)count << (spare + 1) <= blockDim.x;
    return max(spare, (int)least);
}

INLINE void deliver(const Context &c, sk_gpu_progress before) {
    const sk_gpu_delivery &delivery = c.args.delivery;
    uint32_t queued = shared().queued, count = queued + shared().spilling * shared().most_spilled;
    if (!count)
        return;
    uint32_t shift = lanes_for(count, delivery.least_lanes), groups = blockDim.x >> shift;
    uint32_t lanes = 1U << shift, lane = threadIdx.x & (lanes - 1);
#pragma unroll 1
    for (uint32_t k = threadIdx.x >> shift; k < count && threadIdx.x < groups << shift; k += groups) {
        sk_gpu_letter letter = letter_at(c, before.round, k, queued);
        if (letter.block == SK_NONE)
            continue;
        const uint32_t *segment = segments_of(c, letter.block, letter.entry) + blockIdx.x;
        uint32_t first = __ldg(segment) + lane, end = __ldg(segment + 1);
        uint32_t row = before.row + (letter.entry >> c.args.exchange.sender_bits);
        row -= row >= delivery.rows ? delivery.rows : 0;
        if (is_plain(c.args)) // a narrow record's place is in bytes
            walk_segment<8>(delivery.records, nullptr, first, end, lanes,
                            [&](bool wanted, sk_gpu_record record, uint32_t) {
                                uint32_t place = record.place + 4 * row * delivery.width;
                                add_to_ring_if(wanted, min(place, place - 4 * delivery.rows * delivery.width),
                                               record.value);
                            });
        else
            walk_segment<4>(delivery.records, delivery.extras, first, end, lanes,
                            [&](bool wanted, sk_gpu_record record, uint32_t extra) {
                                if (wanted)
                                    apply_record(c.args.shape, delivery, c.ring(), row, record, extra);
                            });
    }
}

// Whether it is time to look at the interrupt. If the block is preempted and resumes on another SM, the slice
// may end early.
INLINE bool keep_time(const Context &c) {
    uint64_t elapsed = clock64() - shared().started;
    if (c.args.run.budget_cycles && elapsed >= c.args.run.budget_cycles)
        atomicOr(&shared().wants_stop, 1U);
    bool looks = shared().next_look - elapsed > LOOK_EVERY_CYCLES;
    if (looks)
        shared().next_look = elapsed + LOOK_EVERY_CYCLES;
    return looks;
}

// Puts all that was sent since the last into the rings. Returns, alike in every block, whether to stop.
template <bool Sends, typename Work> INLINE bool exchange(Context &c, Work meanwhile) {
    bool looks = blockIdx.x == 0 && threadIdx.x == blockDim.x - 1 && keep_time(c);
    const sk_gpu_progress before = shared().exchanged;
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1)
        shared().exchanged = {before.round + 1, c.clock(c.now), c.now.row};
    mark(c, SK_PHASE_UPDATE);
    uint32_t interrupted = looks ? *(const volatile uint32_t *)c.args.run.interrupt : 0;
    uint32_t sent = Sends ? shared().sent : 0;
    if (gridDim.x > 1 && partner() < gridDim.x) {
        write_word(c, before.round, sent);
    } else if (gridDim.x == 1 && threadIdx.x == 0) {
        shared().stops = shared().wants_stop;
        shared().queued = min(sent, SK_GPU_OUTBOX);
        if (sent > SK_GPU_OUTBOX)
            note_spill(0, sent - SK_GPU_OUTBOX);
    }
    prefetch_rows(c, sent);
    meanwhile();
    if (gridDim.x > 1 && partner() < gridDim.x)
        read_word(c, before.round);
    __syncthreads();
    mark(c, SK_PHASE_BARRIER);
    bool stops = shared().stops;
    if (Sends) {
        if (threadIdx.x == 0)
            shared().sent = 0;
        deliver(c, before);
        __syncthreads();
        mark(c, SK_PHASE_DELIVER);
        if (threadIdx.x == 0)
            shared().queued = shared().spilling = shared().most_spilled = 0;
    }
    if (interrupted)
        atomicOr(&shared().wants_stop, 1U);
    return stops;
}
