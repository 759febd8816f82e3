// Many ticks in one launch. Bits are only ever ORed and counts added, so no schedule can change the result.
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/row_queue.cuh"
#include "kernels/cuda/tick/fold.cuh"
#include "kernels/cuda/tick/kernel.h"

namespace {

constexpr uint32_t THREADS = SK_TICK_THREADS, CELLS = SK_TICK_TILE_NEURONS / THREADS;
constexpr uint32_t MOST_ADDENDS = 6144; // more would take from the L1 cache that holds the graph
constexpr uint32_t SPARE_ADDENDS = 4;   // for fold's reading ahead

struct Shared {
    sk_rank_word words[THREADS + 1]; // of the chunk of bits in hand
    uint32_t warp_totals[32];
    uint32_t kicks[SK_TICK_TILE_NEURONS];
    uint32_t values_at[SK_MAX_INPUTS];
    RowQueue<SK_TICK_TILE_NEURONS> queue;
    uint32_t fired;
    Barrier::Shared barrier;
    double addends[SPARE_ADDENDS]; // and addend_room more
};

// A thread's neuron, in registers.
struct Cell {
    float membrane, baseline;
    uint32_t wait, input_row;
    sk_tick_span in;
    uint32_t out_begin, out_end;
};

// One block's work on one tile.
struct TileWork {
    const sk_tick_args &args;
    Shared &shared;
    sk_tick_tile tile;
    Cell cells[CELLS];

    template <typename Visit> __device__ __forceinline__ void each_cell(Visit visit) {
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++)
            if (uint32_t local = k * THREADS + threadIdx.x; local < tile.neurons)
                visit(cells[k], tile.first_neuron + local);
    }

    __device__ __forceinline__ void load(uint32_t index) {
        tile = args.tiles[index];
        each_cell([&](Cell &cell, uint32_t neuron) {
            cell = {args.membrane[neuron],       args.baseline[neuron],
                    args.wait[neuron],           input_row_of(args.run.inputs, neuron),
                    args.spans[neuron],          args.rows.indptr[neuron],
                    args.rows.indptr[neuron + 1]};
        });
    }

    __device__ __forceinline__ void store() {
        each_cell([&](const Cell &cell, uint32_t neuron) {
            args.membrane[neuron] = cell.membrane;
            args.wait[neuron] = cell.wait;
        });
    }

    // Every tile draws all the kicks and keeps its own. The last threads do it, as they seldom have bits to
    // load.
    __device__ __forceinline__ void draw_kicks(uint32_t step) {
        uint32_t kicks = args.model.noise.kicks;
        for (uint32_t first = 4 * (THREADS - 1 - threadIdx.x); first < kicks; first += 4 * THREADS) {
            sk_philox_block block =
                sk_philox(args.run.seed, SK_STREAM_NOISE, args.run.first_step + step, first / 4);
#pragma unroll
            for (uint32_t k = 0; k < 4; k++) {
                uint32_t local = sk_below(block.word[k], args.run.neurons) - tile.first_neuron;
                if (first + k < kicks && local < tile.neurons)
                    atomicAdd(&shared.kicks[local], 1);
            }
        }
    }

    __device__ __forceinline__ double addend_at(uint32_t position) const {
        int16_t weight = __ldg(&args.weights[position]);
        float gain = 1;
        if (args.gained)
            if (sk_rank_word word = args.gained[position / 32]; sk_rank_has(word, position))
                gain = args.gains[args.gain_places[sk_rank_of(word, position)]];
        return sk_tick_addend(&args.model, gain, weight);
    }

    // How many of the chunk's bits come before a position, which is counted from the tile's first.
    __device__ __forceinline__ uint32_t rank_in_chunk(uint32_t position, uint32_t chunk) const {
        uint32_t within = min(position - min(position, chunk * 32), THREADS * 32);
        return sk_rank_of(shared.words[within / 32], within);
    }

