/* A described network in the form that the CPU steps. Its fields stay in the instance's own arrays.
 *
 * Every population is cut into the same number of parts, some perhaps empty, and each thread of a slice takes
 * consecutive parts.
 * A row of edges is cut likewise, by the neuron that each edge changes. */
#ifndef SPIKED_KERNELS_CPU_GENERAL_LAYOUT_H
#define SPIKED_KERNELS_CPU_GENERAL_LAYOUT_H

#include "kernels/cpu/general/routine.h"
#include "kernels/cpu/team.h"

/* The steps in which an event was sent, a bit for each neuron. */
typedef struct {
    uint64_t *bits;
    uint32_t words, steps, now; /* `now` is this step's place in the ring */
} sk_event_ring;

/* A summed statement's edges. A spike is delivered once the shortest delay has passed. */
typedef struct {
    uint32_t first_source, source_count;
    uint32_t *starts; /* by source, then by part */
    uint32_t *places; /* in the ring of totals, counted from the present step */
    void *amounts;    /* of the totals' type; NULL if they are all `amount` */
    int64_t amount;
    bool amounts_differ; /* known before there is room for them */
} sk_term_rows;

typedef struct {
    void *totals; /* a ring of steps, each of `stride` int32_t or int64_t */
    uint32_t stride, steps, now;
} sk_sum_ring;

typedef struct {
    sk_pool pool;
    sk_term_rows *terms;
    sk_sum_ring *rings;
} sk_sums;

/* The edges of a stage that is not summed. */
typedef struct {
    uint32_t first_trigger, trigger_count; /* the neurons whose events make them due; one for all edges */
    uint32_t *starts;                      /* by trigger, then by part */
    uint32_t *edges;                       /* in a part's row: by delay, then ascending */
    uint16_t *delays;                      /* NULL if they are all the same */
    uint64_t *marks; /* where their order matters and that does not give it: marks for each part */
    uint8_t *seen;   /* for needs_distinct_ends: a zero for each neuron */
} sk_edge_rows;

typedef struct {
    sk_routine routine;
    uint32_t least_age, most_age; /* of the events that make edges due: delay + lag */
    sk_edge_rows rows;
} sk_stage_layout;

typedef struct {
    sk_pool pool;
    uint32_t parts;
    uint32_t *part_starts; /* by population, then by part, and one more */
    sk_stage_layout *stages;
    sk_event_ring *rings;
    sk_event_bits *events;
    sk_sums sums;
    sk_machine *machines; /* one for each part */
    uint8_t *suspects;
    double *timed; /* zeros between steps */
} sk_layout;

/* One thread's share of a step. */
typedef struct {
    sk_instance *instance;
    sk_layout *layout;
    sk_machine *machine;
    uint32_t first_part, end_part;
} sk_share;

static inline uint32_t sk_part_start(const sk_instance *instance, uint32_t population, uint32_t part) {
    const sk_layout *layout = instance->own;
    return layout->part_starts[(size_t)population * (layout->parts + 1) + part];
}

/* The bits of the step `age` steps before this one. */
static inline uint64_t *sk_sent_at(const sk_event_ring *ring, uint32_t age) {
    return ring->bits +
           (size_t)(ring->now >= age ? ring->now - age : ring->now + ring->steps - age) * ring->words;
}

/* The first set bit from `bit` on; `end` or more if there is none before that. */
static inline uint32_t sk_next_bit(const uint64_t *bits, uint32_t bit, uint32_t end) {
    for (; bit < end; bit = (bit | 63) + 1)
        if (bits[bit / 64] >> bit % 64)
            return bit + (uint32_t)__builtin_ctzll(bits[bit / 64] >> bit % 64);
    return end;
}

#define SK_EACH_BIT(bit, bits, first, end) \
    for (uint32_t bit = sk_next_bit(bits, first, end); bit < (end); bit = sk_next_bit(bits, bit + 1, end))

/* Whether each of the stage's edges belongs to the neuron whose event makes it due. */
static inline bool sk_events_stay_in_part(const sk_stage *stage) {
    return stage->over == SK_OVER_SOURCE_EVENT
               ? stage->order == SK_BY_SOURCE
               : stage->order == SK_BY_TARGET || stage->order == SK_INDEPENDENT;
}

/* parts.c */
sk_status sk_cut_parts(const sk_program *program, sk_layout *layout, sk_error *error);

/* rows.c, for both kinds of row. The projection is held. */
sk_status sk_measure_delays(sk_instance *instance, uint32_t stage_index, sk_error *error);
uint32_t sk_delay_of(const sk_instance *instance, const sk_stage *stage, uint32_t edge);
uint32_t sk_end_span(const sk_end *end, uint32_t *first);

/* By word of 64 neurons. */
sk_status sk_map_parts(sk_pool *pool, const sk_instance *instance, uint32_t population, uint8_t **parts,
                       sk_error *error);

/* Turns counts at starts[2] on into the place of each row at starts[1] on. Adding 1 for each edge that is
 * then placed leaves each row's start at starts[0] on. */
void sk_open_rows(uint32_t *starts, size_t rows);

/* sums.c */
sk_status sk_sums_build(sk_instance *instance, sk_sums *sums, sk_error *error);
void sk_sums_replay(sk_instance *instance); /* the totals that the events in the rings have led to */
void sk_sums_run(const sk_share *share, uint32_t stage_index);

/* edges.c */
sk_status sk_edge_rows_build(sk_instance *instance, uint32_t stage_index, sk_error *error);
void sk_edges_run(const sk_share *share, uint32_t stage_index);

/* layout.c */
extern const sk_instance_ops sk_cpu_instance_ops;

#endif
