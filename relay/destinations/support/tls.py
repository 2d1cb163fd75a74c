"""The `tls` table in the settings of HTTP and Kafka connections."""

import ssl
from pathlib import Path

from outbox.config.parsing import Table


class TlsSettings(Table, frozen=True):
    """Paths of PEM files. Without `ca`, the system's certificate authorities are trusted."""

    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    password: str | None = None

    def files(self, folder: Path) -> dict[str, Path]:
        """Return the paths of `ca`, `cert` and `key`, as far as they are set."""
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
