#include "kernels/cuda/general/writer.h"

#include <inttypes.h>

#define MOST_INLINED_COST \
    2000 /* in a routine; past this, costly operations are calls, which compile sooner */
#define COSTLY 50

#define AS_TEXT(name, arguments, meaning) [SK_OP_##name] = #meaning,
#define AS_CALL(name, arguments, function) [SK_OP_##name] = "sk_" #function "_f64" ARGUMENTS_##arguments,
#define ARGUMENTS_1 "(A)"
#define ARGUMENTS_2 "(A, B)"

static const char *const meanings[SK_OP_COUNT] = {SK_REAL_OPERATIONS(AS_TEXT) SK_FUNCTION_OPERATIONS(
    AS_CALL) SK_INTEGER_OPERATIONS(AS_TEXT) SK_REAL_DRAWS(AS_TEXT) SK_INTEGER_DRAWS(AS_TEXT)};

static const char *const field_types[] = {"double", "float", "int32_t", "int64_t", "uint8_t"};

static const char *const elements[] = {[SK_VIA_SELF] = "element",
                                       [SK_VIA_SOURCE] = "i",
                                       [SK_VIA_TARGET] = "j",
                                       [SK_VIA_SHARED] = "0",
                                       [SK_VIA_INDEX] = "index"};

/* How often a value must be computed. A folded one needs no instruction, a common one is the same for a whole
 * population throughout a slice, and a fixed one for a neuron. `dt` and the position are always at hand. */
enum { FOLDED, DT, COMMON, POSITION, FIXED, CHANGING };

/* ---- Fields ---- */

void sk_write_operand(sk_writer *writer, FILE *out, sk_operand_kind kind, uint32_t of) {
    fwrite(&(sk_gpu_operand){kind, of}, sizeof(sk_gpu_operand), 1, writer->operands);
    uint32_t number = writer->operand_count++ - writer->first_operand;
    const char *read = kind == SK_OPERAND_UNIT && writer->purpose == SK_FOR_TRIALS ? "own_unit" : "operand";
    if (!writer->holds || out == writer->fill || writer->common_count == SK_GPU_COMMON) {
        fprintf(out, "%s(%s.operands, %u)", read, writer->holds ? "warp.population" : "action", number);
        return;
    }
    fprintf(writer->fill, "warp.common[%u].integer = %s(warp.population.operands, %u);\n",
            writer->common_count, read, number);
    fprintf(out, "(uint64_t)warp.common[%u].integer", writer->common_count++);
}

void sk_write_register(FILE *out, sk_held_array array, uint32_t place) {
    static const char *const names[] = {"real", "integer", "word"};
    fprintf(out, "held.%s[%u]", names[array], place);
}

/* Who has had an event is kept like a boolean field. */
static const sk_program_field *field_at(const sk_writer *writer, uint32_t index) {
    static const sk_program_field event = {.type = SK_FIELD_BOOL, .scope = SK_PER_NEURON, .stored = true};
    return index < writer->program->field_count ? &writer->program->fields[index] : &event;
}

static sk_held_array array_for(sk_field_type type) {
    return type <= SK_FIELD_F32 ? SK_HELD_REAL : type == SK_FIELD_I64 ? SK_HELD_INTEGER : SK_HELD_WORD;
}

static bool is_held(const sk_writer *writer, uint32_t index, sk_via via) {
    return writer->holds && via != SK_VIA_INDEX &&
           !(field_at(writer, index)->stored && writer->schedule->fields[index].exposed);
}

static sk_held_field *write_held(sk_writer *writer, uint32_t index) {
    sk_held_field *held = &writer->held_fields[index];
    sk_held_array array = array_for(field_at(writer, index)->type);
    if (held->routine != writer->begun) {
        *held = (sk_held_field){writer->begun, writer->held[array]++, 0, 0};
        writer->held_list[writer->held_count++] = index;
    }
    held->used_in |= 1U << writer->phase % 32;
    sk_write_register(writer->out, array, held->place);
    return held;
}

