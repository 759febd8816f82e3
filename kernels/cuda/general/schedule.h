/* How a step is cut into phases, in which each thread minds only its own neuron, and the actions that whole
 * blocks take between them. It follows from the program alone. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_SCHEDULE_H
#define SPIKED_KERNELS_CUDA_GENERAL_SCHEDULE_H

#include "kernels/compile/cost.h"
#include "kernels/compile/program.h"
#include "kernels/cuda/general/tables.h"

SK_BEGIN_C

/* How a stage finds its elements. The last four are those of device/walks.cuh. */
typedef enum {
    SK_WALK_NEURONS,
    SK_WALK_SUMMED,
    SK_WALK_IN_ORDER,
    SK_WALK_AT_ONCE,
    SK_WALK_MARKED,
    SK_WALK_SERIALLY
} sk_walk;

/* The block of the neuron or of the edge's target, that of the edge's source, or block 0. */
enum { SK_WRITTEN_BY_OWNER = 1, SK_WRITTEN_BY_SOURCE = 2, SK_WRITTEN_SERIALLY = 4 };

typedef struct {
    bool exposed; /* other threads than its neuron's reach it, so it stays in memory */
    uint8_t writers;
} sk_field_use;

typedef struct {
    uint32_t channel; /* SK_NONE if no edge waits for it */
    bool is_sent;     /* to other blocks */
} sk_event_use;

typedef struct {
    uint32_t phase_count, action_count, channel_count;
    sk_gpu_phase *phases;   /* without their reach */
    uint32_t *actions;      /* the stage, or SK_NONE for a barrier */
    uint32_t *stage_phases; /* the phase that it is in, or comes before */
    sk_field_use *fields;   /* the program's, and then one for each event, which says who has had it */
    sk_event_use *events;
    bool scattered, sends;
} sk_schedule;

/* Free it even if this fails. */
sk_status sk_schedule_make(const sk_program *program, sk_schedule *schedule, sk_error *error);
void sk_schedule_free(sk_schedule *schedule);

sk_walk sk_walk_of(const sk_stage *stage);

static inline bool sk_is_triggered(const sk_stage *stage) {
    return stage->over == SK_OVER_SOURCE_EVENT || stage->over == SK_OVER_TARGET_EVENT;
}

static inline bool sk_is_over_edges(const sk_stage *stage) {
    return stage->projection != SK_NONE && stage->over != SK_OVER_ONCE;
}

/* Whether its events are delivered, along records, to the blocks that own its edges. */
static inline bool sk_takes_delivery(const sk_stage *stage) {
    return sk_walk_of(stage) == SK_WALK_SUMMED || sk_walk_of(stage) == SK_WALK_MARKED;
}

/* The population whose neurons own a stage's elements. */
static inline uint32_t sk_owners_of(const sk_program *program, const sk_stage *stage) {
    if (!sk_is_over_edges(stage))
        return stage->population;
    const sk_projection *projection = &program->projections[stage->projection];
    return stage->order == SK_BY_SOURCE ? projection->source_population : projection->target_population;
}

static inline bool sk_must_stay_finite(const sk_program_field *field) {
    return field->stored && !field->unchecked && sk_value_type_of(field->type) == SK_REAL;
}

SK_END_C

#endif
