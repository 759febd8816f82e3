#include "kernels/compile/scope.h"

#include <math.h>
#include <string.h>

#include "kernels/compile/types.h"

typedef struct sk_temporary {
    sk_text name;
    sk_token first_assigned;
    uint32_t value;
    bool read;
    struct sk_temporary *next;
} sk_temporary;

static const char *const input_names[SK_INPUT_NAMES] = SK_INPUT_TEXTS;

static sk_compiler *compiler_of(const sk_context *context) {
    return context->builder->compiler;
}

static sk_program *program_of(const sk_context *context) {
    return compiler_of(context)->program;
}

#define REFUSE(context, reference, why) \
    sk_refuse(compiler_of(context), SK_INVALID, "'%.*s' %s", SK_SHOWN((reference)->name.text), why)

static bool has_ends(const sk_context *context) {
    return context->elements == SK_FOR_EDGES || context->elements == SK_FOR_PAIRS;
}

void sk_context_begin(sk_context *context, sk_compiler *compiler) {
    context->builder = sk_builder_start(compiler);
    for (size_t k = 0; k < SK_MAX_EVENTS; k++)
        context->emitted[k] = SK_NONE;
}

/* ---- Names that the language gives ---- */

static uint32_t read_literal(sk_builder *builder, sk_text name) {
    bool yes = sk_text_is(name, "true") || sk_text_is(name, "True");
    if (yes || sk_text_is(name, "false") || sk_text_is(name, "False"))
        return sk_build_literal(builder, SK_BOOLEAN, (sk_value){.integer = yes});
    if (sk_text_is(name, "pi") || sk_text_is(name, "inf"))
        return sk_build_literal(builder, SK_REAL, (sk_value){.real = *name.text == 'p' ? M_PI : INFINITY});
    return SK_NONE;
}

static uint32_t read_time(sk_context *context, sk_text name) {
    sk_builder *builder = context->builder;
    if (sk_text_is(name, "dt"))
        return sk_build_leaf(builder, SK_OP_DT, SK_REAL, SK_VIA_SHARED, 0);
    if (context->stage == SK_NONE || !(sk_text_is(name, "step") || sk_text_is(name, "t")))
        return SK_NONE;
    uint32_t step = sk_build_leaf(builder, SK_OP_STEP, SK_INTEGER, SK_VIA_SHARED, 0);
    return name.length > 1
               ? step
               : sk_build_binary(builder, sk_text_of("*"), step, read_time(context, sk_text_of("dt")));
}

static uint32_t read_element(sk_context *context, sk_text name) {
    sk_builder *builder = context->builder;
    bool edges = context->elements == SK_FOR_EDGES;
    if (sk_text_is(name, "i") && context->elements != SK_FOR_NOTHING)
        return sk_build_leaf(builder, SK_OP_POSITION, SK_INTEGER,
                             has_ends(context) ? SK_VIA_SOURCE : SK_VIA_SELF, 0);
    if (sk_text_is(name, "j") && has_ends(context))
        return sk_build_leaf(builder, SK_OP_POSITION, SK_INTEGER, SK_VIA_TARGET, 0);
    if (sk_text_is(name, "edge") && edges)
        return sk_build_leaf(builder, SK_OP_POSITION, SK_INTEGER, SK_VIA_SELF, 0);
    if (sk_text_is(name, "graph_weight") && edges && context->stage == SK_NONE &&
        program_of(context)->projections[context->projection].rule.kind == SK_WIRE_GRAPH)
        return sk_build_leaf(builder, SK_OP_GRAPH_WEIGHT, SK_INTEGER, SK_VIA_SELF, 0);
    for (uint32_t k = 0;
         k < SK_INPUT_NAMES && context->elements == SK_FOR_NEURONS && context->stage != SK_NONE; k++)
        if (sk_text_is(name, input_names[k])) {
            program_of(context)->populations[context->population].inputs |= 1U << k;
            return sk_build_leaf(builder, SK_OP_INPUT, k == SK_INPUT_WAIVER ? SK_BOOLEAN : SK_REAL,
                                 SK_VIA_SELF, k);
        }
    return SK_NONE;
}

