#include "kernels/cuda/general/scratch.cuh"

#include <stdlib.h>

#include "kernels/compile/operations.h"
#include "kernels/cuda/general/making.h"
#include "kernels/cuda/general/schedule.h"

// ---- Expressions ----

constexpr uint32_t LOCAL_VALUES = 48;        // a longer expression keeps its values in global memory
constexpr uint64_t SPILLED_VALUES = 1 << 24; // for all the threads of a launch
constexpr uint64_t PIECE_COST = 1 << 30;

struct Step {
    sk_instruction instruction;
    sk_gpu_arrays field;
    bool is_by_rank; // as a workspace's own field of edges is
};

struct Place {
    uint64_t seed, step;
    uint32_t element, i, j;
    const int16_t *graph_weights;
    uint32_t workspace, rank; // among the elements that are computed
};

struct Expression {
    const Step *steps;
    uint32_t count, result;
    double dt_ms;
    sk_value *spilled;
    uint64_t piece; // the most threads that may compute it at once

    __device__ sk_value at(uint64_t thread, Place place) const;
};

static __device__ sk_gpu_array in_workspace(const sk_gpu_arrays &arrays, uint32_t workspace) {
    return {static_cast<const char *>(arrays.values.data) + workspace * arrays.stride, arrays.values.type,
            arrays.values.count};
}

static __device__ sk_value load(const Step &step, const Place &place, int64_t index) {
    sk_via via = (sk_via)step.instruction.via;
    const sk_gpu_array field = in_workspace(step.field, place.workspace);
    uint64_t k = step.is_by_rank        ? place.rank
                 : via == SK_VIA_SELF   ? place.element
                 : via == SK_VIA_SOURCE ? place.i
                 : via == SK_VIA_TARGET ? place.j
                 : via == SK_VIA_INDEX  ? (uint64_t)index
                                        : 0;
    sk_value value;
    if (step.instruction.op == SK_OP_POSITION)
        value.integer = (int64_t)k;
    else if (k < field.count)
        value = sk_gpu_value_at(&field, k);
    else
        value.integer = step.instruction.type == SK_REAL ? 0x7FF8000000000000 : 0;
    return value;
}

#define GIVE(member, name, meaning) \
    case SK_OP_##name:              \
        value.member = meaning;     \
        break;
#define GIVE_REAL(name, arguments, meaning) GIVE(real, name, meaning)
#define GIVE_INTEGER(name, arguments, meaning) GIVE(integer, name, meaning)
#define GIVE_FUNCTION(name, arguments, function) GIVE(real, name, sk_##function##_f64 ARGUMENTS_##arguments)
#define ARGUMENTS_1 (A)
#define ARGUMENTS_2 (A, B)

__device__ __noinline__ sk_value Expression::at(uint64_t thread, Place place) const {
    sk_value local[LOCAL_VALUES], *values = spilled ? spilled + thread % piece : local;
    const uint32_t stride = spilled ? (uint32_t)piece : 1;
    for (uint32_t k = 0; k < count; k++) {
        const sk_instruction &instruction = steps[k].instruction;
        sk_value given[3] = {}, value = instruction.literal;
        for (int a = 0; a < 3 && instruction.arguments[a] != SK_NONE; a++)
            given[a] = values[instruction.arguments[a] * stride];
        const double A = given[0].real, B = given[1].real, C = given[2].real;
        const int64_t I = given[0].integer, J = given[1].integer, K = given[2].integer;
        const sk_draw AT = {place.seed, place.step, instruction.of, place.element};
        switch (instruction.op) {
        case SK_OP_LOAD:
        case SK_OP_POSITION:
            value = load(steps[k], place, I);
            break;
            GIVE(real, DT, dt_ms)
            GIVE(integer, GRAPH_WEIGHT, place.graph_weights[place.element])
            SK_REAL_OPERATIONS(GIVE_REAL)
            SK_FUNCTION_OPERATIONS(GIVE_FUNCTION)
            SK_INTEGER_OPERATIONS(GIVE_INTEGER)
            SK_REAL_DRAWS(GIVE_REAL)
            SK_INTEGER_DRAWS(GIVE_INTEGER)
        }
        values[k * stride] = value;
    }
    return values[result * stride];
}

// Owns what an Expression points to.
struct Uploaded {
    Scratch<Step> steps;
    Scratch<sk_value> spilled;
    Expression expression;

