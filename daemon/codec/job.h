/* Jobs: what they are to run, how they are described, and their checkpoints. */
#ifndef SPIKED_DAEMON_CODEC_JOB_H
#define SPIKED_DAEMON_CODEC_JOB_H

#include "daemon/codec/message.h"
#include "daemon/objects/job.h"

/* These block. They check and copy the message, and give a new job its trials. */
bool job_decode(struct job *job, const PB(StartJob) *message, bool stored, struct fault *why);
bool checkpoint_decode(struct job *job, const PB(StoredJob) *message, struct fault *why);

/* These are quick, and the messages need only the arena. */
PB(JobInfo) *job_encode(struct arena *arena, const struct job *job);
PB(StoredJob) *checkpoint_encode(struct arena *arena, const struct job *job, struct fault *why);
PB(Ref) *job_graph_encode(struct arena *arena, const struct job *job);

#endif
