// Many windows in one launch. Spikes in flight stay with their sender until the window they arrive in, so the
// arrivals are empty between slices and a graph's networks can share it.
#include "kernels/cuda/exp_lif/round.cuh"
#include "kernels/cuda/teams.cuh"

namespace {

// Brings the block's rows of the graph into L1, if they fit and the slice is long enough to gain by it.
__device__ __forceinline__ void warm_up(const sk_lif_args &args, uint32_t begin, uint32_t end,
                                        uint32_t &sink) {
    constexpr uint32_t WORTHWHILE_STEPS = 1024, MOST_EDGES = 24000;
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

template <typename Sum, typename Neuron, bool Stamped, bool InTeam>
__device__ __forceinline__ void run_slice(const sk_lif_args &args) {
    extern __shared__ uint4 shared_memory[];
    auto &shared = *reinterpret_cast<GridShared *>(shared_memory);
    const sk_cuda_run &run = args.run;
    Timeline<Stamped> timeline;
    timeline.mark(run, SK_PHASE_START, 0);
    Barrier barrier(run, shared.barrier);
    if (threadIdx.x == HELPER_THREAD)
        shared.clear();
    shared.hubs.open(args.hubs);
    if (!barrier.begin())
        return;
    const OwnRange range(args);
    uint32_t begin = range.begin, end = range.end;
    find_moving<InTeam ? 8 : 2>(args, begin, end);
    warm_up(args, begin, end, shared.senders.due[0]);
    __syncthreads();
    timeline.mark(run, SK_PHASE_LOAD, 0);

    uint32_t steps = run.steps, spike_count = 0;
    for (Round<Sum, Neuron> round = {args, shared, range};; round.number++, round.window = round.next) {
        uint32_t done = round.window.first + round.window.length;
        round.next = {done, window_length(args.model, steps - done)};
        if (round.is_last())
            announce_steps(run, steps);
        for (uint32_t first = begin; first < end;)
            first = round.template run<InTeam>(first, timeline, spike_count);
        if (round.is_last())
            break;
        barrier.arrive();
        round.draw();
        if (barrier.wait())
            steps = done + round.next.length;
        timeline.mark(run, SK_PHASE_BARRIER, round.window.first);
    }
    report_spikes(run, spike_count);
}

template <typename Sum, typename Neuron, bool Stamped>
__global__ void __launch_bounds__(SK_LIF_MOST_THREADS, 1) exp_lif(const __grid_constant__ sk_lif_args args) {
    run_slice<Sum, Neuron, Stamped, false>(args);
}

template <typename Sum>
__global__ void __launch_bounds__(SK_LIF_MOST_THREADS, 1)
    exp_lif_teams(const __grid_constant__ sk_cuda_teams teams) {
    __shared__ sk_lif_args args;
    run_members(teams, args, [&] { run_slice<Sum, FullNeuron, false, true>(args); });
}

constexpr void (*team_kernels[])(sk_cuda_teams) = {exp_lif_teams<int32_t>, exp_lif_teams<int64_t>};

using Kernel = void (*)(sk_lif_args);

// Plain, plain with the timeline, and full. Sums of 64 bits are rare enough to need only the last.
constexpr Kernel narrow_kernels[] = {exp_lif<int32_t, GridNeuron, false>, exp_lif<int32_t, GridNeuron, true>,
                                     exp_lif<int32_t, FullNeuron, true>};
constexpr Kernel wide_kernel = exp_lif<int64_t, FullNeuron, true>;

} // namespace

cudaError_t sk_lif_prepare(bool wide, bool *two_fit) {
    *two_fit = true;
    for (Kernel kernel : narrow_kernels) {
        int blocks;
        if (cudaError_t code = blocks_per_sm(wide ? wide_kernel : kernel, SK_LIF_OVERLAP_THREADS,
                                             sizeof(GridShared), &blocks))
            return code;
        *two_fit &= blocks >= 2;
    }
    int blocks;
    return blocks_per_sm(team_kernels[wide], SK_LIF_MOST_THREADS, sizeof(GridShared), &blocks);
}

sk_cuda_kernel sk_lif_kernel(const sk_lif_args *args, bool for_teams, uint32_t blocks, uint32_t threads) {
    bool full = args->has_timed_events || args->has_drives || args->run.samples;
    Kernel kernel = args->wiring.wide ? wide_kernel : narrow_kernels[full ? 2 : args->run.marks != nullptr];
    return sk_cuda_kernel_of(for_teams ? (void *)team_kernels[args->wiring.wide] : (void *)kernel, blocks,
                             threads, sizeof(GridShared));
}
