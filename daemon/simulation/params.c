#include "daemon/simulation/params.h"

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
            return fail(why, FAULT(UNSUPPORTED), "this server's engine has no parameter '%s'", field->name);
        values[i] = field->type == PROTOBUF_C_TYPE_DOUBLE ? *(const double *)value : *(const uint32_t *)value;
    }
    return true;
}

static void write_values(ProtobufCMessage *message, const sk_param_info *params, size_t count,
                         const double *values) {
    for (size_t i = 0; i < count; i++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(message->descriptor, params[i].name);
        if (field->type == PROTOBUF_C_TYPE_DOUBLE)
            *(double *)message_choose(message, field) = values[i];
        else
            *(uint32_t *)message_choose(message, field) = (uint32_t)values[i];
    }
}

bool params_from_message(const PB(Model) *model, sk_params *params, struct fault *why) {
    if (!model || !model->kind_case)
        return fail(why, FAULT(INVALID), "the request names no model");
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(PB_DESCRIPTOR(model), model->kind_case);
    *params = (sk_params){.model = sk_model_find(field->name)};
    if (!params->model)
        return fail(why, FAULT(UNSUPPORTED), "this server's engine has no model '%s'", field->name);
    size_t count;
    const sk_param_info *infos = sk_model_params(params->model, &count);
    sk_error error;
    return read_values(*(ProtobufCMessage **)message_field(&model->base, field), infos, count, params->values,
                       why) &&
           engine_ok(sk_params_check(params, &error), &error, why);
}

PB(Model) *params_message(struct arena *arena, const sk_params *params) {
    PB(Model) *model = PB_NEW(arena, model);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(PB_DESCRIPTOR(model), sk_model_name(params->model));
    ProtobufCMessage *values = message_new(arena, field->descriptor);
    *(ProtobufCMessage **)message_choose(&model->base, field) = values;
    size_t count;
    const sk_param_info *infos = sk_model_params(params->model, &count);
    write_values(values, infos, count, params->values);
    return model;
}

bool rule_from_message(const PB(LearningRule) *message, sk_learning_rule *rule, struct fault *why) {
    size_t count;
    const sk_param_info *infos = sk_learning_params(&count);
    return read_values((const ProtobufCMessage *)message, infos, count, rule->values, why);
}

PB(LearningRule) *rule_message(struct arena *arena, const sk_learning_rule *rule) {
    PB(LearningRule) *message = PB_NEW(arena, learning_rule);
    size_t count;
    const sk_param_info *infos = sk_learning_params(&count);
    write_values(&message->base, infos, count, rule->values);
    return message;
}

bool baseline_check(const struct graph *graph, const PB(Array) *baseline, struct fault *why) {
    if (!array_check(baseline, TYPE_BIT(F32), "the baseline", why))
        return false;
    return !array_data(baseline) || array_count(baseline) == graph->wiring.neurons ||
           fail(why, FAULT(INVALID), "the baseline has %zu values for %u neurons", array_count(baseline),
                graph->wiring.neurons);
}

bool gains_check(struct arena *arena, const struct graph *graph, const PB(Gains) *gains,
                 struct indices *edges, struct fault *why) {
    *edges = (struct indices){0};
    if (!gains)
        return true;
    if (!array_indices(arena, gains->edges, graph->wiring.edges, "the gains' edges", edges, why) ||
        !array_check(gains->values, TYPE_BIT(F32), "the gains", why))
        return false;
    return array_count(gains->values) == edges->count ||
           fail(why, FAULT(INVALID), "there are %zu gains for %zu edges", array_count(gains->values),
                edges->count);
}
