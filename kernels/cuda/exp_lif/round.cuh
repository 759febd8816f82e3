// One block's work on one window: list the moving neurons, update them, and post their spikes.
#pragma once

#include "kernels/cuda/exp_lif/hubs.cuh"
#include "kernels/cuda/exp_lif/moving.cuh"
#include "kernels/cuda/exp_lif/neurons.cuh"

constexpr uint32_t PASSES_PER_DELIVERY = 3;

struct GridShared {
    Senders<PASSES_PER_DELIVERY * SK_LIF_MOST_THREADS> senders;
    Hubs hubs;
    MovingList moving;
    Barrier::Shared barrier;

    __device__ void clear() {
        senders.queue.clear();
        moving.clear();
    }
};

// What stays the same for a block throughout a slice.
struct OwnRange {
    uint32_t begin, end;      // its neurons
    uint32_t first_row, rows; // theirs among the inputs
    uint32_t first_hub_edge, end_hub_edge;

    __device__ __forceinline__ OwnRange(const sk_lif_args &args)
        : begin(blockIdx.x * args.block_neurons), end(min(begin + args.block_neurons, args.run.neurons)),
          first_row(args.run.inputs.index[begin / 32].rank),
          rows(sk_rank_of(args.run.inputs.index[end / 32], end) - first_row),
          first_hub_edge(args.hubs.block_starts[blockIdx.x]),
          end_hub_edge(args.hubs.block_starts[blockIdx.x + 1]) {}
};

__device__ __forceinline__ void clear_raster(const sk_cuda_run &run, Window window, uint32_t begin,
                                             uint32_t end) {
    for (uint32_t step = warp_id(); step < window.length; step += blockDim.x / 32)
        for (uint32_t word = begin / 32 + place_in_warp(); word * 32 < end; word += 32)
            run.raster[(window.first + step) * run.raster_words + word] = 0;
}

// The whole warp calls it.
__device__ __forceinline__ void write_raster(const sk_cuda_run &run, Window window, uint32_t neuron,
                                             uint32_t fired) {
    uint32_t in_own_step = 0;
    for (uint32_t steps = warp_or(fired); steps; steps &= steps - 1) {
        uint32_t step = __ffs(steps) - 1, count = __popc(__ballot_sync(WHOLE_WARP, fired >> step & 1));
        in_own_step = place_in_warp() == step ? count : in_own_step;
        if (fired >> step & 1)
            post_or(&run.raster[(window.first + step) * run.raster_words + neuron / 32], 1U << neuron % 32);
    }
    if (in_own_step && run.per_step)
        post_add(&run.per_step[window.first + place_in_warp()], in_own_step);
}

