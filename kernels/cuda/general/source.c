#include "kernels/cuda/general/source.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/general/writer.h"

#define MOST_COST_TO_COPY 400 /* a longer loop would gain little from a second copy for quiet neurons */

typedef struct {
    FILE *file;
    char *bytes;
    size_t size;
} text;

typedef struct {
    sk_writer writer;
    sk_gpu_source_code *source;
    text operands, functions, out, before, fill, ahead, opening, routine;
    char **routines; /* those of populations come first */
    uint32_t routine_count, population_routines, operations;
} generator;

static FILE *open_text(text *made) {
    return made->file = open_memstream(&made->bytes, &made->size);
}

/* Ends what was written so far, which is valid until the next write. NULL if memory ran out. */
static const char *take_text(text *made) {
    bool failed = fputc(0, made->file) == EOF || fflush(made->file) || ferror(made->file);
    return failed || fseek(made->file, 0, SEEK_SET) ? NULL : made->bytes;
}

static void close_text(text *made) {
    if (made->file)
        fclose(made->file);
    free(made->bytes);
}

/* ---- Populations ---- */

typedef enum { DECLARE_HAS, NOTE_HAS, DECLARE_STEPS, EMIT } event_part;

static void write_event(sk_writer *writer, FILE *out, uint32_t event, event_part part) {
    const sk_program *program = writer->program;
    const sk_schedule *schedule = writer->schedule;
    uint32_t number = event - program->populations[program->events[event].population].first_event;
    uint32_t stage = program->events[event].stage;
    char has[16];
    snprintf(has, sizeof has, "has%u", number);
    if (part == DECLARE_HAS) {
        fprintf(out, "bool %s = false;\n", has);
    } else if (part == NOTE_HAS) {
        sk_write_store(writer, program->field_count + event, SK_VIA_SELF, has);
        fprintf(out, " steps%u |= %s ? bit : 0;\n", number, has);
    } else if (part == DECLARE_STEPS) {
        fprintf(out, "uint32_t steps%u = 0;\n", number);
    } else { /* even the history of an event that no stage assigns must age */
        fprintf(out, "emit<%d, 0x%XU, %d, %u, PHASES>(c, n, span, steps%u);\n", number == 0,
                schedule->events[event].channel, schedule->events[event].is_sent,
                stage == SK_NONE ? schedule->phase_count - 1 : schedule->stage_phases[stage], number);
    }
}

/* Those that a stage assigns, or all if it is SK_NONE. */
static void write_events(sk_writer *writer, FILE *out, const sk_population *population, uint32_t stage,
                         event_part part) {
    for (uint32_t k = population->first_event; k < population->first_event + population->event_count; k++)
        if (stage == SK_NONE || writer->program->events[k].stage == stage)
            write_event(writer, out, k, part);
}

static void write_neuron_stage(sk_writer *writer, uint32_t index) {
    const sk_stage *stage = &writer->program->stages[index];
    const sk_population *population = &writer->program->populations[stage->population];
    FILE *out = writer->out;
    write_events(writer, out, population, index, DECLARE_HAS);
    if (stage->over == SK_OVER_EVENT) {
        fputs("if (", out);
        sk_write_load(writer, writer->program->field_count + stage->event, SK_VIA_SELF);
        fputs(") ", out);
    } else if (stage->every > 1) {
        writer->can_rest = false;
        fputs("if (c.step(at) % ", out);
        sk_write_operand(writer, out, SK_OPERAND_NUMBER, stage->every);
        fputs(" == ", out);
        sk_write_operand(writer, out, SK_OPERAND_NUMBER, stage->phase);
        fputs(") ", out);
    }
    fputs("{\n", out);
    sk_write_block(writer, &stage->block, stage->over == SK_OVER_EVENT || stage->every > 1);
    fputs("}\n", out);
    write_events(writer, out, population, index, NOTE_HAS);
}

