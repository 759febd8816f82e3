/* Follows a job to its end and reports mean rates. It reads the options --each and --spikes. */
#ifndef SPIKECTL_JOB_READER_H
#define SPIKECTL_JOB_READER_H

#include "verb.h"

/* What the starter of a job knows and the server does not say. Without it, things go by their numbers. */
typedef struct {
    spiked_array counted_ids;
    const char **groups, **conditions;
    size_t group_count, condition_count;
    bool started_here; /* Ctrl-C cancels it, and it is deleted once read */
} job_labels;

void read_job(const command *self, spiked_ref job, const job_labels *labels);

#endif
