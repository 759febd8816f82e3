/* The first values and amounts that differ among a batch's block trials. Each field is made for many trials
 * in one launch, and what the trials were given is then patched in. */
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/general/trials/trials.h"

#define MOST_LAUNCHES 256       /* for fields and terms that vary */
#define WORK_AT_ONCE (1U << 24) /* values to compute, which take about a millisecond */
#define WORK_OF_A_PATCH 64      /* for each value that the host goes through */
#define MOST_PATCHES (1U << 14)
#define LONGEST_PATCH 64

bool sk_trials_block_varies(const sk_described_trials *own, const sk_block *block) {
    for (uint32_t k = 0; k < block->count; k++)
        if (block->code[k].op == SK_OP_LOAD && own->fields[block->code[k].of].varies)
            return true;
    return false;
}

static bool takes_trials_seed(const sk_program_field *field) {
    bool draws = false;
    for (uint32_t k = 0; k < field->first.count; k++)
        draws |= field->first.code[k].op >= SK_OP_UNIFORM;
    return draws && !field->constant && !field->own_seed.is_given;
}

static size_t padded_bytes(sk_gpu_array array) {
    return sk_round_up((size_t)array.count * sk_field_type_size(array.type), sizeof(uint64_t));
}

static sk_status keep_common(sk_described_trials *own, uint32_t index, sk_error *error) {
    const sk_program_field *field = &own->instance->program->fields[index];
    sk_device *device = own->pool.device;
    if (field->scope == SK_PER_EDGE)
        SK_TRY(sk_instance_hold(own->instance, field->projection, error));
    sk_gpu_array array = sk_gpu_array_of(own->instance, index);
    sk_status status =
        sk_pool_take(&own->pool, padded_bytes(array), (void *)&own->fields[index].common, error);
    if (status == SK_OK && array.count)
        status = device->backend->copy(device, own->fields[index].common, array.data,
                                       array.count * sk_field_type_size(field->type), error);
    if (field->scope == SK_PER_EDGE)
        sk_instance_release(own->instance, field->projection);
    return status;
}

sk_status sk_trials_find_varied(sk_described_trials *own, bool *suits, sk_error *error) {
    const sk_program *program = own->instance->program;
    const sk_batch_spec *spec = own->batch.spec;
    for (size_t k = 0; k < spec->first_count; k++)
        own->fields[sk_program_find(program, spec->firsts[k].name)->index].is_given = true;
    for (size_t k = 0; k < spec->varied_count; k++) {
        sk_trial_field *named = &own->fields[sk_program_find(program, spec->varied[k])->index];
        named->is_given = named->varies = true;
    }
    uint32_t launches = 0;
    for (uint32_t k = 0; k < program->field_count; k++) {
        const sk_program_field *field = &program->fields[k];
        own->fields[k].is_computed = takes_trials_seed(field) || sk_trials_block_varies(own, &field->first);
        launches += own->fields[k].varies |= own->fields[k].is_computed;
    }
    for (uint32_t k = 0; k < program->term_count; k++)
        launches += sk_trials_block_varies(own, &program->terms[k].amount);
    *suits = launches <= MOST_LAUNCHES;
    for (uint32_t k = 0; *suits && k < program->field_count; k++)
        if (own->fields[k].varies ? !own->fields[k].is_computed : !program->fields[k].constant)
            SK_TRY(keep_common(own, k, error));
    return SK_OK;
}

void sk_trials_lay_out_firsts(sk_described_trials *own, sk_carver *carver) {
    const sk_program *program = own->instance->program;
    size_t workspaces = own->batch.workspace_count;
    own->work_each = own->args.amount_count;
    for (uint32_t k = 0; k < program->field_count; k++) {
        sk_gpu_arrays *first = &own->firsts[k];
        *first = (sk_gpu_arrays){sk_gpu_array_of(own->instance, k), 0};
        if (!own->fields[k].varies) {
            first->values.data = program->fields[k].constant ? first->values.data : own->fields[k].common;
            continue;
        }
        if (program->fields[k].scope == SK_PER_EDGE)
            first->values.count = own->classes[program->fields[k].projection].count;
        first->stride = padded_bytes(first->values);
        first->values.data = sk_carve(carver, workspaces * first->stride);
        own->work_each += first->values.count;
    }
    own->args.amounts = sk_carve(carver, workspaces * own->args.amount_count * sizeof(double));
    own->args.unfit = sk_carve(carver, workspaces * sizeof *own->args.unfit);
    own->device_starts = sk_carve(carver, workspaces * sizeof *own->device_starts);
    own->device_patches = sk_carve(carver, MOST_PATCHES * sizeof *own->device_patches);
}

