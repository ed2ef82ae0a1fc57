/* The certificate that the server presents. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

/* TLS 1.2 and later, as GnuTLS spells it. */
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

/* PEM text. `{0}` is none. */
struct tls_identity {
    struct strbuf certificates;
    struct strbuf key;
};

/* Reads both files, and checks them now, since the HTTP library would not say what is wrong. */
MUST_USE struct error *tls_identity_read(const char *certificate_path, const char *key_path,
                                         struct tls_identity *identity);
void tls_identity_deinit(struct tls_identity *identity);
