// Many windows in one launch. Spikes in flight stay with their sender until the window they arrive in, so the
// mail is empty between slices and a graph's networks can share it.
#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/exp_lif/window.cuh"

namespace {

struct Shared {
    uint32_t events[SK_LIF_MOST_THREADS]; // by thread: the steps of the window with a Poisson event
    Senders<SK_LIF_MOST_THREADS> senders;
    Barrier::Shared barrier;
};

// Steps [first, first + length) of the slice.
struct Window {
    uint32_t first, length;
};

// Timed events and samples.
struct Extras {
    const sk_lif_args &args;
    uint32_t first;
    uint32_t steps = 0, event = 0, events_end = 0, probe = UINT32_MAX;

    __device__ __forceinline__ Extras(const sk_lif_args &args, Window window, uint32_t neuron, uint32_t row,
                                      bool present)
        : args(args), first(window.first) {
        const sk_cuda_run &run = args.run;
        if (args.has_timed_events && row != NO_ROW) {
            uint64_t begin = run.first_step + first;
            event = events_end = sk_first_event(&run.inputs, row, begin);
            for (; events_end < run.inputs.event_start[row + 1] &&
                   run.inputs.event_steps[events_end] < begin + window.length;
                 events_end++)
                steps |= 1U << (run.inputs.event_steps[events_end] - begin);
        }
        if (run.samples && present && (probe = probe_of(run, neuron)) < run.probe_count)
            steps = low_bits(window.length);
    }