static void write_in_memory(sk_writer *writer, FILE *out, uint32_t index, sk_via via) {
    const sk_program_field *field = field_at(writer, index);
    fprintf(out, "%s((%s *)", field->stored ? "in_memory" : "unchanging", field_types[field->type]);
    sk_write_operand(writer, out, SK_OPERAND_ADDRESS, index);
    fprintf(out, " + %s)", elements[via]);
}

static void write_range_test(sk_writer *writer, FILE *out, uint32_t index) {
    fputs("index < ", out);
    sk_write_operand(writer, out, SK_OPERAND_COUNT, index);
}

static void write_load(sk_writer *writer, FILE *out, uint32_t index, sk_via via) {
    sk_field_type type = field_at(writer, index)->type;
    if (via == SK_VIA_INDEX) {
        write_range_test(writer, out, index);
        fputs(type <= SK_FIELD_F32 ? " ? (double)" : " ? ", out);
    }
    if (out == writer->out && is_held(writer, index, via))
        write_held(writer, index);
    else
        write_in_memory(writer, out, index, via);
    fputs(type == SK_FIELD_BOOL ? " != 0" : "", out);
    if (via == SK_VIA_INDEX)
        fputs(type <= SK_FIELD_F32 ? " : sk_from_bits_f64(0x7FF8000000000000)" : " : 0", out);
}

void sk_write_load(sk_writer *writer, uint32_t field, sk_via via) {
    write_load(writer, writer->out, field, via);
}

void sk_write_store(sk_writer *writer, uint32_t field, sk_via via, const char *value) {
    FILE *out = writer->out;
    if (via == SK_VIA_INDEX) {
        fputs("if (", out);
        write_range_test(writer, out, field);
        fputs(") ", out);
    }
    if (is_held(writer, field, via))
        write_held(writer, field)->stored_in |= 1U << writer->phase % 32;
    else
        write_in_memory(writer, out, field, via);
    fprintf(out, " = %s;", value);
    if (!is_held(writer, field, via) && sk_must_stay_finite(field_at(writer, field)))
        fprintf(out, " c.suspect |= !is_finite(%s);", value);
}

#define EACH_HELD(index, writer)                                                                          \
    for (const uint32_t *index = (writer)->held_list; index < (writer)->held_list + (writer)->held_count; \
         index++)

static void write_own_register(const sk_writer *writer, FILE *out, uint32_t index) {
    sk_write_register(out, array_for(field_at(writer, index)->type), writer->held_fields[index].place);
}

static bool is_in_slots(const sk_writer *writer, uint32_t index) {
    return writer->purpose == SK_FOR_TRIALS && field_at(writer, index)->stored;
}

/* Where a held field is between spans. */
static void write_home(sk_writer *writer, FILE *out, uint32_t index) {
    const sk_program_field *field = field_at(writer, index);
    if (!is_in_slots(writer, index)) {
        write_in_memory(writer, out, index, field->scope == SK_SHARED ? SK_VIA_SHARED : SK_VIA_SELF);
        return;
    }
    fprintf(out, "in_memory((%s *)", field_types[field->type]);
    sk_write_operand(writer, out, SK_OPERAND_SLOTS, index);
    fputs(" + n.slot)", out);
}

void sk_write_loads(sk_writer *writer, FILE *out) {
    EACH_HELD(index, writer) {
        fprintf(out, "if (phases & 0x%XU) ", writer->held_fields[*index].used_in);
        write_own_register(writer, out, *index);
        fputs(is_in_slots(writer, *index) ? " = !n.is_fresh ? " : " = ", out);
        write_home(writer, out, *index);
        if (is_in_slots(writer, *index) && *index >= writer->program->field_count) {
            fputs(" : 0", out);
        } else if (is_in_slots(writer, *index)) {
            fputs(" : ", out);
            write_in_memory(writer, out, *index, SK_VIA_SELF);
        }
        fputs(";\n", out);
    }
}

