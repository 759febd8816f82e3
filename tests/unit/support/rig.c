/* Owns the devices, for a back end's run of the tests, and the memory of the case in hand. */
#include "tests/unit/support/rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/team.h"
#include "kernels/cpu/vector.h"
#include "kernels/cuda/card.h"

#define LATEST_NOTES 24

backend tested, cpu;
sk_error rig_error;
bool rig_quick;

static uint64_t random_state;
static unsigned case_number;
static char notes[2 * LATEST_NOTES][240]; /* a case's first, then a ring of its latest */
static size_t note_count;
static void **allocations;
static size_t allocation_count;

static void start_case(unsigned number) {
    while (allocation_count)
        free(allocations[--allocation_count]);
    random_state = case_number = number;
    note_count = 0;
}

void *rig_allocate(size_t bytes) {
    void **grown = realloc((void *)allocations, (allocation_count + 1) * sizeof *grown);
    if (!grown)
        abort();
    allocations = grown;
    return allocations[allocation_count++] = calloc(sk_max(bytes, 1), 1);
}

void rig_begin(void) {
    start_case(0);
    if (!tested.device)
        skip();
}

void rig_cases(unsigned count, unsigned quick_count, void (*check)(unsigned number)) {
    const char *only = getenv("SPIKED_TEST_CASE");
    rig_begin();
    for (unsigned number = 0; number < (rig_quick && !only ? quick_count : count); number++) {
        start_case(number);
        if (!only || strtoul(only, NULL, 10) == number)
            check(number);
    }
}

void force_blocks(const backend *on, uint32_t blocks, uint32_t warps) {
    if (sk_device_describe(on->device)->backend != SK_CUDA)
        return;
    sk_cuda_device *card = on->device->own;
    card->forced_blocks = blocks;
    card->forced_warps = warps;
}

void force_threads(const backend *on, uint32_t count) {
    if (sk_device_describe(on->device)->backend == SK_CPU)
        sk_team_force(on->device, count);
}

static char *note_at(size_t index) {
    return notes[index < LATEST_NOTES ? index : LATEST_NOTES + index % LATEST_NOTES];
}

void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note_at(note_count++), sizeof notes[0], format, arguments);
    va_end(arguments);
}

void rig_fail(const char *format, ...) {
    for (size_t k = 0; k < note_count; k++)
        if (k < LATEST_NOTES || k + LATEST_NOTES >= note_count)
            printf("  %4zu %s\n", k, note_at(k));
    printf("SPIKED_TEST_CASE=%u: ", case_number);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
    fflush(stdout);
    fail();
    abort();
}

void expect_refusal(sk_status got, sk_status wanted, const char *words) {
    if (got != wanted || !strstr(rig_error.message, words))
        rig_fail("status %d, \"%s\"; wanted %d, \"%s\"", got, got ? rig_error.message : "", wanted, words);
}

void expect_number(const char *what, uint64_t got, uint64_t wanted) {
    if (got != wanted)
        rig_fail("%s is %" PRIu64 ", not %" PRIu64, what, got, wanted);
}

void expect_bits(const char *what, sk_type type, const void *got, const void *wanted, size_t count) {
    size_t size = sk_type_size(type), wrong = 0, first = 0;
    if (count == 0 || memcmp(got, wanted, count * size) == 0)
        return;
    for (size_t k = count; k-- > 0;) {
        if (memcmp((const char *)got + k * size, (const char *)wanted + k * size, size) != 0) {
            first = k;
            wrong++;
        }
    }
    rig_fail("%s[%zu] is %.17g, not %.17g; %zu of %zu differ", what, first, sk_value_at(type, got, first),
             sk_value_at(type, wanted, first), wrong, count);
}

void expect_active(const sk_active *got, const uint64_t *counts, uint32_t neurons) {
    uint32_t *got_neurons = NEW(uint32_t, got->count), words = 0, width = 1;
    uint64_t *got_counts = NEW(uint64_t, got->count);
    sk_active_list(got, got_neurons, got_counts);
    size_t active = 0;
    for (uint32_t neuron = 0; neuron < neurons; neuron++) {
        if (counts[neuron] == 0)
            continue;
        if (active == got->count || got_neurons[active] != neuron || got_counts[active] != counts[neuron])
            rig_fail("active entry %zu of %zu is not neuron %u with %" PRIu64 " spikes", active, got->count,
                     neuron, counts[neuron]);
        active++;
        words = neuron / 64 + 1;
        while (width < 8 && counts[neuron] >> 8 * width)
            width *= 2;
    }
    expect_number("the number of active neurons", got->count, active);
    expect_number("the words of their bitmap", got->words, words);
    expect_number("the width of their counts", got->width, width);
}

