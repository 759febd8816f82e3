/* What the parts of the compiler share. A refusal jumps straight out of sk_program_compile, so whatever a
 * part allocates hangs on the compiler or the program, which free it. */
#ifndef SPIKED_KERNELS_COMPILE_COMPILER_H
#define SPIKED_KERNELS_COMPILE_COMPILER_H

#include <setjmp.h>

#include "kernels/compile/program.h"

#define SK_FIRST_RULE_STREAM 256U
#define SK_FIRST_CODE_STREAM 65536U

typedef struct {
    const char *text;
    size_t length;
} sk_text;

typedef enum { SK_NAMES_FIELD, SK_NAMES_EVENT, SK_NAMES_POPULATION, SK_NAMES_PROJECTION } sk_name_kind;

typedef struct {
    sk_text text;
    sk_name_kind kind;
    uint32_t index;
} sk_name;

typedef struct {
    const sk_description *description;
    sk_program *program;
    sk_error *error;
    jmp_buf refused;

    char place[128];       /* what is being checked, for messages */
    uint32_t line, column; /* within its text; 0 outside one */

    void *names; /* a tree of sk_name, by the names that clients see */
    struct sk_allocation *scratch;
    struct sk_builder *builder;
    size_t code_bytes, operations;
    uint32_t next_stream;
} sk_compiler;

__attribute__((format(printf, 3, 4))) _Noreturn void sk_refuse(sk_compiler *compiler, sk_status status,
                                                               const char *format, ...);
__attribute__((format(printf, 2, 3))) void sk_compiler_at(sk_compiler *compiler, const char *format, ...);
void sk_refuse_past(sk_compiler *compiler, const char *what, uint64_t count, uint64_t limit);

/* Zeroed memory that lasts as long as the program, or only as the compiler. */
void *sk_keep(sk_compiler *compiler, size_t count, size_t size);
void *sk_scratch(sk_compiler *compiler, size_t count, size_t size);
void *sk_keep_copy(sk_compiler *compiler, const void *from, size_t count, size_t size);
void sk_allocations_free(struct sk_allocation *allocations);

/* A kept copy of positions that must be ascending, distinct and under `bound`. NULL if they were left out. */
const uint32_t *sk_keep_ascending(sk_compiler *compiler, const char *what, sk_array array, uint32_t bound);

/* Trees of records that begin with their key, in scratch memory. */
void sk_tree_add(sk_compiler *compiler, void **tree, const void *record,
                 int (*compare)(const void *, const void *));
void *sk_tree_find(void *const *tree, const void *key, int (*compare)(const void *, const void *));
void sk_tree_clear(void **tree);

/* names.c. An owner of NULL is the description itself. Declaring returns the kept name that clients see. */
sk_text sk_text_of(const char *text);
bool sk_text_is(sk_text text, const char *word);
int sk_text_compare(const void *a, const void *b);
bool sk_name_is_reserved(sk_text name);
const char *sk_declare(sk_compiler *compiler, const char *owner, const char *name, sk_name_kind kind,
                       uint32_t index);
const sk_name *sk_look_up(const sk_compiler *compiler, const char *owner, sk_text name);

/* The parts, in the order they run. */
void sk_declare_populations(sk_compiler *compiler);
void sk_declare_projections(sk_compiler *compiler);
void sk_declare_fields(sk_compiler *compiler);
void sk_compile_first_values(sk_compiler *compiler);
void sk_compile_probabilities(sk_compiler *compiler);
void sk_compile_stages(sk_compiler *compiler);
void sk_find_dependences(sk_compiler *compiler);
void sk_name_arrays(sk_compiler *compiler);

/* For "%.*s" in a message. */
#define SK_SHOWN(name) (int)sk_min((name).length, 48), (name).text

#endif