/* ---- Patches ---- */

static sk_status upload(const sk_described_trials *own, void *to, const void *from, size_t bytes,
                        sk_error *error) {
    return own->pool.device->backend->copy(own->pool.device, to, from, bytes, error);
}

static sk_status send_patches(sk_described_trials *own, uint32_t value_bytes, sk_error *error) {
    if (!own->patch_count)
        return SK_OK;
    SK_TRY(upload(own, own->device_patches, own->patches, own->patch_count * sizeof *own->patches, error));
    SK_TRY(sk_trials_patch(own, value_bytes, error));
    own->patch_count = 0;
    return SK_OK;
}

/* One field's patching. Patches may not overlap, so values are taken from the last given to the first. */
typedef struct {
    sk_described_trials *own;
    const char *name;
    uint32_t count, size;
    char *values;     /* the newcomer's, on the device */
    uint64_t *is_set; /* a bit for each of those */
} patcher;

static sk_status add_patch(patcher *p, size_t place, const void *value, sk_error *error) {
    sk_described_trials *own = p->own;
    sk_patch patch = {p->values + place * p->size, 0, 1};
    if (p->is_set[place / 64] >> place % 64 & 1)
        return SK_OK;
    p->is_set[place / 64] |= UINT64_C(1) << place % 64;
    memcpy(&patch.bits, value, p->size);
    sk_patch *last = own->patch_count ? &own->patches[own->patch_count - 1] : NULL;
    if (last && last->to == (char *)patch.to + p->size && last->bits == patch.bits &&
        last->count < LONGEST_PATCH) {
        *last = (sk_patch){patch.to, patch.bits, last->count + 1};
        return SK_OK;
    }
    if (own->patch_count == MOST_PATCHES)
        SK_TRY(send_patches(own, p->size, error));
    own->patches[own->patch_count++] = patch;
    return SK_OK;
}

static sk_status add_patches(patcher *p, const sk_first_values *firsts, size_t count, sk_error *error) {
    while (count--) {
        const sk_first_values *given = &firsts[count];
        size_t left = strcmp(given->name, p->name) != 0 ? 0 : given->places ? given->place_count : p->count;
        while (left--)
            SK_TRY(add_patch(p, given->places ? given->places[left] : left,
                             (const char *)given->values + (given->count == 1 ? 0 : left * p->size), error));
    }
    return SK_OK;
}

static sk_status patch_newcomers(patcher *p, uint32_t index, sk_error *error) {
    sk_described_trials *own = p->own;
    const sk_gpu_arrays *first = &own->firsts[index];
    const sk_batch_spec *spec = own->batch.spec;
    for (uint32_t k = 0; k < own->newcomer_count; k++) {
        p->values = (char *)first->values.data + own->starts[k].workspace * first->stride;
        memset(p->is_set, 0, sk_ceil_div(p->count, 64) * sizeof *p->is_set);
        SK_TRY(add_patches(p, own->newcomers[k]->firsts, own->newcomers[k]->first_count, error));
        if (own->fields[index].is_computed)
            SK_TRY(add_patches(p, spec->firsts, spec->first_count, error));
    }
    return send_patches(own, p->size, error);
}

static sk_status patch(sk_described_trials *own, uint32_t index, sk_error *error) {
    const sk_program_field *field = &own->instance->program->fields[index];
    patcher p = {
        own,  field->name, own->firsts[index].values.count, (uint32_t)sk_field_type_size(field->type),
        NULL, NULL};
    if (!own->patches && !(own->patches = malloc(MOST_PATCHES * sizeof *own->patches)))
        return sk_fail_host_memory(error, "first values");
    if (!(p.is_set = malloc((p.count / 64 + 1) * sizeof *p.is_set)))
        return sk_fail_host_memory(error, "first values");
    sk_status status = patch_newcomers(&p, index, error);
    free(p.is_set);
    return status;
}

/* ---- Newcomers ---- */

