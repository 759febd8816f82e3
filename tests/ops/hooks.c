/* Faults for tests. The linker puts these between the daemon and the engine in spiked_with_hooks, which is
 * never installed. Each fault is on while a file of its name exists in the folder $SPIKED_FAULTS. */
#define SPIKED_TEST_HOOKS
#include "daemon/base/limits.h"
#include "daemon/base/timer.h"
#include "kernels/engine.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

sk_status __real_sk_device_open(sk_backend_kind backend, int ordinal, sk_device **device, sk_error *error);
void __real_sk_lane_start(sk_lane *lane, sk_network *network, const sk_slice *slice);
void __real_sk_lane_start_batch(sk_lane *lane, sk_batch *batch, uint64_t budget_ns);
bool __real_sk_lane_spins(const sk_lane *lane);
const sk_result *__real_sk_lane_poll(sk_lane *lane);
void __real_timer_start(struct timer *timer, uint64_t ms);
uint64_t __real_uv_get_total_memory(void);

static bool hung, batch_trapped; /* the event loop's */

static bool is_on(const char *fault) {
    char path[PATH_MAX];
    const char *folder = getenv("SPIKED_FAULTS");
    return folder && snprintf(path, sizeof path, "%s/%s", folder, fault) > 0 && access(path, F_OK) == 0;
}

/* "cpu-as-gpu": every GPU is the CPU, so that the daemon can be given several. */
sk_status __wrap_sk_device_open(sk_backend_kind backend, int ordinal, sk_device **device, sk_error *error) {
    if (is_on("cpu-as-gpu"))
        return __real_sk_device_open(SK_CPU, 0, device, error);
    return __real_sk_device_open(backend, ordinal, device, error);
}

/* "stall": the event loop stands still. "trap": the slice fails as a faulty kernel would. */
void __wrap_sk_lane_start(sk_lane *lane, sk_network *network, const sk_slice *slice) {
    while (is_on("stall"))
        usleep(10000);
    if (is_on("trap"))
        sk_lane_trap_next(lane);
    __real_sk_lane_start(lane, network, slice);
}

/* The engine traps only in networks, so a batch is merely reported to have failed. */
void __wrap_sk_lane_start_batch(sk_lane *lane, sk_batch *batch, uint64_t budget_ns) {
    batch_trapped = is_on("trap");
    __real_sk_lane_start_batch(lane, batch, budget_ns);
}

/* "hang": the slice never seems to end. Its wake is then lost, so it has to be polled for. */
const sk_result *__wrap_sk_lane_poll(sk_lane *lane) {
    static const sk_result trapped = {
        .error = {SK_DEVICE_FAILED, "the device failed: a test asked for a trap"}};
    if ((hung = is_on("hang"))) {
        usleep(1000);
        return NULL;
    }
    const sk_result *result = __real_sk_lane_poll(lane);
    return result && batch_trapped ? &trapped : result;
}

bool __wrap_sk_lane_spins(const sk_lane *lane) {
    return hung || __real_sk_lane_spins(lane);
}

/* "impatient": an upload, a file or a job's results that are left alone expire at once. */
void __wrap_timer_start(struct timer *timer, uint64_t ms) {
    bool is_expiry = ms == UPLOAD_IDLE_MS || ms == ABANDONED_RESULTS_MS;
    __real_timer_start(timer, is_expiry && is_on("impatient") ? 1 : ms);
}

/* "small-machine": it has 50 MB of memory. */
uint64_t __wrap_uv_get_total_memory(void) {
    return is_on("small-machine") ? 50000000 : __real_uv_get_total_memory();
}
