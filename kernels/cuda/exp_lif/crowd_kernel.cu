// Which slot a neuron gets varies from run to run, but nothing it computes depends on its slot, and what is
// reported is sorted by neuron.
#include "kernels/cuda/exp_lif/crowd.h"
#include "kernels/cuda/exp_lif/window.cuh"
#include "kernels/cuda/groups.cuh"
#include "kernels/cuda/sort.cuh"

namespace {

constexpr uint32_t THREADS = 512;
constexpr uint64_t LOOK_EVERY_NS = 30000;
// A window with more than this would keep a block too long.
constexpr uint32_t MOST_SENDERS = 1024, MOST_PIECES = 2048;

struct Shared {
    sk_seat seat;

    Senders<MOST_SENDERS> senders;
    uint32_t sender_count, active, outbox_at;
    Stopwatch stopwatch;
};

__device__ bool is_interrupted(const sk_crowd_args &args) {
    unsigned long long now = device_time_ns(), due = __ldcg(&args.control->next_look_ns);
    if (now >= due && atomicCAS(&args.control->next_look_ns, due, now + LOOK_EVERY_NS) == due &&
        *(const volatile uint32_t *)args.interrupt)
        atomicOr(&args.control->interrupted, 1);
    return load_coherent(&args.control->interrupted);
}

__device__ __forceinline__ sk_lif_notice take_notice(const sk_crowd_args &args, uint32_t place) {
    uint2 notice = __ldcg(reinterpret_cast<const uint2 *>(&args.notices[place]));
    if (notice.x | notice.y)
        args.notices[place] = {};
    return {notice.x, notice.y};
}

template <typename Sum> struct Trial {
    const sk_crowd_args &args;
    Shared &shared;
    uint32_t seat;

    __device__ size_t first_slot() const {
        return (size_t)seat * args.slots;
    }
    __device__ uint32_t *slot_of() const {
        return args.slot_of + (size_t)seat * args.neurons;
    }
    __device__ sk_lif_row *rows() const {
        return args.rows + (size_t)seat * SK_SEAT_ROWS;
    }
    __device__ uint64_t *log() const {
        return args.log + (size_t)seat * SK_SEAT_LOG;
    }

    __device__ void begin(const sk_seat_order &order) {
        uint32_t row_count = order.row_count;
        for (uint32_t row = threadIdx.x; row < row_count; row += THREADS) {
            uint32_t neuron = order.neurons[row];
            rows()[row] = order.rows[row];
            args.neuron_of[first_slot() + row] = neuron;
            slot_of()[neuron] = row + 1;
        }
        if (threadIdx.x == 0)
            shared.seat = {order.seed, 0, 0, row_count, row_count, 0};
    }

    __device__ __forceinline__ void draw(uint64_t step) {
        draw_events<1>(rows(), args.neuron_of + first_slot(), shared.seat.row_count, shared.seat.seed, step,
                       window_length(args.model, args.steps - step), [&](uint32_t row, uint32_t steps) {
                           post_or(&args.notices[first_slot() + row].events, steps);
                       });
    }

    __device__ __forceinline__ void record(uint32_t place, uint64_t step, uint32_t fired) {
        post_add(&args.counts[place], __popc(fired));
        if (!args.log)
            return;
        for (uint32_t at = atomicAdd(&shared.seat.logged, __popc(fired)); fired && at < SK_SEAT_LOG;
             fired &= fired - 1)
            log()[at++] = (step + __ffs(fired) - 1) << SK_SPIKE_NEURON_BITS | args.neuron_of[place];
    }

    // Returns this thread's spikes.
    __device__ __forceinline__ uint32_t update(uint32_t used, uint64_t step, uint32_t length) {
        uint32_t next_length = window_length(args.model, args.steps - step - length), spikes = 0;
        for (uint32_t slot = threadIdx.x; slot < used; slot += THREADS) {
            uint32_t place = first_slot() + slot;
            PlainNeuron neuron(args.model, slot < shared.seat.row_count ? &rows()[slot] : nullptr);
            sk_lif_cell cell = load_cell(args.cells, place);
            uint32_t in_flight = args.cells.in_flight[place], fired = 0;
            sk_lif_notice notice = take_notice(args, place);
            if (notice.heard | notice.events | cell.hold || !is_at_rest(cell)) {
                Heard<Sum> heard(args.sums, place, notice.heard);
                fired =
                    run_window(args.model, args.cells, args.sums, place, cell, heard, notice, length, neuron);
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
            uint32_t slot = atomicAdd(&shared.seat.used_slots, 1);
            if (slot >= args.slots)
                return NO_ROW;
            args.neuron_of[first_slot() + slot] = neuron;
            known = atomicCAS(&slot_of()[neuron], 0, slot + 1);
            known = known ? known : slot + 1;
        }
        return first_slot() + known - 1;
    }

    // Runs until the trial ends, its log is half full or the slice is over. Returns false if it outgrew the
    // seat.
    __device__ __forceinline__ bool run() {
        uint64_t step = shared.seat.step;
        unsigned long long spikes = 0;
        bool fits = true, pauses = shared.seat.logged >= SK_SEAT_LOG / 2;
        draw(step); // posting a window's events again changes nothing
        __syncthreads();
        while (step < args.steps && !pauses) {
            uint32_t used = shared.seat.used_slots, length = window_length(args.model, args.steps - step);
            if (!(fits = used <= args.slots))
                break;
            spikes += update(used, step, length);
            step += length;
            __syncthreads();
            uint32_t logged = shared.seat.logged;
            if (!(fits = shared.sender_count <= MOST_SENDERS &&
                         shared.senders.queue.pieces() <= MOST_PIECES && logged <= SK_SEAT_LOG))
                break;
            shared.senders.template deliver<Sum>(
                args.wiring, args.sums, [&](uint32_t neuron) { return __ldcg(&slot_of()[neuron]); },
                [&](uint32_t neuron, uint32_t known, uint32_t steps) {
                    uint32_t place = place_of(neuron, known);
                    if (place != NO_ROW)
                        post_or(&args.notices[place].heard, steps);
                    return place;
                });
            draw(step);
            bool expired = threadIdx.x == THREADS / 2 &&
                           shared.stopwatch.expired(LOOK_EVERY_NS, [&] { return is_interrupted(args); });
            pauses = __syncthreads_or(expired) || logged >= SK_SEAT_LOG / 2;
            if (threadIdx.x == 0) {
                shared.senders.queue.clear();
                shared.sender_count = 0;
            }
            __syncthreads();
        }
        if (spikes = butterfly_sum(spikes); spikes && lane_id() == 0)
            atomicAdd((unsigned long long *)&shared.seat.spike_count, spikes);
        if (threadIdx.x == 0)
            shared.seat.step = step;
        __syncthreads();
        return fits && shared.seat.used_slots <= args.slots;
    }

    // Lists the slots that fired, by ascending neuron.
    __device__ void sort_active() {
        uint64_t *active = args.active + first_slot();
        for (uint32_t slot = threadIdx.x; slot < shared.seat.used_slots; slot += THREADS)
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
    __device__ bool report(sk_seat_answer &answer, bool finished) {
        if (finished && args.active)
            sort_active();
        uint32_t logged = shared.seat.logged,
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
            answer.spike_count = shared.seat.spike_count;
            shared.seat.logged = 0;
        }
        return true;
    }

    __device__ void vacate() {
        __syncthreads();
        for (uint32_t slot = threadIdx.x; slot < min(shared.seat.used_slots, args.slots); slot += THREADS) {
            size_t place = first_slot() + slot;
            slot_of()[args.neuron_of[place]] = 0;
            args.cells.u[place] = args.cells.g[place] = 0;
            args.counts[place] = args.cells.hold[place] = 0;
            for (uint32_t word = 0; word < args.model.flight_words; word++)
                args.cells.in_flight[(size_t)word * args.cells.stride + place] = 0;
            Heard<Sum>::clear(args.sums, place, take_notice(args, place).heard);
        }
    }
};

template <typename Sum>
__global__ void __launch_bounds__(THREADS, 2) crowd(const __grid_constant__ sk_crowd_args args) {
    __shared__ Shared shared;
    const sk_seat_order &given = args.orders[blockIdx.x];
    sk_seat_answer &answer = args.answers[blockIdx.x];
    if (threadIdx.x == 0) {
        shared.stopwatch.start(args.budget_ns, LOOK_EVERY_NS);
        shared.senders.queue.clear();
        shared.sender_count = shared.active = 0;

        shared.seat = args.seats[given.seat];
    }
    __syncthreads();
    Trial<Sum> trial = {args, shared, given.seat};
    if (given.fresh)
        trial.begin(given);
    __syncthreads();

    sk_seat_state state = trial.run() ? SK_SEAT_RUNNING : SK_SEAT_EVICTED;
    bool finished = shared.seat.step == args.steps;
    if (state == SK_SEAT_RUNNING && trial.report(answer, finished) && finished)
        state = SK_SEAT_FINISHED;
    if (state != SK_SEAT_RUNNING)
        trial.vacate();
    if (threadIdx.x == 0) {
        answer.state = state;
        args.seats[trial.seat] = shared.seat;
    }
}

constexpr void (*kernels[2])(sk_crowd_args) = {crowd<int32_t>, crowd<int64_t>};

} // namespace

cudaError_t sk_crowd_prepare(bool wide, uint32_t *seats_per_sm) {
    int blocks = 0;
    cudaError_t code = blocks_per_sm(kernels[wide], THREADS, 0, &blocks);
    *seats_per_sm = blocks;
    return code;
}

cudaError_t sk_crowd_launch(const sk_crowd_args *args, uint32_t orders, cudaStream_t stream) {
    kernels[args->wiring.wide]<<<orders, THREADS, 0, stream>>>(*args);
    return cudaGetLastError();
}