    __device__ __forceinline__ void operator()(uint32_t step, sk_lif_cell &cell) {
        const sk_cuda_run &run = args.run;
        for (; event < events_end && run.inputs.event_steps[event] == run.first_step + first + step; event++)
            sk_lif_kick(&cell, run.inputs.event_amounts[event]);
        if (probe < run.probe_count)
            sample(run, probe, first + step, sk_lif_potential(&args.model, &cell));
    }
};

// Draws the Poisson events of the neurons that the block takes at once from `first`.
__device__ __forceinline__ void draw(const sk_lif_args &args, Shared &shared, uint32_t first, uint32_t end,
                                     Window window) {
    const sk_inputs &inputs = args.run.inputs;
    end = min(first + blockDim.x, end);
    uint32_t first_row = inputs.index[first / 32].rank, end_row = sk_rank_of(inputs.index[end / 32], end);
    const uint32_t *neurons = inputs.neurons + first_row;
    draw_events(
        static_cast<const sk_lif_row *>(inputs.settled) + first_row, neurons, end_row - first_row,
        args.run.seed, args.run.first_step + window.first, window.length,
        [&](uint32_t row, uint32_t step) { atomicOr(&shared.events[neurons[row] - first], 1U << step); });
}

// Lane k writes the warp's word for step k.
__device__ __forceinline__ void write_raster(const sk_cuda_run &run, Window window, uint32_t neuron,
                                             uint32_t fired) {
    uint32_t word = 0, step = window.first + lane_id();
    for (uint32_t steps = warp_or(fired); steps; steps &= steps - 1) {
        uint32_t k = __ffs(steps) - 1, of_step = __ballot_sync(ALL_LANES, fired >> k & 1);
        word = lane_id() == k ? of_step : word;
    }
    if (lane_id() < window.length)
        run.raster[step * run.raster_words + neuron / 32] = word;
    if (word && run.per_step)
        atomicAdd(&run.per_step[step], __popc(word));
}

// Runs the window for a warp's neurons, and returns the steps in which this thread's fired and was heard.
template <typename Sum, bool Plain>
__device__ __forceinline__ uint32_t update(const sk_lif_args &args, Shared &shared, const sk_lif_mail &mail,
                                           Window window, uint32_t neuron, bool present,
                                           uint32_t &spike_count) {
    const sk_cuda_run &run = args.run;
    uint32_t row = present ? input_row_of(run.inputs, neuron) : NO_ROW, events = 0, fired;
    sk_lif_row settled = sk_lif_plain_row(&args.model);
    if (row != NO_ROW) {
        settled = static_cast<const sk_lif_row *>(run.inputs.settled)[row];
        events = shared.events[threadIdx.x];
        shared.events[threadIdx.x] = 0;
    }
    if constexpr (Plain)
        fired = run_window<Sum>(args.model, args.cells, mail, neuron, present, settled, window.length, events,
                                NoExtras());
    else
        fired = run_window<Sum>(args.model, args.cells, mail, neuron, present, settled, window.length, events,
                                Extras(args, window, neuron, row, present));
    spike_count += __popc(fired);
    if (fired && run.counts)
        atomicAdd(&run.counts[neuron], __popc(fired));
    if (run.raster)
        write_raster(run, window, neuron, fired);
    return settled.silenced ? 0 : fired;
}

// The first round only posts the spikes that were in flight, and the last only takes in the last step's
// input. `Plain` leaves out timed events, samples and the timeline.
template <typename Sum, bool Plain>
__global__ void __launch_bounds__(SK_LIF_MOST_THREADS, SK_CUDA_SMALL_BLOCKS_PER_SM)
    exp_lif(const __grid_constant__ sk_lif_args args) {
    __shared__ Shared shared;
    const sk_cuda_run &run = args.run;
    Timeline<!Plain> timeline;
    timeline.mark(run, SK_PHASE_START, 0);
    Barrier barrier(run, shared.barrier);
    shared.events[threadIdx.x] = 0;
    if (threadIdx.x == 0)
        shared.senders.queue.clear();
    barrier.fetch();
    __syncthreads();
    timeline.mark(run, SK_PHASE_LOAD, 0);

    uint32_t begin = blockIdx.x * args.block_neurons, end = min(begin + args.block_neurons, run.neurons);
    uint32_t steps = run.steps, spike_count = 0;
    Window window = {0, 0};
    for (uint32_t round = 0;; round++) {
        bool is_last = round > 0 && window.length == 0;
        Window next = {window.first + window.length,
                       window_length(args.model, steps - window.first - window.length)};
        for (uint32_t first = begin; first < end; first += blockDim.x) {
            if (first > begin) {
                draw(args, shared, first, end, window);
                __syncthreads();
            }
            uint32_t neuron = first + threadIdx.x, sent = 0;
            if (round > 0 && neuron - lane_id() < end)
                sent = update<Sum, Plain>(args, shared, args.mail[round % 2], window, neuron, neuron < end,
                                          spike_count);
            if (is_last)
                continue;
            if (neuron < end)
                if (uint32_t due = take_due(args.model, args.cells, neuron, sent, window.length, next.length))
                    shared.senders.push(args.wiring, neuron, due);
            __syncthreads();
            timeline.mark(run, SK_PHASE_UPDATE, window.first);
            shared.senders.template deliver<Sum>(
                args.wiring, args.mail[(round + 1) % 2], [](uint32_t) { return 0U; },
                [](uint32_t target, uint32_t) { return target; });
            __syncthreads();
            timeline.mark(run, SK_PHASE_DELIVER, window.first);
            if (threadIdx.x == 32)
                shared.senders.queue.clear();
        }
        if (is_last)
            break;
        barrier.arrive();
        draw(args, shared, begin, end, next);
        if (barrier.wait())
            steps = next.first + next.length;
        timeline.mark(run, SK_PHASE_BARRIER, window.first);
        window = next;
    }
    if (auto of_warp = butterfly_sum((unsigned long long)spike_count); of_warp && lane_id() == 0)
        atomicAdd(&run.control->spike_count, of_warp);
    if (blockIdx.x == 0 && threadIdx.x == 0)
        run.control->steps_done = steps;
}

constexpr void (*kernels[2][2])(sk_lif_args) = {{exp_lif<int32_t, false>, exp_lif<int32_t, true>},
                                                {exp_lif<int64_t, false>, exp_lif<int64_t, true>}};

} // namespace

cudaError_t sk_lif_prepare(bool wide, uint32_t *fewest) {
    *fewest = SK_CUDA_BLOCKS_PER_SM;
    for (auto kernel : kernels[wide]) {
        int blocks;
        if (cudaError_t code = blocks_per_sm(kernel, SK_LIF_MOST_THREADS, 0, &blocks))
            return code;
        *fewest = min(*fewest, (uint32_t)blocks);
    }
    return cudaSuccess;
}

cudaError_t sk_lif_launch(const sk_lif_args *args, uint32_t blocks, uint32_t threads, cudaStream_t stream) {
    bool plain = !args->has_timed_events && !args->run.samples && !args->run.marks;
    return launch_resident(kernels[args->wiring.wide][plain], *args, blocks, threads, 0, stream);
}
