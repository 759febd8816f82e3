/* A description once it has been checked: what both back ends run. It owns its arrays and texts, which are
 * aligned, and never changes, so networks and batches on any device may share it. */
#ifndef SPIKED_KERNELS_COMPILE_PROGRAM_H
#define SPIKED_KERNELS_COMPILE_PROGRAM_H

#include "kernels/base/limits.h"
#include "kernels/base/values.h"
#include "kernels/compile/code.h"
#include "kernels/compile/description.h"
#include "kernels/compile/rules.h"

SK_BEGIN_C

typedef enum { SK_PER_NEURON, SK_PER_EDGE, SK_SHARED, SK_TABLE } sk_scope;

typedef struct {
    const char *name; /* as clients see it: "owner.name", or "name" for the description's own */
    const char *unit;
    sk_field_type type;
    sk_scope scope;
    uint32_t population, projection; /* its owner, or SK_NONE */
    uint32_t count;                  /* 0 for SK_PER_EDGE, which the wiring decides */
    bool constant, unchecked, takes_reward;

    const void *values; /* its first values, `value_count` of them; if NULL, `first` gives them */
    size_t value_count;
    sk_block first;
    sk_own_seed own_seed;

    bool stepped;        /* a stage that is not summed loads or stores it */
    bool stored;         /* a stage or a sum changes it */
    bool foreign;        /* a stage reaches it from another worker than its element's; see sk_stage.waits */
    bool indexed;        /* a stage reaches it with SK_VIA_INDEX */
    bool is_delay;       /* it cannot be written */
    bool feeds_sums;     /* an amount depends on it */
    bool feeds_wiring;   /* the wiring or a delay depends on it, or on a field that is computed from it */
    uint32_t rounded_by; /* the sum whose amount it is, if steps have no other use for it; else SK_NONE */
} sk_program_field;

typedef struct {
    const char *name;
    uint32_t count;
    uint32_t first_neuron;   /* in the graph */
    const uint32_t *neurons; /* ascending; NULL if they are consecutive */
    uint32_t first_field, field_count;
    uint32_t first_event, event_count; /* the first is its spike */
    uint32_t inputs;                   /* a bit for each sk_input_name that its stages read */
} sk_population;

typedef struct {
    const char *name; /* "population.event" */
    uint32_t population;
    uint32_t stage; /* that emits it; SK_NONE if it never happens */
} sk_event;

typedef struct {
    const char *name;
    uint32_t source_population, target_population;
    sk_rule rule;
    const uint32_t *i, *j;          /* list: rule.edges of each */
    const uint32_t *only, *without; /* graph; NULL if left out */
    size_t only_count, without_count;
    sk_block probability; /* expression: a real. It draws with i for the step and j for the element */
    uint32_t first_field, field_count;
} sk_projection;

/* Every stage but a summed one means a plain loop over its elements, ascending. This says how much of that
 * order matters. */
typedef enum {
    SK_INDEPENDENT, /* none: each element stores only its own fields, and reads no other's that it stores */
    SK_BY_TARGET,   /* the order of the edges onto one neuron */
    SK_BY_SOURCE,   /* the order of the edges out of one neuron */
    SK_SERIAL,      /* all of it. So is every stage that runs once */
    SK_SUMMED,      /* it has terms in place of code */
} sk_order;

typedef struct {
    const char *title; /* for messages */
    sk_over over;
    sk_order order;
    uint32_t population, projection; /* its owner, or SK_NONE */
    uint32_t every, phase;           /* `every` is at least 1 */
    sk_block block;

    /* An edge is due at step t if the event was sent at t - delay - lag. The lag is 1 if the stage comes
     * before the one that emits the event, and otherwise 0. */
    uint32_t event, delay_field, lag; /* the first two may be SK_NONE */

    uint32_t first_term, term_count;
    uint32_t first_sum, sum_count; /* to apply after it; only the last of consecutive summed stages has any */

    /* Let workers share out the neurons in any fixed way, an edge belong to its target's worker (to its
     * source's under SK_BY_SOURCE), and one worker run serial stages. Then all must have finished the stages
     * before this one, the last step's included, when it begins. That holds on steps that skip it too.
     * Passing events on is not counted here. */
    bool waits;
} sk_stage;

