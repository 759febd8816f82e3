/* Which fields each stage touches, and so what may run at once. */
#include "kernels/compile/compiler.h"

#define EACH_INSTRUCTION(each, block) \
    for (const sk_instruction *each = (block)->code; each && each < (block)->code + (block)->count; each++)

static bool touches_field(const sk_instruction *instruction) {
    return instruction->op == SK_OP_LOAD || instruction->op == SK_OP_STORE;
}

/* `ways` is zero for every field, and is left so. */
static sk_order order_of(const sk_stage *stage, uint8_t *ways) {
    unsigned stored = 0;
    bool crosses = stage->over == SK_OVER_ONCE;
    EACH_INSTRUCTION (each, &stage->block)
        if (touches_field(each))
            ways[each->of] |= 1U << each->via;
    EACH_INSTRUCTION (each, &stage->block)
        if (each->op == SK_OP_STORE) {
            stored |= 1U << each->via;
            crosses |= ways[each->of] != 1U << each->via;
        }
    EACH_INSTRUCTION (each, &stage->block)
        if (touches_field(each))
            ways[each->of] = 0;
    stored &= ~(1U << SK_VIA_SELF);
    return crosses                         ? SK_SERIAL
           : stored == 1U << SK_VIA_TARGET ? SK_BY_TARGET
           : stored == 1U << SK_VIA_SOURCE ? SK_BY_SOURCE
           : stored                        ? SK_SERIAL
                                           : SK_INDEPENDENT;
}

static bool is_foreign(const sk_stage *stage, sk_via via) {
    if (stage->order == SK_SERIAL)
        return true;
    return stage->order == SK_BY_SOURCE ? via != SK_VIA_SOURCE : via != SK_VIA_SELF && via != SK_VIA_TARGET;
}

static void mark_fields(sk_compiler *compiler, const sk_stage *stage) {
    EACH_INSTRUCTION (each, &stage->block) {
        if (each->op == SK_OP_EMIT && stage->order == SK_SERIAL) {
            sk_compiler_at(compiler, "%s", stage->title);
            sk_refuse(compiler, SK_INVALID,
                      "it assigns an event, so it must assign only its own neuron's fields, "
                      "and none that it reads from another");
        }
        if (!touches_field(each))
            continue;
        sk_program_field *field = &compiler->program->fields[each->of];
        field->stepped = true;
        field->stored |= each->op == SK_OP_STORE;
        field->foreign |= is_foreign(stage, each->via);
        field->indexed |= each->via == SK_VIA_INDEX;
    }
}

static void mark_summed_fields(sk_compiler *compiler) {
    sk_program *program = compiler->program;
    uint32_t *uses = sk_scratch(compiler, program->field_count, sizeof *uses);
    for (const sk_sum *sum = program->sums; sum < program->sums + program->sum_count; sum++) {
        program->fields[sum->field].stored = program->fields[sum->field].stepped = true;
        if (sum->guard != SK_NONE)
            program->fields[sum->guard].stepped = true;
    }
    for (const sk_sum_term *term = program->terms; term < program->terms + program->term_count; term++)
        EACH_INSTRUCTION (each, &term->amount)
            if (each->op == SK_OP_LOAD) {
                uses[each->of]++;
                program->fields[each->of].feeds_sums = true;
                if (each->via == SK_VIA_INDEX)
                    program->fields[each->of].indexed = program->fields[each->of].stepped = true;
            }
    for (const sk_sum_term *term = program->terms; term < program->terms + program->term_count; term++) {
        const sk_instruction *code = term->amount.code;
        bool plain = term->amount.count == 1 || (term->amount.count == 2 && code[1].op == SK_OP_NEGATE);
        if (plain && code->op == SK_OP_LOAD && code->via == SK_VIA_SELF && uses[code->of] == 1 &&
            !program->fields[code->of].stepped)
            program->fields[code->of].rounded_by = term->sum;
    }
}

