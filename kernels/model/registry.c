/* The list of models. A new one is registered here and nowhere else. */
#include <string.h>

#include "kernels/core/model.h"

extern const sk_model sk_model_tick, sk_model_exp_lif;

static const sk_model *const models[] = {&sk_model_tick, &sk_model_exp_lif};

_Static_assert(SK_COUNT_OF(models) <= SK_MAX_MODELS, "a graph has a layout slot for each model");

const sk_model *sk_model_at(size_t index) {
    return index < SK_COUNT_OF(models) ? models[index] : NULL;
}

const sk_model *sk_model_find(const char *name) {
    for (size_t i = 0; i < SK_COUNT_OF(models); i++)
        if (strcmp(models[i]->name, name) == 0)
            return models[i];
    return NULL;
}
