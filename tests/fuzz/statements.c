/* The parser and checker, and then the CPU's stepper on whatever they accept. An input is texts with zeros
 * between them. Each begins with two bytes that say where in a small description it goes. */
#include <stdlib.h>
#include <string.h>

#include "kernels/engine.h"
#include "tests/unit/support/small_description.h"

static void place_stage(small *made, uint8_t where, uint8_t options, const char *code) {
    static const char *const owners[] = {"a", "b", "s", ""};
    if (made->description.stage_count == SMALL_STAGES)
        return;
    sk_stage_description *stage = small_stage(made, owners[where % 4], where / 4 % 5, code);
    stage->delay = options & 1 ? "delay" : NULL;
    stage->event = options & 2 ? "burst" : NULL;
    stage->every = options & 4 ? 2 : 0;
    stage->ordered = options & 8;
}

static void place(small *made, uint8_t where, uint8_t options, const char *text) {
    sk_field_description *field = options & 1 ? &made->edge_fields[options / 8 % EDGE_FIELDS]
                                              : &made->neuron_fields[options / 8 % NEURON_FIELDS];
    sk_projection_description *projection = &made->projection;
    if (where == 'f') {
        field->expression = text;
        field->unchecked = options & 2;
    } else if (where == 'n') {
        field->name = text;
    } else if (where == 'p') {
        projection->rule = options % 16;
        projection->expression = text;
        projection->number = strlen(text);
        projection->probability = 1 / (double)projection->number;
        projection->no_self = options & 16;
        projection->distinct = options & 32;
        projection->targets.population = options & 64 ? "a" : "b";
    } else {
        place_stage(made, where, options, text);
    }
}

static void run(const sk_program *program) {
    static uint32_t no_edges[SMALL_NEURONS + 1];
    static sk_device *device;
    static sk_graph *graph;
    static sk_lane *lane;
    sk_error error;
    if (!device && (sk_device_open(SK_CPU, 0, &device, &error) != SK_OK ||
                    sk_graph_create(device, &(sk_wiring){SMALL_NEURONS, 0, no_edges, NULL, NULL}, NULL,
                                    &graph, &error) != SK_OK ||
                    sk_lane_create(device, NULL, NULL, &lane, &error) != SK_OK))
        abort();
    sk_account account = {.name = "the fuzzer", .limit = 1 << 26};
    sk_network *network;
    if (sk_network_create(graph, &(sk_network_spec){.params = sk_params_of_program(program)}, &account,
                          &network, &error) == SK_OK) {
        sk_lane_run(lane, network, &(sk_slice){.steps = 3, .spikes = true});
        sk_network_destroy(network);
    }
    if (sk_account_used(&account))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *texts = memcpy(calloc(size + 1, 1), data, size);
    small made;
    small_begin(&made);
    for (size_t at = 0; at + 2 <= size; at += strlen(texts + at + 2) + 3)
        place(&made, data[at], data[at + 1], texts + at + 2);
    sk_program *program;
    sk_error error;
    sk_status status = sk_program_compile(&made.description, SMALL_NEURONS, &program, &error);
    free(texts); /* a program borrows nothing */
    if (status == SK_OK) {
        run(program);
        sk_program_free(program);
    }
    for (const char *c = error.message; status != SK_OK && *c; c++)
        if (*c < ' ' || *c > '~')
            abort();
    return 0;
}
