// Which slot a neuron gets varies from run to run, but nothing it computes depends on its slot, and what is
// reported is sorted by neuron.
#include "kernels/cuda/exp_lif/block_trials.h"
#include "kernels/cuda/exp_lif/window.cuh"
#include "kernels/cuda/groups.cuh"
#include "kernels/cuda/sort.cuh"

namespace {

constexpr uint32_t THREADS = 512;
constexpr uint64_t LOOK_EVERY_CYCLES = 1 << 16;
// A window with more than this would keep a block too long.
constexpr uint32_t MOST_SENDERS = 1024, MOST_PIECES = 2048;

struct Shared {
    sk_workspace workspace;
    Senders<MOST_SENDERS> senders;
    uint32_t sender_count, active, outbox_at;
    Stopwatch stopwatch;
    bool too_late;
};

// Takes over the time that earlier blocks have used. False if the slice is over.
__device__ bool join_slice(const sk_block_args &args, Stopwatch &stopwatch) {
    uint64_t gone = load_coherent(&args.control->period) * LOOK_EVERY_CYCLES;
    stopwatch.start(args.budget_cycles, LOOK_EVERY_CYCLES);
    stopwatch.started -= gone;
    stopwatch.next_look += gone;
    return gone == 0 ||
           (stopwatch.next_look < stopwatch.budget && !load_coherent(&args.control->interrupted));
}

__device__ bool is_interrupted(const sk_block_args &args, const Stopwatch &stopwatch) {
    uint32_t period = stopwatch.next_look / LOOK_EVERY_CYCLES;
    if (load_coherent(&args.control->period) < period && atomicMax(&args.control->period, period) < period &&
        *(const volatile uint32_t *)args.interrupt)
        atomicOr(&args.control->interrupted, 1);
    return load_coherent(&args.control->interrupted);
}

__device__ __forceinline__ sk_lif_input_steps take_input_steps(const sk_block_args &args, uint32_t place) {
    uint2 pending = __ldcg(reinterpret_cast<const uint2 *>(&args.input_steps[place]));
    if (pending.x | pending.y)
        args.input_steps[place] = {};
    return {pending.x, pending.y};
}

template <typename Sum> struct Trial {
    const sk_block_args &args;
    Shared &shared;
    uint32_t workspace;

    __device__ size_t first_slot() const {
        return (size_t)workspace * args.slots;
    }
    __device__ uint32_t *slot_of() const {
        return args.slot_of + (size_t)workspace * args.neurons;
    }
    __device__ sk_lif_row *rows() const {
        return args.rows + (size_t)workspace * SK_BLOCK_ROWS;
    }
    __device__ uint64_t *log() const {
        return args.log + (size_t)workspace * SK_BLOCK_LOG;
    }

    __device__ void begin(const sk_block_order &order) {
        uint32_t row_count = order.row_count;
        for (uint32_t row = threadIdx.x; row < row_count; row += THREADS) {
            uint32_t neuron = order.neurons[row];
            rows()[row] = order.rows[row];
            args.neuron_of[first_slot() + row] = neuron;
            slot_of()[neuron] = row + 1;
        }
        if (threadIdx.x == 0)
            shared.workspace = {order.seed, 0, 0, row_count, row_count, 0};
    }

    __device__ __forceinline__ void draw(uint64_t step) {
        draw_events<1>(rows(), args.neuron_of + first_slot(), shared.workspace.row_count,
                       shared.workspace.seed, step, window_length(args.model, args.steps - step),
                       [&](uint32_t row, uint32_t steps) {
                           post_or(&args.input_steps[first_slot() + row].events, steps);
                       });
    }

    __device__ __forceinline__ void record(uint32_t place, uint64_t step, uint32_t fired) {
        post_add(&args.counts[place], __popc(fired));
        if (!args.log)
            return;
        for (uint32_t at = atomicAdd(&shared.workspace.logged, __popc(fired)); fired && at < SK_BLOCK_LOG;
             fired &= fired - 1)
            log()[at++] = (step + __ffs(fired) - 1) << SK_SPIKE_NEURON_BITS | args.neuron_of[place];
    }

    // Returns this thread's spikes.
    __device__ __forceinline__ uint32_t update(uint32_t used, uint64_t step, uint32_t length) {
        uint32_t next_length = window_length(args.model, args.steps - step - length), spikes = 0;
        for (uint32_t slot = threadIdx.x; slot < used; slot += THREADS) {
            uint32_t place = first_slot() + slot;
            PlainNeuron neuron(args.model, slot < shared.workspace.row_count ? &rows()[slot] : nullptr);
            sk_lif_cell cell = load_cell(args.cells, place);
            uint32_t in_flight = args.cells.in_flight[place], fired = 0;
            sk_lif_input_steps pending = take_input_steps(args, place);
            if (pending.synaptic | pending.events | cell.hold || !is_at_rest(cell)) {
                InputSums<Sum> input(args.sums, place, pending.synaptic);
                fired = run_window(args.model, args.cells, args.sums, place, cell, input, pending, length,
                                   neuron);
            }
            if (fired)
                record(place, step, fired);
            spikes += __popc(fired);
            uint32_t due = take_due(args.model, args.cells, place, in_flight, neuron.silenced ? 0 : fired,
                                    length, next_length);
            if (due && atomicAdd(&shared.sender_count, 1) < MOST_SENDERS)
                shared.senders.push(args.wiring, Row(args.wiring, args.neuron_of[place]), due);
        }
        return spikes;
    }

    // Two threads may both take a slot for a new neuron. The loser's stays at rest, unused.
    __device__ __forceinline__ uint32_t place_of(uint32_t neuron, uint32_t known) {
        if (known == 0) {
            uint32_t slot = atomicAdd(&shared.workspace.used_slots, 1);
            if (slot >= args.slots)
                return SK_NO_ROW;
            args.neuron_of[first_slot() + slot] = neuron;
            known = atomicCAS(&slot_of()[neuron], 0, slot + 1);
            known = known ? known : slot + 1;
        }
        return first_slot() + known - 1;
    }

    // Runs until the trial ends, its log is half full or the slice is over. Returns false if it outgrew the
    // workspace.
    __device__ __forceinline__ bool run() {
        uint64_t step = shared.workspace.step;
        unsigned long long spikes = 0;
        bool fits = true, pauses = shared.workspace.logged >= SK_BLOCK_LOG / 2;
        draw(step); // posting a window's events again changes nothing
        __syncthreads();
        while (step < args.steps && !pauses) {
            uint32_t used = shared.workspace.used_slots,
                     length = window_length(args.model, args.steps - step);
            if (!(fits = used <= args.slots))
                break;
            spikes += update(used, step, length);
            step += length;
            __syncthreads();
            uint32_t logged = shared.workspace.logged;
            if (!(fits = shared.sender_count <= MOST_SENDERS &&
                         shared.senders.queue.pieces() <= MOST_PIECES && logged <= SK_BLOCK_LOG))
                break;
            shared.senders.template deliver<Sum>(
                args.wiring, args.sums, [&](uint32_t neuron) { return __ldcg(&slot_of()[neuron]); },
                [&](uint32_t neuron, uint32_t known, uint32_t steps) {
                    uint32_t place = place_of(neuron, known);
                    if (place != SK_NO_ROW)
                        post_or(&args.input_steps[place].synaptic, steps);
                    return place;
                });
            draw(step);
            bool expired = threadIdx.x == THREADS / 2 && shared.stopwatch.expired(LOOK_EVERY_CYCLES, [&] {
                return is_interrupted(args, shared.stopwatch);
            });
            pauses = __syncthreads_or(expired) || logged >= SK_BLOCK_LOG / 2;
            if (threadIdx.x == 0) {
                shared.senders.queue.clear();
                shared.sender_count = 0;
            }
            __syncthreads();
        }
        if (spikes = butterfly_sum(spikes); spikes && place_in_warp() == 0)
            atomicAdd((unsigned long long *)&shared.workspace.spike_count, spikes);
        if (threadIdx.x == 0)
            shared.workspace.step = step;
        __syncthreads();
        return fits && shared.workspace.used_slots <= args.slots;
    }

    // Lists the slots that fired, by ascending neuron.
    __device__ void sort_active() {
        uint64_t *active = args.active + first_slot();
        for (uint32_t slot = threadIdx.x; slot < shared.workspace.used_slots; slot += THREADS)
            if (__ldcg(&args.counts[first_slot() + slot]))
                active[atomicAdd(&shared.active, 1)] =
                    (uint64_t)args.neuron_of[first_slot() + slot] << 32 | slot;
        __syncthreads();
        block_sort(active, shared.active);
    }

    __device__ void write_counts(uint64_t *to) {
        const unsigned long long *counts = args.counts + first_slot();
        for (uint32_t k = threadIdx.x; k < 2 * shared.active; k += THREADS) {
            uint64_t key = args.active[first_slot() + k / 2];
            to[k] = k % 2 ? __ldcg(&counts[(uint32_t)key]) : key >> 32;
        }
        auto count_of = [&](uint32_t neuron) {
            uint32_t known = __ldcg(&slot_of()[neuron]);
            return known ? __ldcg(&counts[known - 1]) : 0;
        };
        sum_groups(args.groups, warp_id(), THREADS / 32, count_of, to + 2 * shared.active);
    }

    // If the outbox is full it returns false, and the trial reports in a later slice.
    __device__ bool report(sk_block_answer &answer, bool finished) {
        if (finished && args.active)
            sort_active();
        uint32_t logged = shared.workspace.logged,
                 words = logged + (finished ? 2 * shared.active + args.groups.count : 0);
        if (threadIdx.x == 0)
            shared.outbox_at = atomicAdd(&args.control->outbox_used, words);
        __syncthreads();
        if (words && shared.outbox_at + words > args.outbox_words)
            return false;
        uint64_t *to = args.outbox + shared.outbox_at;
        if (logged)
            block_sort(log(), logged);
        for (uint32_t k = threadIdx.x; k < logged; k += THREADS)
            to[k] = log()[k];
        if (finished)
            write_counts(to + logged);
        if (threadIdx.x == 0) {
            answer.outbox_at = shared.outbox_at;
            answer.logged = logged;
            answer.active = shared.active;
            answer.spike_count = shared.workspace.spike_count;
            shared.workspace.logged = 0;
        }
        return true;
    }

    __device__ void clear() {
        __syncthreads();
        for (uint32_t slot = threadIdx.x; slot < min(shared.workspace.used_slots, args.slots);
             slot += THREADS) {
            size_t place = first_slot() + slot;
            slot_of()[args.neuron_of[place]] = 0;
            args.cells.u[place] = args.cells.g[place] = 0;
            args.counts[place] = args.cells.hold[place] = 0;
            for (uint32_t word = 0; word < args.model.flight_words; word++)
                args.cells.in_flight[(size_t)word * args.cells.stride + place] = 0;
            InputSums<Sum>::clear(args.sums, place, take_input_steps(args, place).synaptic);
        }
    }
};

template <typename Sum>
__global__ void __launch_bounds__(THREADS, 2) run_block_trials(const __grid_constant__ sk_block_args args) {
    __shared__ Shared shared;
    const sk_block_order &given = args.orders[blockIdx.x];
    sk_block_answer &answer = args.answers[blockIdx.x];
    if (threadIdx.x == 0) {
        shared.too_late = !join_slice(args, shared.stopwatch);
        shared.senders.queue.clear();
        shared.sender_count = shared.active = 0;
        shared.workspace = args.workspaces[given.workspace];
    }
    __syncthreads();
    Trial<Sum> trial = {args, shared, given.workspace};
    if (given.fresh)
        trial.begin(given);
    __syncthreads();

    sk_block_state state = shared.too_late || trial.run() ? SK_BLOCK_RUNNING : SK_BLOCK_EVICTED;
    bool finished = shared.workspace.step == args.steps;
    if (state == SK_BLOCK_RUNNING && trial.report(answer, finished) && finished)
        state = SK_BLOCK_FINISHED;
    if (state != SK_BLOCK_RUNNING)
        trial.clear();
    if (threadIdx.x == 0) {
        answer.state = state;
        answer.under_way = shared.workspace.step > 0;
        args.workspaces[trial.workspace] = shared.workspace;
    }
}

constexpr void (*kernels[2])(sk_block_args) = {run_block_trials<int32_t>, run_block_trials<int64_t>};

} // namespace

cudaError_t sk_block_prepare(bool wide, uint32_t *workspaces_per_sm) {
    int blocks = 0;
    cudaError_t code = blocks_per_sm(kernels[wide], THREADS, 0, &blocks);
    *workspaces_per_sm = blocks;
    return code;
}

cudaError_t sk_block_launch(const sk_block_args *args, uint32_t orders, cudaStream_t stream) {
    kernels[args->wiring.wide]<<<orders, THREADS, 0, stream>>>(*args);
    return cudaGetLastError();
}
