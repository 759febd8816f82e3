/* What rows of summed and of ordered edges share. */
#include "kernels/cpu/general/layout.h"

static int64_t delay_at(const sk_instance *instance, const sk_stage *stage, uint32_t edge) {
    if (stage->delay_field == SK_NONE)
        return 0;
    const sk_program_field *field = &instance->program->fields[stage->delay_field];
    const void *delays = instance->fields[stage->delay_field];
    size_t place = field->scope == SK_PER_EDGE ? edge : 0;
    return field->type == SK_FIELD_I32 ? ((const int32_t *)delays)[place] : ((const int64_t *)delays)[place];
}

uint32_t sk_delay_of(const sk_instance *instance, const sk_stage *stage, uint32_t edge) {
    return (uint32_t)delay_at(instance, stage, edge);
}

sk_status sk_measure_delays(sk_instance *instance, uint32_t stage_index, sk_error *error) {
    const sk_stage *stage = &instance->program->stages[stage_index];
    uint32_t edges = instance->edges[stage->projection].count;
    if (!edges)
        return SK_OK;
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (uint32_t edge = 0; edge < edges; edge++) {
        int64_t delay = delay_at(instance, stage, edge);
        least = delay < least ? delay : least;
        most = delay > most ? delay : most;
    }
    SK_TRY(sk_instance_note_delays(instance, stage_index, least, most, error));
    sk_stage_layout *own = &((sk_layout *)instance->own)->stages[stage_index];
    own->least_age = (uint32_t)least + stage->lag;
    own->most_age = (uint32_t)most + stage->lag;
    return SK_OK;
}

uint32_t sk_end_span(const sk_end *end, uint32_t *first) {
    *first = sk_end_member(end, 0);
    return sk_end_member(end, end->count - 1) + 1 - *first;
}

sk_status sk_map_parts(sk_pool *pool, const sk_instance *instance, uint32_t population, uint8_t **parts,
                       sk_error *error) {
    uint32_t words = (uint32_t)sk_ceil_div(instance->program->populations[population].count, 64);
    SK_TRY(SK_POOL_TAKE(pool, *parts, words, error));
    for (uint32_t word = 0, part = 0; word < words; word++) {
        while (sk_part_start(instance, population, part + 1) <= word * 64)
            part++;
        (*parts)[word] = (uint8_t)part;
    }
    return SK_OK;
}

void sk_open_rows(uint32_t *starts, size_t rows) {
    for (size_t row = 2; row < rows + 2; row++)
        starts[row] += starts[row - 1];
}
