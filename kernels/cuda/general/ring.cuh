// What an edge's record does to its block's ring. Sums are integers and marks are bits, so order cannot
// matter.
#pragma once

#include "kernels/cuda/general/tables.h"

// `from` is the first cell of the event's row.
__device__ __forceinline__ uint32_t cell_of(sk_gpu_record record, uint32_t from, uint32_t cells) {
    uint32_t cell = from + record.place / 4;
    return cell >= cells ? cell - cells : cell;
}

__device__ __forceinline__ void apply_record(const sk_gpu_shape &shape, const sk_gpu_delivery &delivery,
                                             uint32_t *ring, uint32_t row, sk_gpu_record record,
                                             uint32_t extra) {
    uint32_t *cell = ring + cell_of(record, row * delivery.width, delivery.rows * delivery.width);
    if (record.place % 4 == SK_GPU_NARROW) {
        atomicAdd(cell, record.value);
    } else if (record.place % 4 == SK_GPU_WIDE) {
        bool carries = atomicAdd(cell, record.value) > ~record.value;
        atomicAdd(cell + shape.slots, extra + carries);
    } else {
        row += extra / 32;
        row -= row >= delivery.rows ? delivery.rows : 0;
        atomicOr(delivery.marks + (uint64_t)row * delivery.mark_words + record.value / 32,
                 1U << record.value % 32);
        atomicOr(cell, 1U << extra % 32);
    }
}