void sk_write_stores(sk_writer *writer, FILE *out) {
    EACH_HELD(index, writer) {
        if (!writer->held_fields[*index].stored_in)
            continue;
        fprintf(out, "if (phases & 0x%XU) ", writer->held_fields[*index].stored_in);
        write_home(writer, out, *index);
        fputs(" = ", out);
        write_own_register(writer, out, *index);
        fputs(";\n", out);
    }
}

void sk_write_comparisons(sk_writer *writer, FILE *out) {
    EACH_HELD(index, writer) {
        if (!writer->held_fields[*index].stored_in || *index >= writer->program->field_count)
            continue;
        bool is_real = array_for(field_at(writer, *index)->type) == SK_HELD_REAL;
        fputs(is_real ? "n.moves |= differ(" : "n.moves |= (", out);
        write_own_register(writer, out, *index);
        fputs(is_real ? ", " : " != ", out);
        write_in_memory(writer, out, *index, SK_VIA_SELF);
        fputs(");\n", out);
    }
}

/* ---- Operations ---- */

static uint32_t argument_count(const sk_instruction *instruction) {
    uint32_t count = 0;
    while (count < 3 && instruction->arguments[count] != SK_NONE)
        count++;
    return count;
}

static const char *type_name(const sk_instruction *instruction) {
    return instruction->type == SK_REAL ? "double" : "int64_t";
}

/* As the meanings name it. */
static char argument_name(const sk_instruction *code, const sk_instruction *instruction, uint32_t k) {
    return (code[instruction->arguments[k]].type == SK_REAL ? "ABC" : "IJK")[k];
}

static void write_arguments(FILE *out, const sk_instruction *code, const sk_instruction *instruction,
                            bool with_types) {
    bool draws = instruction->op >= SK_OP_UNIFORM;
    fputs(!draws ? "(" : with_types ? "(sk_draw AT" : "(AT", out);
    for (uint32_t k = 0; k < argument_count(instruction); k++)
        fprintf(out, "%s%s %c", k || draws ? ", " : "",
                with_types ? type_name(&code[instruction->arguments[k]]) : "",
                argument_name(code, instruction, k));
    fputs(")", out);
}

static bool is_worth_inlining(sk_writer *writer, sk_op op, bool is_seldom_run) {
    bool is_common = op == SK_OP_EXP || op == SK_OP_EXPM1 || op == SK_OP_EXPREL || op == SK_OP_SQRT ||
                     op == SK_OP_UNIFORM || op == SK_OP_NORMAL || op == SK_OP_POISSON;
    return sk_cost_of(op) < COSTLY ||
           (is_common && !is_seldom_run && (writer->inlined_cost += sk_cost_of(op)) <= MOST_INLINED_COST);
}

/* False unless its arguments stay the same throughout a slice. */
static bool write_steady_binomial(sk_writer *writer, const sk_instruction *instruction) {
    const uint32_t *given = instruction->arguments;
    if (instruction->op != SK_OP_BINOMIAL || writer->constancy[given[0]] == CHANGING ||
        writer->constancy[given[1]] == CHANGING)
        return false;
    uint32_t odds = writer->held[SK_HELD_REAL]++, none = writer->held[SK_HELD_REAL]++;
    uint32_t draws = writer->held[SK_HELD_WORD]++;
    fprintf(writer->before,
            "{ bool draws = v%u > 0; Inversion known = draws ? prepare_binomial(v%u, v%u) : Inversion{};\n"
            "held.real[%u] = known.odds; held.real[%u] = known.chance_of_none; held.word[%u] = draws; }\n",
            given[1], given[0], given[1], odds, none, draws);
    fprintf(writer->opening,
            "uint32_t counts%u = steps_that_may_count({c.seed(), c.step(span.at), (uint32_t)", draws);
    sk_write_operand(writer, writer->opening, SK_OPERAND_NUMBER, instruction->of);
    fprintf(writer->opening,
            ", element}, held.word[%u], held.real[%u], (span.phase + span.length + PHASES - 1) / PHASES, "
            "fills_warp(n));\n"
            "quiet = for_all_here(quiet && !counts%u);\n",
            draws, none, draws);
    fprintf(writer->out, "!QUIET && counts%u & bit ? binomial(AT, I, B, {held.real[%u], held.real[%u]}) : 0",
            draws, odds, none);
    return true;
}

