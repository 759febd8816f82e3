/* Generated kernels and their compiler, which need no GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/general/compiler.h"
#include "kernels/cuda/general/source.h"
#include "tests/unit/support/random_description.h"

static const char *source_for(sk_gpu_purpose purpose, const sk_description *description, uint32_t neurons) {
    sk_program *program;
    sk_schedule schedule;
    sk_gpu_source_code source;
    MUST(sk_program_compile(description, neurons, &program, &rig_error));
    MUST(sk_schedule_make(program, &schedule, &rig_error));
    sk_status status = sk_gpu_source_write(program, &schedule, purpose, &source, &rig_error);
    char *text = status == SK_OK ? NEW(char, strlen(source.text) + 1) : NULL;
    if (text)
        memcpy(text, source.text, strlen(source.text));
    sk_gpu_source_free(&source);
    sk_schedule_free(&schedule);
    sk_program_free(program);
    return text;
}

static const char *source_of(const sk_description *description, uint32_t neurons) {
    return source_for(SK_FOR_ONE, description, neurons);
}

static sk_status compile(const char *source, uint32_t architecture, const sk_cancel *cancel) {
    sk_compilation compilation;
    char *code = NULL;
    MUST(sk_compilation_start(&compilation, source, architecture, &rig_error));
    sk_status status = sk_compilation_finish(&compilation, cancel, &code, &rig_error);
    if (status == SK_OK)
        assert_memory_equal(code, "\177ELF", 4);
    free(code);
    return status;
}

static void need_nvrtc(void) {
    if (compile("__global__ void nothing() {}", 90, NULL) == SK_DEVICE_UNUSABLE)
        skip();
}

static void compile_random(unsigned number) {
    sk_gpu_purpose purpose = number % (SK_FOR_TRIALS + 1);
    const tree *made = purpose == SK_FOR_TRIALS ? random_summed_description() : random_description();
    const char *source = source_for(purpose, &made->description, made->wiring.neurons);
    if (getenv("SPIKED_TEST_CASE"))
        puts(source);
    MUST(compile(source, number % 2 ? 75 : 90, NULL));
}

static void random_descriptions_compile(void **state) {
    (void)state;
    const char *cases = getenv("SPIKED_TEST_CASES");
    need_nvrtc();
    rig_cases(cases ? (unsigned)strtoul(cases, NULL, 10) : 6, 1, compile_random);
}

/* So many populations of one model, each with a projection onto itself. */
static const char *source_of_copies(uint32_t copies, uint32_t size, double value, const char *update) {
    sk_field_description *fields = NEW(sk_field_description, 3);
    fields[0] = (sk_field_description){"secret_v", .number = value};
    fields[1] = (sk_field_description){"secret_leak", .constant = true, .shared = true, .number = value};
    fields[2] = (sk_field_description){"secret_w", .constant = true, .number = value};
    sk_population_description *populations = NEW(sk_population_description, copies);
    sk_projection_description *projections = NEW(sk_projection_description, copies);
    sk_stage_description *stages = NEW(sk_stage_description, 2 * (size_t)copies);
    for (uint32_t k = 0; k < copies; k++) {
        const char *name = text_of("secret%u", k), *edges = text_of("secret_edges%u", k);
        populations[k] =
            (sk_population_description){name, .first = k * size, size, .fields = fields, .field_count = 2};
        projections[k] = (sk_projection_description){
            edges, {name, .first = 0}, {name, .first = 0}, SK_WIRE_ONE_TO_ONE, .fields = fields + 2, 1};
        stages[k] = (sk_stage_description){name, SK_OVER_ALL, .code = update, .label = "secret"};
        stages[copies + k] =
            (sk_stage_description){edges, SK_OVER_SOURCE_EVENT, .code = "secret_v_post += secret_w"};
    }
    sk_description description = {value,  size,   .populations = populations, copies, projections,
                                  copies, stages, 2 * (size_t)copies};
    return source_of(&description, copies * size);
}

static const char leaky[] = "secret_v = secret_v * secret_leak + normal() # secret\nspike = secret_v > 1";

static void values_sizes_seeds_and_copies_leave_the_source_alone(void **state) {
    (void)state;
    const char *source = source_of_copies(1, 10, 0.5, leaky);
    assert_string_equal(source, source_of_copies(9, 100000, 0.25, leaky));
    assert_string_not_equal(source, source_of_copies(1, 10, 0.5, "spike = secret_v * secret_leak > 1"));
    assert_null(strstr(source, "secret"));
}

static void a_missing_nvrtc_is_named_with_its_cure(void **state) {
    (void)state;
    // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread
    const char *before = text_of("%s", getenv("SPIKED_NVRTC") ? getenv("SPIKED_NVRTC") : "");
    setenv("SPIKED_NVRTC", "/nowhere/libnvrtc.so", true);
    sk_status status = compile("", 90, NULL);
    setenv("SPIKED_NVRTC", before, true);
    // NOLINTEND(concurrency-mt-unsafe)
    expect_refusal(status, SK_DEVICE_UNUSABLE, "install cuda-nvrtc");
}

static void the_compiler_fails_clearly_and_can_be_cancelled(void **state) {
    (void)state;
    need_nvrtc();
    expect_refusal(compile("\n", 20, NULL), SK_DEVICE_UNUSABLE, "cannot compile for this GPU (sm_20)");
    expect_refusal(compile("nonsense", 90, NULL), SK_INVALID, "NVRTC refused");
    expect_refusal(compile(source_of_copies(1, 1, 1, leaky), 90, &(sk_cancel){true}), SK_CANCELLED,
                   "cancelled");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_descriptions_compile),
        cmocka_unit_test(values_sizes_seeds_and_copies_leave_the_source_alone),
        cmocka_unit_test(a_missing_nvrtc_is_named_with_its_cure),
        cmocka_unit_test(the_compiler_fails_clearly_and_can_be_cancelled),
    };
    return rig_main_on_host(tests, SK_COUNT_OF(tests));
}