// The first round only posts the spikes that were in flight, and the last only takes in the last step's
// input.
template <typename Sum, typename Neuron> struct Round {
    const sk_lif_args &args;
    GridShared &shared;
    const OwnRange &range;
    uint32_t number;
    Window window, next;

    __device__ const sk_lif_arrivals &arrivals() const {
        return args.arrivals[number % 2];
    }

    __device__ const sk_lif_arrivals &next_arrivals() const {
        return args.arrivals[(number + 1) % 2];
    }

    __device__ void notify(uint32_t neuron) const {
        post_or(&next_arrivals().receiving[neuron / 32], 1U << neuron % 32);
    }

    // Posts the next window's Poisson events to the block's own neurons.
    __device__ __forceinline__ void draw() const {
        const sk_inputs &inputs = args.run.inputs;
        const uint32_t *neurons = inputs.neurons + range.first_row;
        draw_events<4>(static_cast<const sk_lif_row *>(inputs.combined) + range.first_row, neurons,
                       range.rows, args.run.seed, args.run.first_step + next.first, next.length,
                       [&](uint32_t row, uint32_t steps) {
                           post_input<Sum>(next_arrivals().sums, neurons[row], 1U << SK_LIF_WINDOW, steps);
                           notify(neurons[row]);
                       });
    }

    __device__ bool is_last() const {
        return number > 0 && window.length == 0;
    }

    // Returns the steps in which the neuron fired.
    __device__ __forceinline__ uint32_t update(uint32_t neuron, bool has_input) const {
        void *sums = arrivals().sums;
        InputSums<Sum> input(sums, neuron, has_input ? UINT32_MAX : 0);
        uint32_t fired = 0;
        sk_lif_cell cell = load_cell(args.cells, neuron);
        uint32_t in_flight = args.cells.in_flight[neuron], row = sk_row_of(args.run.inputs.index, neuron);
        Neuron own(args, window, neuron, row);
        if (number > 0)
            fired = run_window(args.model, args.cells, sums, neuron, cell, input,
                               {input.steps(), (uint32_t)input.sums[SK_LIF_WINDOW]}, window.length, own);
        if (fired && args.run.counts)
            post_add(&args.run.counts[neuron], __popc(fired));
        if (is_last())
            return fired;
        uint32_t due = take_due(args.model, args.cells, neuron, in_flight, own.silenced ? 0 : fired,
                                window.length, next.length);
        if (!due)
            return fired;
        if (Row out(args.wiring, neuron); out.end - out.begin >= args.hubs.least_edges)
            shared.hubs.push(args.hubs, neuron, due);
        else
            shared.senders.push(args.wiring, out, due);
        return fired;
    }

    __device__ __forceinline__ void deliver() const {
        shared.senders.template deliver<Sum>(
            args.wiring, next_arrivals().sums, [](uint32_t) { return 0U; },
            [&](uint32_t target, uint32_t, uint32_t) {
                notify(target);
                return target;
            });
    }

    // Also takes in the hubs' spikes, and ends with the block synchronised.
    __device__ __forceinline__ void list_moving(uint32_t begin, uint32_t end) const {
        MovingList::Word word(args, arrivals(), begin, end);
        if (number > 0 && begin == range.begin)
            shared.hubs.fetch(arrivals());
        __syncthreads();
        uint32_t hubs = shared.hubs.senders();
        if (hubs && begin == range.begin)
            shared.hubs.deliver<Sum>(args.hubs, arrivals().sums, range.first_hub_edge, range.end_hub_edge);
        shared.moving.fill(args, arrivals(), word, hubs);
        if (args.run.raster)
            clear_raster(args.run, window, begin, end);
        __syncthreads();
    }

    __device__ __forceinline__ bool list_all_moving() const {
        if (!shared.moving.fill_with_all(args, arrivals(), range.begin, range.end))
            return false;
        if (args.run.raster)
            clear_raster(args.run, window, range.begin, range.end);
        __syncthreads();
        return true;
    }

    // For as many of the block's neurons from `begin` on as the list can hold. Returns where they end.
    template <bool InTeam, typename Marks>
    __device__ __forceinline__ uint32_t run(uint32_t begin, Marks &timeline, uint32_t &spike_count) const {
        const sk_cuda_run &run = args.run;
        const bool has_all = InTeam && begin == range.begin && list_all_moving();
        const uint32_t end = has_all ? range.end : min(begin + MovingList::longest_section(), range.end);
        if (!has_all)
            list_moving(begin, end);
        timeline.mark(run, SK_PHASE_GATHER, window.first);
        uint32_t listed = shared.moving.length(), first = 0;
        do {
            if (first > 0)
                __syncthreads();
#pragma unroll 1
            for (uint32_t pass = 0; pass < PASSES_PER_DELIVERY && first < listed;
                 pass++, first += blockDim.x) {
                uint32_t neuron = 0, fired = 0;
                if (first + threadIdx.x < listed) {
                    MovingList::Entry entry = shared.moving.at(first + threadIdx.x, has_all);
                    neuron = begin + entry.offset;
                    fired = update(neuron, entry.has_input);
                }
                spike_count += __popc(fired);
                if (run.raster)
                    write_raster(run, window, neuron, fired);
            }
            __syncthreads();
            timeline.mark(run, SK_PHASE_UPDATE, window.first);
            if (first >= listed)
                shared.hubs.publish(next_arrivals(), begin, end);
            deliver();
            __syncthreads();
            timeline.mark(run, SK_PHASE_DELIVER, window.first);
            if (threadIdx.x == HELPER_THREAD)
                shared.clear();
        } while (first < listed);
        return end;
    }
};
