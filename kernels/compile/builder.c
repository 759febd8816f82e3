#include "kernels/compile/builder.h"

#include <string.h>

struct sk_last_store {
    uint32_t block; /* the rest is out of date unless this is the builder's */
    uint32_t instruction;
    bool seen; /* by a load of what may be another element */
};

sk_builder *sk_builder_start(sk_compiler *compiler) {
    if (!compiler->builder) {
        compiler->builder = sk_scratch(compiler, 1, sizeof(sk_builder));
        compiler->builder->compiler = compiler;
        compiler->builder->stores =
            sk_scratch(compiler, compiler->program->field_count, sizeof(struct sk_last_store));
    }
    sk_builder *builder = compiler->builder;
    sk_tree_clear(&builder->known);
    sk_tree_clear(&builder->temporaries);
    builder->count = 0;
    builder->block++;
    return builder;
}

static int compare(const void *a, const void *b) {
    const sk_instruction *x = a, *y = b;
    int order = memcmp(x, y, offsetof(sk_instruction, of) + sizeof x->of);
    return order ? order
                 : (x->literal.integer > y->literal.integer) - (x->literal.integer < y->literal.integer);
}

static void inherit_variation(const sk_instruction *code, sk_instruction *instruction) {
    for (int k = 0; k < 3 && instruction->arguments[k] != SK_NONE; k++)
        instruction->varies |= code[instruction->arguments[k]].varies;
}

static void count_operations(sk_compiler *compiler, size_t count) {
    sk_refuse_past(compiler, "operations in all", compiler->operations += count, SK_MAX_ALL_OPERATIONS);
}

static uint32_t append(sk_builder *builder, sk_instruction instruction) {
    sk_refuse_past(builder->compiler, "operations", builder->count + 1, SK_MAX_OPERATIONS);
    count_operations(builder->compiler, 1);
    builder->overwritten[builder->count] = false;
    builder->code[builder->count] = instruction;
    return builder->count++;
}

static uint32_t share(sk_builder *builder, sk_instruction instruction) {
    inherit_variation(builder->code, &instruction);
    const sk_instruction *known = sk_tree_find(&builder->known, &instruction, compare);
    if (known)
        return (uint32_t)(known - builder->code);
    uint32_t value = append(builder, instruction);
    sk_tree_add(builder->compiler, &builder->known, &builder->code[value], compare);
    return value;
}

static sk_instruction plain(sk_op op, sk_value_type type, uint32_t a, uint32_t b, uint32_t c) {
    return (sk_instruction){.op = op, .type = type, .arguments = {a, b, c}};
}

uint32_t sk_build(sk_builder *builder, sk_op op, sk_value_type type, uint32_t a, uint32_t b, uint32_t c) {
    return share(builder, plain(op, type, a, b, c));
}

uint32_t sk_build_leaf(sk_builder *builder, sk_op op, sk_value_type type, sk_via via, uint32_t of) {
    sk_instruction leaf = plain(op, type, SK_NONE, SK_NONE, SK_NONE);
    leaf.via = via;
    leaf.of = of;
    if (op != SK_OP_STEP && op != SK_OP_DT)
        leaf.varies |= SK_VARIES_BY_ELEMENT;
    if (op == SK_OP_STEP || op == SK_OP_EVENT || op == SK_OP_INPUT)
        leaf.varies |= SK_VARIES_BY_STEP;
    return share(builder, leaf);
}

uint32_t sk_build_literal(sk_builder *builder, sk_value_type type, sk_value value) {
    sk_instruction literal = plain(SK_OP_LITERAL, type, SK_NONE, SK_NONE, SK_NONE);
    literal.literal = value;
    return share(builder, literal);
}

uint32_t sk_build_draw(sk_builder *builder, sk_op op, sk_value_type type, uint32_t a, uint32_t b) {
    sk_instruction draw = plain(op, type, a, b, SK_NONE);
    draw.varies = SK_VARIES_BY_ELEMENT | SK_VARIES_BY_STEP;
    draw.of = builder->compiler->next_stream++;
    return append(builder, draw);
}

static struct sk_last_store *last_store(const sk_builder *builder, uint32_t field) {
    return builder->stores[field].block == builder->block ? &builder->stores[field] : NULL;
}

