#include "daemon/codec/model.h"

#include "daemon/codec/description.h"

#include <string.h>

static bool read_values(const ProtobufCMessage *message, const sk_param_info *params, size_t count,
                        double *values, struct fault *why) {
    for (size_t i = 0; i < count; i++)
        values[i] = params[i].fallback;
    for (unsigned f = 0; message && f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        const void *value = message_field(message, field);
        if (!value)
            continue;
        size_t i = 0;
        while (i < count && strcmp(params[i].name, field->name) != 0)
            i++;
        if (i == count)
            return fail(why, FAULT_UNSUPPORTED, "this server's engine has no parameter '%s'", field->name);
        values[i] = field->type == PROTOBUF_C_TYPE_DOUBLE ? *(const double *)value : *(const uint32_t *)value;
    }
    return true;
}

static void write_values(ProtobufCMessage *message, const sk_param_info *params, size_t count,
                         const double *values) {
    for (size_t i = 0; i < count; i++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(message->descriptor, params[i].name);
        if (values[i] == SK_ABSENT)
            continue;
        if (field->type == PROTOBUF_C_TYPE_DOUBLE)
            *(double *)message_choose(message, field) = values[i];
        else
            *(uint32_t *)message_choose(message, field) = (uint32_t)values[i];
    }
}

static bool params_decode(const PB(Model) *model, sk_params *params, struct fault *why) {
    if (!model || !model->kind_case)
        return fail(why, FAULT_INVALID, "the request names no model");
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(PB_DESCRIPTOR(model), model->kind_case);
    *params = (sk_params){.model = sk_model_find(field->name)};
    if (!params->model)
        return fail(why, FAULT_UNSUPPORTED, "this server's engine has no model '%s'", field->name);
    size_t count;
    const sk_param_info *infos = sk_model_params(params->model, &count);
    sk_error error;
    return read_values(*(ProtobufCMessage **)message_field(&model->base, field), infos, count, params->values,
                       why) &&
           engine_ok(sk_params_check(params, &error), &error, why);
}

/* The protocol can give the first values of one field, which its messages are named after. */
static bool first_values_decode(struct model *model, const struct graph *graph, const PB(Array) *array,
                                struct fault *why) {
    sk_first_values *first = arena_record(model->arena, sizeof *first);
    struct values values;
    sk_error error;
    if (!values_decode(array, TYPE_BIT(F32), "the baseline", &values, why) ||
        !(values.data = arena_copy(model->arena, values.data, values.count, sizeof(float), why)))
        return false;
    if (values.count == 1 && graph->wiring.neurons != 1) /* the engine would give it to all */
        return fail(why, FAULT_INVALID, "the baseline has 1 value, but the graph has %u neurons",
                    graph->wiring.neurons);
    *first = (sk_first_values){"baseline", values.type, values.data, values.count, NULL, 0};
    model->firsts = first;
    model->first_count = 1;
    return engine_ok(sk_first_values_check(&model->params, graph->wiring.neurons, first, 1, &error), &error,
                     why);
}

const struct model *model_decode(struct arena *arena, const struct graph *graph, PB(Model) *message,
                                 const PB(Array) *first_values, struct fault *why) {
    struct model *model = arena_record(arena, sizeof *model);
    model->arena = arena;
    bool described = model_is_described(message);
    if (described && !graph) {
        model->params = (sk_params){.values = {message->description->dt_ms}};
        return model;
    }
    return (described ? description_decode(model, graph, message->description, why)
                      : params_decode(message, &model->params, why)) &&
                   (!graph || !array_data(first_values) ||
                    first_values_decode(model, graph, first_values, why))
               ? model
               : NULL;
}

PB(Array) *first_values_encode(struct arena *arena, const struct model *model) {
    const sk_first_values *first = model->firsts;
    return model->first_count
               ? values_encode(arena, (struct values){first->values, first->count, first->type})
               : NULL;
}

PB(Model) *model_encode(struct arena *arena, const struct model *given, bool whole) {
    const sk_params *params = &given->params;
    PB(Model) *model = PB_NEW(arena, model);
    if (given->description) {
        arena_keep(arena, given->arena);
        model->kind_case = PB_ENUM(MODEL__KIND_DESCRIPTION);
        model->description = (PB(Description) *)(whole ? given->description : given->outline);
        return model;
    }
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(PB_DESCRIPTOR(model), sk_model_name(params->model));
    ProtobufCMessage *values = message_new(arena, field->descriptor);
    *(ProtobufCMessage **)message_choose(&model->base, field) = values;
    size_t count;
    const sk_param_info *infos = sk_model_params(params->model, &count);
    write_values(values, infos, count, params->values);
    return model;
}

bool rule_decode(const PB(LearningRule) *message, sk_learning_rule *rule, struct fault *why) {
    size_t count;
    const sk_param_info *infos = sk_learning_params(&count);
    return read_values((const ProtobufCMessage *)message, infos, count, rule->values, why);
}

PB(LearningRule) *rule_encode(struct arena *arena, const sk_learning_rule *rule) {
    PB(LearningRule) *message = PB_NEW(arena, learning_rule);
    size_t count;
    const sk_param_info *infos = sk_learning_params(&count);
    write_values(&message->base, infos, count, rule->values);
    return message;
}
