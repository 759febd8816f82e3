#include <math.h>
#include <string.h>

#include "tests/unit/support/plain_expression.h"

static moment moment_of(plain_network *plain, int population, int projection, uint32_t element,
                        bool is_edge) {
    return (moment){plain,
                    population,
                    projection,
                    plain->seed,
                    plain->step,
                    element,
                    is_edge ? plain->edges[projection].i[element] : element,
                    is_edge ? plain->edges[projection].j[element] : 0,
                    {{0}}};
}

static sk_value fitted(sk_field_type type, sk_value value) {
    if (type == SK_FIELD_F32)
        value.real = (float)value.real;
    if (type == SK_FIELD_I32)
        value.integer = (int32_t)(uint32_t)value.integer;
    return value;
}

/* ---- Stages ---- */

static void run_statement(moment *at, const statement *each) {
    node *target = each->target, combined = {each->symbol, target->type, {target, each->value}, .which = 0};
    const node *value = each->symbol == FORM_EQUAL ? each->value : &combined;
    if (each->condition && !plain_value(at, each->condition).integer)
        return;
    sk_value result =
        target->type == SK_REAL ? (sk_value){.real = plain_real(at, value)} : plain_value(at, value);
    if (target->form == FORM_EVENT) {
        at->plain->had[at->population][target->which][at->element] = result.integer;
        at->plain->sent[at->population][target->which][0][at->element] =
            result.integer && plain_input(at, SK_SILENCE, false) == 0;
        return;
    }
    sk_value *place = plain_place(at, target);
    if (place)
        *place = target->form == FORM_FIELD
                     ? fitted(at->plain->made->fields[target->which].given.type, result)
                     : result;
}

static int sender_of(const tree *made, int stage) {
    return (made->given_stages[stage].over == SK_OVER_SOURCE_EVENT
                ? made->sources
                : made->targets)[made->stages[stage].projection];
}

/* How many steps ago the event must have been sent. */
static uint32_t age_for(const plain_network *plain, int index, uint32_t edge) {
    const tree_stage *stage = &plain->made->stages[index];
    int emitter = plain->made->emitters[sender_of(plain->made, index)][stage->event];
    int64_t delay =
        stage->delay == NOBODY
            ? 0
            : plain->fields[stage->delay][plain->made->fields[stage->delay].per_edge ? edge : 0].integer;
    return (uint32_t)delay + (emitter == NOBODY || emitter > index);
}

static bool is_due(const plain_network *plain, int index, uint32_t element) {
    const tree_stage *stage = &plain->made->stages[index];
    const sk_stage_description *given = &plain->made->given_stages[index];
    if (given->over <= SK_OVER_ONCE)
        return !given->every || plain->step % given->every == given->phase;
    if (given->over == SK_OVER_EVENT)
        return plain->had[stage->population][stage->event][element];
    const plain_edges *edges = &plain->edges[stage->projection];
    return plain->sent[sender_of(plain->made, index)][stage->event][age_for(plain, index, element)]
                      [(given->over == SK_OVER_SOURCE_EVENT ? edges->i : edges->j)[element]];
}

static void run_stage(plain_network *plain, int index) {
    const tree_stage *stage = &plain->made->stages[index];
    bool once = plain->made->given_stages[index].over == SK_OVER_ONCE,
         edges = !once && stage->projection != NOBODY;
    uint32_t count = once    ? 1
                     : edges ? plain->edges[stage->projection].count
                             : plain->made->sizes[stage->population];
    for (uint32_t element = 0; element < count; element++) {
        if (!is_due(plain, index, element))
            continue;
        moment at = moment_of(plain, stage->population, stage->projection, element, edges);
        for (int k = 0; k < stage->count; k++)
            run_statement(&at, &stage->statements[k]);
    }
}

/* ---- Sums ---- */

typedef struct {
    int count, stages[MOST_STAGES];
    const statement *statements[MOST_STAGES];
} plain_sum;

/* The statements that share a sum with this one. */
static plain_sum sum_with(const tree *made, int stage, const statement *one) {
    plain_sum sum = {0};
    while (stage > 0 && made->stages[stage - 1].summed)
        stage--;
    for (; made->stages[stage].summed; stage++)
        for (const statement *each = made->stages[stage].statements;
             each < made->stages[stage].statements + made->stages[stage].count; each++)
            if (each->target->which == one->target->which && !each->condition == !one->condition) {
                sum.stages[sum.count] = stage;
                sum.statements[sum.count++] = each;
            }
    return sum;
}