void expect_counts(const char *what, const uint64_t *got, const uint64_t *wanted, size_t count) {
    for (size_t k = 0; k < count; k++)
        if (got[k] != wanted[k])
            rig_fail("%s[%zu] is %" PRIu64 ", not %" PRIu64, what, k, got[k], wanted[k]);
}

/* SplitMix64. */
uint64_t draw(void) {
    uint64_t mixed = random_state += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
}

uint32_t below(uint64_t bound) {
    return (uint32_t)((draw() >> 32) * bound >> 32);
}

double between(double low, double high) {
    return low + (high - low) * (double)(draw() >> 11) * 0x1p-53;
}

bool one_in(uint32_t times) {
    return below(times) == 0;
}

uint32_t *draw_indices(size_t count, uint32_t bound) {
    uint32_t *indices = NEW(uint32_t, count);
    for (size_t k = 0; k < count; k++)
        indices[k] = below(bound);
    return indices;
}

uint32_t *draw_ascending(size_t count, uint32_t bound) {
    uint32_t *indices = NEW(uint32_t, count);
    for (uint32_t index = 0, taken = 0; taken < count; index++)
        if (below(bound - index) < count - taken)
            indices[taken++] = index;
    return indices;
}

static size_t param_index(const sk_params *params, const char *name) {
    size_t count;
    const sk_param_info *infos = sk_model_params(params->model, &count);
    for (size_t k = 0; k < count; k++)
        if (strcmp(infos[k].name, name) == 0)
            return k;
    rig_fail("no parameter is named %s", name);
}

double param(const sk_params *params, const char *name) {
    return params->values[param_index(params, name)];
}

void set_param(sk_params *params, const char *name, double value) {
    params->values[param_index(params, name)] = value;
}

static sk_status open_backend(sk_backend_kind kind, backend *opened) {
    *opened = (backend){0};
    sk_status status = sk_device_open(kind, 0, &opened->device, &rig_error);
    return status == SK_OK ? sk_lane_create(opened->device, NULL, NULL, &opened->lane, &rig_error) : status;
}

static void close_backend(backend *opened) {
    sk_lane_destroy(opened->lane);
    sk_device_close(opened->device);
}

static int run_on(const char *name, const struct CMUnitTest *tests, size_t count) {
    const char *demanded = getenv("SPIKED_TEST_BACKEND");
    sk_status status = open_backend(strcmp(name, "cuda") == 0 ? SK_CUDA : SK_CPU, &tested);
    printf("Back end %s: %s\n", name, status == SK_OK ? "open" : rig_error.message);
    if (status != SK_OK && ((status != SK_NO_DEVICE && status != SK_DEVICE_UNUSABLE) ||
                            (demanded && strcmp(demanded, name) == 0)))
        return 1;
    if (strcmp(name, "plain") == 0)
        tested.device->own = (void *)&sk_cpu_plain_loops;
    int failures = _cmocka_run_group_tests(name, tests, count, NULL, NULL);
    close_backend(&tested);
    return failures;
}

static int finish(int failures) {
    start_case(0);
    free((void *)allocations);
    return failures != 0;
}

int rig_main_on_host(const struct CMUnitTest *tests, size_t count) {
    rig_quick = getenv("SPIKED_TEST_QUICK") != NULL;
    return finish(run_on("cpu", tests, count));
}

int rig_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count) {
    static const char *const names[] = {"cpu", "plain", "cuda"};
    bool quick = getenv("SPIKED_TEST_QUICK") != NULL;
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    if (open_backend(SK_CPU, &cpu) != SK_OK)
        return 1;
    int failures = 0;
    for (size_t k = 0; k < SK_COUNT_OF(names); k++) {
        rig_quick = quick || (argc < 2 && strcmp(names[k], "plain") == 0); /* it shares most of its code */
        if (argc < 2 || strcmp(argv[1], names[k]) == 0)
            failures += run_on(names[k], tests, count);
    }
    close_backend(&cpu);
    return finish(failures);
}
