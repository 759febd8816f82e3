/* Checks a matrix, lays it out in host memory and moves it to a buffer, which the sk_matrix then owns. */
#include "kernels/readout/matrix.h"

#include <stdlib.h>

#include "kernels/base/carve.h"
#include "kernels/readout/pack.h"
#include "kernels/readout/product.h"

static float weight_at(const sk_matrix_spec *spec, size_t index) {
    if (spec->type == SK_F32)
        return ((const float *)spec->weights)[index];
    uint16_t bits = ((const uint16_t *)spec->weights)[index];
    if (spec->type == SK_BF16)
        return sk_float_from_bits((uint32_t)bits << 16);
    return (bits & 0x7C00) == 0x7C00 ? INFINITY : sk_float_from_half(bits);
}

static sk_status check(const sk_matrix_spec *spec, uint32_t neurons, sk_error *error) {
    if (spec->type != SK_F32 && spec->type != SK_F16 && spec->type != SK_BF16)
        return sk_fail(error, SK_INVALID, "a readout's weights must be f32, f16 or BF16");
    if (spec->packed && spec->type != SK_BF16)
        return sk_fail(error, SK_INVALID, "only BF16 weights can be packed");
    if (spec->outputs > SK_MAX_READOUT_OUTPUTS)
        return sk_fail(error, SK_LIMIT, "a readout of %u outputs passes the limit of %u", spec->outputs,
                       SK_MAX_READOUT_OUTPUTS);
    for (size_t k = 0; k < (size_t)spec->outputs * neurons; k++) {
        double weight = weight_at(spec, k);
        if (!isfinite(weight))
            return sk_fail(error, SK_INVALID, "weights[%zu, %zu] is not finite", k / neurons, k % neurons);
        if (fabs(weight) > SK_MAX_MAGNITUDE)
            return sk_fail(error, SK_INVALID,
                           "weights[%zu, %zu] is %g, which could overflow: the limit is %g", k / neurons,
                           k % neurons, weight, SK_MAX_MAGNITUDE);
    }
    return sk_check_values("bias", SK_F32, spec->bias, spec->bias ? spec->outputs : 0, SK_MAX_MAGNITUDE,
                           error);
}

/* Points the view into `block`, and returns the block's size. `packing` is NULL for a plain matrix. */
static size_t lay_out(sk_matrix_view *view, const sk_packing *packing, char *block) {
    sk_carver carver = {.block = block, .alignment = 4};
    size_t rows = view->outputs;
    view->weights = sk_carve(&carver, rows * view->columns * (packing ? 1 : sk_type_size(view->type)));
    view->bias = sk_carve(&carver, rows * sizeof *view->bias);
    if (packing) {
        view->table = sk_carve(&carver, sizeof packing->code.table);
        view->row_starts = sk_carve(&carver, rows * sizeof *view->row_starts);
        view->partial_starts = sk_carve(&carver, rows * SK_MATRIX_PARTIALS * sizeof *view->partial_starts);
        view->streams = sk_carve(&carver, packing->stream_words * sizeof *view->streams);
        view->partial_shift = packing->partial_shift;
    }
    return carver.used;
}

static void write_plain(const sk_matrix_spec *spec, uint32_t neurons, const sk_matrix_view *view) {
    size_t size = sk_type_size(spec->type);
    for (size_t row = 0; row < spec->outputs; row++)
        memcpy((char *)view->weights + row * view->columns * size,
               (const char *)spec->weights + row * neurons * size, neurons * size);
}

sk_status sk_matrix_create(sk_device *device, sk_account *account, const sk_matrix_spec *spec,
                           uint32_t neurons, sk_matrix *matrix, sk_error *error) {
    *matrix = (sk_matrix){0};
    if (spec->outputs == 0)
        return SK_OK;
    SK_TRY(check(spec, neurons, error));
    sk_packing measured, *packing = spec->packed ? &measured : NULL;
    if (packing)
        sk_packing_measure(spec->weights, spec->outputs, neurons, packing);
    sk_matrix_view view = {.outputs = spec->outputs,
                           .columns = (uint32_t)sk_round_up(neurons, SK_MATRIX_RUN),
                           .type = spec->type};
    size_t bytes = lay_out(&view, packing, NULL);
    char *block = calloc(1, bytes);
    if (!block)
        return sk_fail_host_memory(error, "a readout's weights");
    lay_out(&view, packing, block);
    if (packing)
        sk_packing_write(packing, &view);
    else
        write_plain(spec, neurons, &view);
    if (spec->bias)
        memcpy((void *)view.bias, spec->bias, spec->outputs * sizeof *spec->bias);
    sk_status status = sk_buffer_create(device, account, block, bytes, &matrix->buffer, error);
    free(block);
    if (status == SK_OK) {
        lay_out(&view, packing, matrix->buffer.data);
        matrix->view = view;
    }
    return status;
}

void sk_matrix_free(sk_matrix *matrix) {
    sk_buffer_free(&matrix->buffer);
    *matrix = (sk_matrix){0};
}
