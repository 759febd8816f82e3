/* A model, whatever runs it. */
#ifndef SPIKED_KERNELS_MODEL_MODEL_H
#define SPIKED_KERNELS_MODEL_MODEL_H

#include "kernels/model/input.h"
#include "kernels/model/input_view.h"

SK_BEGIN_C

/* Room for what a model derives from its parameters. */
typedef struct {
    double room[24];
} sk_constants;

struct sk_model {
    const char *name;
    const sk_param_info *params; /* the first is dt_ms */
    size_t param_count;
    uint32_t input_kinds; /* a bit for each sk_input_kind */
    bool has_gains, takes_program;

    /* Checks what the parameters' ranges cannot, and fills in an sk_constants. */
    sk_status (*derive)(const double *values, void *constants, sk_error *error);

    /* Those marked SK_SAVE are stored, and a stepper works out the rest. A count of 0 stands for one value
     * for each neuron and plane. */
    const sk_field *fields;
    size_t field_count;
    uint32_t default_traced;

    /* The rest may be left out. */
    uint32_t (*count_planes)(const void *constants, size_t field);
    void (*compute_first)(const void *constants, size_t field, uint64_t seed, void *values, size_t count);
    sk_status (*check_values)(const void *constants, size_t index, const sk_field *field, size_t offset,
                              size_t count, const void *values, sk_error *error);
    sk_status (*check_input)(const sk_params *params, const sk_input *input, sk_error *error);

    /* With `takes_program`, the program has the fields. */
    sk_status (*find_traced)(const struct sk_program *program, const char *name, uint32_t *index,
                             sk_field *field, sk_error *error);
    sk_status (*check_probes)(const struct sk_program *program, uint32_t traced, const uint32_t *probes,
                              uint32_t count, sk_error *error);
    sk_status (*find_first)(const struct sk_program *program, const char *name, uint32_t *index,
                            sk_field *field, sk_error *error);
    sk_status (*check_first)(const struct sk_program *program, uint32_t index, const void *values,
                             size_t count, sk_error *error);

    /* Combines a neuron's inputs, events aside, into one record, which is all that its steppers read of them.
     * Slices then end wherever an input's values change. `values_at` has sk_input_values_at of each input. */
    size_t combined_bytes;
    void (*combine)(const void *constants, const sk_inputs *inputs, const uint32_t *values_at,
                    uint32_t neuron, void *record);
};

/* For `combine`: visits each mention of a neuron by an input that is on, in the inputs' order. */
static inline void sk_visit_terms(const sk_inputs *inputs, const uint32_t *values_at, uint32_t neuron,
                                  void (*visit)(void *context, const sk_input_header *input,
                                                const double *value),
                                  void *context) {
    for (const sk_input_table *table = inputs->tables; table < inputs->tables + inputs->table_count;
         table++) {
        uint32_t row = sk_row_of(table->index, neuron);
        if (row == SK_NO_ROW)
            continue;
        for (uint32_t k = table->term_start[row]; k < table->term_start[row + 1]; k++) {
            uint32_t place = table->first_input + table->terms[k].input;
            if (values_at[place] != SK_INPUT_OFF)
                visit(context, &inputs->headers[place],
                      &table->values[values_at[place] + table->terms[k].column]);
        }
    }
}

sk_status sk_params_derive(const sk_params *params, sk_constants *constants, sk_error *error);
sk_field sk_model_field_at(const sk_model *model, const sk_constants *constants, uint32_t neurons,
                           size_t index);

/* Checks a range of values for any field of a network. */
sk_status sk_model_check_values(const sk_model *model, const sk_constants *constants, size_t index,
                                const sk_field *field, size_t offset, size_t count, const void *values,
                                sk_error *error);

SK_END_C

#endif