    // Adds the chunk's inputs from rank `base`, as many as there is room for.
    __device__ __forceinline__ void add_inputs(uint32_t chunk, uint32_t bits, Scan scan, uint32_t base) {
        double *addends = shared.addends;
        uint32_t count = min(scan.total - base, args.addend_room);
        uint32_t word_position = (tile.first_word + chunk + threadIdx.x) * 32;
        for (uint32_t slot = scan.before - base; bits; bits &= bits - 1, slot++)
            if (slot < count)
                addends[slot] = __hiloint2double(0, word_position + __ffs(bits) - 1);
        __syncthreads();
        bool tiny = false;
        for (uint32_t slot = threadIdx.x; slot < count; slot += THREADS)
            tiny |= is_tiny(addends[slot] = addend_at(__double2loint(addends[slot])));
        uint32_t begin[CELLS] = {}, end[CELLS] = {};
        each_cell([&](const Cell &cell, uint32_t) {
            begin[&cell - cells] = max(rank_in_chunk(cell.in.begin, chunk), base);
            end[&cell - cells] = min(rank_in_chunk(cell.in.end, chunk), base + count);
        });
        tiny = __syncthreads_or(tiny);
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++)
            if (begin[k] < end[k])
                cells[k].membrane =
                    fold(args.model, cells[k].membrane, addends, begin[k] - base, end[k] - base, tiny);
    }

    // Takes the spikes of `step`, a word a thread at a time, and clears their bits. Synchronises at least
    // once.
    __device__ __forceinline__ void receive(uint32_t step) {
        uint32_t *words = args.bits + step % 2 * args.words + tile.first_word;
        for (uint32_t chunk = 0; chunk < tile.words; chunk += THREADS) {
            uint32_t word = chunk + threadIdx.x, bits = word < tile.words ? load_coherent(&words[word]) : 0;
            if (chunk > 0)
                __syncthreads();
            if (bits)
                words[word] = 0;
            Scan scan = block_scan(__popc(bits), shared.warp_totals);
            shared.words[threadIdx.x] = {bits, scan.before};
            if (threadIdx.x == THREADS - 1)
                shared.words[THREADS] = {0, scan.total};
            for (uint32_t base = 0; base < scan.total; base += args.addend_room) {
                if (base > 0)
                    __syncthreads();
                add_inputs(chunk, bits, scan, base);
            }
        }
    }

    __device__ __forceinline__ void sample_probes(uint32_t step) {
        each_cell([&](const Cell &cell, uint32_t neuron) {
            if (uint32_t probe = probe_of(args.run, neuron); probe < args.run.probe_count)
                sample(args.run, probe, step, cell.membrane);
        });
    }

    __device__ __forceinline__ bool update(Cell &cell, uint32_t local, uint32_t step) {
        if (uint32_t kicks = shared.kicks[local]) {
            shared.kicks[local] = 0;
#pragma unroll 1
            for (; kicks > 0; kicks--)
                cell.membrane = sk_tick_add(cell.membrane, args.model.noise.kick);
        }
        if (cell.input_row != NO_ROW)
            cell.membrane = sk_tick_stimulate(&args.run.inputs, shared.values_at, cell.input_row,
                                              args.run.first_step + step, cell.membrane);
        return sk_tick_sweep(&args.model, &cell.membrane, &cell.wait, cell.baseline);
    }

    __device__ __forceinline__ void sweep(uint32_t step) {
        const sk_cuda_run &run = args.run;
#pragma unroll
        for (uint32_t k = 0; k < CELLS; k++) {
            uint32_t local = k * THREADS + threadIdx.x, neuron = tile.first_neuron + local;
            if (local - lane_id() >= tile.neurons)
                break;
            bool fires = local < tile.neurons && update(cells[k], local, step);
            uint32_t word = __ballot_sync(ALL_LANES, fires);
            if (fires && cells[k].out_begin < cells[k].out_end)
                shared.queue.push(args.rows, cells[k].out_begin, cells[k].out_end);
            if (fires && run.counts)
                atomicAdd(&run.counts[neuron], 1);
            if (lane_id() == 0 && word)
                atomicAdd(&shared.fired, __popc(word));
            if (lane_id() == 0 && run.raster)
                run.raster[step * run.raster_words + neuron / 32] = word;
        }
    }

    __device__ __forceinline__ void deliver(uint32_t step) {
        uint32_t *bits = args.bits + step % 2 * args.words;
        shared.queue.visit(
            args.rows, [&](uint32_t edge) { return __ldg(&args.positions[edge]); },
            [&](uint32_t, uint32_t position) { atomicOr(&bits[position / 32], 1U << position % 32); });
    }
};

