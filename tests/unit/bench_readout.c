/* Times one square readout in the engine, with no daemon, and prints JSON. A product's time is that of a
 * slice of no steps that reports it, less that of one that reports a 1 x 8 readout, so launch costs cancel.
 *
 *   bench_readout cpu|cuda [SIZE] */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/base/backend.h"
#include "kernels/engine.h"
#include "tests/unit/normal.h"

#define MOST_ROUNDS 1001
#define MOST_NS 500000000

static sk_error error;

typedef struct {
    sk_network *network;
    sk_lane *lane;
    uint32_t size, *neurons;
    float *rates;
} bench;

static void must(sk_status status) {
    if (status != SK_OK) {
        fprintf(stderr, "bench_readout: %s\n", error.message);
        exit(1);
    }
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        must(sk_fail_host_memory(&error, "the weights"));
    return memory;
}

static const sk_result *report(const bench *rig, uint32_t slot) {
    const sk_result *result =
        sk_lane_run(rig->lane, rig->network, &(sk_slice){.report.readouts = 1U << slot});
    error = result->error;
    must(error.status);
    return result;
}

static int by_value(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static double median_us(const bench *rig, uint32_t slot) {
    uint64_t times[MOST_ROUNDS], deadline = sk_now_ns() + MOST_NS;
    size_t rounds = 0;
    while (rounds < 5 || (rounds < MOST_ROUNDS && sk_now_ns() < deadline))
        times[rounds++] = report(rig, slot)->elapsed_ns;
    qsort(times, rounds, sizeof *times, by_value);
    size_t middle = rounds / 2;
    return (double)times[middle] / 1e3;
}

static void measure(const bench *rig, const char *name, sk_matrix_spec matrix) {
    uint64_t began = sk_now_ns();
    must(sk_network_set_readout(rig->network, 0, &(sk_readout_spec){rig->neurons, rig->size, 100, matrix},
                                &error));
    double set_ms = (double)(sk_now_ns() - began) / 1e6;
    must(sk_network_write(rig->network, "rates.0", 0, rig->size, rig->rates, &error));
    double whole_us = median_us(rig, 0);
    printf("\"%s_us\": %.2f, \"%s_with_launch_us\": %.2f, \"%s_set_ms\": %.1f, ", name,
           whole_us - median_us(rig, 1), name, whole_us, name, set_ms);
}

/* Of slot 0 against a float64 product, as a share of the sum of the terms' sizes. */
static double largest_error(const bench *rig, const float *weights) {
    const float *outputs = report(rig, 0)->readouts[0].outputs;
    double largest = 0;
    for (size_t row = 0; row < rig->size; row++) {
        double sum = 0, size = 0;
        for (size_t k = 0; k < rig->size; k++) {
            double term = (double)weights[row * rig->size + k] * rig->rates[k];
            sum += term;
            size += fabs(term);
        }
        largest = fmax(largest, fabs(outputs[row] - sum) / size);
    }
    return largest;
}

/* Rounds toward zero. */
static uint16_t to_f16(float value) {
    float scaled = fabsf(value) * 0x1p-112F;
    uint32_t bits;
    memcpy(&bits, &scaled, sizeof bits);
    return (uint16_t)((value < 0 ? 0x8000 : 0) | bits >> 13);
}

static void measure_all(const bench *rig) {
    uint32_t size = rig->size, count = size * size;
    float *weights = allocate(count, sizeof *weights);
    uint16_t *halves = allocate(count, sizeof *halves);
    for (uint32_t k = 0; k < count; k++) {
        weights[k] = normal_weight(k, 0.02);
        halves[k] = to_f16(weights[k]);
    }
    sk_readout_spec tiny = {rig->neurons, 8, 100, {SK_F32, 1, weights, NULL, false}};
    must(sk_network_set_readout(rig->network, 1, &tiny, &error));
    printf("{\"size\": %u, ", size);
    measure(rig, "f32", (sk_matrix_spec){SK_F32, size, weights, NULL, false});
    printf("\"f32_max_error\": %.3g, ", largest_error(rig, weights));
    measure(rig, "f16", (sk_matrix_spec){SK_F16, size, halves, NULL, false});
    for (uint32_t k = 0; k < count; k++)
        halves[k] = nearest_bf16(weights[k]);
    measure(rig, "bf16", (sk_matrix_spec){SK_BF16, size, halves, NULL, false});
    measure(rig, "packed", (sk_matrix_spec){SK_BF16, size, halves, NULL, true});
    printf("\"packed_fraction\": %.4f}\n", (double)sk_network_matrix_bytes(rig->network, 0) / 2 / count);
    free(halves);
    free(weights);
}

int main(int argc, char **argv) {
    unsigned long size = argc > 2 ? strtoul(argv[2], NULL, 10) : 3584;
    if (argc < 2 || (strcmp(argv[1], "cpu") != 0 && strcmp(argv[1], "cuda") != 0) || size < 8 ||
        size > SK_MAX_READOUT_OUTPUTS) {
        fprintf(stderr, "usage: bench_readout cpu|cuda [SIZE from 8 to %u]\n", SK_MAX_READOUT_OUTPUTS);
        return 2;
    }
    bench rig = {.size = (uint32_t)size,
                 .neurons = allocate(size, sizeof(uint32_t)),
                 .rates = allocate(size, sizeof(float))};
    for (uint32_t k = 0; k < size; k++) {
        rig.neurons[k] = k;
        rig.rates[k] = fabsf(normal_weight(UINT32_MAX - k, 30));
    }
    sk_device *device;
    sk_wiring wiring;
    sk_graph *graph;
    must(sk_device_open(strcmp(argv[1], "cuda") == 0 ? SK_CUDA : SK_CPU, 0, &device, &error));
    must(sk_wiring_generate(size, size, 0, NULL, &wiring, &error));
    must(sk_graph_create(device, &wiring, NULL, &graph, &error));
    must(sk_network_create(graph, &(sk_network_spec){.params = sk_params_default(sk_model_find("tick"))},
                           NULL, &rig.network, &error));
    must(sk_lane_create(device, NULL, NULL, &rig.lane, &error));
    measure_all(&rig);
    sk_lane_destroy(rig.lane);
    sk_network_destroy(rig.network);
    sk_graph_destroy(graph);
    sk_wiring_free(&wiring);
    sk_device_close(device);
    free(rig.rates);
    free(rig.neurons);
    return 0;
}
