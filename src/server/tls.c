#include "server/tls.h"

#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"

#define MAX_PEM_SIZE MiB(1)

/* Up to the first NUL, as the HTTP library will take it. */
static gnutls_datum_t datum_of(const struct strbuf *pem)
{
    const char *text = strbuf_text(pem);
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static struct error *check_certificate(const char *path, gnutls_datum_t pem)
{
    gnutls_x509_crt_t certificate = NULL;
    int status = gnutls_x509_crt_init(&certificate);
    if (status >= 0)
        status = gnutls_x509_crt_import(certificate, &pem, GNUTLS_X509_FMT_PEM);
    time_t expiry = status >= 0 ? gnutls_x509_crt_get_expiration_time(certificate) : 0;
    gnutls_x509_crt_deinit(certificate);
    if (status < 0)
        return error_create(ERROR_INPUT, "--tls-cert: %s holds no certificate in PEM form", path);
    if (expiry > 0 && expiry < clock_wall() / SECOND)
        log_message("the certificate in %s expired at %s", path, format_time(expiry * SECOND).text);
    return NULL;
}

static int try_pair(gnutls_datum_t certificates, gnutls_datum_t key)
{
    gnutls_certificate_credentials_t credentials;
    int status = gnutls_certificate_allocate_credentials(&credentials);
    if (status < 0)
        return status;
    status =
        gnutls_certificate_set_x509_key_mem(credentials, &certificates, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(credentials);
    return status;
}

struct error *tls_identity_read(const char *certificate_path, const char *key_path,
                                struct tls_identity *identity)
{
    TRY(error_wrap(file_read_at(AT_FDCWD, certificate_path, MAX_PEM_SIZE, &identity->certificates),
                   "--tls-cert"));
    TRY(error_wrap(file_read_at(AT_FDCWD, key_path, MAX_PEM_SIZE, &identity->key), "--tls-key"));
    TRY(check_certificate(certificate_path, datum_of(&identity->certificates)));
    int status = try_pair(datum_of(&identity->certificates), datum_of(&identity->key));
    if (status == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
        return error_create(ERROR_INPUT,
                            "--tls-key: %s is not the key of the first certificate in %s", key_path,
                            certificate_path);
    if (status < 0)
        return error_create(ERROR_INPUT,
                            "--tls-key: %s must hold a private key in PEM form, with no "
                            "passphrase (%s)",
                            key_path, gnutls_strerror(status));
    return NULL;
}

void tls_identity_deinit(struct tls_identity *identity)
{
    if (identity->key.data)
        explicit_bzero(identity->key.data, identity->key.length);
    strbuf_deinit(&identity->key);
    strbuf_deinit(&identity->certificates);
}
