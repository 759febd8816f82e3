// One block's work on one tile in one tick. Bits are only ever ORed and counts added, so no schedule can
// change the result.
#pragma once

#include "kernels/cuda/barrier.cuh"
#include "kernels/cuda/row_queue.cuh"
#include "kernels/cuda/run.cuh"
#include "kernels/cuda/tick/fold.cuh"
#include "kernels/cuda/tick/kicks.cuh"

// So few that they are kept for delivery with the next tile's, and one wait for memory serves both.
constexpr uint32_t FEW_ROWS = 48;

template <sk_tick_schedule Schedule> struct TickShared {
    alignas(16) sk_rank_word words[SK_TICK_CHUNK_WORDS(Schedule) + 1]; // of the chunk of bits in hand
    uint32_t warp_totals[32];
    uint32_t kicks[SK_TICK_TILE_NEURONS(Schedule)];
    KickList<Schedule != SK_TICK_TILED ? 1 : 1024> kick_list;
    uint32_t values_at[SK_MAX_INPUTS];
    RowQueue<SK_TICK_TILE_NEURONS(Schedule) + (Schedule != SK_TICK_TILED ? 0 : FEW_ROWS)> queue;
    uint32_t first_tile, end_tile; // the block's own
    NeuronRange own;
    uint32_t fired;
    Barrier::Shared barrier;
    double addends[FOLD_AHEAD]; // and addend_room more
};

// A thread's neuron, in registers.
struct Cell {
    float membrane, baseline;
    uint32_t wait, input_row;
    uint32_t in_begin, in_end; // counted from the tile's first position
    uint32_t out_begin, out_end;
};

