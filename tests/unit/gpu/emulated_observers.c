/* Plain loops for the kernels around a described network's: the observers, the scatter and the reports of
 * block trials. */
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/block_report.h"
#include "kernels/cuda/lane.h"
#include "kernels/cuda/scatter.h"
#include "kernels/readout/product.h"

static void multiply(const sk_matrix_view *matrix, const float *rates, float *outputs) {
    for (uint32_t row = 0; row < matrix->outputs; row++) {
        float sums[SK_MATRIX_PARTIALS];
        for (uint32_t k = 0; k < SK_MATRIX_PARTIALS; k++)
            sums[k] = sk_matrix_partial_sum(matrix, rates, row, k);
        for (uint32_t half = SK_MATRIX_PARTIALS / 2; half; half /= 2)
            for (uint32_t k = 0; k < half; k++)
                sums[k] += sums[k + half];
        outputs[row] = sums[0] + matrix->bias[row];
    }
}

/* ---- Slices ---- */

static bool fired(const sk_cuda_observation *seen, size_t step, uint32_t neuron) {
    return seen->raster[step * seen->raster_words + neuron / 32] >> neuron % 32 & 1;
}

static void list_spikes(const sk_cuda_observation *seen, uint32_t steps) {
    uint32_t *listed = seen->host_spikes;
    for (size_t step = 0; seen->per_step && step < steps; step++) {
        for (uint32_t neuron = 0; neuron < seen->neurons; neuron++)
            if (fired(seen, step, neuron))
                *listed++ = neuron;
        seen->host_per_step[step] = seen->per_step[step];
        seen->per_step[step] = 0;
    }
}

static void report_counts(const sk_cuda_observation *seen) {
    for (uint32_t group = 0; group < seen->groups.count; group++) {
        seen->host_group_counts[group] = 0;
        for (uint32_t k = seen->groups.offsets[group]; k < seen->groups.offsets[group + 1]; k++)
            seen->host_group_counts[group] += seen->counts[seen->groups.members[k]];
    }
    for (uint32_t first = 0; seen->host_parts && first < seen->neurons; first += SK_PART_NEURONS) {
        sk_active_part *part = memset(&seen->host_parts[first / SK_PART_NEURONS], 0, sizeof *part);
        uint32_t count = (uint32_t)sk_min(SK_PART_NEURONS, seen->neurons - first);
        uint64_t bits = 0;
        for (uint32_t k = 0; k < count; k++)
            bits |= seen->counts[first + k];
        part->width = sk_count_width(bits);
        for (uint32_t k = 0; k < count; k++)
            if (seen->counts[first + k]) {
                part->fired[k / 8] |= 1U << k % 8;
                sk_put_count(part->counts, part->width, part->count++, seen->counts[first + k]);
            }
    }
}

static void follow_readout(const sk_cuda_observation *seen, const sk_cuda_readout *readout, uint32_t steps) {
    for (uint32_t k = 0; k < readout->neuron_count; k++)
        for (uint32_t step = 0; step < steps; step++)
            readout->rates[k] =
                sk_smooth(readout->smoothing, readout->rates[k], fired(seen, step, readout->neurons[k]));
    if (readout->host_rates)
        memcpy(readout->host_rates, readout->rates, readout->neuron_count * sizeof(float));
    if (readout->host_outputs)
        multiply(&readout->matrix, readout->rates, readout->host_outputs);
}

cudaError_t sk_cuda_observe(const sk_cuda_observation *observation, bool launch_early, cudaStream_t stream) {
    (void)launch_early, (void)stream;
    const sk_cuda_observation *seen = observation;
    const sk_cuda_control control = *seen->control;
    *seen->control = (sk_cuda_control){0};
    if (control.steps_done == SK_CUDA_SKIPPED) {
        seen->host_outcome->skipped = true;
        return cudaSuccess;
    }
    list_spikes(seen, control.steps_done);
    report_counts(seen);
    for (uint32_t slot = 0; slot < seen->readout_count; slot++)
        follow_readout(seen, &seen->readouts[slot], control.steps_done);
    if (seen->probe_count)
        memcpy(seen->host_samples, seen->samples,
               sk_samples_in(seen->first_step, control.steps_done, seen->probe_every) * seen->probe_count *
                   sizeof(double));
    seen->host_outcome->spike_count = control.spike_count;
    seen->host_outcome->steps = control.steps_done;
    seen->host_outcome->done = true;
    return cudaSuccess;
}

