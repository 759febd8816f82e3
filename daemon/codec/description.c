#include "daemon/codec/description.h"

#include "daemon/objects/outputs.h"

#include <string.h>

#define FIRST(kind) SPIKED__V1__FIELD__FIRST_##kind
#define WIRING(kind) SPIKED__V1__PROJECTION__WIRING_##kind

_Static_assert((int)SPIKED__V1__FIELD_TYPE__FIELD_TYPE_BOOL == SK_FIELD_BOOL &&
                   (int)SPIKED__V1__OVER__OVER_TARGET_EVENT == SK_OVER_TARGET_EVENT,
               "the protocol and the engine count these alike");

struct reader {
    struct arena *scratch;
    struct fault *why;
};

static bool read_array(const struct reader *reader, const PB(Array) *array, PB(DataType) type,
                       const char *what, sk_array *read) {
    static const char none;
    *read = (sk_array){!array ? NULL : array_data(array) ? array_data(array) : &none, array_count(array)};
    return array_check(array, 1U << type, what, reader->why);
}

static bool read_fields(const struct reader *reader, PB(Field) *const *messages, size_t count,
                        const sk_field_description **fields, size_t *field_count) {
    sk_field_description *read = arena_array(reader->scratch, count, sizeof *read, reader->why);
    *fields = read;
    *field_count = count;
    for (size_t k = 0; read && k < count; k++) {
        const PB(Field) *field = messages[k];
        read[k] = (sk_field_description){
            .name = field->name,
            .unit = field->unit,
            .type = (sk_field_type)field->type,
            .constant = field->constant,
            .shared = field->shared,
            .unchecked = field->unchecked,
            .takes_reward = field->takes_reward,
            .length = field->length,
            .expression = field->first_case == FIRST(EXPRESSION) ? field->expression : NULL,
            .number = field->first_case == FIRST(NUMBER) ? field->number : 0,
            .own_seed = {field->has_seed_case != 0, field->seed},
        };
        if (field->first_case == FIRST(VALUES) &&
            !read_array(reader, field->values, type_encode(sk_type_of_field(read[k].type)), field->name,
                        &read[k].values))
            return false;
    }
    return read != NULL;
}

static bool read_population(const struct reader *reader, struct arena *kept, const struct graph *graph,
                            PB(Population) *message, sk_population_description *read) {
    *read = (sk_population_description){.name = message->name,
                                        .first = message->first,
                                        .count = message->count,
                                        .events = (const char *const *)message->events,
                                        .event_count = message->n_events};
    struct indices neurons;
    if (!neurons_decode(reader->scratch, graph, message->neurons, &neurons, reader->why))
        return false;
    if (message->neurons && message->neurons->by_case == PB_ENUM(NEURONS__BY_GROUP)) {
        if (!indices_sort(kept, &neurons, reader->why))
            return false;
        message->neurons = neurons_encode(kept, graph, neurons);
    }
    if (neurons_given(message->neurons))
        read->neurons = (sk_array){neurons.count ? neurons.at : graph->all, neurons.count};
    return read_fields(reader, message->fields, message->n_fields, &read->fields, &read->field_count);
}

static bool read_end(const struct reader *reader, const PB(End) *message, sk_end_description *read) {
    if (!message)
        return fail(reader->why, FAULT_INVALID, "it needs both sources and targets");
    *read = (sk_end_description){
        .population = message->population, .first = message->first, .count = message->count};
    return read_array(reader, message->members, PB_TYPE(U32), "an end's members", &read->members);
}

static bool read_wiring(const struct reader *reader, const PB(Projection) *message,
                        sk_projection_description *read) {
    switch (message->wiring_case) {
    case WIRING(LIST):
        read->rule = SK_WIRE_LIST;
        return read_array(reader, message->list->i, PB_TYPE(U32), "i", &read->i) &&
               read_array(reader, message->list->j, PB_TYPE(U32), "j", &read->j);
    case WIRING(GRAPH):
        read->rule = SK_WIRE_GRAPH;
        return read_array(reader, message->graph->only, PB_TYPE(U32), "the chosen edges", &read->only) &&
               read_array(reader, message->graph->without, PB_TYPE(U32), "the omitted edges", &read->without);
    case WIRING(ONE_TO_ONE):
    case WIRING(ALL_TO_ALL):
        read->rule = message->wiring_case == WIRING(ONE_TO_ONE) ? SK_WIRE_ONE_TO_ONE : SK_WIRE_ALL_TO_ALL;
        return true;
    case WIRING(PROBABILITY):
        read->rule = SK_WIRE_PROBABILITY;
        read->probability = message->probability;
        return true;
    case WIRING(PROBABILITY_EXPRESSION):
        read->rule = SK_WIRE_EXPRESSION;
        read->expression = message->probability_expression;
        return true;
    case WIRING(TOTAL):
        read->rule = SK_WIRE_TOTAL;
        read->number = message->total;
        return true;
    case WIRING(IN_DEGREE):
    case WIRING(OUT_DEGREE):
        read->rule = message->wiring_case == WIRING(IN_DEGREE) ? SK_WIRE_IN_DEGREE : SK_WIRE_OUT_DEGREE;
        read->number = read->rule == SK_WIRE_IN_DEGREE ? message->in_degree : message->out_degree;
        return true;
    default:
        return fail(reader->why, FAULT_INVALID, "it has no wiring");
    }
}

