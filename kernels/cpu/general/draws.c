/* The interpreter's random draws. Consecutive elements take theirs from vector loops. */
#include "kernels/math/dispatch.h"

#include "kernels/compile/operations.h"
#include "kernels/cpu/general/routine.h"
#include "kernels/math/arrays.h"

#define LEAST_FOR_VECTORS 8

LOOP draw_each(sk_op op, sk_draw at, const sk_operand *x, const sk_batch_of *batch, sk_value *out) {
    for (uint32_t k = 0; k < batch->count; k++) {
        sk_value a = sk_operand_at(x[0], k), b = sk_operand_at(x[1], k);
        at.element = sk_element_at(batch, k);
        switch (op) {
#define A a.real
#define B b.real
#define I a.integer
#define AT at
#define REAL(name, arguments, expression) \
    case SK_OP_##name:                    \
        out[k].real = expression;         \
        break;
#define INTEGER(name, arguments, expression) \
    case SK_OP_##name:                       \
        out[k].integer = expression;         \
        break;
            SK_REAL_DRAWS(REAL)
            SK_INTEGER_DRAWS(INTEGER)
        default:
            break;
        }
    }
}

LOOP draw_normals_between(sk_draw at, const sk_operand *x, uint32_t n, sk_value *out) {
    double first_tries[SK_BATCH];
    sk_normal_f64_array(first_tries, at, n);
    for (uint32_t k = 0; k < n; k++, at.element++) {
        double z = first_tries[k], low = sk_operand_at(x[0], k).real, high = sk_operand_at(x[1], k).real;
        out[k].real = z >= low && z <= high ? z : sk_normal_between(at, low, high);
    }
}

LOOP draw_from_table(sk_draw at, const sk_poisson_table *table, size_t n, sk_value *out) {
    uint32_t words[SK_BATCH];
    int32_t counts[SK_BATCH];
    sk_draw_word_array(words, at, n);
    sk_poisson_from_table_array(counts, words, table, n);
    for (size_t k = 0; k < n; k++)
        out[k].integer = counts[k];
}

/* sk_poisson_from_word for all the elements together, a count at a time. */
LOOP draw_by_inversion(sk_draw at, const sk_operand *x, size_t n, sk_value *out) {
    uint32_t words[SK_BATCH];
    double means[SK_BATCH], terms[SK_BATCH], rests[SK_BATCH];
    int64_t counts[SK_BATCH], going = 1;
    sk_draw_word_array(words, at, n);
    for (size_t k = 0; k < n; k++) {
        double mean = sk_operand_at(x[0], k).real;
        bool is_small = mean > 0 && mean <= SK_POISSON_WORD_MEAN;
        means[k] = is_small ? mean : 0;
        terms[k] = is_small ? sk_operand_at(x[1], k).real : 1;
        rests[k] = (words[k] + 0.5) * 0x1p-32 - terms[k];
        counts[k] = mean > SK_POISSON_WORD_MEAN
                        ? sk_poisson_count((sk_draw){at.seed, at.step, at.stream, at.element + (uint32_t)k},
                                           mean, sk_operand_at(x[1], k).real)
                        : 0;
    }
    for (int next = 1; going && next <= SK_INVERSION_STEPS; next++) {
        going = 0;
        for (size_t k = 0; k < n; k++) {
            counts[k] += rests[k] > 0;
            terms[k] *= means[k];
            rests[k] = rests[k] * next - terms[k];
            going |= rests[k] > 0;
        }
    }
    memcpy(out, counts, n * sizeof *counts);
}

/* Neighbours mostly have the same arguments, and a small mean mostly gives 0 at the first try. */
LOOP draw_binomials(sk_draw at, const sk_operand *x, uint32_t n, sk_value *out) {
    uint32_t possible = 0;
    for (uint32_t k = 0; k < n; k++)
        possible += sk_operand_at(x[1], k).real > 0;
    double first_tries[SK_BATCH], last_p = 0, chance_of_none = 1;
    bool has_tries = possible > n / 4;
    if (has_tries)
        sk_uniform_f64_array(first_tries, at, n);
    int64_t last_trials = 0;
    for (uint32_t k = 0; k < n; k++, at.element++) {
        int64_t trials = sk_operand_at(x[0], k).integer;
        double p = sk_operand_at(x[1], k).real;
        if (p > 0 && (p != last_p || trials != last_trials))
            chance_of_none = sk_binomial_chance_of_none((double)(last_trials = trials), last_p = p);
        bool is_none = !(p > 0) || (has_tries && p <= 0.5 && (double)trials * p < SK_INVERSION_MEAN &&
                                    first_tries[k] <= chance_of_none);
        out[k].integer = is_none ? 0 : sk_binomial_given(at, trials, p, chance_of_none);
    }
}

LOOP sk_draw_batch_loop(const sk_action *action, sk_draw at, const sk_operand *x, const sk_batch_of *batch,
                        sk_value *out) {
    sk_op op = batch->elements || batch->count < LEAST_FOR_VECTORS ? SK_OP_COUNT : action->code.op;
    if (op == SK_OP_UNIFORM)
        sk_uniform_f64_array(&out->real, at, batch->count);
    else if (op == SK_OP_NORMAL)
        sk_normal_f64_array(&out->real, at, batch->count);
    else if (op == SK_OP_EXPONENTIAL)
        sk_exponential_f64_array(&out->real, at, batch->count);
    else if (op == SK_OP_NORMAL_BETWEEN)
        draw_normals_between(at, x, batch->count, out);
    else if (op == SK_OP_POISSON && action->poisson && action->poisson->mean == x[0].data->real)
        draw_from_table(at, &action->poisson->table, batch->count, out);
    else if (op == SK_OP_POISSON)
        draw_by_inversion(at, x, batch->count, out);
    else if (op == SK_OP_BINOMIAL)
        draw_binomials(at, x, batch->count, out);
    else
        draw_each(action->code.op, at, x, batch, out);
}

DISPATCH(sk_draw_batch,
         (const sk_action *action, sk_draw at, const sk_operand *x, const sk_batch_of *batch, sk_value *out),
         action, at, x, batch, out)
