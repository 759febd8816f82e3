/* A small description for tests to change: populations "a" and "b" of 40 and 24 neurons, and "s" between
 * them. */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_SMALL_DESCRIPTION_H
#define SPIKED_TESTS_UNIT_SUPPORT_SMALL_DESCRIPTION_H

#include "kernels/compile/description.h"

enum { SMALL_NEURONS = 64, SMALL_STAGES = 8 };
enum { FIELD_V, FIELD_N, FIELD_AWAKE, FIELD_X, FIELD_TAU, NEURON_FIELDS };
enum { FIELD_W, FIELD_DELAY, FIELD_TRACE, EDGE_FIELDS };

typedef struct {
    sk_description description;
    sk_field_description own[2], neuron_fields[NEURON_FIELDS], edge_fields[EDGE_FIELDS];
    sk_population_description populations[2];
    sk_projection_description projection;
    sk_stage_description stages[SMALL_STAGES];
} small;

/* It has no stages yet. */
static inline void small_begin(small *made) {
    static const char *const events[] = {"burst"};
    *made = (small){
        .description = {0.1, 1, made->own, 2, made->populations, 2, &made->projection, 1, made->stages, 0},
        .own = {{"total", .type = SK_FIELD_F64},
                {"table", .constant = true, .length = 5, .expression = "i / 2"}},
        .neuron_fields = {{"v", .type = SK_FIELD_F64},
                          {"n", .type = SK_FIELD_I32},
                          {"awake", .type = SK_FIELD_BOOL, .number = 1},
                          {"x", .constant = true, .expression = "i"},
                          {"tau", .constant = true, .shared = true, .number = 10}},
        .edge_fields = {{"w", .type = SK_FIELD_F32, .constant = true, .number = 1},
                        {"delay", .type = SK_FIELD_I32, .constant = true},
                        {"trace", .type = SK_FIELD_F64}},
        .populations = {{"a", .count = 40, .fields = made->neuron_fields, NEURON_FIELDS, events, 1},
                        {"b", .first = 40, .count = 24, .fields = made->neuron_fields, NEURON_FIELDS, events,
                         1}},
        .projection = {"s",
                       {.population = "a"},
                       {.population = "b"},
                       SK_WIRE_ALL_TO_ALL,
                       .fields = made->edge_fields,
                       EDGE_FIELDS},
    };
}

static inline sk_stage_description *small_stage(small *made, const char *owner, sk_over over,
                                                const char *code) {
    sk_stage_description *stage = &made->stages[made->description.stage_count++];
    *stage = (sk_stage_description){owner, over, code, .every = 0};
    return stage;
}

#endif
