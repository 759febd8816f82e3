/* Loads the server's certificate. A listener keeps its own hold on the result. */
#include "daemon/users/tls.h"

#include "daemon/config/settings.h"

#include <nng/supplemental/tls/tls.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static char *read_pem(const char *setting, const char *path, config_problem *problem) {
    if (!path) {
        config_refuse(problem, "TLS needs the setting %s too", setting);
        return NULL;
    }
    return config_read_text(path, problem);
}

static nng_tls_config *load(const daemon_config *config, config_problem *problem) {
    nng_tls_config *tls = NULL;
    char *certificate = read_pem("tls_certificate", config->tls_certificate, problem);
    char *key = certificate ? read_pem("tls_key", config->tls_key, problem) : NULL;
    if (key) {
        int failure = nng_tls_config_alloc(&tls, NNG_TLS_MODE_SERVER);
        if (!failure)
            failure = nng_tls_config_own_cert(tls, certificate, key, NULL);
        if (failure) {
            config_refuse(problem, "cannot use %s and %s as a PEM certificate and an unencrypted key: %s",
                          config->tls_certificate, config->tls_key, nng_strerror(failure));
            if (tls)
                nng_tls_config_free(tls);
            tls = NULL;
        }
        sodium_memzero(key, strlen(key));
    }
    free(key);
    free(certificate);
    return tls;
}

bool tls_check(const daemon_config *config, config_problem *problem) {
    if (!config->tls_certificate && !config->tls_key)
        return true;
    nng_tls_config *tls = load(config, problem);
    if (!tls)
        return false;
    nng_tls_config_free(tls);
    return true;
}

bool tls_prepare_listener(nng_listener listener, const daemon_config *config, config_problem *problem) {
    nng_tls_config *tls = load(config, problem);
    if (!tls)
        return false;
    int failure = nng_listener_set_ptr(listener, NNG_OPT_TLS_CONFIG, tls);
    nng_tls_config_free(tls);
    return !failure || config_refuse(problem, "cannot turn TLS on: %s", nng_strerror(failure));
}
