/* Compiles a kernel with NVRTC, in a child process with limits on time and memory. The child is this same
 * program, and only it loads NVRTC. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_COMPILER_H
#define SPIKED_KERNELS_CUDA_GENERAL_COMPILER_H

#include <sys/types.h>

#include "kernels/base/error.h"

SK_BEGIN_C

#define SK_COMPILER_SECONDS 120
#define SK_COMPILER_BYTES (UINT64_C(4) << 30)

/* A zeroed one is idle. */
typedef struct {
    pid_t child;
    int output;
    uint64_t deadline_ns;
} sk_compilation;

/* The architecture is a number such as 90. An empty source gives, in place of code, NVRTC's version and path.
 */
sk_status sk_compilation_start(sk_compilation *compilation, const char *source, uint32_t architecture,
                               sk_error *error);

/* Waits for the machine code, which the caller frees. The compilation is then idle. */
sk_status sk_compilation_finish(sk_compilation *compilation, const sk_cancel *cancel, char **code,
                                sk_error *error);

void sk_compilation_abandon(sk_compilation *compilation);

/* Between the two processes. The child reads the source on its standard input, and writes the code or the
 * cause of its failure to its standard output. */
#define SK_COMPILER_NAME "spiked-kernel-compiler"
enum { SK_COMPILED, SK_COMPILER_REFUSED = 70, SK_COMPILER_UNUSABLE, SK_COMPILER_OUT_OF_MEMORY };

/* Returns one of those. */
int sk_compiler_main(const char *architecture);

/* All of a regular file, with a 0 after it. NULL on failure. */
char *sk_read_whole(int file);

SK_END_C

#endif
