/* Brings a document of format 1 up to date. Where a default has changed since, it writes the old one in, so
 * that the work goes on exactly as it would have. */
#include "daemon/storage/document.h"
#include "kernels/math/exact.h"

#include <math.h>

enum { FORMAT_1_KICKS = 300 };

/* An origin that was left out was step 0. */
static void fix_origin(PB(InputChange) *change) {
    PB(Input) *input =
        change && change->change_case == PB_ENUM(INPUT_CHANGE__CHANGE_DEFINE) ? change->define : NULL;
    if (input && input->kind_case == PB_ENUM(INPUT__KIND_DRIVE))
        input->drive->has_origin_case = PB_ENUM(DRIVE__HAS_ORIGIN_ORIGIN);
    else if (input && input->kind_case == PB_ENUM(INPUT__KIND_PULSE))
        input->pulse->has_origin_case = PB_ENUM(PULSE__HAS_ORIGIN_ORIGIN);
}

/* A job keeps its model as it was asked for, where a network has every parameter filled in. */
static void fix_noise(PB(Model) *model) {
    if (model && model->kind_case == PB_ENUM(MODEL__KIND_TICK) && !model->tick->has_kicks_case) {
        model->tick->has_kicks_case = PB_ENUM(TICK__HAS_KICKS_KICKS);
        model->tick->kicks = FORMAT_1_KICKS;
    }
}

/* Format 1 always took the coupling from a subtraction, even where that lost its digits. */
static void fix_coupling(PB(Model) *model) {
    if (!model || model->kind_case != PB_ENUM(MODEL__KIND_EXP_LIF))
        return;
    PB(ExpLif) *lif = model->exp_lif;
    double dt = lif->has_dt_ms_case ? lif->dt_ms : 0.1, tau_m = lif->has_tau_m_ms_case ? lif->tau_m_ms : 20,
           tau_s = lif->has_tau_s_ms_case ? lif->tau_s_ms : 5;
    if (tau_m == tau_s || !(dt > 0 && tau_m > 0 && tau_s > 0) || !isfinite(dt + tau_m + tau_s))
        return;
    double plain = tau_s / (tau_s - tau_m) * (sk_exp(-dt / tau_s) - sk_exp(-dt / tau_m));
    double exact = sk_exp_difference(dt, tau_m, tau_s);
    if (fabs(plain - exact) > 0x1p-30 * exact) {
        lif->has_coupling_case = PB_ENUM(EXP_LIF__HAS_COUPLING_COUPLING);
        lif->coupling = plain;
    }
}

void document_migrate(struct document *document) {
    if (document->kind == DOCUMENT_NETWORK) {
        PB(StoredNetwork) *network = document->body;
        network->journal = 0;
        fix_coupling(network->model);
        for (size_t i = 0; i < network->n_inputs; i++)
            fix_origin(network->inputs[i]->definition);
        for (size_t i = 0; i < network->n_pending; i++)
            fix_origin(network->pending[i]);
    } else if (document->kind == DOCUMENT_JOB) {
        PB(StoredJob) *job = document->body;
        fix_noise(job->definition ? job->definition->model : NULL);
        fix_coupling(job->definition ? job->definition->model : NULL);
    }
}
