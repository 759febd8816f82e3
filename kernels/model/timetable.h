/* Making a trial's timetable. */
#ifndef SPIKED_KERNELS_MODEL_TIMETABLE_H
#define SPIKED_KERNELS_MODEL_TIMETABLE_H

#include "kernels/model/network.h"
#include "kernels/model/timetable_view.h"
#include "kernels/model/trial.h"

SK_BEGIN_C

/* Writes it into SK_TIMETABLE_BYTES, for a network like this one, whose model combines its inputs. False if
 * it would not fit, would take long to make, or memory is short. Rewards are left out. */
bool sk_timetable_make(const sk_network *network, const sk_trial *trial, uint32_t steps,
                       sk_timetable *timetable);

SK_END_C

#endif
