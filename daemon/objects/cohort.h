/* Runs that are to share their slices, as the rows of one StepMany do. On a device that can run many networks
 * in one launch, they wait in a cohort, which is one runner to the scheduler. */
#ifndef SPIKED_DAEMON_OBJECTS_COHORT_H
#define SPIKED_DAEMON_OBJECTS_COHORT_H

#include "daemon/objects/network.h"

/* One for each device. */
struct cohorts;

struct cohorts *cohorts_new(void);
void cohorts_release(struct cohorts *cohorts); /* once none of their runs is under way; may be given NULL */

/* While they are gathering, none starts a slice. */
void cohorts_gather(struct cohorts *cohorts, bool gathering);

/* In place of scheduler_ready for the network's runner, which is withdrawn and hurried as usual. */
void cohorts_ready(struct cohorts *cohorts, struct network *network);

#endif
