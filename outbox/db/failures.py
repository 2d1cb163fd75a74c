"""Classifies the exceptions of any database driver, without importing the driver."""

# What drivers raise for a lone surrogate, a NUL (psycopg2) or an integer past 64 bits (sqlite3).
UNENCODABLE = (ValueError, OverflowError)
_PROGRAM_LIMIT_EXCEEDED = "54"  # a class of SQLSTATE codes


def sqlstate(error: BaseException) -> str:
    """Return the error's SQLSTATE code, or "" if it has none."""
    return getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""


def is_from_database(error: BaseException) -> bool:
    """Whether the database reported this error, through a driver, SQLAlchemy or Django."""
    return _has_base(error, "DatabaseError", "DBAPIError")


def is_about_data(error: BaseException) -> bool:
    """Whether a statement failed because of its values, so that repeating it won't help."""
    return (
        isinstance(error, UNENCODABLE)
        or sqlstate(error).startswith(_PROGRAM_LIMIT_EXCEEDED)
        or _has_base(error, "IntegrityError", "DataError")
    )


def _has_base(error: BaseException, *names: str) -> bool:
    """Whether the error inherits from a class with one of these names.

    Each driver has its own exception classes, but the DB-API standard fixes their names.
    """
    return any(kind.__name__ in names for kind in type(error).__mro__)