__device__ __forceinline__ void look_up_sources(const sk_cuda_run &run, Shared &shared, uint32_t step) {
    if (uint32_t source = THREADS - 1 - threadIdx.x; source < run.inputs.source_count)
        shared.values_at[source] = sk_source_values_at(&run.inputs.sources[source], run.first_step + step);
}

// Round r takes in the spikes of step r - 1 and runs step r. A block with one tile keeps it in registers
// throughout.
template <bool OneTile, bool Stamped>
__global__ void __launch_bounds__(THREADS, 1) tick(const __grid_constant__ sk_tick_args args) {
    extern __shared__ double shared_memory[];
    Shared &shared = *reinterpret_cast<Shared *>(shared_memory);
    const sk_cuda_run &run = args.run;
    Timeline<Stamped> timeline;
    timeline.mark(run, SK_PHASE_START, 0);
    Barrier barrier(run, shared.barrier);
    TileWork work = {args, shared};
    for (uint32_t local = threadIdx.x; local < SK_TICK_TILE_NEURONS; local += THREADS)
        shared.kicks[local] = 0;
    if (threadIdx.x == 0) {
        shared.queue.clear();
        shared.fired = 0;
    }
    if (OneTile)
        work.load(blockIdx.x);
    barrier.fetch();
    look_up_sources(run, shared, 0);
    __syncthreads();
    timeline.mark(run, SK_PHASE_LOAD, 0);

    uint32_t steps = run.steps;
    unsigned long long spike_count = 0;
    for (uint32_t step = 0;; step++) {
        uint32_t tile = blockIdx.x;
        do {
            if (!OneTile)
                work.load(tile);
            if (step < steps)
                work.draw_kicks(step);
            if (step > 0)
                work.receive(step - 1);
            if (step > 0 && run.samples)
                work.sample_probes(step - 1);
            if (step == 0 || step == steps)
                __syncthreads();
            timeline.mark(run, SK_PHASE_GATHER, step);
            if (step < steps) {
                work.sweep(step);
                __syncthreads();
                timeline.mark(run, SK_PHASE_UPDATE, step);
                work.deliver(step);
                __syncthreads();
                timeline.mark(run, SK_PHASE_DELIVER, step);
                if (threadIdx.x == 64)
                    shared.queue.clear();
            }
            if (!OneTile || step == steps)
                work.store();
        } while (!OneTile && (tile += gridDim.x) < args.tile_count);
        if (step == steps)
            break;
        barrier.arrive();
        look_up_sources(run, shared, step + 1);
        if (threadIdx.x == 64 && shared.fired) {
            if (run.per_step)
                atomicAdd(&run.per_step[step], shared.fired);
            spike_count += shared.fired;
            shared.fired = 0;
        }
        if (barrier.wait())
            steps = step + 1;
        timeline.mark(run, SK_PHASE_BARRIER, step);
    }
    if (spike_count)
        atomicAdd(&run.control->spike_count, spike_count);
    if (blockIdx.x == 0 && threadIdx.x == 0)
        run.control->steps_done = steps;
}

constexpr void (*kernels[2][2])(sk_tick_args) = {{tick<false, false>, tick<false, true>},
                                                 {tick<true, false>, tick<true, true>}};

size_t shared_bytes_for(uint32_t addend_room) {
    return sizeof(Shared) + addend_room * sizeof(double);
}

} // namespace

cudaError_t sk_tick_prepare(uint32_t shared_bytes, uint32_t *addend_room) {
    *addend_room = (uint32_t)sk_min((shared_bytes - sizeof(Shared)) / sizeof(double), MOST_ADDENDS);
    int blocks;
    for (auto &variants : kernels)
        for (auto kernel : variants)
            if (cudaError_t code = blocks_per_sm(kernel, THREADS, shared_bytes_for(*addend_room), &blocks))
                return code;
    return cudaSuccess;
}

cudaError_t sk_tick_launch(const sk_tick_args *args, uint32_t blocks, cudaStream_t stream) {
    auto kernel = kernels[args->tile_count == blocks][args->run.marks != nullptr];
    return launch_resident(kernel, *args, blocks, THREADS, shared_bytes_for(args->addend_room), stream);
}