    // There are so many threads, and each computes it so many times.
    sk_status make(const sk_instance *instance, const sk_block &block, const sk_gpu_arrays *fields,
                   uint64_t threads, uint32_t times, sk_error *error) {
        Step *made = static_cast<Step *>(calloc(block.count, sizeof *made));
        if (!made)
            return sk_fail_host_memory(error, "an expression");
        uint64_t cost = 0;
        for (uint32_t k = 0; k < block.count; k++) {
            made[k].instruction = block.code[k];
            if (uint32_t field = block.code[k].of; block.code[k].op == SK_OP_LOAD) {
                made[k].field = fields ? fields[field] : sk_gpu_arrays{sk_gpu_array_of(instance, field), 0};
                made[k].is_by_rank =
                    made[k].field.stride && instance->program->fields[field].scope == SK_PER_EDGE;
            }
            cost += 30 + sk_cost_of((sk_op)block.code[k].op);
        }
        sk_status status = steps.make(instance, block.count, made, error);
        free(made);
        SK_TRY(status);
        uint64_t piece = sk_min(sk_max(PIECE_COST / cost / times, 1 << 14), sk_max(threads, 1));
        if (block.count > LOCAL_VALUES) {
            piece = sk_min(piece, SPILLED_VALUES / block.count);
            SK_TRY(spilled.make(instance, piece * block.count, nullptr, error));
        }
        expression = {steps.data(),   block.count, block.result, instance->program->dt_ms,
                      spilled.data(), piece};
        return SK_OK;
    }
};

// Returns it as it is kept.
static __device__ sk_value store(const sk_gpu_array &array, uint32_t k, sk_value value) {
    void *values = const_cast<void *>(array.data);
    if (array.type == SK_FIELD_F32)
        value.real = static_cast<float *>(values)[k] = (float)value.real;
    else if (array.type == SK_FIELD_I32)
        static_cast<int32_t *>(values)[k] = (int32_t)value.integer;
    else if (array.type == SK_FIELD_BOOL)
        static_cast<uint8_t *>(values)[k] = (uint8_t)value.integer;
    else
        static_cast<sk_value *>(values)[k] = value;
    return value;
}

sk_status sk_gpu_compute(const sk_instance *instance, const sk_gpu_computation *given, sk_error *error) {
    const sk_gpu_computation job = *given;
    const sk_edges edges = job.projection == SK_NONE ? sk_edges{} : instance->edges[job.projection];
    const uint64_t count = job.into.values.count, threads = count * (job.starts ? job.start_count : 1);
    Uploaded uploaded;
    SK_TRY(uploaded.make(instance, job.block, job.fields, threads, 1, error));
    const Expression expression = uploaded.expression;
    return for_each(instance, threads, expression.piece, error, [=] __device__(uint64_t thread) {
        const sk_gpu_start start = job.starts ? job.starts[thread / count] : sk_gpu_start{};
        const uint32_t k = (uint32_t)(job.starts ? thread % count : thread);
        const uint32_t element = job.elements ? job.elements[k] : job.first + k;
        const Place place = {job.takes_their_seeds ? start.seed : job.seed,
                             0,
                             element,
                             edges.i ? edges.i[element] : element,
                             edges.j ? edges.j[element] : 0,
                             edges.graph_weights,
                             start.workspace,
                             k};
        sk_value value = store(in_workspace(job.into, start.workspace), k, expression.at(thread, place));
        if (job.unfit && job.into.values.type <= SK_FIELD_F32 && value.real - value.real != 0)
            atomicMax(job.unfit + start.workspace, ~element);
    });
}

sk_status sk_gpu_evaluate(sk_instance *instance, uint32_t index, uint64_t seed, sk_error *error) {
    const sk_program_field &field = instance->program->fields[index];
    Scratch<uint32_t> found;
    SK_TRY(found.make(instance, 1, nullptr, error));
    sk_gpu_computation job = {};
    job.block = field.first;
    job.projection = field.scope == SK_PER_EDGE ? field.projection : SK_NONE;
    job.seed = seed;
    job.into.values = sk_gpu_array_of(instance, index);
    job.unfit = field.unchecked ? nullptr : found.data();
    uint32_t unfit;
    SK_TRY(sk_gpu_compute(instance, &job, error));
    SK_TRY(sk_buffer_read(&found.buffer, &unfit, error));
    return unfit ? sk_fail_first_value(instance->program, index, ~unfit, error) : SK_OK;
}

sk_status sk_gpu_compute_amounts(const sk_instance *instance, const sk_sum_term *term, uint32_t first,
                                 uint32_t count, double *amounts, sk_error *error) {
    sk_gpu_computation job = {};
    job.block = term->amount;
    job.projection = instance->program->stages[term->stage].projection;
    job.seed = instance->program->seed;
    job.into.values = {amounts, SK_FIELD_F64, count};
    job.first = first;
    return sk_gpu_compute(instance, &job, error);
}

// ---- Rules. Those that cannot tell their number of edges count them on one pass and write them on a second.

constexpr uint32_t PAIRS_AT_ONCE = 128, HITS_AT_ONCE = 256;

static __device__ void put_edge(const sk_edges &edges, uint32_t edge, sk_pair pair) {
    if (edges.i) {
        edges.i[edge] = pair.i;
        edges.j[edge] = pair.j;
    }
}

