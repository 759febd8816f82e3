/* The list of models and their steppers. A new one is registered here and nowhere else. */
#include "kernels/runtime/network.h"

#ifdef SK_HAVE_CUDA
#define IF_CUDA(stepper) (stepper)
#else
#define IF_CUDA(stepper) NULL
#endif

extern const sk_model sk_model_tick, sk_model_exp_lif, sk_model_general;
extern const sk_stepper sk_cpu_tick, sk_cuda_tick, sk_cpu_exp_lif, sk_cuda_exp_lif, sk_cpu_general,
    sk_cuda_general;

static const struct {
    const sk_model *model;
    const sk_stepper *steppers[2]; /* by sk_backend_kind */
} models[] = {
    {&sk_model_tick, {&sk_cpu_tick, IF_CUDA(&sk_cuda_tick)}},
    {&sk_model_exp_lif, {&sk_cpu_exp_lif, IF_CUDA(&sk_cuda_exp_lif)}},
    {&sk_model_general, {&sk_cpu_general, IF_CUDA(&sk_cuda_general)}},
};

static size_t place_of(const char *name) {
    size_t place = 0;
    while (place < SK_COUNT_OF(models) && strcmp(models[place].model->name, name) != 0)
        place++;
    return place;
}

const sk_model *sk_model_at(size_t index) {
    return index < SK_COUNT_OF(models) ? models[index].model : NULL;
}

const sk_model *sk_model_find(const char *name) {
    return sk_model_at(place_of(name));
}

/* By name, so that a model made at run time shares the steppers of the entry that it is named after. */
const sk_stepper *sk_stepper_for(const sk_model *model, sk_backend_kind backend) {
    size_t place = place_of(model->name);
    return place < SK_COUNT_OF(models) ? models[place].steppers[backend] : NULL;
}
