/* What the runtime calls for a described network, where a built-in model has a fixed table of fields. Each is
 * as the call of engine.h or params.h that it is named after. */
#ifndef SPIKED_KERNELS_MODEL_GENERAL_DESCRIBED_H
#define SPIKED_KERNELS_MODEL_GENERAL_DESCRIBED_H

#include "kernels/model/general/instance.h"
#include "kernels/model/slice.h"

/* What the runtime keeps of each field and projection. */
struct sk_kept_field {
    sk_buffer buffer;
    bool is_there, written;
};

struct sk_kept_edges {
    sk_buffer i, j, graph_weights;
    uint32_t holds;
    bool is_counted;
    bool pinned; /* held because a constant that it was made from has been written */
};

/* general.c and traces.c need only the program. */
sk_field sk_program_field_row(const sk_program *program, uint32_t field_index);
sk_status sk_program_check_values(const sk_program_field *field, size_t offset, size_t count,
                                  const void *values, sk_error *error);
sk_status sk_program_find_traced(const sk_program *program, const char *name, uint32_t *index,
                                 sk_field *field, sk_error *error);
sk_status sk_program_check_probes(const sk_program *program, const sk_edges *edges, uint32_t traced,
                                  const uint32_t *probes, uint32_t count, sk_error *error);

/* instance.c. Destroy it even if creating fails. A reset must follow, which gives the state its first values.
 */
sk_status sk_instance_create(sk_network *network, const sk_cancel *cancel, sk_error *error);
void sk_instance_destroy(sk_instance *instance);
sk_status sk_instance_reset(sk_instance *instance, uint64_t seed, bool keep_edges, sk_error *error);

/* Has the next reset make again all that follows from the network's first values, from `from` on. */
sk_status sk_instance_outdate_firsts(sk_instance *instance, size_t from, sk_error *error);

/* Has the back end make its sums again, if a constant that they depend on has changed. */
sk_status sk_instance_settle(sk_instance *instance, sk_error *error);

/* Allocates a field, and gives a constant its values. */
sk_status sk_instance_make_field(sk_instance *instance, uint32_t field_index, sk_error *error);

/* Call the first before using the instance's arrays, and the second before a slice that runs steps. */
sk_status sk_instance_store(sk_instance *instance, sk_error *error);
sk_status sk_instance_load(sk_instance *instance, sk_error *error);

static inline sk_status sk_instance_check_first_state(const sk_instance *instance, sk_error *error) {
    return instance->first_failure.status == SK_OK ? SK_OK : (*error = instance->first_failure).status;
}

static inline bool sk_instance_is_loaded(const sk_instance *instance) {
    return instance->loaded_version == instance->network->state_version;
}

/* access.c */
sk_field sk_instance_field(const sk_instance *instance, const sk_named_array *array);
sk_status sk_instance_read(sk_instance *instance, const sk_named_array *array, size_t offset, size_t count,
                           void *values, sk_error *error);
sk_status sk_instance_check_values(const sk_instance *instance, const sk_named_array *array, size_t offset,
                                   size_t count, const void *values, sk_error *error);
sk_status sk_instance_write(sk_instance *instance, const sk_named_array *array, size_t offset, size_t count,
                            const void *values, sk_error *error);
sk_status sk_instance_end_writes(sk_instance *instance, sk_error *error);
sk_status sk_instance_reward(sk_instance *instance, double reward, sk_error *error);

#endif