static void write_sum(sk_writer *writer, uint32_t index) {
    const sk_sum *sum = &writer->program->sums[index];
    FILE *out = writer->out;
    fputs("if (double total = take_total<QUIET>(c, at, n, ", out);
    sk_write_operand(writer, out, SK_OPERAND_COLUMN, index);
    fputs("); total != 0", out);
    if (sum->guard != SK_NONE) {
        fputs(" && ", out);
        sk_write_load(writer, sum->guard, SK_VIA_SELF);
    }
    bool is_f32 = writer->program->fields[sum->field].type == SK_FIELD_F32;
    fprintf(out, ") { double x = %s(", is_f32 ? "(float)" : "");
    sk_write_load(writer, sum->field, SK_VIA_SELF);
    fputs(" + total * sk_from_bits_f64(", out);
    sk_write_operand(writer, out, SK_OPERAND_UNIT, index);
    fputs(")); ", out);
    sk_write_store(writer, sum->field, SK_VIA_SELF, "x");
    fputs(" }\n", out);
    writer->operations += 4;
}

static bool changes_in_register(const sk_writer *writer, uint32_t field) {
    return writer->program->fields[field].stored && !writer->schedule->fields[field].exposed;
}

/* One branch covers all that is rare. */
static void write_end_of_step(sk_writer *writer, const sk_population *population) {
    const sk_program_field *fields = writer->program->fields;
    const uint32_t first = population->first_field, end = first + population->field_count;
    FILE *out = writer->out;
    fputs(writer->purpose == SK_FOR_TRIALS ? "n.is_unfit |= false"
                                           : "if (RARELY((!QUIET && n.probe != SK_NONE)",
          out);
    for (uint32_t k = first; k < end; k++)
        if (changes_in_register(writer, k) && sk_must_stay_finite(&fields[k])) {
            fputs(" | !is_finite(", out);
            sk_write_load(writer, k, SK_VIA_SELF);
            fputs(")", out);
        }
    if (writer->purpose == SK_FOR_TRIALS) {
        fputs(";\n", out);
        return;
    }
    fputs(")) {\nuint32_t probed = n.probe == SK_NONE ? SK_NONE : c.args.probes[n.probe].own_field;\n"
          "uint32_t faulty = SK_NONE;\ndouble x, value = 0;\n",
          out);
    for (uint32_t k = end; k-- > first;) {
        if (!changes_in_register(writer, k))
            continue;
        fputs("x = ", out);
        sk_write_load(writer, k, SK_VIA_SELF);
        fprintf(out, "; if (probed == %u) value = x;\n", k - first);
        if (sk_must_stay_finite(&fields[k]))
            fprintf(out, "if (!is_finite(x)) faulty = %u;\n", k - first);
    }
    fputs("if (n.probe != SK_NONE) sample(c.args, n.probe, at.offset, value);\n"
          "if (faulty != SK_NONE) report_fault(c.args, at.offset, faulty + ",
          out);
    sk_write_operand(writer, out, SK_OPERAND_NUMBER, first);
    fputs(", element);\n}\n", out);
}

/* Phases in which the population has nothing to do take no code. */
static void enter_phase(sk_writer *writer, uint32_t phase) {
    if (writer->phase == phase)
        return;
    if (writer->phase != SK_NONE)
        fputs("}\n", writer->out);
    fprintf(writer->out, "if (phase <= %u && %u < end) {\n", phase, phase);
    writer->phase = phase;
}

static void write_steps(sk_writer *writer, uint32_t population) {
    const sk_program *program = writer->program;
    for (uint32_t k = 0; k < program->stage_count; k++) {
        const sk_stage *stage = &program->stages[k];
        if (stage->population == population && sk_walk_of(stage) == SK_WALK_NEURONS) {
            enter_phase(writer, writer->schedule->stage_phases[k]);
            write_neuron_stage(writer, k);
        }
        for (uint32_t sum = stage->first_sum; sum < stage->first_sum + stage->sum_count; sum++)
            if (program->sums[sum].population == population) {
                enter_phase(writer, writer->schedule->stage_phases[k]);
                write_sum(writer, sum);
            }
    }
    enter_phase(writer, writer->schedule->phase_count - 1);
    write_end_of_step(writer, &program->populations[population]);
    fputs("}\n", writer->out);
}