static double amount_of(plain_network *plain, const plain_sum *sum, int k, uint32_t edge) {
    moment at = moment_of(plain, NOBODY, plain->made->stages[sum->stages[k]].projection, edge, true);
    return (sum->statements[k]->symbol == FORM_MINUS ? -1 : 1) * plain_real(&at, sum->statements[k]->value);
}

#define EACH_EDGE_OF(sum, k, edges, edge)                                                                \
    for (int k = 0; k < (sum)->count; k++)                                                               \
        for (const plain_edges *edges = &plain->edges[plain->made->stages[(sum)->stages[k]].projection]; \
             edges; edges = NULL)                                                                        \
            for (uint32_t edge = 0; edge < edges->count; edge++)

static double unit_of(plain_network *plain, const plain_sum *sum) {
    uint32_t in_degrees[512] = {0}, most = 0;
    double largest = 0, smallest = INFINITY;
    bool all_f32 = true;
    for (int k = 0; k < sum->count; k++)
        all_f32 &= sum->statements[k]->value->form == FORM_FIELD &&
                   plain->made->fields[sum->statements[k]->value->which].given.type == SK_FIELD_F32;
    EACH_EDGE_OF (sum, k, edges, edge) {
        double size = fabs(amount_of(plain, sum, k, edge));
        largest = fmax(largest, size);
        smallest = size == 0 ? smallest : fmin(smallest, size);
        most = (uint32_t)sk_max(most, ++in_degrees[edges->j[edge]]);
    }
    double above = 0x1p-200;
    while (above <= largest * most)
        above *= 2;
    return all_f32 && above * 0x1p-30 / 2 <= smallest / 8192 ? above * 0x1p-30 : above * 0x1p-62;
}

static void apply_sum(plain_network *plain, const plain_sum *sum) {
    int64_t totals[512] = {0};
    double unit = unit_of(plain, sum);
    EACH_EDGE_OF (sum, k, edges, edge)
        if (is_due(plain, sum->stages[k], edge))
            totals[edges->j[edge]] += llrint(amount_of(plain, sum, k, edge) / unit);
    const statement *first = sum->statements[0];
    sk_value *x = plain->fields[first->target->which];
    for (uint32_t j = 0; j < plain->counts[first->target->which]; j++)
        if (totals[j] && (!first->condition || plain->fields[first->condition->which][j].integer))
            x[j] = fitted(plain->made->fields[first->target->which].given.type,
                          (sk_value){.real = x[j].real + (double)totals[j] * unit});
}

void plain_network_step(plain_network *plain) {
    const tree *made = plain->made;
    for (size_t population = 0; population < made->description.population_count; population++)
        for (int event = 0; event < EVENTS; event++) {
            bool **sent = plain->sent[population][event], *oldest = sent[REMEMBERED - 1];
            memmove((void *)(sent + 1), (void *)sent, (REMEMBERED - 1) * sizeof *sent);
            sent[0] = memset(oldest, 0, made->sizes[population]);
            memset(plain->had[population][event], 0, made->sizes[population]);
        }
    for (int index = 0; index < (int)made->description.stage_count; index++) {
        const tree_stage *stage = &made->stages[index];
        if (!stage->summed)
            run_stage(plain, index);
        for (const statement *each = stage->statements;
             stage->summed && each < stage->statements + stage->count; each++) {
            plain_sum sum = sum_with(made, index, each);
            if (sum.statements[0] == each)
                apply_sum(plain, &sum);
        }
    }
    plain->step++;
}

/* ---- Making, reading and writing ---- */

double plain_probability(plain_network *plain, int projection, uint32_t i, uint32_t j) {
    moment at = {plain, NOBODY, projection, plain->made->description.seed, i, j, i, j, {{0}}};
    return plain_real(&at, plain->made->probabilities[projection]);
}

static void fill_field(plain_network *plain, int index) {
    const tree_field *field = &plain->made->fields[index];
    uint32_t count = plain->counts[index] = field->per_neuron ? plain->made->sizes[field->population]
                                            : field->per_edge ? plain->edges[field->projection].count
                                                              : (uint32_t)sk_max(field->given.length, 1);
    sk_value *values = plain->fields[index] = NEW(sk_value, count);
    for (uint32_t k = 0; k < count; k++) {
        moment at = moment_of(plain, field->population, field->projection, k, field->per_edge);
        at.step = 0;
        at.seed = field->given.constant ? plain->made->description.seed : plain->seed;
        values[k] = fitted(field->given.type, field->first ? plain_value(&at, field->first)
                                              : value_type_of(field->given.type) == SK_REAL
                                                  ? (sk_value){.real = field->given.number}
                                                  : (sk_value){.integer = (int64_t)field->given.number});
    }
    plain_network_write(plain, index, 0, field->given.values.count, field->given.values.data);
}

