// One block's work on one tile in one tick. Bits are only ever ORed and counts added, so no schedule can
// change the result.
#pragma once

#include "kernels/cuda/barrier.cuh"
#include "kernels/cuda/row_queue.cuh"
#include "kernels/cuda/run.cuh"
#include "kernels/cuda/tick/fold.cuh"
#include "kernels/cuda/tick/kernel.h"

template <sk_tick_schedule Schedule> struct TickShared {
    alignas(16) sk_rank_word words[SK_TICK_CHUNK_WORDS(Schedule) + 1]; // of the chunk of bits in hand
    uint32_t warp_totals[32];
    uint32_t kicks[Schedule == SK_TICK_PINNED ? SK_TICK_TILE_NEURONS(Schedule) : 1];
    uint32_t values_at[SK_MAX_INPUTS];
    RowQueue<SK_TICK_TILE_NEURONS(Schedule)> queue;
    uint32_t fired;
    Barrier::Shared barrier;
    double addends[FOLD_AHEAD]; // and addend_room more
};

// A thread's neuron, in registers.
struct Cell {
    float membrane, baseline;
    uint32_t wait, input_row;
    uint32_t kicks; // tiled only
    sk_tick_span in;
    uint32_t out_begin, out_end;
};

// Calls hit(neuron) for the kicks of a step that fall to one of `threads` threads.
template <typename Hit>
__device__ __forceinline__ void draw_kicks(const sk_tick_args &args, uint32_t step, uint32_t thread,
                                           uint32_t threads, Hit hit) {
    uint32_t kicks = args.model.noise.kicks;
    for (uint32_t first = 4 * thread; first < kicks; first += 4 * threads) {
        sk_philox_block block =
            sk_philox(args.run.seed, SK_STREAM_NOISE, args.run.first_step + step, first / 4);
#pragma unroll
        for (uint32_t k = 0; k < 4; k++)
            if (first + k < kicks)
                hit(sk_below(block.word[k], args.run.neurons));
    }
}

template <sk_tick_schedule Schedule> struct TileWork {
    static constexpr bool PINNED = Schedule == SK_TICK_PINNED;
    static constexpr uint32_t THREADS = SK_TICK_THREADS(Schedule),
                              CELLS = SK_TICK_TILE_NEURONS(Schedule) / THREADS;

    const sk_tick_args &args;
    TickShared<Schedule> &shared;
    sk_tick_tile tile;
    Cell cells[CELLS];

    template <typename Visit> __device__ __forceinline__ void each_cell(Visit visit) {
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++)
            if (uint32_t local = k * THREADS + threadIdx.x; local < tile.neurons)
                visit(cells[k], tile.first_neuron + local);
    }

    __device__ __forceinline__ void load(uint32_t index, uint32_t step) {
        tile = args.tiles[index];
        for (Cell &cell : cells)
            cell = {0, 0, 0, NO_ROW}; // one past the tile's end has no inputs

        each_cell([&](Cell &cell, uint32_t neuron) {
            cell.membrane = args.membrane[neuron];
            cell.wait = args.wait[neuron];
            cell.kicks = PINNED ? 0 : __ldcg(&posted_kicks(step)[neuron]);
            cell.baseline = args.baseline[neuron];
            cell.in = args.spans[neuron];
            cell.out_begin = args.rows.indptr[neuron];
            cell.out_end = args.rows.indptr[neuron + 1];
            cell.input_row = input_row_of(args.run.inputs, neuron);
        });
    }

    __device__ __forceinline__ void store(uint32_t step) {
        each_cell([&](const Cell &cell, uint32_t neuron) {
            args.membrane[neuron] = cell.membrane;
            args.wait[neuron] = cell.wait;
            if (cell.kicks)
                posted_kicks(step)[neuron] = 0;
        });
    }

    // Brings the tile's part of the graph into L1, if it fits and will be read often enough.
    __device__ __forceinline__ void warm_up() {
        constexpr uint32_t WORTHWHILE_STEPS = 32, CACHE_ROOM = 144 << 10;
        uint32_t first_edge = args.rows.indptr[tile.first_neuron],
                 edges = args.rows.indptr[tile.first_neuron + tile.neurons] - first_edge;
        uint32_t weight_bytes = tile.words * 32 * sizeof(int16_t);
        if (args.run.steps < WORTHWHILE_STEPS || (size_t)edges * sizeof(uint32_t) + weight_bytes > CACHE_ROOM)
            return;
        warm_cache(args.positions + first_edge, edges * sizeof(uint32_t), shared.fired);
        warm_cache(args.weights + tile.first_word * 32, weight_bytes, shared.fired);
        if (args.gained)
            warm_cache(args.gained + tile.first_word, tile.words * sizeof(sk_rank_word), shared.fired);
    }

    __device__ __forceinline__ uint32_t *posted_kicks(uint32_t step) const {
        return args.kicks + step % 2 * args.run.neurons;
    }

    // A pinned block draws all the kicks and keeps its own. Its last threads do it, as they have least else
    // to do.
    __device__ __forceinline__ void keep_kicks(uint32_t step) {
        draw_kicks(args, step, THREADS - 1 - threadIdx.x, THREADS, [&](uint32_t neuron) {
            if (neuron - tile.first_neuron < tile.neurons)
                atomicAdd(&shared.kicks[neuron - tile.first_neuron], 1);
        });
    }

    // Tiled blocks share the drawing, ahead of a barrier.
    __device__ __forceinline__ void post_kicks(uint32_t step) {
        draw_kicks(args, step, (warp_id() * gridDim.x + blockIdx.x) * 32 + lane_id(), gridDim.x * THREADS,
                   [&](uint32_t neuron) { post_add(&posted_kicks(step)[neuron], 1); });
    }

    __device__ __forceinline__ double addend_of(uint2 claim) const {
        uint32_t position = claim.x + __ffs(claim.y) - 1;
        int16_t weight = __ldg(&args.weights[position]);
        float gain = 1;
        if (args.gained)
            if (sk_rank_word word = args.gained[position / 32]; sk_rank_has(word, position))
                gain = args.gains[args.gain_places[sk_rank_of(word, position)]];
        return sk_tick_addend(&args.model, gain, weight);
    }

    // How many of the chunk's bits come before a position, which is counted from the tile's first.
    __device__ __forceinline__ uint32_t rank_in_chunk(uint32_t position, uint32_t chunk) const {
        uint32_t within =
            PINNED ? position : min(position - min(position, chunk * 32), SK_TICK_CHUNK_WORDS(Schedule) * 32);
        return sk_rank_of(shared.words[within / 32], within);
    }

    // Short runs take fewer instructions the plain way, side by side.
    __device__ __forceinline__ void add_runs(uint32_t (&at)[CELLS], const uint32_t (&end)[CELLS],
                                             bool any_tiny) {
        constexpr uint32_t LONG_RUN = 6;
        const double *addends = shared.addends;
        uint32_t longest = 0;
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++) {
            if (__any_sync(ALL_LANES, at[k] + LONG_RUN <= end[k]) && !any_tiny && at[k] < end[k]) {
                cells[k].membrane = fold(args.model, cells[k].membrane, addends, at[k], end[k]);
                at[k] = end[k];
            }
            longest = max(longest, end[k] - min(at[k], end[k]));
        }
