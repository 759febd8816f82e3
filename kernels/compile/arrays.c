/* The arrays of a network that clients can name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/compile/compiler.h"

static void add(sk_compiler *compiler, const char *name, const char *suffix, sk_array_kind kind,
                uint32_t index) {
    size_t bytes = strlen(name) + strlen(suffix) + 1;
    char *whole = sk_keep(compiler, bytes, 1);
    snprintf(whole, bytes, "%s%s", name, suffix);
    compiler->program->arrays[compiler->program->array_count++] = (sk_named_array){whole, kind, index};
}

static int compare(const void *a, const void *b) {
    return strcmp(((const sk_named_array *)a)->name, ((const sk_named_array *)b)->name);
}

void sk_name_arrays(sk_compiler *compiler) {
    sk_program *program = compiler->program;
    program->arrays = sk_keep(compiler,
                              program->field_count + program->term_count + 3 * program->projection_count +
                                  program->event_count,
                              sizeof *program->arrays);
    for (uint32_t k = 0; k < program->field_count; k++) {
        add(compiler, program->fields[k].name, "", SK_ARRAY_FIELD, k);
        if (program->fields[k].rounded_by != SK_NONE)
            add(compiler, program->fields[k].name, ".given", SK_ARRAY_GIVEN, k);
    }
    for (uint32_t k = 0; k < program->projection_count; k++) {
        add(compiler, program->projections[k].name, ".i", SK_ARRAY_I, k);
        add(compiler, program->projections[k].name, ".j", SK_ARRAY_J, k);
        add(compiler, program->projections[k].name, ".edge_count", SK_ARRAY_EDGE_COUNT, k);
    }
    for (uint32_t k = 0; k < program->event_count; k++)
        add(compiler, program->events[k].name, ".history", SK_ARRAY_HISTORY, k);
    program->arrays_by_name =
        sk_keep_copy(compiler, program->arrays, program->array_count, sizeof *program->arrays);
    qsort(program->arrays_by_name, program->array_count, sizeof *program->arrays, compare);
}

const sk_named_array *sk_program_find(const sk_program *program, const char *name) {
    return bsearch(&(sk_named_array){.name = name}, program->arrays_by_name, program->array_count,
                   sizeof *program->arrays, compare);
}
