/* The interpreter's loads and stores, of fields, events and inputs. Only machine.c includes this. */
#ifndef SPIKED_KERNELS_CPU_GENERAL_ACCESS_H
#define SPIKED_KERNELS_CPU_GENERAL_ACCESS_H

#include <math.h>

#include "kernels/cpu/general/routine.h"
#include "kernels/model/general/general.h"

/* So that each build of the interpreter has its own copy, for its own vector unit. */
#define INLINE static inline __attribute__((always_inline))

/* A result may lie exactly on an argument, which the compiler's own test for overlap would not allow. */
#ifdef __clang__
#define EACH(k, n) for (size_t k = 0; k < (n); k++)
#else
#define EACH(k, n) _Pragma("GCC ivdep") for (size_t k = 0; k < (n); k++)
#endif

/* X(type, what it is stored as, the member of sk_value) */
#define FIELD_TYPES(X)                \
    X(SK_FIELD_F64, double, real)     \
    X(SK_FIELD_F32, float, real)      \
    X(SK_FIELD_I32, int32_t, integer) \
    X(SK_FIELD_I64, int64_t, integer) \
    X(SK_FIELD_BOOL, uint8_t, integer)

/* `places` is NULL for those from `first` on. */
INLINE void read_field(sk_value *out, sk_field_type type, const void *field, const uint32_t *places,
                       size_t first, size_t n) {
    switch (type) {
#define READ(type, stored, member)                                  \
    case type:                                                      \
        if (places)                                                 \
            EACH (k, n)                                             \
                out[k].member = ((const stored *)field)[places[k]]; \
        else                                                        \
            EACH (k, n)                                             \
                out[k].member = ((const stored *)field)[first + k]; \
        break;
        FIELD_TYPES(READ)
#undef READ
    }
}

INLINE void write_field(sk_operand from, sk_field_type type, void *field, const uint32_t *places,
                        size_t first, size_t n) {
    const sk_value *values = from.data, one = *values;
    switch (type) {
#define WRITE(type, stored, member)                                                   \
    case type:                                                                        \
        if (places)                                                                   \
            EACH (k, n)                                                               \
                ((stored *)field)[places[k]] = (stored)sk_operand_at(from, k).member; \
        else if (from.each)                                                           \
            EACH (k, n)                                                               \
                ((stored *)field)[first + k] = (stored)values[k].member;              \
        else                                                                          \
            EACH (k, n)                                                               \
                ((stored *)field)[first + k] = (stored)one.member;                    \
        break;
        FIELD_TYPES(WRITE)
#undef WRITE
    }
}

/* Its top bit is set if the real is not finite: an exponent of all ones carries into the sign. */
INLINE uint64_t carry_of(sk_value value) {
    return ((uint64_t)value.integer & 0x7FF0000000000000) + 0x0010000000000000;
}

INLINE bool all_finite(const sk_value *values, size_t n) {
    uint64_t carries = 0;
    EACH (k, n)
        carries |= carry_of(values[k]);
    return !(carries >> 63);
}

INLINE const uint32_t *places_of(const sk_batch_of *batch, sk_via via) {
    return via == SK_VIA_SOURCE ? batch->i : via == SK_VIA_TARGET ? batch->j : batch->elements;
}

static bool is_in_range(const sk_instance *instance, uint32_t field, sk_value index) {
    return (uint64_t)index.integer < sk_instance_count(instance, field);
}

static void load_indexed(const sk_instance *instance, uint32_t field, sk_operand index, sk_value *out,
                         size_t n) {
    sk_field_type type = instance->program->fields[field].type;
    for (size_t k = 0; k < n; k++)
        if (is_in_range(instance, field, index.data[k]))
            read_field(out + k, type, instance->fields[field], NULL, index.data[k].integer, 1);
        else
            out[k] = sk_value_type_of(type) == SK_REAL ? (sk_value){.real = NAN} : (sk_value){.integer = 0};
}