/* One statement of a summed stage. Each of its due edges adds its amount to its target's sum. */
typedef struct {
    uint32_t stage, sum;
    sk_block amount; /* a real, from constants */
} sk_sum_term;

/* An integer for each neuron of a population, added to a field and cleared on every step. */
typedef struct {
    uint32_t population, field;
    uint32_t guard;  /* a boolean field of the neuron; where it is false, the sum is dropped. Or SK_NONE */
    bool may_narrow; /* each of its amounts is an f32 field */
} sk_sum;

/* SK_ARRAY_GIVEN is a field before it is rounded to its sum's unit. */
typedef enum {
    SK_ARRAY_FIELD,
    SK_ARRAY_GIVEN,
    SK_ARRAY_I,
    SK_ARRAY_J,
    SK_ARRAY_EDGE_COUNT,
    SK_ARRAY_HISTORY
} sk_array_kind;

/* Something that clients can read or write. */
typedef struct {
    const char *name;
    sk_array_kind kind;
    uint32_t index; /* of its field, projection or event */
} sk_named_array;

typedef struct sk_program {
    double dt_ms;
    uint64_t seed;
    uint32_t neurons; /* of the graph */
    uint32_t field_count, population_count, event_count, projection_count, stage_count, term_count, sum_count;
    sk_program_field *fields; /* the description's own, then the populations', then the projections' */
    sk_population *populations;
    sk_event *events;
    sk_projection *projections;
    sk_stage *stages;
    sk_sum_term *terms;
    sk_sum *sums;
    uint32_t array_count;
    sk_named_array *arrays, *arrays_by_name;
    uint16_t *memberships; /* by neuron: 1 more than its population's number, or 0 */
    bool takes_rewards;
    uint64_t bytes; /* of host memory that it holds */
    struct sk_allocation *allocations;
} sk_program;

/* Checks everything that does not depend on the wiring or on computed values, for a graph of so many
 * neurons. Its time is in proportion to the description's size. */
sk_status sk_program_compile(const sk_description *description, uint32_t neurons, sk_program **program,
                             sk_error *error);
void sk_program_free(sk_program *program);

/* Checks the limits on work, given each projection's number of edges; NULL for the numbers expected. */
sk_status sk_program_check_work(const sk_program *program, const uint32_t *edges, sk_error *error);

/* The first of these values that the field may not hold; `count` if there is none. */
size_t sk_first_unfit(const sk_program_field *field, const void *values, size_t count);

/* Given a flag for each field, sets those of the fields whose first values follow from a flagged one's. */
void sk_program_flag_dependents(const sk_program *program, bool *flags);

/* NULL if there is none. */
const sk_named_array *sk_program_find(const sk_program *program, const char *name);

static inline uint64_t sk_first_value_seed(const sk_program *program, const sk_program_field *field,
                                           uint64_t network_seed) {
    return field->own_seed.is_given ? field->own_seed.value : field->constant ? program->seed : network_seed;
}

static inline sk_type sk_type_of_field(sk_field_type type) {
    static const sk_type types[] = {SK_F64, SK_F32, SK_I32, SK_I64, SK_U8};
    return types[type];
}

static inline size_t sk_field_type_size(sk_field_type type) {
    return type == SK_FIELD_BOOL ? 1 : type == SK_FIELD_F32 || type == SK_FIELD_I32 ? 4 : 8;
}

static inline sk_value_type sk_value_type_of(sk_field_type type) {
    return type == SK_FIELD_BOOL                          ? SK_BOOLEAN
           : type == SK_FIELD_F64 || type == SK_FIELD_F32 ? SK_REAL
                                                          : SK_INTEGER;
}

static inline uint32_t sk_population_neuron(const sk_population *population, uint32_t position) {
    return population->neurons ? population->neurons[position] : population->first_neuron + position;
}

/* population->count if the neuron is not in it. */
static inline uint32_t sk_population_position(const sk_population *population, uint32_t neuron) {
    sk_end all = {population->first_neuron, population->count, population->neurons};
    return sk_end_find(&all, neuron);
}

/* NULL if it is in none. */
static inline const sk_population *sk_population_of(const sk_program *program, uint32_t neuron) {
    return neuron < program->neurons && program->memberships[neuron]
               ? &program->populations[program->memberships[neuron] - 1]
               : NULL;
}

SK_END_C

#endif
