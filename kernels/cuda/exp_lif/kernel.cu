// Many windows in one launch. Spikes in flight stay with their sender until the window they arrive in, so the
// mail is empty between slices and a graph's networks can share it.
#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/exp_lif/window.cuh"

namespace {

constexpr uint32_t PASSES_PER_DELIVERY = 3;

struct Shared {
    Senders<PASSES_PER_DELIVERY * SK_LIF_MOST_THREADS> senders;
    Barrier::Shared barrier;
};

// Steps [first, first + length) of the slice.
struct Window {
    uint32_t first, length;
};

__device__ __forceinline__ const sk_lif_row *settled_row(const sk_inputs &inputs, uint32_t row) {
    return row == NO_ROW ? nullptr : static_cast<const sk_lif_row *>(inputs.settled) + row;
}

struct GridNeuron : PlainNeuron {
    __device__ GridNeuron(const sk_lif_args &args, Window, uint32_t, uint32_t row)
        : PlainNeuron(args.model, settled_row(args.run.inputs, row)) {}
};

// One that may also have a drive, timed events and a probe.
struct FullNeuron : GridNeuron {
    const sk_lif_args &args;
    uint32_t first, probe, steps = 0, event = 0, events_end = 0;
    double own_bias = 0;

    __device__ __forceinline__ FullNeuron(const sk_lif_args &args, Window window, uint32_t neuron,
                                          uint32_t row)
        : GridNeuron(args, window, neuron, row), args(args), first(window.first),
          probe(probe_of(args.run, neuron)) {
        const sk_inputs &inputs = args.run.inputs;
        if (probe < args.run.probe_count)
            steps = low_bits(window.length);
        if (row == NO_ROW)
            return;
        own_bias = settled_row(inputs, row)->bias;
        uint64_t begin = args.run.first_step + first;
        event = events_end = sk_first_event(&inputs, row, begin);
        for (; events_end < inputs.event_start[row + 1] &&
               inputs.event_steps[events_end] < begin + window.length;
             events_end++)
            steps |= 1U << (inputs.event_steps[events_end] - begin);
    }
    __device__ double bias() const {
        return own_bias;
    }
    __device__ uint32_t extra_steps() const {
        return steps;
    }
    __device__ __forceinline__ void extra(uint32_t step, sk_lif_cell &cell) {
        const sk_cuda_run &run = args.run;
        for (; event < events_end && run.inputs.event_steps[event] == run.first_step + first + step; event++)
            sk_lif_kick(&cell, run.inputs.event_amounts[event]);
        if (probe < run.probe_count)
            sample(run, probe, first + step, sk_lif_potential(&args.model, &cell));
    }
};

// Posts the Poisson events of the block's own neurons.
__device__ __forceinline__ void draw(const sk_lif_args &args, const sk_lif_mail &mail, uint32_t begin,
                                     uint32_t end, Window window) {
    const sk_inputs &inputs = args.run.inputs;
    uint32_t first_row = inputs.index[begin / 32].rank, end_row = sk_rank_of(inputs.index[end / 32], end);
    const uint32_t *neurons = inputs.neurons + first_row;
    draw_events(mail, static_cast<const sk_lif_row *>(inputs.settled) + first_row, neurons,
                end_row - first_row, args.run.seed, args.run.first_step + window.first, window.length,
                [&](uint32_t row) { return neurons[row]; });
}

// Brings the block's rows of the graph into L1, if they fit and the slice is long enough to gain by it.
__device__ __forceinline__ void warm_up(const sk_lif_args &args, uint32_t begin, uint32_t end,
                                        uint32_t &sink) {
    constexpr uint32_t WORTHWHILE_STEPS = 1024, MOST_EDGES = 12000;
    const sk_lif_wiring &wiring = args.wiring;
    if (args.run.steps < WORTHWHILE_STEPS)
        return;
    uint32_t first_edge = wiring.rows.indptr[begin], edges = wiring.rows.indptr[end] - first_edge;
    if (edges > MOST_EDGES)
        return;
    warm_cache(wiring.rows.indptr + begin, (end - begin) * sizeof(uint32_t), sink);
    warm_cache(wiring.targets + first_edge, edges * sizeof(uint32_t), sink);
    warm_cache(wiring.weights + first_edge, edges * sizeof(int16_t), sink);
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
        post_add(&run.per_step[step], __popc(word));
}

// Runs the window for a warp's neurons, and returns the steps in which this thread's fired and was not
// silenced.
template <typename Sum, typename Neuron>
__device__ __forceinline__ uint32_t update(const sk_lif_args &args, const sk_lif_mail &mail, Window window,
                                           uint32_t neuron, bool present, uint32_t &spike_count) {
    const sk_cuda_run &run = args.run;
    uint32_t fired = 0, sent = 0;
    if (present) {
        Neuron own(args, window, neuron, input_row_of(run.inputs, neuron));
        fired = run_window<Sum>(args.model, args.cells, mail, neuron, window.length, own);
        sent = own.silenced ? 0 : fired;
    }
    spike_count += __popc(fired);
    if (fired && run.counts)
        post_add(&run.counts[neuron], __popc(fired));
    if (run.raster)
        write_raster(run, window, neuron, fired);
    return sent;
}

// The first round only posts the spikes that were in flight, and the last only takes in the last step's
// input.
template <typename Sum, typename Neuron, bool Stamped>
__global__ void __launch_bounds__(SK_LIF_MOST_THREADS, SK_CUDA_SMALL_BLOCKS_PER_SM)
    exp_lif(const __grid_constant__ sk_lif_args args) {
    __shared__ Shared shared;
    const sk_cuda_run &run = args.run;
    Timeline<Stamped> timeline;
    timeline.mark(run, SK_PHASE_START, 0);
    Barrier barrier(run, shared.barrier);

    if (threadIdx.x == 0)
        shared.senders.queue.clear();
    barrier.fetch();
    __syncthreads();
    timeline.mark(run, SK_PHASE_LOAD, 0);

    uint32_t begin = blockIdx.x * args.block_neurons, end = min(begin + args.block_neurons, run.neurons);
    uint32_t steps = run.steps, spike_count = 0;
    warm_up(args, begin, end, shared.senders.due[0]);
    Window window = {0, 0};
    for (uint32_t round = 0;; round++) {
        bool is_last = round > 0 && window.length == 0;
        if (is_last)
            announce_steps(run, steps);
        Window next = {window.first + window.length,
                       window_length(args.model, steps - window.first - window.length)};
        const sk_lif_mail &mail = args.mail[round % 2], &next_mail = args.mail[(round + 1) % 2];
        for (uint32_t first = begin; first < end;) {
            if (first > begin)
                __syncthreads();
#pragma unroll 1
            for (uint32_t pass = 0; pass < PASSES_PER_DELIVERY && first < end; pass++, first += blockDim.x) {
                uint32_t neuron = first + threadIdx.x, sent = 0;
                if (round > 0 && neuron - lane_id() < end)
                    sent = update<Sum, Neuron>(args, mail, window, neuron, neuron < end, spike_count);
                if (neuron < end && !is_last)
                    if (uint32_t due =
                            take_due(args.model, args.cells, neuron, sent, window.length, next.length))
                        shared.senders.push(args.wiring, neuron, due);
            }
            __syncthreads();
            timeline.mark(run, SK_PHASE_UPDATE, window.first);
            shared.senders.template deliver<Sum>(
                args.wiring, next_mail, [](uint32_t) { return 0U; },
                [](uint32_t target, uint32_t) { return target; });
            __syncthreads();
            timeline.mark(run, SK_PHASE_DELIVER, window.first);
            if (threadIdx.x == 32)
                shared.senders.queue.clear();
        }
        if (is_last)
            break;
        barrier.arrive();
        draw(args, next_mail, begin, end, next);
        if (barrier.wait())
            steps = next.first + next.length;
        timeline.mark(run, SK_PHASE_BARRIER, window.first);
        window = next;
    }
    report_spikes(run, spike_count);
}

using Kernel = void (*)(sk_lif_args);

// Plain, plain with the timeline, and full. Sums of 64 bits are rare enough to need only the last.
constexpr Kernel narrow_kernels[] = {exp_lif<int32_t, GridNeuron, false>, exp_lif<int32_t, GridNeuron, true>,
                                     exp_lif<int32_t, FullNeuron, true>};
constexpr Kernel wide_kernel = exp_lif<int64_t, FullNeuron, true>;

} // namespace

cudaError_t sk_lif_prepare(bool wide, uint32_t *fewest) {
    *fewest = SK_CUDA_BLOCKS_PER_SM;
    for (Kernel kernel : narrow_kernels) {
        int blocks;
        if (cudaError_t code = blocks_per_sm(wide ? wide_kernel : kernel, SK_LIF_MOST_THREADS, 0, &blocks))
            return code;
        *fewest = min(*fewest, (uint32_t)blocks);
    }
    return cudaSuccess;
}

cudaError_t sk_lif_launch(const sk_lif_args *args, uint32_t blocks, uint32_t threads, cudaStream_t stream) {
    bool full = args->has_timed_events || args->has_drives || args->run.samples;
    Kernel kernel = args->wiring.wide ? wide_kernel : narrow_kernels[full ? 2 : args->run.marks != nullptr];
    return launch_resident(kernel, *args, blocks, threads, 0, stream);
}
