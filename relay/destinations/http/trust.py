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

    `own_ca` is the file that the setting `tls.ca` names. It replaces the system's authorities for
    checking the provider's certificate, but not for checking an HTTPS proxy's.
    """
    file, folder = _usual_authorities()
    return [
        (pycurl.CAINFO, bytes(own_ca) if own_ca else file),
        (pycurl.CAPATH, None if own_ca else folder),
        (pycurl.PROXY_CAINFO, file),
        (pycurl.PROXY_CAPATH, folder),
    ]


def _usual_authorities() -> tuple[bytes, bytes | None]:
    """Return the paths of the default PEM bundle and of the folder of certificates, if any.

    Environment variables such as SSL_CERT_FILE and SSL_CERT_DIR can name them. Otherwise the bundle
    is the system's, or failing that certifi's, and there is no folder.
    """
    file = next(filter(None, map(os.environ.get, _FILE_VARIABLES)), None)
    folder = os.environ.get("SSL_CERT_DIR")
    if file and Path(file).is_dir():  # REQUESTS_CA_BUNDLE may be either
        file, folder = None, file
    file = file or next(filter(os.path.isfile, SYSTEM_BUNDLES), None) or certifi.where()
    return os.fsencode(file), os.fsencode(folder) if folder else None