static bool write_population(generator *g, uint32_t population) {
    static const char names[] = "const uint32_t element = n.position;\nsk_gpu_warp &warp = kept_warp();\n";
    sk_writer *writer = &g->writer;
    FILE *routine = g->routine.file;
    write_steps(writer, population);
    sk_write_loads(writer, writer->before);
    const char *before = take_text(&g->before), *steps = take_text(&g->out),
               *opening = take_text(&g->opening);
    if (!before || !steps || !opening)
        return false;
    fprintf(routine,
            "INLINE void load(Context &c, Neuron &n, Held &held, uint32_t phases) {\n%s"
            "bool draws_nothing = true;\n%s"
            "n.quiet = is_quiet(c, n, draws_nothing);\n}\n",
            names, before);
    fprintf(routine,
            "INLINE void run(Context &c, Neuron &n, Held &held, Span span) {\n%sbool quiet = n.quiet;\n%s",
            names, opening);
    write_events(writer, routine, &writer->program->populations[population], SK_NONE, DECLARE_STEPS);
    fprintf(routine,
            "auto phases = [&](auto kind, Moment at, uint32_t bit, uint32_t phase, uint32_t end) {\n"
            "constexpr bool QUIET = decltype(kind)::QUIET;\n%s};\n"
            "run_span<PHASES, ACTS, %d>(c, span, quiet, phases);\n",
            steps, writer->inlined_cost <= MOST_COST_TO_COPY && writer->operations <= MOST_COST_TO_COPY);
    write_events(writer, routine, &writer->program->populations[population], SK_NONE, EMIT);
    fputs("}\n", routine);
    fprintf(routine, "INLINE void store(Context &c, Neuron &n, Held &held, uint32_t phases) {\n%s", names);
    sk_write_stores(writer, routine);
    if (writer->purpose == SK_FOR_TRIALS) {
        fprintf(routine, "}\nINLINE void compare(Context &c, Neuron &n, Held &held) {\n%s", names);
        sk_write_comparisons(writer, routine);
    }
    const char *fill = take_text(&g->fill), *ahead = take_text(&g->ahead);
    if (!fill || !ahead)
        return false;
    fprintf(routine, "}\nINLINE void draw(Context &c, Neuron &n, Held &held, Span span) {\n%s%s", names,
            ahead);
    fprintf(routine, "}\nINLINE void fill(Context &c) {\nsk_gpu_warp &warp = own_warp();\n%s}\n", fill);
    for (int k = 0; k < SK_HELD_ARRAYS; k++)
        writer->most_held[k] = (uint32_t)sk_max(writer->most_held[k], writer->held[k]);
    return true;
}

/* ---- Actions ---- */

static bool write_action(generator *g, const sk_stage *stage) {
    static const char *const walks[][2] = {
        [SK_WALK_IN_ORDER] = {"walk_in_order<false>", "walk_in_order<true>"},
        [SK_WALK_AT_ONCE] = {"walk_at_once<false>", "walk_at_once<true>"},
        [SK_WALK_MARKED] = {"", "walk_marked"},
        [SK_WALK_SERIALLY] = {"walk_serially", "walk_serially"},
    };
    sk_write_block(&g->writer, &stage->block, stage->order == SK_SERIAL);
    const char *body = take_text(&g->out);
    if (body)
        fprintf(g->routine.file,
                "INLINE void act(Context &c, const sk_gpu_action action) {\n"
                "Moment at = c.now;\n"
                "%s(c, action, [&](uint32_t element) {\n%s%s});\n}\n",
                walks[sk_walk_of(stage)][sk_is_triggered(stage)],
                sk_is_over_edges(stage)
                    ? "uint32_t i = __ldg(action.i + element), j = __ldg(action.j + element);\n"
                : stage->over == SK_OVER_ONCE ? ""
                                              : "uint32_t neuron = neuron_at(action.owners, element);\n",
                body);
    return body;
}