/* False unless it is drawn on every step, the population has its mean in common, and a table fits. */
static bool write_common_poisson(sk_writer *writer, const sk_instruction *instruction, bool is_seldom_run) {
    const uint32_t *given = instruction->arguments, room = sizeof(sk_poisson_table) / sizeof(sk_value);
    if (instruction->op != SK_OP_POISSON || is_seldom_run || writer->constancy[given[0]] > COMMON ||
        writer->constancy[given[1]] > COMMON || writer->common_count + room > SK_GPU_COMMON)
        return false;
    uint32_t table = writer->common_count, drawn = writer->held[SK_HELD_WORD]++;
    writer->common_count += room;
    fprintf(writer->fill, "prepare_poisson(warp.common + %u, v%u, v%u);\n", table, given[0], given[1]);
    fprintf(writer->out, "poisson(AT, A, B, warp.common + %u, held.word[%u])", table, drawn);
    fprintf(writer->ahead, "held.word[%u] = draw_ahead({c.seed(), c.step(span.at), (uint32_t)", drawn);
    sk_write_operand(writer, writer->ahead, SK_OPERAND_NUMBER, instruction->of);
    fprintf(writer->ahead, ", element}, warp.common + %u, span, %u, PHASES);\n", table, writer->phase);
    return true;
}

/* These need most of a thread's registers. */
static bool is_large(sk_op op) {
    return op == SK_OP_GAMMA || op == SK_OP_POISSON || op == SK_OP_BINOMIAL || op == SK_OP_NORMAL_BETWEEN;
}

static void write_operation(sk_writer *writer, FILE *out, const sk_instruction *code, uint32_t number,
                            bool is_seldom_run) {
    const sk_instruction *instruction = &code[number];
    for (uint32_t k = 0; k < argument_count(instruction); k++)
        fprintf(out, "auto %c = v%u; ", argument_name(code, instruction, k), instruction->arguments[k]);
    if (instruction->op >= SK_OP_UNIFORM) {
        fputs("sk_draw AT = {c.seed(), c.step(at), (uint32_t)", out);
        sk_write_operand(writer, out, SK_OPERAND_NUMBER, instruction->of);
        fputs(", element}; ", out);
    }
    fprintf(out, "v%u = ", number);
    if (write_common_poisson(writer, instruction, is_seldom_run) ||
        write_steady_binomial(writer, instruction))
        return;
    if (instruction->op == SK_OP_POISSON && writer->constancy[instruction->arguments[0]] != CHANGING) {
        fprintf(writer->before, "draws_nothing &= !(v%u > 0);\n", instruction->arguments[0]);
        fputs("QUIET ? 0 : ", out);
    }
    if (is_worth_inlining(writer, instruction->op, is_seldom_run)) {
        if (instruction->op == SK_OP_NORMAL && writer->holds)
            fprintf(out, "normal(AT, at.offset, held.real[%u], held.word[%u])", writer->held[SK_HELD_REAL]++,
                    writer->held[SK_HELD_WORD]++);
        else
            fputs(instruction->op == SK_OP_POISSON ? "poisson(AT, A, B)" : meanings[instruction->op], out);
        return;
    }
    fprintf(out, "%s(operation%u)", is_large(instruction->op) ? "seldom" : "", instruction->op);
    write_arguments(out, code, instruction, false);
    if (writer->called_apart[instruction->op])
        return;
    writer->called_apart[instruction->op] = true;
    fprintf(writer->functions, "APART %s operation%u", type_name(instruction), instruction->op);
    write_arguments(writer->functions, code, instruction, true);
    fprintf(writer->functions, " { return %s; }\n", meanings[instruction->op]);
}