#pragma unroll 1
        for (; longest > 0; longest--) {
#pragma unroll
            for (uint32_t k = 0; k < CELLS; k++) {
                bool has_more = at[k] < end[k];
                float added =
                    sk_tick_receive(&args.model, cells[k].membrane, addends[has_more ? at[k]++ : 0]);
                cells[k].membrane = has_more ? added : cells[k].membrane;
            }
        }
    }

    // Adds the chunk's inputs from rank `base`, as many as there is room for.
    __device__ __forceinline__ void add_inputs(uint32_t chunk, uint2 bits, Scan scan, uint32_t base) {
        double *addends = shared.addends;
        uint32_t count = min(scan.total - base, args.addend_room);
        // A slot first gets its word's position and the bits from its own up, which keeps this serial loop
        // short.
        uint2 *claims = reinterpret_cast<uint2 *>(addends);
        uint32_t position = (tile.first_word + chunk + 2 * threadIdx.x) * 32;
        auto claim = [&](uint32_t &slot, uint32_t word_position, uint32_t &left) {
            if (left && slot < count)
                claims[slot] = {word_position, left};
            left &= left - 1;
            slot++;
        };
        for (uint32_t low = scan.before - base, high = low + __popc(bits.x); bits.x | bits.y;) {
#pragma unroll
            for (int k = 0; k < 2; k++) {
                claim(low, position, bits.x);
                claim(high, position + 32, bits.y);
            }
        }
        __syncthreads();
        // No branch divides a thread's first addend from its ranks, so that their loads overlap.
        bool has_slot = threadIdx.x < count;
        uint2 first = has_slot ? claims[threadIdx.x] : uint2{tile.first_word * 32, 1};
        uint32_t at[CELLS], end[CELLS];
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++) {
            at[k] = max(rank_in_chunk(cells[k].in.begin, chunk), base) - base;
            end[k] = min(max(rank_in_chunk(cells[k].in.end, chunk), base) - base, count);
        }
        double addend = addend_of(first);
        bool tiny = has_slot && is_tiny(addend);
        if (has_slot)
            addends[threadIdx.x] = addend;