static uint32_t read_reserved(sk_context *context, const sk_reference *reference) {
    uint32_t value = read_literal(context->builder, reference->name.text);
    if (value == SK_NONE)
        value = read_time(context, reference->name.text);
    if (value == SK_NONE)
        value = read_element(context, reference->name.text);
    if (value == SK_NONE)
        REFUSE(context, reference, "has no value here");
    return value;
}

/* ---- Names that the description gives ---- */

static const sk_name *find_at_end(const sk_context *context, sk_text name, const char *suffix,
                                  uint32_t population) {
    size_t length = strlen(suffix);
    if (name.length <= length || memcmp(name.text + name.length - length, suffix, length) != 0)
        return NULL;
    name.length -= length;
    return sk_look_up(compiler_of(context), program_of(context)->populations[population].name, name);
}

static const sk_name *find_of_owner(const sk_context *context, const sk_reference *reference) {
    const sk_name *owner = sk_look_up(compiler_of(context), NULL, reference->owner);
    if (!owner || owner->kind == SK_NAMES_FIELD)
        sk_refuse(compiler_of(context), SK_INVALID, "there is no population or projection '%.*s'",
                  SK_SHOWN(reference->owner));
    const sk_name *found = sk_look_up(compiler_of(context), owner->text.text, reference->name.text);
    if (!found || found->kind != SK_NAMES_FIELD)
        sk_refuse(compiler_of(context), SK_INVALID, "'%.*s' has no field '%.*s'", SK_SHOWN(reference->owner),
                  SK_SHOWN(reference->name.text));
    return found;
}

/* A field or an event. `via` says whose it is, or SK_VIA_INDEX if it is no element's in particular. */
static const sk_name *find_declared(const sk_context *context, const sk_reference *reference, sk_via *via) {
    const sk_program *program = program_of(context);
    const sk_projection *projection =
        context->projection == SK_NONE ? NULL : &program->projections[context->projection];
    const char *owner = projection                       ? projection->name
                        : context->population != SK_NONE ? program->populations[context->population].name
                                                         : NULL;
    sk_text name = reference->name.text;
    const sk_name *found;
    *via = SK_VIA_INDEX;
    if (reference->owner.length)
        return find_of_owner(context, reference);
    if (owner && (found = sk_look_up(compiler_of(context), owner, name))) {
        if (context->elements == SK_FOR_NEURONS || context->elements == SK_FOR_EDGES)
            *via = SK_VIA_SELF;
        return found;
    }
    if ((found = sk_look_up(compiler_of(context), NULL, name)) && found->kind == SK_NAMES_FIELD)
        return found;
    if (!projection)
        return NULL;
    bool pre = (found = find_at_end(context, name, "_pre", projection->source_population));
    if (has_ends(context))
        *via = pre ? SK_VIA_SOURCE : SK_VIA_TARGET;
    return pre ? found : find_at_end(context, name, "_post", projection->target_population);
}

static _Noreturn void refuse_unknown(const sk_context *context, const sk_reference *reference) {
    const sk_program *program = program_of(context);
    if (has_ends(context)) {
        const sk_projection *projection = &program->projections[context->projection];
        if (sk_look_up(compiler_of(context), program->populations[projection->target_population].name,
                       reference->name.text))
            REFUSE(context, reference, "is not a field of the projection; the target's ends in _post");
    }
    REFUSE(context, reference, "is not a field, nor a temporary that has been assigned");
}