static void write_leaf(sk_writer *writer, FILE *out, const sk_instruction *instruction) {
    static const char *const inputs[] = {
        [SK_INPUT_DRIVE] = "drive", [SK_INPUT_RATE] = "rate", [SK_INPUT_WAIVER] = "waiver != 0"};
    switch (instruction->op) {
    case SK_OP_LITERAL:
        fprintf(out, "%s(0x%" PRIX64 "UL)", instruction->type == SK_REAL ? "sk_from_bits_f64" : "(int64_t)",
                (uint64_t)instruction->literal.integer);
        break;
    case SK_OP_LOAD:
        write_load(writer, out, instruction->of, instruction->via);
        break;
    case SK_OP_EVENT:
        write_load(writer, out, writer->program->field_count + instruction->of, SK_VIA_SELF);
        break;
    case SK_OP_STEP:
        fputs("(int64_t)c.step(at)", out);
        break;
    case SK_OP_DT:
        fputs("c.args.dt_ms", out);
        break;
    case SK_OP_POSITION:
        fputs(elements[instruction->via], out);
        break;
    default:
        if (instruction->of == SK_INPUT_EVENTS)
            fputs(writer->holds ? "QUIET ? 0 : timed_input(c, n, at)" : "timed_input(c, neuron, at)", out);
        else
            fprintf(out, "%s.%s",
                    writer->holds ? "inputs_of(c, n)" : "sk_general_row_of(&c.args.run.inputs, neuron)",
                    inputs[instruction->of]);
    }
}

static void write_instruction(sk_writer *writer, FILE *out, const sk_instruction *code, uint32_t number,
                              bool is_seldom_run) {
    const sk_instruction *instruction = &code[number];
    const sk_program *program = writer->program;
    bool stores = instruction->op == SK_OP_STORE;
    if (instruction->op == SK_OP_EMIT) {
        uint32_t first = program->populations[program->events[instruction->of].population].first_event;
        fprintf(out, "has%u = v%u;\n", instruction->of - first, instruction->arguments[0]);
        return;
    }
    if (!stores)
        fprintf(out, "%s v%u; ", type_name(instruction), number);
    fputs("{ ", out);
    if ((stores || instruction->op == SK_OP_LOAD) && instruction->via == SK_VIA_INDEX)
        fprintf(out, "uint64_t index = v%u; ", instruction->arguments[stores]);
    if (stores) {
        char value[16];
        snprintf(value, sizeof value, "v%u", instruction->arguments[0]);
        sk_write_store(writer, instruction->of, instruction->via, value);
    } else if (meanings[instruction->op]) {
        write_operation(writer, out, code, number, is_seldom_run);
    } else {
        fprintf(out, "v%u = ", number);
        write_leaf(writer, out, instruction);
    }
    fputs(stores ? " }\n" : "; }\n", out);
}

/* ---- Blocks ---- */

static uint8_t constancy_of(const sk_writer *writer, const sk_instruction *instruction, uint8_t least) {
    uint8_t most = FOLDED;
    for (uint32_t k = 0; k < argument_count(instruction); k++)
        most = (uint8_t)sk_max(most, writer->constancy[instruction->arguments[k]]);
    uint8_t computed = most == CHANGING ? CHANGING : most > COMMON ? FIXED : least;
    if (!writer->holds || instruction->op >= SK_OP_UNIFORM)
        return CHANGING;
    if (meanings[instruction->op])
        return most == FOLDED && sk_cost_of(instruction->op) < COSTLY ? FOLDED : computed;
    switch (instruction->op) {
    case SK_OP_LITERAL:
        return FOLDED;
    case SK_OP_DT:
        return DT;
    case SK_OP_POSITION:
        return POSITION;
    case SK_OP_LOAD:
        return field_at(writer, instruction->of)->stored ? CHANGING
               : instruction->via == SK_VIA_SELF         ? FIXED
                                                         : computed;
    case SK_OP_INPUT:
        return instruction->of == SK_INPUT_EVENTS ? CHANGING : FIXED;
    default:
        return CHANGING;
    }
}

