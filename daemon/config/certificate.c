#include "daemon/config/certificate.h"

#include "daemon/config/settings.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>
#include <unistd.h>

static bool is_readable(const char *setting, const char *path, config_problem *problem) {
    if (!path)
        return config_refuse(problem, "TLS needs the setting %s too", setting);
    return access(path, R_OK) == 0 || config_refuse(problem, "cannot read %s: %s", path, strerror(errno));
}

SSL_CTX *certificate_load(const daemon_config *config, config_problem *problem) {
    if (!is_readable("tls_certificate", config->tls_certificate, problem) ||
        !is_readable("tls_key", config->tls_key, problem))
        return NULL;
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (context) /* given no password, OpenSSL would ask for one at the terminal */
        SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (context && SSL_CTX_use_certificate_chain_file(context, config->tls_certificate) == 1 &&
        SSL_CTX_use_PrivateKey_file(context, config->tls_key, SSL_FILETYPE_PEM) == 1 &&
        SSL_CTX_check_private_key(context) == 1)
        return context;
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    config_refuse(problem, "cannot use %s and %s as a PEM certificate and its unencrypted key: %s",
                  config->tls_certificate, config->tls_key, reason ? reason : "they cannot be read");
    SSL_CTX_free(context);
    return NULL;
}
