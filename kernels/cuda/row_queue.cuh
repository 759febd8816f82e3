// Shares the edges of a block's firing neurons evenly among its warps, so that a hub delays no one warp.
// The order of the visits varies, so whatever they do must commute.
#pragma once

#include "kernels/cuda/run.h"
#include "kernels/cuda/warp.cuh"

// Lives in shared memory. The block synchronises between pushing, visiting and clearing.
template <uint32_t Capacity> struct RowQueue {
    static constexpr uint32_t ROW_BITS = 12;
    static_assert(Capacity < 1U << ROW_BITS, "the tally must hold the number of rows");

    uint32_t tally; // pieces, then rows: one atomic add keeps first_piece ascending
    uint32_t first_piece[Capacity], begin[Capacity], end[Capacity];

    __device__ void clear() {
        tally = 0;
    }

    __device__ uint32_t pieces() const {
        return tally >> ROW_BITS;
    }

    __device__ uint32_t rows() const {
        return tally & low_bits(ROW_BITS);
    }

    // The row has edges. Returns its place in the queue.
    __device__ uint32_t push(const sk_cuda_rows &rows, uint32_t first_edge, uint32_t end_edge) {
        uint32_t row_pieces = ((end_edge - first_edge - 1) >> rows.piece_shift) + 1;
        uint32_t before = atomicAdd(&tally, row_pieces << ROW_BITS | 1), place = before & low_bits(ROW_BITS);
        first_piece[place] = before >> ROW_BITS;
        begin[place] = first_edge;
        end[place] = end_edge;
        return place;
    }

    // Calls act_for(place)(load(edge)) for every edge, with four loads in flight.
    template <typename Load, typename ActFor>
    __device__ void visit(const sk_cuda_rows &rows, Load load, ActFor act_for) const {
        uint32_t row_count = this->rows(), piece_count = pieces();
        for (uint32_t piece = warp_id(); piece < piece_count; piece += blockDim.x / 32) {
            uint32_t place = place_of(piece, row_count);
            uint32_t from = begin[place] + ((piece - first_piece[place]) << rows.piece_shift);
            uint32_t to = min(end[place], from + (1U << rows.piece_shift));
            auto act = act_for(place);
            for (uint32_t edge = from + place_in_warp(); edge < to; edge += 128) {
                decltype(load(0)) loaded[4];
#pragma unroll
                for (uint32_t k = 0; k < 4; k++)
                    if (edge + 32 * k < to)
                        loaded[k] = load(edge + 32 * k);
#pragma unroll
                for (uint32_t k = 0; k < 4; k++)
                    if (edge + 32 * k < to)
                        act(loaded[k]);
            }
        }
    }

  private:
    // Every row has a piece, so the answer is at most `piece`. The warp tries 32 rows at a time from there
    // down.
    __device__ uint32_t place_of(uint32_t piece, uint32_t row_count) const {
        for (uint32_t highest = min(piece, row_count - 1);; highest -= 32) {
            bool started = place_in_warp() <= highest && first_piece[highest - place_in_warp()] <= piece;
            if (uint32_t found = __ballot_sync(WHOLE_WARP, started))
                return highest - (__ffs(found) - 1);
        }
    }
};