/* Returns how many common values are wanted. */
static uint32_t find_constancy(sk_writer *writer, const sk_block *block, uint8_t least) {
    uint32_t wanted = 0;
    for (uint32_t k = 0; k < block->count; k++) {
        const sk_instruction *instruction = &block->code[k];
        writer->constancy[k] = constancy_of(writer, instruction, least);
        writer->is_wanted[k] = false;
        for (uint32_t a = 0; a < argument_count(instruction); a++) {
            uint32_t read = instruction->arguments[a];
            if (writer->constancy[read] < writer->constancy[k] && !writer->is_wanted[read]) {
                writer->is_wanted[read] = true;
                wanted += writer->constancy[read] == COMMON;
            }
        }
    }
    return wanted;
}

static void pass_common(sk_writer *writer, const sk_instruction *instruction, uint32_t number,
                        uint32_t place) {
    const char *member = instruction->type == SK_REAL ? "real" : "integer";
    fprintf(writer->fill, "warp.common[%u].%s = v%u;\n", place, member, number);
    for (int k = 0; k < 2; k++)
        fprintf(k ? writer->out : writer->before, "%s v%u = warp.common[%u].%s;\n", type_name(instruction),
                number, place, member);
}

/* A plain field has one register for all stages, and anything else one of its own. */
static void pass_fixed(sk_writer *writer, const sk_instruction *code, uint32_t number) {
    const sk_instruction *instruction = &code[number];
    if (instruction->op == SK_OP_LOAD && instruction->via != SK_VIA_INDEX) {
        write_instruction(writer, writer->out, code, number, false);
        return;
    }
    sk_held_array array = instruction->type == SK_REAL      ? SK_HELD_REAL
                          : instruction->type == SK_INTEGER ? SK_HELD_INTEGER
                                                            : SK_HELD_WORD;
    sk_write_register(writer->before, array, writer->held[array]);
    fprintf(writer->before, " = v%u;\n", number);
    fprintf(writer->out, "%s v%u = ", type_name(instruction), number);
    sk_write_register(writer->out, array, writer->held[array]++);
    fputs(array == SK_HELD_WORD ? " != 0;\n" : ";\n", writer->out);
}

/* A neuron cannot be at rest if it reads the time or draws, unless the draw is a count that is always 0. */
static void note_unrest(sk_writer *writer, const sk_instruction *instruction) {
    const uint32_t *given = instruction->arguments;
    bool counts = instruction->op == SK_OP_POISSON || instruction->op == SK_OP_BINOMIAL;
    if (counts && writer->constancy[given[0]] != CHANGING && writer->constancy[given[1]] != CHANGING)
        fprintf(writer->before, "n.moves |= v%u > 0;\n", given[instruction->op == SK_OP_BINOMIAL]);
    else if (instruction->op == SK_OP_STEP || instruction->op >= SK_OP_UNIFORM)
        writer->can_rest = false;
}

void sk_write_block(sk_writer *writer, const sk_block *block, bool is_seldom_run) {
    uint32_t place = writer->common_count, wanted = find_constancy(writer, block, COMMON);
    writer->common_count += place + wanted <= SK_GPU_COMMON ? wanted : find_constancy(writer, block, FIXED);
    writer->operations += block->count;
    if (writer->holds) {
        fputs("{\n", writer->fill);
        fprintf(writer->before, "if (phases & 0x%XU) {\n", 1U << writer->phase % 32);
    }
    for (uint32_t k = 0; k < block->count; k++) {
        uint8_t constancy = writer->constancy[k];
        if (constancy <= COMMON)
            write_instruction(writer, writer->fill, block->code, k, true);
        if (constancy != COMMON && constancy != CHANGING)
            write_instruction(writer, writer->before, block->code, k, true);
        if (constancy != COMMON && constancy != FIXED)
            write_instruction(writer, writer->out, block->code, k, is_seldom_run);
        else if (writer->is_wanted[k] && constancy == COMMON)
            pass_common(writer, &block->code[k], k, place++);
        else if (writer->is_wanted[k])
            pass_fixed(writer, block->code, k);
        if (writer->purpose == SK_FOR_TRIALS && !is_seldom_run)
            note_unrest(writer, &block->code[k]);
    }
    if (writer->holds) {
        fputs("}\n", writer->fill);
        fputs("}\n", writer->before);
    }
}