static bool read_projection(const struct reader *reader, const PB(Projection) *message,
                            sk_projection_description *read) {
    *read = (sk_projection_description){.name = message->name,
                                        .no_self = message->no_self,
                                        .distinct = message->distinct,
                                        .own_seed = {message->has_seed_case != 0, message->seed}};
    return read_end(reader, message->sources, &read->sources) &&
           read_end(reader, message->targets, &read->targets) && read_wiring(reader, message, read) &&
           read_fields(reader, message->fields, message->n_fields, &read->fields, &read->field_count);
}

static bool read_description(const struct reader *reader, struct arena *kept, const struct graph *graph,
                             PB(Description) *message, sk_description *read) {
    struct fault *why = reader->why;
    sk_population_description *populations =
        arena_array(reader->scratch, message->n_populations, sizeof *populations, why);
    sk_projection_description *projections =
        arena_array(reader->scratch, message->n_projections, sizeof *projections, why);
    sk_stage_description *stages = arena_array(reader->scratch, message->n_stages, sizeof *stages, why);
    if (!populations || !projections || !stages)
        return false;
    *read = (sk_description){message->dt_ms, message->seed,          NULL,        0,
                             populations,    message->n_populations, projections, message->n_projections,
                             stages,         message->n_stages};
    size_t neurons = 0;
    for (size_t k = 0; k < message->n_populations; k++) {
        /* Or a few bytes, naming one large group many times, could take much memory. */
        if ((neurons += neurons_count(graph, message->populations[k]->neurons)) >
            2 * (size_t)graph->wiring.neurons)
            return fail(why, FAULT_INVALID,
                        "the populations have more neurons than the graph, so some are in two");
        if (!read_population(reader, kept, graph, message->populations[k], &populations[k]))
            return fail_within(why, "population '%s'", message->populations[k]->name);
    }
    for (size_t k = 0; k < message->n_projections; k++)
        if (!read_projection(reader, message->projections[k], &projections[k]))
            return fail_within(why, "projection '%s'", message->projections[k]->name);
    for (size_t k = 0; k < message->n_stages; k++) {
        const PB(Stage) *stage = message->stages[k];
        stages[k] = (sk_stage_description){stage->owner, (sk_over)stage->over, stage->code,
                                           stage->event, stage->delay,         stage->label,
                                           stage->every, stage->phase,         stage->ordered};
    }
    return read_fields(reader, message->fields, message->n_fields, &read->fields, &read->field_count);
}

/* A copy of a message that has passed the compiler's limits, in which every array is empty. It shares the
 * texts. */
static ProtobufCMessage *without_arrays(struct arena *arena, const ProtobufCMessage *message) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    ProtobufCMessage *copy = message_new(arena, type);
    if (type == PB_DESCRIPTOR(array))
        return copy;
    memcpy(copy, message, type->sizeof_message);
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
         field++) {
        void *place = field->type == PROTOBUF_C_TYPE_MESSAGE ? message_field(copy, field) : NULL;
        ProtobufCMessage **given = place, **copies = place;
        size_t count = place != NULL;
        if (place && field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)((char *)copy + field->quantifier_offset);
            given = *(ProtobufCMessage ***)place;
            copies = *(ProtobufCMessage ***)place = arena_record(arena, count * sizeof *copies);
        }
        for (size_t k = 0; k < count; k++)
            copies[k] = given[k] ? without_arrays(arena, given[k]) : NULL;
    }
    return copy;
}

static void free_program(void *program) {
    sk_program_free(program);
}

bool description_decode(struct model *model, const struct graph *graph, PB(Description) *message,
                        struct fault *why) {
    struct reader reader = {arena_new(NULL), why};
    sk_description description;
    sk_program *program = NULL;
    sk_error error;
    bool compiled =
        read_description(&reader, model->arena, graph, message, &description) &&
        engine_ok(sk_program_compile(&description, graph->wiring.neurons, &program, &error), &error, why);
    arena_release(reader.scratch);
    if (!compiled)
        return false;
    arena_defer(model->arena, free_program, program);
    model->params = sk_params_of_program(program);
    model->description = message;
    model->outline = without_arrays(model->arena, &message->base);
    return arena_charge(model->arena, program->bytes, why);
}
