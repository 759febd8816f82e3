#include "kernels/cuda/general/schedule.h"

#include <stdlib.h>

sk_walk sk_walk_of(const sk_stage *stage) {
    if (stage->order == SK_SUMMED || stage->order == SK_SERIAL)
        return stage->order == SK_SUMMED ? SK_WALK_SUMMED : SK_WALK_SERIALLY;
    if (!sk_is_over_edges(stage))
        return SK_WALK_NEURONS;
    if (stage->over == (stage->order == SK_BY_SOURCE ? SK_OVER_TARGET_EVENT : SK_OVER_SOURCE_EVENT))
        return SK_WALK_MARKED;
    return stage->order == SK_INDEPENDENT ? SK_WALK_AT_ONCE : SK_WALK_IN_ORDER;
}

static void note_fields(const sk_program *program, const sk_stage *stage, sk_field_use *uses) {
    sk_walk walk = sk_walk_of(stage);
    for (uint32_t k = 0; k < stage->block.count; k++) {
        const sk_instruction *each = &stage->block.code[k];
        if (each->op == SK_OP_EVENT)
            uses[program->field_count + each->of].exposed |= walk != SK_WALK_NEURONS;
        if (each->op == SK_OP_LOAD || each->op == SK_OP_STORE)
            uses[each->of].exposed |= walk != SK_WALK_NEURONS || each->via != SK_VIA_SELF;
        if (each->op == SK_OP_STORE)
            uses[each->of].writers |= walk == SK_WALK_SERIALLY ? SK_WRITTEN_SERIALLY
                                      : stage->order == SK_BY_SOURCE && each->via == SK_VIA_SELF
                                          ? SK_WRITTEN_BY_SOURCE
                                          : SK_WRITTEN_BY_OWNER;
    }
    if (stage->over == SK_OVER_EVENT)
        uses[program->field_count + stage->event].exposed |= walk != SK_WALK_NEURONS;
    for (uint32_t k = 0; k < stage->sum_count; k++)
        uses[program->sums[stage->first_sum + k].field].writers |= SK_WRITTEN_BY_OWNER;
}

static void give_channels(const sk_program *program, sk_schedule *schedule) {
    for (uint32_t k = 0; k < program->event_count; k++)
        schedule->events[k].channel = SK_NONE;
    for (const sk_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++)
        if (sk_is_triggered(stage)) {
            schedule->events[stage->event].channel = 0;
            schedule->events[stage->event].is_sent |= sk_takes_delivery(stage);
            schedule->sends |= sk_takes_delivery(stage);
        }
    for (uint32_t k = 0, next = 0; k < program->event_count; k++) {
        next = program->populations[program->events[k].population].first_event == k ? 0 : next;
        if (schedule->events[k].channel != SK_NONE)
            schedule->events[k].channel = next++;
        schedule->channel_count = (uint32_t)sk_max(schedule->channel_count, next);
    }
}

static void cut_into_phases(const sk_program *program, sk_schedule *schedule) {
    sk_gpu_phase *phase = schedule->phases;
    bool has_code = false;
    for (uint32_t k = 0; k < program->stage_count; k++) {
        const sk_stage *stage = &program->stages[k];
        sk_walk walk = sk_walk_of(stage);
        /* A serial stage reads the other blocks' histories. */
        bool waits = stage->waits || (walk == SK_WALK_SERIALLY && sk_is_triggered(stage));
        if (has_code && (waits || walk != SK_WALK_NEURONS)) {
            *++phase = (sk_gpu_phase){schedule->action_count, schedule->action_count, 0};
            has_code = false;
        }
        if (waits)
            schedule->actions[schedule->action_count++] = SK_NONE;
        if (walk > SK_WALK_SUMMED)
            schedule->actions[schedule->action_count++] = k;
        phase->end_action = schedule->action_count;
        has_code |= walk == SK_WALK_NEURONS || stage->sum_count;
        schedule->stage_phases[k] = (uint32_t)(phase - schedule->phases);
    }
    schedule->phase_count = (uint32_t)(phase - schedule->phases) + 1;
}

sk_status sk_schedule_make(const sk_program *program, sk_schedule *schedule, sk_error *error) {
    *schedule = (sk_schedule){
        .phases = calloc(program->stage_count + 1, sizeof *schedule->phases),
        .actions = calloc(2 * program->stage_count + 1, sizeof *schedule->actions),
        .stage_phases = calloc(program->stage_count + 1, sizeof *schedule->stage_phases),
        .fields = calloc(program->field_count + program->event_count + 1, sizeof *schedule->fields),
        .events = calloc(program->event_count + 1, sizeof *schedule->events),
    };
    if (!schedule->phases || !schedule->actions || !schedule->stage_phases || !schedule->fields ||
        !schedule->events)
        return sk_fail_host_memory(error, "a network's schedule");
    for (uint32_t k = 0; k < program->stage_count; k++)
        note_fields(program, &program->stages[k], schedule->fields);
    for (uint32_t k = 0; k < program->field_count; k++)
        schedule->scattered |= sk_popcount(schedule->fields[k].writers) > 1;
    give_channels(program, schedule);
    cut_into_phases(program, schedule);
    return SK_OK;
}

void sk_schedule_free(sk_schedule *schedule) {
    free(schedule->phases);
    free(schedule->actions);
    free(schedule->stage_phases);
    free(schedule->fields);
    free(schedule->events);
}