static sk_place place_of(const sk_context *context, const sk_reference *reference, uint32_t index,
                         sk_via via) {
    const sk_program_field *field = &program_of(context)->fields[index];
    bool indexed = reference->index != SK_NONE;
    if (index >= context->visible_fields)
        REFUSE(context, reference, "has no value yet: a first value may read only the fields before it");
    if (context->constant && !field->constant)
        REFUSE(context, reference, "is not a constant, so a constant or the wiring cannot depend on it");
    if (field->scope == SK_PER_EDGE && context->stage == SK_NONE && (indexed || via != SK_VIA_SELF))
        REFUSE(context, reference,
               "has a value for each edge, which only stages and that edge's first values can read");
    if (field->scope == SK_SHARED && indexed)
        REFUSE(context, reference, "has one value, so it takes no index");
    if (field->scope == SK_SHARED)
        return (sk_place){index, SK_VIA_SHARED, SK_NONE};
    if (indexed)
        return (sk_place){index, SK_VIA_INDEX, sk_as_integer(context->builder, reference->index, "an index")};
    if (field->scope == SK_TABLE || via == SK_VIA_INDEX)
        REFUSE(context, reference, "has many values, so it needs an index here");
    return (sk_place){index, via, SK_NONE};
}

/* Where the value that this stage has assigned to the event is kept. */
static uint32_t *emitted(sk_context *context, const sk_reference *reference, uint32_t event, sk_via via) {
    if (via != SK_VIA_SELF || context->stage == SK_NONE || reference->index != SK_NONE)
        REFUSE(context, reference, "is an event, which only its own neuron's stages can use");
    return &context->emitted[event - program_of(context)->populations[context->population].first_event];
}

static sk_temporary *find_temporary(const sk_context *context, const sk_reference *reference) {
    sk_temporary *found = reference->owner.length ? NULL
                                                  : sk_tree_find(&context->builder->temporaries,
                                                                 &reference->name.text, sk_text_compare);
    if (found && reference->index != SK_NONE)
        REFUSE(context, reference, "is a temporary, so it takes no index");
    return found;
}

static bool is_bare(const sk_reference *reference) {
    return !reference->owner.length && reference->index == SK_NONE;
}

uint32_t sk_read_reference(sk_context *context, const sk_reference *reference) {
    sk_point_at(compiler_of(context), &reference->name);
    sk_temporary *temporary = find_temporary(context, reference);
    if (temporary) {
        temporary->read = true;
        return temporary->value;
    }
    if (is_bare(reference) && sk_name_is_reserved(reference->name.text))
        return read_reserved(context, reference);
    sk_via via;
    const sk_name *found = find_declared(context, reference, &via);
    if (!found)
        refuse_unknown(context, reference);
    if (found->kind == SK_NAMES_FIELD)
        return sk_build_load(context->builder, place_of(context, reference, found->index, via));
    uint32_t value = *emitted(context, reference, found->index, via);
    if (value != SK_NONE)
        return value;
    if (program_of(context)->events[found->index].stage == SK_NONE)
        REFUSE(context, reference, "is read before any stage has assigned it");
    return sk_build_leaf(context->builder, SK_OP_EVENT, SK_BOOLEAN, SK_VIA_SELF, found->index);
}

/* ---- Assigning ---- */

static void add_temporary(sk_context *context, const sk_reference *reference, uint32_t value) {
    sk_compiler *compiler = compiler_of(context);
    sk_refuse_past(compiler, "operations in all", ++compiler->operations, SK_MAX_ALL_OPERATIONS);
    sk_temporary *temporary = sk_scratch(compiler, 1, sizeof *temporary);
    *temporary = (sk_temporary){reference->name.text, reference->name, value, false, context->temporaries};
    context->temporaries = temporary;
    sk_tree_add(compiler, &context->builder->temporaries, temporary, sk_text_compare);
}

static void assign_event(sk_context *context, const sk_reference *reference, uint32_t index, sk_via via,
                         uint32_t value, uint32_t condition) {
    sk_builder *builder = context->builder;
    sk_event *event = &program_of(context)->events[index];
    uint32_t *kept = emitted(context, reference, index, via);
    if (program_of(context)->stages[context->stage].over != SK_OVER_ALL)
        REFUSE(context, reference, "is an event, which only a stage over all neurons can assign");
    if (event->stage != SK_NONE && event->stage != context->stage)
        REFUSE(context, reference, "is an event that an earlier stage assigns already");
    event->stage = context->stage;
    sk_as_boolean(builder, value, "an event");
    if (condition != SK_NONE)
        value =
            sk_build_select(builder, condition, value,
                            *kept != SK_NONE ? *kept : sk_build_literal(builder, SK_BOOLEAN, (sk_value){0}));
    *kept = value;
}