// `next` holds the number of each run's next edge, and begins as zeros.
sk_status sk_gpu_test_pairs(const sk_instance *instance, sk_rule rule, Expression probability, sk_edges edges,
                            uint32_t *next, uint64_t runs, sk_error *error) {
    const uint64_t seed = instance->program->seed;
    return for_each(instance, runs, probability.piece, error, [=] __device__(uint64_t run) {
        uint64_t pairs = (uint64_t)rule.sources.count * rule.targets.count;
        for (uint64_t k = run * PAIRS_AT_ONCE; k < sk_min((run + 1) * PAIRS_AT_ONCE, pairs); k++) {
            sk_pair pair = {sk_end_member(&rule.sources, (uint32_t)(k / rule.targets.count)),
                            sk_end_member(&rule.targets, (uint32_t)(k % rule.targets.count))};
            if (sk_rule_accepts(
                    &rule, pair,
                    probability.at(run, {seed, pair.i, pair.j, pair.i, pair.j, nullptr, 0, 0}).real))
                put_edge(edges, next[run]++, pair);
        }
    });
}

// A run is a source's row. Each launch takes every row some way on, since one row may be very long.
sk_status sk_gpu_skip_along_rows(const sk_instance *instance, sk_rule rule, sk_edges edges, uint32_t *next,
                                 sk_error *error) {
    Scratch<uint32_t> reached, unfinished;
    SK_TRY(reached.make(instance, rule.sources.count, nullptr, error));
    SK_TRY(unfinished.make(instance, 1, nullptr, error));
    uint32_t *targets = reached.data(), *goes_until = unfinished.data();
    for (uint32_t hits = 0, until = 0; rule.probability > 0 && hits == until; hits += HITS_AT_ONCE) {
        SK_TRY(for_each(instance, rule.sources.count, 1 << 17, error, [=] __device__(uint64_t row) {
            uint32_t i = sk_end_member(&rule.sources, (uint32_t)row), k = targets[row], edge = next[row];
            for (uint32_t n = hits; n < hits + HITS_AT_ONCE && k < rule.targets.count; n++, k++) {
                if ((k += sk_rule_gap(&rule, i, n)) >= rule.targets.count)
                    break;
                if (uint32_t j = sk_end_member(&rule.targets, k); !rule.no_self || i != j)
                    put_edge(edges, edge++, {i, j});
            }
            targets[row] = k;
            next[row] = edge;
            if (k < rule.targets.count)
                atomicMax(goes_until, hits + HITS_AT_ONCE);
        }));
        SK_TRY(sk_buffer_read(&unfinished.buffer, &until, error));
    }
    return SK_OK;
}

static sk_status wire_in_two_passes(sk_instance *instance, uint32_t projection, const sk_rule &rule,
                                    sk_error *error) {
    bool tests = rule.kind == SK_WIRE_EXPRESSION;
    uint64_t runs = tests ? sk_ceil_div((uint64_t)rule.sources.count * rule.targets.count, PAIRS_AT_ONCE)
                          : rule.sources.count;
    Uploaded probability;
    Scratch<uint32_t> next;
    SK_TRY(next.make(instance, runs, nullptr, error));
    if (tests)
        SK_TRY(probability.make(instance, instance->program->projections[projection].probability, nullptr,
                                runs, PAIRS_AT_ONCE, error));
    auto pass = [&](sk_edges edges) {
        return tests ? sk_gpu_test_pairs(instance, rule, probability.expression, edges, next.data(), runs,
                                         error)
                     : sk_gpu_skip_along_rows(instance, rule, edges, next.data(), error);
    };
    uint32_t count;
    SK_TRY(pass({}));
    SK_TRY(accumulate(instance, next.data(), runs, &count, error));
    SK_TRY(sk_instance_make_edges(instance, projection, count, error));
    return pass(instance->edges[projection]);
}

sk_status sk_gpu_wire(sk_instance *instance, uint32_t projection, sk_error *error) {
    sk_rule rule = instance->program->projections[projection].rule;
    Scratch<uint32_t> sources, targets;
    if (rule.sources.members)
        SK_TRY(sources.make(instance, rule.sources.count, rule.sources.members, error));
    if (rule.targets.members)
        SK_TRY(targets.make(instance, rule.targets.count, rule.targets.members, error));
    rule.sources.members = sources.data();
    rule.targets.members = targets.data();
    if (!sk_rule_counts_ahead(&rule))
        return wire_in_two_passes(instance, projection, rule, error);
    SK_TRY(sk_instance_make_edges(instance, projection, rule.edges, error));
    const sk_edges edges = instance->edges[projection];
    return for_each(instance, rule.edges, rule.distinct ? LIGHT_PIECE / 8 : LIGHT_PIECE, error,
                    [=] __device__(uint64_t edge) {
                        put_edge(edges, (uint32_t)edge, sk_rule_edge(&rule, (uint32_t)edge));
                    });
}
