/* A network of any point neurons, as its user gave it. It mirrors description.proto, which comments each
 * member, and docs/descriptions.md defines it. Nothing here has been checked, and arrays need not be aligned.
 * A NULL text is an empty one. */
#ifndef SPIKED_KERNELS_COMPILE_DESCRIPTION_H
#define SPIKED_KERNELS_COMPILE_DESCRIPTION_H

#include "kernels/math/portable.h"

#define SK_MAX_POPULATIONS 1024
#define SK_MAX_PROJECTIONS 4096
#define SK_MAX_FIELDS (1U << 15) /* over the whole description */
#define SK_MAX_STAGES (1U << 14)
#define SK_MAX_EVENTS 16 /* of one population */
#define SK_MAX_NAME 128  /* bytes of a name, a unit or a label */
#define SK_MAX_TABLE (1U << 28)
#define SK_MAX_CODE (1U << 18)     /* bytes of one stage or expression */
#define SK_MAX_ALL_CODE (1U << 23) /* and of them all */
#define SK_MAX_NESTING 100
#define SK_MAX_OPERATIONS (1U << 13)      /* of one stage or expression */
#define SK_MAX_ALL_OPERATIONS (1U << 19)  /* and of them all */
#define SK_MAX_DELAY 65535U               /* steps */
#define SK_MAX_PAIRS (UINT64_C(1) << 34)  /* that probability expressions test */
#define SK_MAX_WORK (UINT64_C(1) << 36)   /* operations times elements, in one step or reset */
#define SK_MAX_MAKING (UINT64_C(1) << 40) /* the same, in constants, probabilities and amounts */

typedef enum { SK_FIELD_F64, SK_FIELD_F32, SK_FIELD_I32, SK_FIELD_I64, SK_FIELD_BOOL } sk_field_type;

typedef struct {
    const void *data; /* NULL if it was left out */
    size_t count;
} sk_array;

/* With one, a field or a rule draws the same wherever it stands. */
typedef struct {
    bool is_given;
    uint64_t value;
} sk_own_seed;

typedef struct {
    const char *name, *unit;
    sk_field_type type;
    bool constant, shared, unchecked, takes_reward;
    uint32_t length;

    /* Its first value: `values` if given, else `expression` unless that is NULL, else `number`. */
    sk_array values;
    const char *expression;
    double number;
    sk_own_seed own_seed;
} sk_field_description;

typedef struct {
    const char *name;
    sk_array neurons; /* u32 */
    uint32_t first, count;
    const sk_field_description *fields;
    size_t field_count;
    const char *const *events;
    size_t event_count;
} sk_population_description;

typedef struct {
    const char *population;
    uint32_t first, count;
    sk_array members; /* u32 */
} sk_end_description;

typedef enum {
    SK_WIRE_LIST,
    SK_WIRE_GRAPH,
    SK_WIRE_ONE_TO_ONE,
    SK_WIRE_ALL_TO_ALL,
    SK_WIRE_PROBABILITY,
    SK_WIRE_EXPRESSION,
    SK_WIRE_TOTAL,
    SK_WIRE_IN_DEGREE,
    SK_WIRE_OUT_DEGREE,
} sk_rule_kind;

typedef struct {
    const char *name;
    sk_end_description sources, targets;
    sk_rule_kind rule;
    sk_array i, j;          /* list: u32 */
    sk_array only, without; /* graph: u32 */
    double probability;
    const char *expression;
    uint64_t number; /* the total, or the degree */
    bool no_self, distinct;
    sk_own_seed own_seed;
    const sk_field_description *fields;
    size_t field_count;
} sk_projection_description;

typedef enum { SK_OVER_ALL, SK_OVER_ONCE, SK_OVER_EVENT, SK_OVER_SOURCE_EVENT, SK_OVER_TARGET_EVENT } sk_over;

typedef struct {
    const char *owner;
    sk_over over;
    const char *code, *event, *delay, *label;
    uint32_t every, phase;
    bool ordered;
} sk_stage_description;

typedef struct {
    double dt_ms;
    uint64_t seed;
    const sk_field_description *fields;
    size_t field_count;
    const sk_population_description *populations;
    size_t population_count;
    const sk_projection_description *projections;
    size_t projection_count;
    const sk_stage_description *stages;
    size_t stage_count;
} sk_description;

#endif