static void note_addition(sk_context *context, sk_place place, sk_text symbol, uint32_t amount,
                          uint32_t guard) {
    const sk_instruction *code = context->builder->code;
    bool adds = sk_text_is(symbol, "+") || sk_text_is(symbol, "-");
    if (!adds || place.via != SK_VIA_TARGET || code[amount].varies & SK_VARIES_BY_STEP ||
        sk_value_type_of(program_of(context)->fields[place.field].type) != SK_REAL ||
        (guard != SK_NONE && (code[guard].op != SK_OP_LOAD || code[guard].via != SK_VIA_TARGET))) {
        context->does_more_than_add = true;
        return;
    }
    sk_addition *addition = sk_scratch(compiler_of(context), 1, sizeof *addition);
    *addition = (sk_addition){place.field, amount, guard, *symbol.text == '-', context->additions};
    context->additions = addition;
}

static void assign_field(sk_context *context, const sk_reference *reference, sk_place place, sk_text symbol,
                         uint32_t value, uint32_t condition) {
    sk_builder *builder = context->builder;
    const sk_program_field *field = &program_of(context)->fields[place.field];
    if (field->constant)
        REFUSE(context, reference, "is a constant, so it cannot be assigned");
    note_addition(context, place, symbol, value, condition);
    if (symbol.length)
        value = sk_build_binary(builder, symbol, sk_build_load(builder, place), value);
    value = sk_as_field(builder, value, field);
    if (condition != SK_NONE)
        value = sk_build_select(builder, condition, value, sk_build_load(builder, place));
    sk_build_store(builder, place, value);
}

void sk_assign(sk_context *context, const sk_reference *reference, sk_text symbol, uint32_t value,
               uint32_t condition) {
    sk_builder *builder = context->builder;
    sk_point_at(builder->compiler, &reference->name);
    sk_temporary *temporary = find_temporary(context, reference);
    if (temporary) {
        if (symbol.length)
            value = sk_build_binary(builder, symbol, temporary->value, value);
        temporary->value =
            condition == SK_NONE ? value : sk_build_select(builder, condition, value, temporary->value);
        return;
    }
    if (!reference->owner.length && sk_name_is_reserved(reference->name.text))
        REFUSE(context, reference, "cannot be assigned");
    sk_via via;
    const sk_name *found = find_declared(context, reference, &via);
    if (!found && (symbol.length || condition != SK_NONE || !is_bare(reference)))
        refuse_unknown(context, reference);
    if (!found)
        add_temporary(context, reference, value);
    else if (found->kind == SK_NAMES_FIELD)
        assign_field(context, reference, place_of(context, reference, found->index, via), symbol, value,
                     condition);
    else if (symbol.length)
        REFUSE(context, reference, "is an event, which takes only '='");
    else
        assign_event(context, reference, found->index, via, value, condition);
}

void sk_context_end(sk_context *context) {
    const sk_temporary *unread = NULL;
    for (const sk_temporary *each = context->temporaries; each; each = each->next)
        if (!each->read && *each->name.text != '_')
            unread = each;
    if (unread) {
        sk_point_at(compiler_of(context), &unread->first_assigned);
        sk_refuse(compiler_of(context), SK_INVALID,
                  "'%.*s' is not a field, and as a temporary it is never read", SK_SHOWN(unread->name));
    }
    for (uint32_t k = 0; k < SK_MAX_EVENTS; k++)
        if (context->emitted[k] != SK_NONE)
            sk_build_emit(context->builder,
                          program_of(context)->populations[context->population].first_event + k,
                          context->emitted[k]);
    compiler_of(context)->line = 0;
}
