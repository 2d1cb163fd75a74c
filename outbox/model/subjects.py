"""The stored form of a subject that may be a secret, as the caller of an HTTP request may be."""

from hashlib import sha256


def digest_of(subject: str) -> str:
    """Return what is stored in place of such a subject. A filter by the subject matches it too."""
    return f"sha256:{sha256(subject.encode(errors='surrogatepass')).hexdigest()[:32]}"