static sk_gpu_computation computation_of(const sk_described_trials *own, const sk_block *block,
                                         uint32_t projection, sk_gpu_arrays into) {
    return (sk_gpu_computation){.block = *block,
                                .projection = projection,
                                .seed = own->instance->program->seed,
                                .into = into,
                                .elements =
                                    projection == SK_NONE ? NULL : own->classes[projection].first_edges,
                                .fields = own->firsts,
                                .starts = own->device_starts,
                                .start_count = own->newcomer_count};
}

static sk_status fill_field(sk_described_trials *own, uint32_t index, sk_error *error) {
    const sk_program_field *field = &own->instance->program->fields[index];
    sk_gpu_computation job = computation_of(
        own, &field->first, field->scope == SK_PER_EDGE ? field->projection : SK_NONE, own->firsts[index]);
    job.seed = sk_first_value_seed(own->instance->program, field, 0);
    job.takes_their_seeds = takes_trials_seed(field);
    job.unfit = field->unchecked ? NULL : own->args.unfit;
    SK_TRY(own->fields[index].is_computed
               ? sk_gpu_compute(own->instance, &job, error)
               : sk_trials_spread(own, own->fields[index].common, &job.into, error));
    return own->fields[index].is_given ? patch(own, index, error) : SK_OK;
}

static sk_status fill_all(sk_described_trials *own, sk_error *error) {
    const sk_program *program = own->instance->program;
    SK_TRY(upload(own, own->device_starts, own->starts, own->newcomer_count * sizeof *own->starts, error));
    for (uint32_t k = 0; k < program->field_count; k++)
        if (own->fields[k].varies)
            SK_TRY(fill_field(own, k, error));
    for (uint32_t k = 0; k < program->term_count; k++) {
        if (own->first_places[k] == SK_NONE)
            continue;
        uint32_t projection = program->stages[program->terms[k].stage].projection;
        sk_gpu_arrays into = {
            {own->args.amounts + own->first_places[k], SK_FIELD_F64, own->classes[projection].count},
            own->args.amount_count * sizeof(double)};
        sk_gpu_computation job = computation_of(own, &program->terms[k].amount, projection, into);
        SK_TRY(sk_gpu_compute(own->instance, &job, error));
    }
    return SK_OK;
}

sk_status sk_trials_fill_newcomers(sk_described_trials *own, sk_error *error) {
    if (own->newcomer_count && own->work_each && own->failure.status == SK_OK)
        fill_all(own, &own->failure);
    own->work_pending = own->newcomer_count = 0;
    return own->failure.status == SK_OK ? SK_OK : (*error = own->failure).status;
}

/* False if some are of the wrong size, which only the whole grid reports. */
static bool add_patch_work(const sk_described_trials *own, const sk_first_values *firsts, size_t count,
                           bool are_the_trials, uint64_t *work) {
    for (const sk_first_values *given = firsts; count--; given++) {
        uint32_t index = sk_program_find(own->instance->program, given->name)->index;
        size_t size = sk_instance_count(own->instance, index);
        if (!are_the_trials && !own->fields[index].is_computed)
            continue;
        if (!own->fields[index].varies || sk_first_values_fit(given, size, &(sk_error){0}) != SK_OK)
            return false;
        *work += WORK_OF_A_PATCH * (given->places ? given->place_count : size);
    }
    return true;
}

bool sk_trials_accept(sk_block_batch *batch, const sk_trial *trial, uint32_t workspace) {
    sk_described_trials *own = (sk_described_trials *)batch;
    for (size_t k = 0; own->instance->program->takes_rewards && k < trial->change_count; k++)
        if (trial->changes[k].reward_count)
            return false;
    uint64_t work = own->work_each;
    if (!add_patch_work(own, trial->firsts, trial->first_count, true, &work) ||
        !add_patch_work(own, batch->spec->firsts, batch->spec->first_count, false, &work) ||
        work > 8 * (uint64_t)WORK_AT_ONCE)
        return false;
    own->newcomers[own->newcomer_count] = trial;
    own->starts[own->newcomer_count++] = (sk_gpu_start){trial->seed, workspace};
    if ((own->work_pending += work) >= WORK_AT_ONCE)
        sk_trials_fill_newcomers(own, &(sk_error){0});
    return true;
}
