/* Compiling consecutive inputs into a table, in one block of host memory that a device can copy. */
#ifndef SPIKED_KERNELS_MODEL_INPUT_TABLE_H
#define SPIKED_KERNELS_MODEL_INPUT_TABLE_H

#include "kernels/base/backend.h"
#include "kernels/model/input.h"
#include "kernels/model/input_view.h"

SK_BEGIN_C

typedef struct {
    size_t terms, events, values;
} sk_input_totals;

sk_input_totals sk_input_add_up(const sk_input *inputs, size_t count);

typedef struct {
    char *block;
    size_t bytes;
    sk_buffer copy; /* of the block, on the device; whoever makes it frees it */
    sk_input_table view;
    uint32_t input_count;
    sk_input_totals totals;
    uint64_t combined_from, combined_until; /* the steps for which its rows' combined records hold */
} sk_compiled_table;

/* The inputs have passed sk_input_check. False if there is no memory. Free the block even then. */
bool sk_table_compile(const sk_input *inputs, uint32_t count, uint32_t neurons, bool events_by_row,
                      sk_compiled_table *table);

/* The same table in its copy. */
sk_input_table sk_table_on_device(const sk_compiled_table *table, uint32_t neurons);

SK_END_C

#endif
