// Passing on the spikes of hubs, which hubs.h describes. Thread k of a warp stands for hub k.
#pragma once

#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/exp_lif/window.cuh"

// Lives in shared memory. The block synchronises between any two of its methods.
class Hubs {
  public:
    __device__ __forceinline__ void open(const sk_lif_hubs &hubs) {
        if (threadIdx.x < SK_LIF_HUBS) {
            neurons[place_in_warp()] = hubs.neurons[place_in_warp()];
            sending[place_in_warp()] = arriving[place_in_warp()] = 0;
        }
    }

    // The steps of the coming window in which the spikes of one of the block's own hubs arrive.
    __device__ __forceinline__ void push(const sk_lif_hubs &hubs, uint32_t neuron, uint32_t steps) {
        uint32_t hub = 0;
#pragma unroll
        for (uint32_t other : hubs.neurons)
            hub += other < neuron;
        sending[hub] = steps;
    }

    // Once neurons [begin, end) have all been updated.
    __device__ __forceinline__ void publish(const sk_lif_arrivals &arrivals, uint32_t begin, uint32_t end) {
        if (threadIdx.x >= blockDim.x - 32 && neurons[place_in_warp()] - begin < end - begin) {
            arrivals.hubs_due[place_in_warp()] = sending[place_in_warp()];
            sending[place_in_warp()] = 0;
        }
    }

    // One warp asks for the block, since requests for one address queue up.
    __device__ __forceinline__ void fetch(const sk_lif_arrivals &arrivals) {
        if (threadIdx.x < SK_LIF_HUBS)
            arriving[place_in_warp()] = load_coherent(&arrivals.hubs_due[place_in_warp()]);
    }

    // A bit for each hub whose spikes arrive in this window.
    __device__ __forceinline__ uint32_t senders() const {
        return __ballot_sync(WHOLE_WARP, arriving[place_in_warp()]);
    }

    // Adds their input along the block's own edges [first, end).
    template <typename Sum>
    __device__ __forceinline__ void deliver(const sk_lif_hubs &hubs, void *sums, uint32_t first,
                                            uint32_t end) const {
        for (uint32_t k = first + threadIdx.x; k < end; k += blockDim.x) {
            sk_lif_hub_edge edge = hubs.edges[k];
            if (uint32_t steps = arriving[edge.hub])
                post_input<Sum>(sums, edge.target, steps, edge.weight);
        }
    }

  private:
    uint32_t neurons[SK_LIF_HUBS], sending[SK_LIF_HUBS], arriving[SK_LIF_HUBS];
};
