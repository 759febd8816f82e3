/* Where each population is cut between threads. Nothing here changes a result.
 *
 * A processor reads ahead of a loop, past the cut, and so takes cache lines from the thread on the other
 * side. That costs little in a large population, which is cut evenly. The small ones are laid end to end and
 * cut as one, so that most belong to a single thread. */
#include "kernels/compile/cost.h"
#include "kernels/cpu/general/layout.h"

#define LEAST_PART 2048 /* neurons, in a population that is cut evenly */
#define NEURON_COST 20  /* for what its stages do not show, such as its input */

static bool is_small(const sk_program *program, const sk_layout *layout, uint32_t population) {
    return program->populations[population].count / layout->parts < LEAST_PART;
}

sk_status sk_cut_parts(const sk_program *program, sk_layout *layout, sk_error *error) {
    const uint32_t parts = layout->parts, populations = program->population_count;
    uint64_t *costs, total = 0, before = 0; /* of one neuron; of the small populations */
    SK_TRY(SK_POOL_TAKE(&layout->pool, costs, populations, error));
    SK_TRY(SK_POOL_TAKE(&layout->pool, layout->part_starts, (size_t)populations * (parts + 1), error));
    for (const sk_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++)
        for (uint32_t k = 0;
             stage->population != SK_NONE && stage->over == SK_OVER_ALL && k < stage->block.count; k++)
            costs[stage->population] += sk_cost_of(stage->block.code[k].op);
    for (uint32_t k = 0; k < populations; k++) {
        costs[k] += NEURON_COST;
        total += is_small(program, layout, k) ? costs[k] * program->populations[k].count : 0;
    }
    for (uint32_t k = 0; k < populations; k++) {
        uint32_t count = program->populations[k].count,
                 *starts = layout->part_starts + (size_t)k * (parts + 1);
        bool small = is_small(program, layout, k);
        for (uint32_t part = 0; part <= parts; part++) {
            uint64_t cut = total * part / parts;
            uint32_t within = cut > before ? (uint32_t)sk_min((cut - before) / costs[k], count) : 0;
            starts[part] =
                small ? sk_share_start(count, 64, within, count) : sk_share_start(count, 64, part, parts);
        }
        before += small ? costs[k] * count : 0;
    }
    return SK_OK;
}
