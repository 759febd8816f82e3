/* How settings are read and checked. Each function that fails says why in `problem`. */
#ifndef SPIKED_DAEMON_CONFIG_SETTINGS_H
#define SPIKED_DAEMON_CONFIG_SETTINGS_H

#include "daemon/config/config.h"

/* Always false. */
__attribute__((format(printf, 2, 3))) bool config_refuse(config_problem *problem, const char *format, ...);

/* Sets a setting from its text. Each value of a list is added by a call of its own. */
bool setting_apply(daemon_config *config, const char *name, const char *text, config_problem *problem);
bool setting_is_list(const char *name);
void setting_clear_list(daemon_config *config, const char *name);
bool quota_setting_apply(quota_limits *limits, const char *name, const char *text, config_problem *problem);

bool text_list_add(text_list *list, const char *text, config_problem *problem);
void text_list_clear(text_list *list);

/* Blocks. A whole text file, from malloc. */
char *config_read_text(const char *path, config_problem *problem);

daemon_config *config_defaults(void);
bool config_apply_file(daemon_config *config, const char *path, config_problem *problem);

/* Adds the default listener if there is none, and checks the settings against each other. */
bool config_complete(daemon_config *config, config_problem *problem);

#endif