/* ---- The whole ---- */

static sk_status add_routine(generator *g, uint32_t call, sk_error *error) {
    sk_writer *writer = &g->writer;
    const sk_program *program = writer->program;
    writer->holds = call < program->population_count;
    uint32_t stage = writer->holds ? 0 : writer->schedule->actions[call - program->population_count];
    g->source->calls[call] = (sk_gpu_call){SK_NONE, writer->operand_count, false};
    if (stage == SK_NONE)
        return SK_OK;
    writer->begun++;
    writer->first_operand = writer->operand_count;
    writer->operations = writer->inlined_cost = writer->held_count = writer->common_count = 0;
    writer->phase = SK_NONE;
    writer->can_rest = true;
    memset(writer->held, 0, sizeof writer->held);
    bool written = writer->holds ? write_population(g, call) : write_action(g, &program->stages[stage]);
    const char *code = written ? take_text(&g->routine) : NULL;
    uint32_t same = 0;
    while (code && same < g->routine_count && strcmp(g->routines[same], code) != 0)
        same++;
    g->source->calls[call].routine = same;
    g->source->calls[call].can_rest = writer->can_rest;
    if (code && same < g->routine_count)
        return SK_OK;
    if (!code || !(g->routines[g->routine_count++] = strdup(code)))
        return sk_fail_host_memory(error, "a kernel's source");
    g->population_routines += writer->holds;
    if ((g->operations += writer->operations) > SK_GPU_MAX_OPERATIONS)
        return sk_fail(error, SK_LIMIT,
                       "on a GPU, the stages that differ may have %u operations in all, and these have more",
                       SK_GPU_MAX_OPERATIONS);
    return SK_OK;
}

/* Of a population's routines, or else of the actions'. */
static void write_choice(generator *g, const char *function, const char *parameters, const char *arguments) {
    bool acts = strcmp(function, "act") == 0;
    uint32_t end = acts ? g->routine_count : g->population_routines;
    fprintf(g->out.file, "INLINE void %s(Context &c%s) {\nswitch (%s.routine) {\n", function, parameters,
            acts ? "action" : "own_warp().population");
    for (uint32_t k = acts ? g->population_routines : 0; k < end; k++)
        fprintf(g->out.file, "%scase %u: Routine%u::%s(c%s); break;\n", k + 1 == end ? "default: " : "", k, k,
                function, arguments);
    fputs("}\n}\n", g->out.file);
}

