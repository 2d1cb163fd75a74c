"""Hashes a subject that may be a secret, such as the API key of an HTTP request's caller."""

from hashlib import sha256


def digest_of(subject: str) -> str:
    """Return the hash that is stored in place of a subject that may be a secret.

    Filtering or erasing by the plain subject also finds effects that have this hash.
    """
    return f"sha256:{sha256(subject.encode(errors='surrogatepass')).hexdigest()[:32]}"