INLINE void store(sk_machine *machine, const sk_instruction *code, const sk_batch_of *batch) {
    const sk_program_field *field = &machine->instance->program->fields[code->of];
    void *memory = machine->instance->fields[code->of];
    sk_operand from = sk_operand_of(machine, code->arguments[0]);
    const uint32_t *places = places_of(batch, code->via);
    size_t first = batch->first;
    if (code->via == SK_VIA_SHARED || code->via == SK_VIA_INDEX) { /* the stage is serial */
        sk_value index =
            code->via == SK_VIA_INDEX ? *sk_operand_of(machine, code->arguments[1]).data : (sk_value){0};
        if (!is_in_range(machine->instance, code->of, index))
            return;
        places = NULL;
        first = (size_t)index.integer;
    }
    if (sk_value_type_of(field->type) == SK_REAL && !field->unchecked &&
        !all_finite(from.data, from.each ? batch->count : 1))
        sk_machine_suspect(machine, code->of);
    bool is_there =
        !places && (const char *)from.data == (char *)memory + first * sk_field_type_size(field->type);
    if (!is_there)
        write_field(from, field->type, memory, places, first, batch->count);
}

static void accumulate(sk_machine *machine, const sk_action *action, const sk_batch_of *batch) {
    static const sk_value always = {.integer = 1};
    const sk_instruction *code = &action->code;
    const sk_program_field *field = &machine->instance->program->fields[code->of];
    void *memory = machine->instance->fields[code->of];
    const uint32_t *places = places_of(batch, code->via);
    sk_operand amounts = sk_operand_of(machine, code->arguments[0]);
    sk_operand conditions = code->arguments[1] == SK_NONE ? (sk_operand){&always, false}
                                                          : sk_operand_of(machine, code->arguments[1]);
    double sign = action->subtracts ? -1 : 1;
    bool finite = true;
    for (uint32_t k = 0; k < batch->count; k++) {
        if (!sk_operand_at(conditions, k).integer)
            continue;
        double amount = sign * sk_operand_at(amounts, k).real;
        if (field->type == SK_FIELD_F64)
            finite &= fabs(((double *)memory)[places[k]] += amount) < INFINITY;
        else
            finite &= fabsf(((float *)memory)[places[k]] = (float)(((float *)memory)[places[k]] + amount)) <
                      INFINITY;
    }
    if (!finite && !field->unchecked)
        sk_machine_suspect(machine, code->of);
}

/* The same as a cast, for which AVX2 has no instruction. Each half is exact, so only their sum rounds. */
INLINE double real_of_total(int64_t total) {
    uint64_t biased = (uint64_t)total ^ UINT64_C(1) << 63;
    double high = sk_from_bits_f64(sk_bits_f64(0x1p84) | biased >> 32) - (0x1p84 + 0x1p63 + 0x1p52);
    return high + sk_from_bits_f64(sk_bits_f64(0x1p52) | (biased & UINT32_MAX));
}

/* Returns whether the results are finite. The flags are constants. */
INLINE bool add_totals(void *field, void *totals, const uint8_t *guards, double unit, size_t first,
                       size_t end, bool narrow_field, bool wide, bool guarded) {
    uint64_t carries = 0;
    EACH (done, end - first) {
        size_t k = first + done;
        double total = wide ? real_of_total(((int64_t *)totals)[k]) : ((int32_t *)totals)[k];
        double before = narrow_field ? ((float *)field)[k] : ((double *)field)[k],
               added = before + total * unit;
        sk_value after = {.real = ((total != 0) & (!guarded || guards[k])) ? added : before};
        if (narrow_field)
            after.real = ((float *)field)[k] = (float)after.real;
        else
            ((double *)field)[k] = after.real;
        if (wide)
            ((int64_t *)totals)[k] = 0;
        else
            ((int32_t *)totals)[k] = 0;
        carries |= carry_of(after);
    }
    return !(carries >> 63);
}

