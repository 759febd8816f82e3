/* What a model declares: its parameters and its fields. */
#ifndef SPIKED_KERNELS_MODEL_PARAMS_H
#define SPIKED_KERNELS_MODEL_PARAMS_H

#include "kernels/base/values.h"

SK_BEGIN_C

/* Of scalars in an sk_params. A model that needs more constants declares them as fields. */
#define SK_MAX_PARAMS 16

typedef struct sk_model sk_model;

/* A model with a value for each of its parameters, in the order of sk_model_params. */
typedef struct {
    const sk_model *model;
    double values[SK_MAX_PARAMS];
    const struct sk_program *program; /* of a described network, which it must outlive; otherwise NULL */
} sk_params;

sk_params sk_params_of_program(const struct sk_program *program);

const char *sk_model_name(const sk_model *model);
const sk_param_info *sk_model_params(const sk_model *model, size_t *count);
sk_params sk_params_default(const sk_model *model);
sk_status sk_params_check(const sk_params *params, sk_error *error);
double sk_params_dt_ms(const sk_params *params);

typedef enum {
    SK_BY_NEURON,
    SK_BY_EDGE,
    SK_BY_GAIN_EDGE,     /* in the order of sk_network_gain_edges */
    SK_BY_LEARNING_EDGE, /* in the order of sk_network_learning_edges */
    SK_BY_READOUT_NEURON,
    SK_BY_ENTRY, /* a table, or one shared value */
} sk_indexing;

/* What a field holds after a reset, unless first values were given for it. */
typedef enum {
    SK_FIRST_ZERO,
    SK_FIRST_COMPUTED, /* by the model, from the seed */
    SK_FIRST_AS_SET,   /* the gains that were last set */
} sk_first_value;

/* Clients may read, write and trace a field. Snapshots and forks need those marked SK_SAVE, which with the
 * step, the seed, the inputs, the chosen edges and the readouts decide the future. */
enum { SK_READ = 1, SK_WRITE = 2, SK_TRACE = 4, SK_SAVE = 8 };

/* A named array of a network. Its strings last as long as the model. */
typedef struct {
    const char *name;
    const char *unit; /* "" if it has none */
    sk_type type;
    sk_indexing indexed_by;
    uint32_t first_index; /* the first neuron or edge that it covers */
    uint32_t planes;      /* values for each of them; a plane has one of each */
    size_t count;         /* over all planes */
    bool constant;        /* steps and rewards leave it alone */
    bool feeds_wiring;    /* the edges or their delays follow from its first value */
    sk_first_value first;
    double limit;            /* on the magnitude of a written value */
    unsigned uses;           /* SK_READ and the rest */
    const uint32_t *neurons; /* those that it covers, ascending, unless they are consecutive */
} sk_field;

static inline bool sk_field_is_per_neuron(const sk_field *field) {
    return field->indexed_by == SK_BY_NEURON && field->planes == 1;
}

/* Where a field of neurons has this one's value; field->count if it has none. */
size_t sk_field_place(const sk_field *field, uint32_t neuron);

/* A built-in model's own fields on so many neurons; false past the last. A network's table begins with the
 * same. The parameters have passed sk_params_check. */
bool sk_model_field(const sk_params *params, uint32_t neurons, size_t index, sk_field *field);

/* Finds the field that a trace names, for sk_slice.traced. NULL or "" stands for the model's membrane. */
sk_status sk_model_find_traced(const sk_params *params, uint32_t neurons, const char *name, uint32_t *index,
                               sk_field *field, sk_error *error);

/* Whether each of these has that field. They are neurons, or else edges or entries if the field is indexed
 * so. Some rules' edges are counted only when they are made, so a slice may still refuse one. */
sk_status sk_model_check_probes(const sk_params *params, uint32_t traced, const uint32_t *probes,
                                uint32_t count, sk_error *error);

/* What one of the model's writable fields holds when a network is created or reset. Several for one field
 * apply in order. */
typedef struct {
    const char *name;
    sk_type type;
    const void *values; /* one for each place, or one for all */
    size_t count;
    const uint32_t *places; /* NULL for the whole field; the other places keep the model's first values */
    size_t place_count;
} sk_first_values;

/* Finds a field that can be given first values. The count of a field of edges is 0. */
sk_status sk_model_find_first(const sk_params *params, uint32_t neurons, const char *name, uint32_t *index,
                              sk_field *field, sk_error *error);

/* A field of edges is held to its size only when a network is made. */
sk_status sk_first_values_check(const sk_params *params, uint32_t neurons, const sk_first_values *firsts,
                                size_t count, sk_error *error);

SK_END_C

#endif
