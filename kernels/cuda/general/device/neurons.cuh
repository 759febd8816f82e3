// What a population's routine calls. One thread runs it for one neuron.
#pragma once

#include "kernels/cuda/general/device/exchange.cuh"
#include "kernels/cuda/general/device/watching.cuh"

struct Neuron {
    uint32_t position = SK_NONE; // stays so in a slot without a neuron
    uint32_t slot, probe, next_timed;
    bool silenced;
    bool quiet; // it has no probe and no input, and its ring is plain, so it may take a shorter loop
};

INLINE uint32_t index_of(const Neuron &n) {
    return neuron_at(own_warp().population, n.position);
}

INLINE bool fills_warp(const Neuron &n) {
    return (n.position | (SK_GPU_TILE - 1)) < own_warp().population.count;
}

INLINE sk_general_row inputs_of(const Context &c, const Neuron &n) {
    return sk_general_row_of(&c.args.run.inputs, index_of(n));
}

// The whole warp calls it. `fill` computes what the neurons of a new population have in common.
template <typename Fill> INLINE Neuron find_neuron(const Context &c, uint32_t own_tile, Fill fill) {
    const sk_gpu_args &args = c.args;
    sk_gpu_population &population = own_warp().population;
    uint32_t tile = tile_number(own_tile), lane = threadIdx.x % SK_GPU_TILE;
    if ((uint64_t)(tile - population.first_tile) * SK_GPU_TILE >= population.count) {
        __syncwarp();
        if (lane == 0) {
            population = args.populations[__ldg(args.tile_populations + tile)];
            fill();
        }
        __syncwarp();
    }
    uint32_t position = (tile - population.first_tile) * SK_GPU_TILE + lane;
    if (position >= population.count)
        return {};
    uint32_t index = neuron_at(population, position);
    return {position,
            own_tile * SK_GPU_TILE + lane,
            args.probe_kinds >> SK_GPU_PROBE_HELD & 1 ? find_held_probe(args, index) : SK_NONE,
            args.has_timed_events ? 0 : SK_NONE,
            sk_general_row_of(&args.run.inputs, index).silenced != 0,
            false};
}

INLINE bool is_quiet(const Context &c, const Neuron &n, bool draws_nothing) {
    return for_all_here(draws_nothing && (n.probe & n.next_timed) == SK_NONE && is_plain(c.args));
}

INLINE double timed_input(const Context &c, Neuron &n, Moment at) {
    if (!RARELY(at.offset >= n.next_timed))
        return 0;
    Timed found = find_timed(c.args, index_of(n), at.offset);
    n.next_timed = found.next;
    return found.sum;
}

// Empties the neuron's cell of a sum for this step.
template <bool Quiet>
INLINE double take_total(const Context &c, Moment at, const Neuron &n, uint32_t column) {
    if (Quiet) {
        uint32_t &cell =
            reinterpret_cast<uint32_t *>(&shared() + 1)[at.row * c.args.delivery.width + column + n.slot];
        int32_t total = cell;
        cell = 0;
        return total;
    }
    uint32_t *cell = c.cell(0, n.slot) + (at.row * c.args.delivery.width + (column & ~SK_GPU_WIDE_COLUMN)),
             low = *cell;
    double total = (int32_t)low;
    if (low)
        *cell = 0;
    if (RARELY(column & SK_GPU_WIDE_COLUMN)) {
        total = (double)(int64_t)((uint64_t)cell[c.args.shape.slots] << 32 | low);
        cell[c.args.shape.slots] = 0;
    }
    return total;
}

INLINE void record_spike(Context &c, const Neuron &n, uint32_t offset) {
    const sk_cuda_run &run = c.args.run;
    uint32_t index = index_of(n);
    c.spikes++;
    if (run.counts)
        atomicAdd(run.counts + index, 1ULL);
    if (run.raster)
        atomicOr(run.raster + (offset * run.raster_words + index / 32), 1U << index % 32);
    if (run.per_step)
        atomicAdd(run.per_step + offset, 1U);
}

// After each span, for each event, which is assigned in phase `Phase`. Bit k of `steps` says that the neuron
// had it in the span's k-th step. Only an event that edges wait for has a channel.
template <bool Spike, uint32_t Channel, bool Sent, uint32_t Phase, uint32_t Phases>
INLINE void emit(Context &c, const Neuron &n, Span span, uint32_t steps) {
    const uint32_t sender = Channel * c.args.shape.slots + n.slot, clock = c.clock(span.at);
    auto history_at = [&](uint32_t k) {
        return sk_gpu_history_word(&c.args.shape, &c.args.history, blockIdx.x * c.args.shape.senders + sender,
                                   clock + k);
    };
    uint32_t first = span.phase > Phase, new_word = first + (0 - (clock + first)) % 32;
    if (Channel != SK_NONE && RARELY(new_word * Phases + Phase < span.phase + span.length))
        *history_at(new_word) = 0;
#pragma unroll 1
    for (; RARELY(steps); steps &= steps - 1) {
        uint32_t k = __ffs(steps) - 1;
        if (Sent && !n.silenced)
            send(c, sender, clock + k);
        if (Channel != SK_NONE && !n.silenced)
            atomicOr(history_at(k), 1U << (clock + k) % 32);
        if (Spike)
            record_spike(c, n, span.at.offset + k);
    }
}