INLINE void apply_sum(sk_machine *machine, uint32_t index, void *totals, size_t first, size_t end) {
    const sk_instance *instance = machine->instance;
    const sk_sum *sum = &instance->program->sums[index];
    const sk_program_field *field = &instance->program->fields[sum->field];
    const uint8_t *guards = sum->guard == SK_NONE ? NULL : instance->fields[sum->guard];
    bool finite = true;
    switch ((field->type == SK_FIELD_F32) | instance->scales[index].wide << 1 | (guards != NULL) << 2) {
#define WHEN(flags)                                                                                     \
    case flags:                                                                                         \
        finite = add_totals(instance->fields[sum->field], totals, guards, instance->scales[index].unit, \
                            first, end, flags & 1, flags & 2, flags & 4);                               \
        break;
        // clang-format off
        WHEN(0) WHEN(1) WHEN(2) WHEN(3) WHEN(4) WHEN(5) WHEN(6) WHEN(7)
        // clang-format on
#undef WHEN
            default : break;
    }
    if (!finite && !field->unchecked)
        sk_machine_suspect(machine, sum->field);
}

static uint64_t without_silenced(const sk_machine *machine, uint32_t first, uint64_t had) {
    const sk_inputs *inputs = &machine->instance->network->inputs.host;
    const sk_population *population = &machine->instance->program->populations[machine->population];
    for (uint64_t left = inputs->row_count ? had : 0; left; left &= left - 1)
        if (sk_general_row_of(inputs, sk_population_neuron(population, first + __builtin_ctzll(left)))
                .silenced)
            had &= ~(left & -left);
    return had;
}

INLINE void emit(const sk_machine *machine, const sk_instruction *code, const sk_batch_of *batch) {
    sk_operand from = sk_operand_of(machine, code->arguments[0]);
    const sk_event_bits *bits = &machine->events[code->of];
    for (uint32_t done = 0; done < batch->count; done += 64) {
        uint64_t n = sk_min(batch->count - done, 64), had = 0;
        if (from.each)
            EACH (k, n)
                had |= (uint64_t)from.data[done + k].integer << k;
        else if (from.data->integer)
            had = UINT64_MAX >> (64 - n);
        uint32_t first = batch->first + done;
        bits->had[first / 64] = had;
        bits->sent[first / 64] = had ? without_silenced(machine, first, had) : 0;
    }
}

static inline sk_value input_of(sk_general_row row, sk_input_name name) {
    return name == SK_INPUT_WAIVER ? (sk_value){.integer = row.waiver}
                                   : (sk_value){.real = name == SK_INPUT_DRIVE ? row.drive : row.rate};
}

/* How many of the inputs' rows are for neurons before this one. */
static uint32_t rows_before(const sk_machine *machine, uint32_t neuron) {
    const sk_inputs *inputs = &machine->instance->network->inputs.host;
    return neuron < machine->instance->program->neurons ? sk_rank_of(inputs->index[neuron / 32], neuron)
                                                        : inputs->row_count;
}

/* False if it is 0 for the whole batch. */
static bool read_input(const sk_machine *machine, sk_input_name name, const sk_batch_of *batch,
                       sk_value *out) {
    const sk_inputs *inputs = &machine->instance->network->inputs.host;
    const sk_population *population = &machine->instance->program->populations[machine->population];
    int64_t any = 0;
    if (!(machine->inputs >> name & 1))
        return false;
    if (name == SK_INPUT_EVENTS || batch->elements || population->neurons) {
        for (uint32_t k = 0; k < batch->count; k++) {
            uint32_t neuron = sk_population_neuron(population, sk_element_at(batch, k));
            out[k] = name == SK_INPUT_EVENTS ? (sk_value){.real = machine->timed[neuron]}
                                             : input_of(sk_general_row_of(inputs, neuron), name);
            any |= out[k].integer;
        }
        return any;
    }
    const sk_general_row *rows = inputs->combined;
    uint32_t first = population->first_neuron + batch->first;
    size_t row = rows_before(machine, first), end = rows_before(machine, first + batch->count);
    if (end - row == batch->count) {
        for (; row < end; row++)
            any |= (*out++ = input_of(rows[row], name)).integer;
    } else if (row < end) {
        for (memset(out, 0, batch->count * sizeof *out); row < end; row++)
            any |= (out[inputs->neurons[row] - first] = input_of(rows[row], name)).integer;
    }
    return any;
}

#endif