/* ---- What follows from a first value, which reads only the fields before it ---- */

static void mark_wiring_reads(sk_program *program, const sk_block *block) {
    EACH_INSTRUCTION (each, block)
        if (each->op == SK_OP_LOAD)
            program->fields[each->of].feeds_wiring = true;
}

static void mark_wiring_fields(sk_program *program) {
    for (uint32_t k = 0; k < program->projection_count; k++)
        mark_wiring_reads(program, &program->projections[k].probability);
    for (uint32_t k = program->field_count; k-- > 0;)
        if ((program->fields[k].feeds_wiring |= program->fields[k].is_delay))
            mark_wiring_reads(program, &program->fields[k].first);
}

void sk_program_flag_dependents(const sk_program *program, bool *flags) {
    for (uint32_t k = 0; k < program->field_count; k++)
        EACH_INSTRUCTION (each, &program->fields[k].first)
            flags[k] |= each->op == SK_OP_LOAD && flags[each->of];
}

/* ---- Where workers must wait for each other ---- */

enum { OWN_READ = 1, OWN_WRITE = 2, FOREIGN_READ = 4, FOREIGN_WRITE = 8 };

/* How each field, and after them each event, has been touched since the last wait. */
typedef struct {
    struct {
        uint32_t since;
        unsigned how;
    } * touched;
    uint32_t waits;
} ledger;

/* Either records a touch, or says whether it clashes with those recorded. */
static bool touch(ledger *book, bool record, uint32_t what, bool foreign, bool writes) {
    unsigned before = book->touched[what].since == book->waits ? book->touched[what].how : 0;
    if (record) {
        book->touched[what].since = book->waits;
        book->touched[what].how = before | OWN_READ << (2 * foreign + writes);
    }
    unsigned foreign_clashes = FOREIGN_WRITE | (writes ? FOREIGN_READ : 0);
    return before & (foreign_clashes | (foreign ? foreign_clashes >> 2 : 0));
}

static bool touch_all(ledger *book, bool record, const sk_program *program, const sk_stage *stage) {
    bool clashes = false, serial = stage->order == SK_SERIAL;
    EACH_INSTRUCTION (each, &stage->block) {
        if (touches_field(each))
            clashes |= touch(book, record, each->of, is_foreign(stage, each->via), each->op == SK_OP_STORE);
        if (each->op == SK_OP_EVENT || each->op == SK_OP_EMIT)
            clashes |= touch(book, record, program->field_count + each->of, serial, each->op == SK_OP_EMIT);
    }
    if (stage->over == SK_OVER_EVENT)
        clashes |= touch(book, record, program->field_count + stage->event, serial, false);
    for (uint32_t k = 0; k < stage->sum_count; k++) {
        const sk_sum *sum = &program->sums[stage->first_sum + k];
        clashes |= touch(book, record, sum->field, false, true);
        if (sum->guard != SK_NONE)
            clashes |= touch(book, record, sum->guard, false, false);
    }
    return clashes;
}

static void place_waits(sk_compiler *compiler) {
    sk_program *program = compiler->program;
    ledger book = {
        .touched = sk_scratch(compiler, program->field_count + program->event_count, sizeof *book.touched)};
    /* The second pass sees what the step before leaves behind. */
    for (int pass = 0; pass < 2; pass++)
        for (sk_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++) {
            stage->waits |= touch_all(&book, false, program, stage);
            book.waits += stage->waits;
            touch_all(&book, true, program, stage);
        }
}

void sk_find_dependences(sk_compiler *compiler) {
    sk_program *program = compiler->program;
    uint8_t *ways = sk_scratch(compiler, program->field_count, sizeof *ways);
    for (sk_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++) {
        if (stage->order != SK_SUMMED)
            stage->order = order_of(stage, ways);
        mark_fields(compiler, stage);
    }
    mark_summed_fields(compiler);
    mark_wiring_fields(program);
    place_waits(compiler);
}