template <sk_tick_schedule Schedule> struct TileWork {
    static constexpr bool PINNED = Schedule != SK_TICK_TILED;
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

    // A tiled graph's edges are read too seldom to be worth the room that its state needs in L2.
    template <typename Value> __device__ __forceinline__ static Value load_edge(const Value *from) {
        return PINNED ? __ldg(from) : __ldcs(from);
    }

    __device__ NeuronRange range() const {
        return {tile.first_neuron, tile.neurons};
    }

    // Past the tile's end a thread loads its last neuron, since a branch would keep the cells' loads from
    // overlapping.
    __device__ uint32_t neuron_to_load(uint32_t cell) const {
        return tile.first_neuron + min(cell * THREADS + threadIdx.x, tile.neurons - 1);
    }

    __device__ __forceinline__ void load_for_receiving() {
        sk_rank_word inputs[CELLS];
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++) {
            uint32_t neuron = neuron_to_load(k);
            cells[k].membrane = args.membrane[neuron];
            cells[k].in_begin = args.in_ends[neuron - (neuron > tile.first_neuron)];
            cells[k].in_end = args.in_ends[neuron];
            inputs[k] = args.run.inputs.index[neuron / 32];
        }
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++) {
            uint32_t local = k * THREADS + threadIdx.x, neuron = tile.first_neuron + local;
            bool present = local < tile.neurons; // one that is not has no inputs of any kind
            cells[k].in_begin = present && local > 0 ? cells[k].in_begin : 0;
            cells[k].in_end = present ? cells[k].in_end : 0;
            cells[k].input_row = present ? sk_row_in_word(inputs[k], neuron) : SK_NO_ROW;
        }
    }

    // A tiled block has no registers for these until it has received.
    __device__ __forceinline__ void load_for_sweeping() {
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++) {
            uint32_t neuron = neuron_to_load(k);
            cells[k].baseline = args.baseline[neuron];
            cells[k].out_begin = args.rows.indptr[neuron];
            cells[k].out_end = args.rows.indptr[neuron + 1];
            cells[k].wait = args.wait[neuron];
        }
    }

    __device__ __forceinline__ void store(bool has_swept) {
        each_cell([&](const Cell &cell, uint32_t neuron) {
            args.membrane[neuron] = cell.membrane;
            if (has_swept)
                args.wait[neuron] = cell.wait;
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
        if (args.has_gain)
            warm_cache(args.has_gain + tile.first_word, tile.words * sizeof(sk_rank_word), shared.fired);
    }

    __device__ __forceinline__ double addend_of(uint2 claim) const {
        uint32_t position = claim.x + __ffs(claim.y) - 1;
        int16_t weight = load_edge(&args.weights[position]);
        float gain = 1;
        if (args.has_gain) {
            uint2 loaded = load_edge(reinterpret_cast<const uint2 *>(&args.has_gain[position / 32]));
            if (sk_rank_word word = {loaded.x, loaded.y}; sk_rank_has(word, position))
                gain = args.gains[args.gain_places[sk_rank_of(word, position)]];
        }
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
            if (__any_sync(WHOLE_WARP, at[k] + LONG_RUN <= end[k]) && !any_tiny && at[k] < end[k]) {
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
            at[k] = max(rank_in_chunk(cells[k].in_begin, chunk), base) - base;
            end[k] = min(max(rank_in_chunk(cells[k].in_end, chunk), base) - base, count);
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

    __device__ __forceinline__ uint2 *bits_at(uint32_t step, uint32_t word) const {
        return reinterpret_cast<uint2 *>(args.bits + (step % 2 * args.words + tile.first_word + word));
    }

    __device__ __forceinline__ uint2 load_bits(uint32_t step, uint32_t chunk) const {
        uint32_t word = chunk + 2 * threadIdx.x;
        return word < tile.words ? load_coherent(bits_at(step, word)) : uint2{};
    }

    // Takes the spikes of `step`, beginning with the bits of their first chunk, and clears them. Synchronises
    // at least once.
    __device__ __forceinline__ void receive(uint32_t step, uint2 bits) {
        uint32_t chunk = 0;
        do {
            uint32_t word = chunk + 2 * threadIdx.x;
            if (chunk > 0) {
                bits = load_bits(step, chunk);
                __syncthreads();
            }
            if (bits.x | bits.y)
                *bits_at(step, word) = {};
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
                sample(args.run, probe, step, traced_value(cell, neuron));
        });
    }

    // A tiled block has only the membrane in registers at this point.
    __device__ __forceinline__ double traced_value(const Cell &cell, uint32_t neuron) const {
        if (args.run.traced == SK_TICK_MEMBRANE)
            return cell.membrane;
        if (args.run.traced == SK_TICK_BASELINE)
            return args.baseline[neuron];
        return PINNED ? cell.wait : args.wait[neuron];
    }

    __device__ __forceinline__ void stimulate(Cell &cell, uint32_t local, uint32_t kicks, uint32_t step) {
        if (kicks)
            shared.kicks[local] = 0;
#pragma unroll 1
        for (; kicks > 0; kicks--)
            cell.membrane = sk_tick_add(cell.membrane, args.model.noise.kick);
        if (cell.input_row == SK_NO_ROW)
            return;
        const sk_inputs &inputs = args.run.inputs;
        uint64_t now = args.run.first_step + step;
        auto add = [&](uint64_t, double amount) { cell.membrane = sk_tick_add(cell.membrane, amount); };
        if (inputs.table_count == 1) {
            cell.membrane =
                sk_tick_drive(&inputs.first_table, shared.values_at, cell.input_row, cell.membrane);
            visit_events(inputs.first_table, cell.input_row, now, now + 1, add);
            return;
        }
        uint32_t neuron = tile.first_neuron + local;
#pragma unroll 1
        for (const sk_input_table *table = inputs.tables; table < inputs.tables + inputs.table_count; table++)
            if (uint32_t row = sk_row_of(table->index, neuron); row != SK_NO_ROW)
                cell.membrane = sk_tick_drive(table, shared.values_at, row, cell.membrane);
        visit_events(inputs, neuron, now, now + 1, add);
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
        if (threadIdx.x - place_in_warp() >= tile.neurons)
            return;
        auto local = [](uint32_t k) { return k * THREADS + threadIdx.x; };
        uint32_t kicks[CELLS];
        bool fires[CELLS];
        if (!PINNED)
            load_for_sweeping();
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++)
            kicks[k] = shared.kicks[local(k)];
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++)
            if (kicks[k] || cells[k].input_row != SK_NO_ROW)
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
            if (uint32_t word = __ballot_sync(WHOLE_WARP, fires[k]);
                place_in_warp() == 0 && local(k) < tile.neurons)
                run.raster[step * run.raster_words + (tile.first_neuron + local(k)) / 32] = word;
    }

    __device__ __forceinline__ void deliver(uint32_t step) {
        uint32_t *bits = args.bits + step % 2 * args.words;
        shared.queue.visit(
            args.rows, [&](uint32_t edge) { return load_edge(&args.positions[edge]); },
            [&](uint32_t) {
                return [&](uint32_t position) { post_or(&bits[position / 32], 1U << position % 32); };
            });
    }
};