static bool write_kernel(generator *g) {
    static const struct {
        const char *header, *bounds, *args, *loop;
    } forms[] = {
        [SK_FOR_ONE] = {"slice", "SK_GPU_MOST_THREADS, 1", "sk_gpu_args", "run_slice"},
        [SK_FOR_TEAMS] = {"slice", "SK_GPU_MOST_THREADS, 1", "sk_cuda_teams", "run_slices"},
        [SK_FOR_TRIALS] = {"trial", "SK_TRIAL_THREADS, SK_TRIAL_BLOCKS_PER_SM", "sk_trial_args", "run_trial"},
    };
    const sk_gpu_purpose purpose = g->writer.purpose;
    const sk_schedule *schedule = g->writer.schedule;
    const uint32_t *held = g->writer.most_held;
    const char *functions = take_text(&g->functions);
    FILE *out = g->out.file;
    fprintf(out,
            "#include \"kernels/cuda/general/device/%s.cuh\"\n"
            "constexpr uint32_t PHASES = %u;\nconstexpr bool ACTS = %d;\n"
            "struct Held { double real[%u]; int64_t integer[%u]; int32_t word[%u]; };\n%s",
            forms[purpose].header, schedule->phase_count, schedule->action_count > 0, held[SK_HELD_REAL] + 1,
            held[SK_HELD_INTEGER] + 1, held[SK_HELD_WORD] + 1, functions ? functions : "");
    for (uint32_t k = 0; k < g->routine_count; k++)
        fprintf(out, "struct Routine%u {\n%s};\n", k, g->routines[k]);
    fprintf(out,
            "struct Program {\nusing Held = ::Held;\nstatic constexpr uint32_t PHASES = ::PHASES;\n"
            "static constexpr bool ACTS = ::ACTS, SENDS = %d, SCATTERED = %d;\n",
            schedule->sends, schedule->scattered);
    write_choice(g, "fill", "", "");
    write_choice(g, "load", ", Neuron &n, Held &held, uint32_t phases", ", n, held, phases");
    write_choice(g, "run", ", Neuron &n, Held &held, Span span", ", n, held, span");
    write_choice(g, "draw", ", Neuron &n, Held &held, Span span", ", n, held, span");
    write_choice(g, "store", ", Neuron &n, Held &held, uint32_t phases", ", n, held, phases");
    if (purpose == SK_FOR_TRIALS)
        write_choice(g, "compare", ", Neuron &n, Held &held", ", n, held");
    else
        write_choice(g, "act", ", const sk_gpu_action &action", ", action");
    fprintf(out,
            "};\nextern \"C\" __global__ void __launch_bounds__(%s)\n" SK_GPU_KERNEL_NAME
            "(const __grid_constant__ %s args) { %s<Program>(args); }\n",
            forms[purpose].bounds, forms[purpose].args, forms[purpose].loop);
    if (!functions || !take_text(&g->out) || !take_text(&g->operands))
        return false;
    g->source->operand_count = g->writer.operand_count;
    g->source->operands = malloc((g->source->operand_count + 1) * sizeof(sk_gpu_operand));
    if (g->source->operands)
        memcpy(g->source->operands, g->operands.bytes, g->source->operand_count * sizeof(sk_gpu_operand));
    return g->source->operands && (g->source->text = strdup(g->out.bytes));
}

static sk_status generate(generator *g, sk_error *error) {
    sk_writer *writer = &g->writer;
    const sk_program *program = writer->program;
    uint32_t calls = program->population_count + writer->schedule->action_count;
    size_t fields = program->field_count + program->event_count + 1;
    if (!(g->source->calls = calloc(calls + 1, sizeof *g->source->calls)) ||
        !(g->routines = (char **)calloc(calls + 1, sizeof *g->routines)) ||
        !(writer->held_fields = calloc(fields, sizeof *writer->held_fields)) ||
        !(writer->held_list = calloc(fields, sizeof *writer->held_list)) ||
        !(writer->operands = open_text(&g->operands)) || !(writer->functions = open_text(&g->functions)) ||
        !(writer->out = open_text(&g->out)) || !(writer->before = open_text(&g->before)) ||
        !(writer->fill = open_text(&g->fill)) || !(writer->ahead = open_text(&g->ahead)) ||
        !(writer->opening = open_text(&g->opening)) || !open_text(&g->routine))
        return sk_fail_host_memory(error, "a kernel's source");
    for (uint32_t call = 0; call < calls; call++)
        SK_TRY(add_routine(g, call, error));
    return write_kernel(g) ? SK_OK : sk_fail_host_memory(error, "a kernel's source");
}

sk_status sk_gpu_source_write(const sk_program *program, const sk_schedule *schedule, sk_gpu_purpose purpose,
                              sk_gpu_source_code *source, sk_error *error) {
    *source = (sk_gpu_source_code){0};
    generator g = {.writer = {program, schedule, purpose, .operands = NULL}, .source = source};
    sk_status status = generate(&g, error);
    text *texts[] = {&g.operands, &g.functions, &g.out, &g.before, &g.fill, &g.ahead, &g.opening, &g.routine};
    for (size_t k = 0; k < SK_COUNT_OF(texts); k++)
        close_text(texts[k]);
    for (uint32_t k = 0; k < g.routine_count; k++)
        free(g.routines[k]);
    free((void *)g.routines);
    free(g.writer.held_fields);
    free(g.writer.held_list);
    return status;
}

void sk_gpu_source_free(sk_gpu_source_code *source) {
    free(source->text);
    free(source->calls);
    free(source->operands);
}
