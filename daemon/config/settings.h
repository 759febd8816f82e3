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

daemon_config *config_defaults(void);
bool config_apply_file(daemon_config *config, const char *path, config_problem *problem);

/* The private socket, which clients find by themselves. */
void config_default_address(char *address, size_t capacity);

/* Blocks. Adds the default listener and state folder where there are none, and checks the settings against
 * each other. */
bool config_complete(daemon_config *config, config_problem *problem);

/* The default state folder. The second blocks. */
bool state_folder_choose(daemon_config *config, config_problem *problem);
bool state_folder_make_parents(const daemon_config *config, config_problem *problem);

#endif
