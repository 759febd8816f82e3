#include "kernels/cuda/standby.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/lane.h"

/* A waiting kernel keeps other processes off the card, so loops with longer pauses get none. */
#define LONGEST_PAUSE_NS 250000
#define LONGEST_WAIT_NS 400000

/* The lock guards all of it. A lane's results alternate between two sides, and so do its launches. */
struct sk_standby {
    pthread_mutex_t lock;
    sk_lane *lane;              /* of the latest launches; NULL once they are forgotten */
    sk_cuda_launches latest[2]; /* by side, less their first step */
    uint32_t alike;             /* how many launches in a row were like the one before last */
    uint64_t next_step, ended_ns;
    bool is_waiting;
};

sk_status sk_cuda_make_launches(const sk_cuda_launches *launches, cudaStream_t stream, sk_error *error) {
    const sk_cuda_call *call = &launches->call;
    if (call->kernel.launch)
        SK_TRY(call->kernel.launch(&call->kernel, &call->args, stream, error));
    return sk_cuda_check(sk_cuda_observe(&launches->observation, launches->observes_early, stream),
                         "launching the observers", error);
}

sk_standby *sk_standby_create(void) {
    sk_standby *standby = calloc(1, sizeof *standby);
    if (standby)
        pthread_mutex_init(&standby->lock, NULL);
    return standby;
}

void sk_standby_destroy(sk_standby *standby) {
    pthread_mutex_destroy(&standby->lock);
    free(standby);
}

static sk_standby *lock(const sk_device *device) {
    sk_standby *standby = sk_cuda_device_of(device)->standby;
    pthread_mutex_lock(&standby->lock);
    return standby;
}

static void set_gate(const sk_lane *lane, uint32_t gate) {
    __atomic_store_n(sk_cuda_gate_of(sk_cuda_lane_of(lane)), gate, __ATOMIC_RELEASE);
}

/* A failed device is reported by its next slice. */
static void send_away(sk_standby *standby) {
    if (!standby->is_waiting)
        return;
    sk_cuda_lane *own = sk_cuda_lane_of(standby->lane);
    set_gate(standby->lane, SK_GATE_CANCELLED);
    cudaStreamSynchronize(own->stream);
    sk_cuda_outcome_of(own)->skipped = standby->is_waiting = false;
    standby->alike = 0;
}

void sk_standby_dismiss(const sk_device *device) {
    sk_standby *standby = lock(device);
    send_away(standby);
    standby->lane = NULL;
    pthread_mutex_unlock(&standby->lock);
}

static void set_first_step(sk_cuda_launches *launches, uint64_t step) {
    launches->call.args.run.first_step = launches->observation.first_step = step;
}

/* Keeps them, and says whether they are like the last on their side. Padding that differs only costs a
 * launch. */
static bool remember(sk_cuda_launches *kept, const sk_cuda_launches *launches) {
    size_t bytes = offsetof(sk_cuda_launches, observation) +
                   sk_cuda_observation_bytes(launches->observation.readout_count);
    set_first_step(kept, launches->observation.first_step);
    if (memcmp(kept, launches, bytes) == 0)
        return true;
    memcpy(kept, launches, bytes);
    return false;
}

sk_status sk_standby_start(sk_lane *lane, const sk_cuda_launches *launches, sk_error *error) {
    sk_standby *standby = lock(lane->device);
    bool is_expected = remember(&standby->latest[lane->side], launches) && standby->lane == lane &&
                       launches->observation.first_step == standby->next_step;
    bool opens = is_expected && standby->is_waiting;
    if (opens) {
        set_gate(lane, SK_GATE_OPEN);
        standby->is_waiting = false;
        sk_cuda_lane_of(lane)->launches_ahead++;
    }
    send_away(standby);
    standby->alike =
        is_expected && lane->started_ns - standby->ended_ns <= LONGEST_PAUSE_NS ? standby->alike + 1 : 0;
    standby->lane = lane;
    pthread_mutex_unlock(&standby->lock);
    return opens ? SK_OK : sk_cuda_make_launches(launches, sk_cuda_lane_of(lane)->stream, error);
}

void sk_standby_note_end(sk_lane *lane) {
    sk_standby *standby = lock(lane->device);
    if (standby->lane == lane) {
        standby->next_step = lane->result->first_step + lane->result->steps;
        standby->ended_ns = sk_now_ns();
    }
    pthread_mutex_unlock(&standby->lock);
}

static void launch_ahead(sk_standby *standby, sk_lane *lane) {
    sk_cuda_lane *own = sk_cuda_lane_of(lane);
    sk_cuda_launches ahead = standby->latest[!lane->side];
    set_first_step(&ahead, standby->next_step);
    ahead.call.args.run.gate = sk_cuda_gate_of(own);
    ahead.call.args.run.gate_cycles = (uint32_t)sk_cuda_cycles(lane->device, LONGEST_WAIT_NS);
    set_gate(lane, SK_GATE_SHUT);
    standby->is_waiting = true;
    sk_error error;
    if (sk_cuda_select_quietly(lane->device, &error) != SK_OK ||
        sk_cuda_make_launches(&ahead, own->stream, &error) != SK_OK)
        send_away(standby);
}

void sk_cuda_stand_by(sk_lane *lane) {
    sk_standby *standby = lock(lane->device);
    if (standby->lane == lane && standby->alike >= SK_COUNT_OF(standby->latest) && !standby->is_waiting &&
        sk_now_ns() - standby->ended_ns <= LONGEST_PAUSE_NS)
        launch_ahead(standby, lane);
    pthread_mutex_unlock(&standby->lock);
}
