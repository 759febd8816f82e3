/* `spiked doctor`: how a daemon with these settings would run, and why. It makes no file and serves nobody.
 */
#ifndef SPIKED_DAEMON_SERVER_DOCTOR_H
#define SPIKED_DAEMON_SERVER_DOCTOR_H

#include "daemon/config/config.h"

/* Prints the report. False if it has a line that begins with "problem". */
bool doctor_report(const daemon_config *config);

#endif