static bool stored_at(const sk_builder *builder, const struct sk_last_store *last, sk_place place) {
    return last && place.via != SK_VIA_INDEX && builder->code[last->instruction].via == place.via;
}

uint32_t sk_build_load(sk_builder *builder, sk_place place) {
    const sk_program_field *field = &builder->compiler->program->fields[place.field];
    struct sk_last_store *last = last_store(builder, place.field);
    if (stored_at(builder, last, place))
        return builder->code[last->instruction].arguments[0];
    sk_instruction load = plain(SK_OP_LOAD, sk_value_type_of(field->type), place.index, SK_NONE, SK_NONE);
    load.via = place.via;
    load.of = place.field;
    if (place.via != SK_VIA_SHARED && place.via != SK_VIA_INDEX)
        load.varies |= SK_VARIES_BY_ELEMENT;
    if (!field->constant)
        load.varies |= SK_VARIES_BY_STEP;
    if (last) {
        last->seen = true;
        load.literal.integer =
            last->instruction + 1; /* so that it is not taken for a load before that store */
    }
    return share(builder, load);
}

static uint32_t append_effect(sk_builder *builder, sk_op op, sk_place place, uint32_t value) {
    sk_instruction effect = plain(op, sk_type_of(builder, value), value, place.index, SK_NONE);
    effect.via = place.via;
    effect.of = place.field;
    effect.varies = SK_VARIES_BY_ELEMENT | SK_VARIES_BY_STEP;
    return append(builder, effect);
}

void sk_build_store(sk_builder *builder, sk_place place, uint32_t value) {
    const struct sk_last_store *last = last_store(builder, place.field);
    if (stored_at(builder, last, place) && !last->seen)
        builder->overwritten[last->instruction] = true;
    uint32_t store = append_effect(builder, SK_OP_STORE, place, value);
    builder->stores[place.field] = (struct sk_last_store){.block = builder->block, .instruction = store};
}

void sk_build_emit(sk_builder *builder, uint32_t event, uint32_t value) {
    append_effect(builder, SK_OP_EMIT, (sk_place){event, SK_VIA_SELF, SK_NONE}, value);
}

/* Numbers the instructions that are needed, and gives the others SK_NONE. */
static uint32_t number_needed(sk_builder *builder, uint32_t result, uint32_t end) {
    uint32_t *numbers = builder->renumbered, count = 0;
    for (uint32_t k = 0; k < end; k++) {
        bool effect = builder->code[k].op == SK_OP_STORE || builder->code[k].op == SK_OP_EMIT;
        numbers[k] = (result == SK_NONE ? effect && !builder->overwritten[k] : k == result) ? 0 : SK_NONE;
    }
    for (uint32_t k = end; k-- > 0;)
        for (int a = 0; a < 3 && numbers[k] != SK_NONE && builder->code[k].arguments[a] != SK_NONE; a++)
            numbers[builder->code[k].arguments[a]] = 0;
    for (uint32_t k = 0; k < end; k++)
        if (numbers[k] != SK_NONE)
            numbers[k] = count++;
    return count;
}

sk_block sk_builder_extract(sk_builder *builder, uint32_t result) {
    uint32_t end = result == SK_NONE ? builder->count : result + 1, *numbers = builder->renumbered;
    sk_block block = {.count = number_needed(builder, result, end)};
    block.result = result == SK_NONE ? SK_NONE : numbers[result];
    block.code = sk_keep(builder->compiler, block.count, sizeof *block.code);
    for (uint32_t k = 0; k < end; k++) {
        if (numbers[k] == SK_NONE)
            continue;
        sk_instruction *instruction = &block.code[numbers[k]];
        *instruction = builder->code[k];
        for (int a = 0; a < 3 && instruction->arguments[a] != SK_NONE; a++)
            instruction->arguments[a] = numbers[instruction->arguments[a]];
        if (instruction->op == SK_OP_LOAD) {
            instruction->literal.integer = 0;
            instruction->varies |= last_store(builder, instruction->of) ? SK_VARIES_BY_ELEMENT : 0;
        }
        inherit_variation(block.code, instruction);
    }
    return block;
}
