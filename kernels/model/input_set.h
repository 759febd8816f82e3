/* A list of inputs, compiled into tables and kept up to date at the cost of what changes. */
#ifndef SPIKED_KERNELS_MODEL_INPUT_SET_H
#define SPIKED_KERNELS_MODEL_INPUT_SET_H

#include "kernels/model/input_table.h"
#include "kernels/model/model.h"

SK_BEGIN_C

/* Whoever makes one fills in the first group, and leaves the rest zero. */
typedef struct {
    const sk_model *model;
    const void *constants;
    uint32_t neurons;
    sk_device *device; /* NULL to keep it on the host alone */
    sk_account *account;

    sk_inputs host, on_device;
    sk_input *given; /* only their values are still borrowed */
    sk_compiled_table *tables;
    char *block; /* what the tables have in common */
    sk_buffer copy;

    /* What the steppers have yet to see: these inputs' values, the headers, and a range of combined rows. */
    bool *revised, headers_changed;
    uint32_t first_changed_row, end_changed_row;
    uint64_t combined_at; /* the step */
} sk_input_set;

/* As sk_network_set_inputs, and an estimate of its time in entries to sort. */
sk_status sk_input_set_replace(sk_input_set *set, const sk_params *params, const sk_input *inputs,
                               size_t count, sk_error *error);
size_t sk_input_set_replace_cost(const sk_input_set *set, const sk_input *inputs, size_t count);

void sk_input_set_free(sk_input_set *set);

/* Brings the host's copy up to date for a slice from `step`, and returns for how many steps it stays so. The
 * cost is in values to copy or add, and covers sk_input_set_take_changes. */
uint64_t sk_input_set_refresh(sk_input_set *set, uint64_t step);
size_t sk_input_set_refresh_cost(const sk_input_set *set, uint64_t step);

/* Words of 8 bytes that a GPU needs. They are f32 to be widened, or f64 or anything else to be copied. */
typedef struct {
    void *to;
    const void *from;
    sk_type type;
    size_t words;
} sk_input_change;

#define SK_MAX_INPUT_CHANGES (SK_MAX_INPUTS + 2)

/* After a refresh. Both return how many there are; the first may count more. */
size_t sk_input_set_count_changes(const sk_input_set *set, size_t *words);
size_t sk_input_set_take_changes(sk_input_set *set, sk_input_change *changes);

SK_END_C

#endif