cudaError_t sk_cuda_observe_members(const void *observations, size_t stride, uint32_t count, uint32_t blocks,
                                    cudaStream_t stream) {
    (void)blocks;
    for (size_t k = 0; k < count; k++)
        sk_cuda_observe((const sk_cuda_observation *)((const char *)observations + k * stride), false,
                        stream);
    return cudaSuccess;
}

cudaError_t sk_cuda_scatter(const sk_scatter_piece *pieces, uint32_t count, cudaStream_t stream) {
    (void)stream;
    for (const sk_scatter_piece *piece = pieces; piece < pieces + count; piece++)
        for (uint32_t k = 0; k < piece->words; k++)
            piece->to[k] = piece->from ? piece->from[k] : 0;
    return cudaSuccess;
}

/* ---- Block trials ---- */

static int compare_words(const void *one, const void *other) {
    uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

static sk_block_answer answer_for(const sk_blocks *blocks, const sk_block_report *report, size_t workspace) {
    sk_workspace *now = &blocks->workspaces[workspace];
    const uint32_t *slot_of = blocks->slot_of + workspace * blocks->neurons;
    const size_t first = workspace * blocks->slots;
    sk_block_answer answer = {now->step == blocks->steps ? SK_BLOCK_FINISHED : SK_BLOCK_RUNNING,
                              now->step > 0,
                              now->spike_count,
                              blocks->control->outbox_used,
                              now->logged,
                              0};
    if (answer.outbox_at + now->logged + blocks->slots + sk_block_closing_words(report) >
        report->outbox_words)
        return (sk_block_answer){.state = SK_BLOCK_HELD_UP, true};
    uint64_t *to = report->outbox + answer.outbox_at;
    if (now->logged)
        qsort(memcpy(to, blocks->log + workspace * SK_BLOCK_LOG, now->logged * sizeof *to), now->logged,
              sizeof *to, compare_words);
    to += now->logged;
    now->logged = 0;
    for (uint32_t neuron = 0; report->sorted && neuron < blocks->neurons; neuron++)
        if (slot_of[neuron] && blocks->counts[first + slot_of[neuron] - 1])
            to[answer.active++] =
                (uint64_t)blocks->counts[first + slot_of[neuron] - 1] << SK_NEURON_BITS | neuron;
    to += answer.active;
    for (uint32_t group = 0; group < report->groups.count; group++) {
        to[group] = 0;
        for (uint32_t k = report->groups.offsets[group]; k < report->groups.offsets[group + 1]; k++)
            if (slot_of[report->groups.members[k]])
                to[group] += blocks->counts[first + slot_of[report->groups.members[k]] - 1];
    }
    float *rates = (float *)(to + report->groups.count);
    for (uint32_t k = 0; k < report->readout_neuron_count; k++) {
        uint32_t known = slot_of[report->readout_neurons[k]];
        report->columns[k] = rates[k] = known ? blocks->rates[first + known - 1] : 0;
    }
    multiply(&report->matrix, report->columns, rates + report->readout_neuron_count);
    blocks->control->outbox_used += answer.logged + answer.active + sk_block_closing_words(report);
    return answer;
}

cudaError_t sk_block_report_launch(const sk_blocks *blocks, const sk_block_report *report, uint32_t orders,
                                   cudaStream_t stream) {
    (void)stream;
    for (uint32_t k = 0; k < orders; k++) {
        size_t workspace = blocks->orders[k].workspace, first = workspace * blocks->slots;
        const sk_workspace *now = &blocks->workspaces[workspace];
        report->answers[k] = now->is_evicted ? (sk_block_answer){.state = SK_BLOCK_EVICTED}
                                             : answer_for(blocks, report, workspace);
        for (size_t place = first;
             report->answers[k].state >= SK_BLOCK_FINISHED && place < first + now->used_slots; place++) {
            blocks->slot_of[workspace * blocks->neurons + blocks->neuron_of[place]] = blocks->counts[place] =
                0;
            if (blocks->rates)
                blocks->rates[place] = 0;
        }
    }
    return cudaSuccess;
}