plain_network *plain_network_create(const tree *made, uint64_t seed, uint64_t step) {
    plain_network *plain = NEW(plain_network, 1);
    *plain = (plain_network){made, seed, step, .inputs = NULL};
    for (size_t population = 0; population < made->description.population_count; population++)
        for (int event = 0; event < EVENTS; event++) {
            plain->had[population][event] = NEW(bool, (REMEMBERED + 1) * made->sizes[population]);
            for (size_t age = 0; age < REMEMBERED; age++)
                plain->sent[population][event][age] =
                    plain->had[population][event] + (age + 1) * made->sizes[population];
        }
    for (int index = 0; index < made->field_count; index++) {
        int projection = made->fields[index].projection;
        if (projection != NOBODY && !plain->edges[projection].i)
            plain_wire(plain, projection);
        fill_field(plain, index);
    }
    return plain;
}

/* 0 unless the field is a weight that reads back as it is used. */
static double rounding_of(plain_network *plain, int field) {
    const tree *made = plain->made;
    for (int index = 0; index < (int)made->description.stage_count; index++)
        for (int k = 0; made->stages[index].summed && k < made->stages[index].count; k++) {
            const statement *each = &made->stages[index].statements[k];
            plain_sum sum = sum_with(made, index, each);
            if (each->value->form == FORM_FIELD && each->value->which == field)
                return unit_of(plain, &sum);
        }
    return 0;
}

void *plain_network_read(plain_network *plain, int field) {
    sk_field_type type = plain->made->fields[field].given.type;
    void *values = NEW(double, plain->counts[field]);
    double unit = plain->made->fields[field].set_aside ? rounding_of(plain, field) : 0;
    for (uint32_t k = 0; k < plain->counts[field]; k++) {
        sk_value value = plain->fields[field][k];
        double real = isnan(value.real) ? NAN
                      : unit == 0       ? value.real
                                        : (double)llrint(value.real / unit) * unit;
        if (type == SK_FIELD_F64)
            ((double *)values)[k] = real;
        else if (type == SK_FIELD_F32)
            ((float *)values)[k] = (float)real;
        else if (type == SK_FIELD_I32)
            ((int32_t *)values)[k] = (int32_t)value.integer;
        else if (type == SK_FIELD_I64)
            ((int64_t *)values)[k] = value.integer;
        else
            ((uint8_t *)values)[k] = (uint8_t)value.integer;
    }
    return values;
}

void plain_network_write(plain_network *plain, int field, size_t offset, size_t count, const void *values) {
    sk_field_type type = plain->made->fields[field].given.type;
    for (size_t k = 0; k < count; k++)
        plain->fields[field][offset + k] =
            type == SK_FIELD_F64   ? (sk_value){.real = ((const double *)values)[k]}
            : type == SK_FIELD_F32 ? (sk_value){.real = ((const float *)values)[k]}
            : type == SK_FIELD_I32 ? (sk_value){.integer = ((const int32_t *)values)[k]}
            : type == SK_FIELD_I64 ? (sk_value){.integer = ((const int64_t *)values)[k]}
                                   : (sk_value){.integer = ((const uint8_t *)values)[k]};
}

uint32_t *plain_network_history(const plain_network *plain, int population, int event, size_t *count) {
    const tree *made = plain->made;
    uint32_t depth = 0, size = made->sizes[population];
    for (int index = 0; index < (int)made->description.stage_count; index++)
        if (made->given_stages[index].over >= SK_OVER_SOURCE_EVENT && sender_of(made, index) == population &&
            made->stages[index].event == event)
            for (uint32_t edge = 0; edge < plain->edges[made->stages[index].projection].count; edge++)
                depth = (uint32_t)sk_max(depth, age_for(plain, index, edge));
    uint32_t *words = NEW(uint32_t, *count = sk_ceil_div(depth, 32) * size);
    for (uint32_t age = 0; age < depth; age++)
        for (uint32_t k = 0; k < size; k++)
            words[age / 32 * size + k] |= (uint32_t)plain->sent[population][event][age][k] << age % 32;
    return words;
}
