"""The settings for TLS certificates, which the types of destination and Kafka sources share."""

import ssl
from pathlib import Path

from outbox.config.parsing import Table


class TlsSettings(Table, frozen=True):
    """A `tls` table: the PEM files of the authorities to trust, and of a client certificate.

    Without `ca`, the system's certificate authorities are trusted.
    """

    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    password: str | None = None

    def files(self, folder: Path) -> dict[str, Path]:
        """Return the paths in `ca`, `cert` and `key` by setting, leaving out any that is not set.

        Relative paths start from `folder`. Raises ValueError if a file does not exist.
        """
        named = {"ca": self.ca, "cert": self.cert, "key": self.key}
        files = {name: folder / path for name, path in named.items() if path}
        for name, file in files.items():
            if not file.is_file():
                raise ValueError(f"tls.{name} is {file}, which is no file. Name a PEM file")
        return files

    def context(self, folder: Path) -> ssl.SSLContext:
        """Build an SSL context. Raises ValueError if a file is unusable."""
        files = self.files(folder)
        if self.key and not self.cert:
            raise ValueError("tls.key has no certificate. Set tls.cert too")
        try:
            context = ssl.create_default_context(cafile=files.get("ca"))
        except OSError:
            raise ValueError("tls.ca holds no readable certificate. Name a PEM file") from None
        try:
            if self.cert:
                # With None for a password, OpenSSL would ask at the terminal.
                context.load_cert_chain(files["cert"], files.get("key"), self.password or "")
        except OSError:
            raise ValueError(
                "tls.cert and tls.key are not a certificate and its key in PEM, or the key is "
                "encrypted and tls.password is missing or wrong. Check the three"
            ) from None
        return context
