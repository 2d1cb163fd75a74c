"""Chooses the certificate authorities that an HTTP destination trusts."""

import os
from pathlib import Path
from typing import Any

import certifi
import pycurl

_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# The libcurl in pycurl's wheels knows only the path of the distribution that it was built on.
SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Alpine, Arch
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # Red Hat, Fedora, Amazon Linux
    "/etc/ssl/ca-bundle.pem",  # SUSE
    "/etc/ssl/cert.pem",  # macOS, the BSDs
)


def trust_options(own_ca: Path | None) -> list[tuple[int, Any]]:
    """Return the libcurl options that say which certificate authorities to trust.

    `own_ca`, the file in `tls.ca`, is used for the provider, but not for an HTTPS proxy.
    """
    file, folder = _usual_authorities()
    return [
        (pycurl.CAINFO, bytes(own_ca) if own_ca else file),
        (pycurl.CAPATH, None if own_ca else folder),
        (pycurl.PROXY_CAINFO, file),
        (pycurl.PROXY_CAPATH, folder),
    ]


def _usual_authorities() -> tuple[bytes, bytes | None]:
    """Return the system's PEM bundle, and a folder of certificates if a variable names one."""
    file = next(filter(None, map(os.environ.get, _FILE_VARIABLES)), None)
    folder = os.environ.get("SSL_CERT_DIR")
    if file and Path(file).is_dir():  # REQUESTS_CA_BUNDLE may be either
        file, folder = None, file
    file = file or next(filter(os.path.isfile, SYSTEM_BUNDLES), None) or certifi.where()
    return os.fsencode(file), os.fsencode(folder) if folder else None