#pragma unroll 1
        for (uint32_t slot = threadIdx.x + THREADS; slot < count; slot += THREADS)
            tiny |= is_tiny(addends[slot] = addend_of(claims[slot]));
        add_runs(at, end, __syncthreads_or(tiny));
    }

    // Takes the spikes of `step`, two words a thread at a time, and clears their bits. Synchronises at least
    // once.
    __device__ __forceinline__ void receive(uint32_t step) {
        uint32_t chunk = 0;
        do {
            uint32_t word = chunk + 2 * threadIdx.x;
            uint2 *mine =
                reinterpret_cast<uint2 *>(args.bits + (step % 2 * args.words + tile.first_word + word));
            uint2 bits = word < tile.words ? __ldcg(mine) : uint2{};
            if (chunk > 0)
                __syncthreads();
            if (bits.x | bits.y)
                *mine = {};
            Scan scan = block_scan(__popc(bits.x) + __popc(bits.y), shared.warp_totals);
            if (word < tile.words)
                *reinterpret_cast<uint4 *>(&shared.words[2 * threadIdx.x]) = {bits.x, scan.before, bits.y,
                                                                              scan.before + __popc(bits.x)};
            if (!PINNED && threadIdx.x == THREADS - 1)
                shared.words[SK_TICK_CHUNK_WORDS(Schedule)] = {0, scan.total};
            for (uint32_t base = 0; base < scan.total; base += args.addend_room) {
                if (base > 0)
                    __syncthreads();
                add_inputs(chunk, bits, scan, base);
            }
        } while (!PINNED && (chunk += SK_TICK_CHUNK_WORDS(Schedule)) < tile.words);
    }

    __device__ __forceinline__ void sample_probes(uint32_t step) {
        each_cell([&](const Cell &cell, uint32_t neuron) {
            if (uint32_t probe = probe_of(args.run, neuron); probe < args.run.probe_count)
                sample(args.run, probe, step, cell.membrane);
        });
    }

    __device__ __forceinline__ void stimulate(Cell &cell, uint32_t local, uint32_t kicks, uint32_t step) {
        if (PINNED && kicks)
            shared.kicks[local] = 0;
#pragma unroll 1
        for (; kicks > 0; kicks--)
            cell.membrane = sk_tick_add(cell.membrane, args.model.noise.kick);
        if (cell.input_row != NO_ROW)
            cell.membrane = sk_tick_stimulate(&args.run.inputs, shared.values_at, cell.input_row,
                                              args.run.first_step + step, cell.membrane);
    }

    __device__ __forceinline__ void fire(const Cell &cell, uint32_t neuron) {
        if (cell.out_begin < cell.out_end)
            shared.queue.push(args.rows, cell.out_begin, cell.out_end);
        if (args.run.counts)
            post_add(&args.run.counts[neuron], 1);
        if (args.run.per_step)
            atomicAdd(&shared.fired, 1);
    }

    // Each stage takes all the thread's cells, so that their instructions interleave.
    __device__ __forceinline__ void sweep(uint32_t step, uint32_t &spike_count) {
        const sk_cuda_run &run = args.run;
        if (threadIdx.x - lane_id() >= tile.neurons)
            return;
        auto local = [](uint32_t k) { return k * THREADS + threadIdx.x; };
        uint32_t kicks[CELLS];
        bool fires[CELLS];
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++)
            kicks[k] = PINNED ? shared.kicks[local(k)] : cells[k].kicks;
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++)
            if (kicks[k] || cells[k].input_row != NO_ROW)
                stimulate(cells[k], local(k), kicks[k], step);
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++) {
            fires[k] = sk_tick_sweep(&args.model, &cells[k].membrane, &cells[k].wait, cells[k].baseline) &
                       (local(k) < tile.neurons);
            spike_count += fires[k];
        }
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++)
            if (fires[k])
                fire(cells[k], tile.first_neuron + local(k));
#pragma unroll
        for (uint32_t k = 0; run.raster && k < CELLS; k++)
            if (uint32_t word = __ballot_sync(ALL_LANES, fires[k]); lane_id() == 0 && local(k) < tile.neurons)
                run.raster[step * run.raster_words + (tile.first_neuron + local(k)) / 32] = word;
    }

    __device__ __forceinline__ void deliver(uint32_t step) {
        uint32_t *bits = args.bits + step % 2 * args.words;
        shared.queue.visit(
            args.rows, [&](uint32_t edge) { return __ldg(&args.positions[edge]); },
            [&](uint32_t, uint32_t position) { post_or(&bits[position / 32], 1U << position % 32); });
    }
};
