"""The settings of one installation, from outbox.toml or from Python."""

import os
import sys
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, cast

from outbox.common.redaction import Secrets
from outbox.config.parsing import expand, import_object, parse_discreetly, refuse_unknown
from outbox.db.keyring import parse_keys
from outbox.db.sql import check_schema
from outbox.db.urls import DEFAULT_SCHEMA, absolute_url
from outbox.errors import SettingsError
from outbox.model.keys import check_name

DEFAULT_FILE = Path("outbox.toml")
URL_VARIABLE = "OUTBOX_DATABASE_URL"
MAX_FILE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Settings:
    """The settings of outbox.toml, with the same names and values, as a Python object.

    Where the file names a function as "module:name", as in a destination's `call`, Python code may
    give the function itself. `relay` and `destinations` stay as written until a relay reads them,
    so that an application that only enqueues needs none of the providers' secrets.
    """

    database: str = field(repr=False)
    _: KW_ONLY
    namespace: str | None = None
    schema: str = DEFAULT_SCHEMA
    encryption_keys: Sequence[str] = field(default=(), repr=False)
    imports: Sequence[str] = ()
    relay: Mapping[str, Any] = field(default_factory=dict)
    destinations: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    folder: Path | None = None  # what imports and relative paths start from
    # If set, this is called in place of `Database(...)`, so that a Django test's connection is
    # used.
    open_database: Callable[..., Any] | None = field(default=None, repr=False)
    # If set, `load` calls this in place of reading ./outbox.toml. The Django app sets it, to read
    # the project's settings.
    default_source: ClassVar[Callable[[], "Settings"] | None] = None

    def __post_init__(self) -> None:
        variables = Secrets()
        for name in ("database", "namespace", "schema"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, expand(value, name, variables.add))
        object.__setattr__(self, "database", absolute_url(self.database, self.folder or Path.cwd()))
        keys = expand(self.encryption_keys, "encryption_keys", variables.add)
        parse_keys(keys)
        object.__setattr__(self, "encryption_keys", tuple(keys))
        if not isinstance(self.imports, list | tuple) or not all(
            isinstance(module, str) for module in self.imports
        ):
            raise SettingsError('imports is not a list of names. Write it as ["package.module"].')
        if not isinstance(self.relay, Mapping):
            raise SettingsError("relay is not a table. Put its settings under a line [relay].")
        if not isinstance(self.destinations, Mapping) or not all(
            isinstance(table, Mapping) for table in self.destinations.values()
        ):
            raise SettingsError("Each destination needs a table of its own: [destinations.NAME].")
        parse_discreetly(check_schema, self.schema, variables)
        for name in self.destinations:
            check_name(name, "destination name", SettingsError)
        if self.namespace is not None:
            check = partial(check_name, what="namespace", error=SettingsError)
            parse_discreetly(check, self.namespace, variables)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Read the settings from a TOML file, ./outbox.toml by default.

        The environment variable OUTBOX_DATABASE_URL overrides the file's `database`.
        """
        if path is None and Settings.default_source:
            return cast(Self, Settings.default_source())
        file = Path(path or DEFAULT_FILE)
        url = os.environ.get(URL_VARIABLE)
        table = {} if url and path is None and not file.exists() else _read(file)
        refuse_unknown(table, WRITTEN_NAMES, str(file))
        if url:
            table["database"] = absolute_url(url, Path.cwd()).replace("${", "$${")
        elif "database" not in table:
            raise SettingsError(
                f'{file} names no database. Add database = "sqlite:///outbox.db" at its top, '
                f"or set {URL_VARIABLE}."
            )
        return cls(**table, folder=file.resolve().parent)

    def extend_import_path(self) -> None:
        """Make the modules beside the settings file importable."""
        if self.folder and str(self.folder) not in sys.path:
            sys.path.insert(0, str(self.folder))

    def import_modules(self) -> None:
        self.extend_import_path()
        try:
            for module in self.imports:
                import_object(module)
        except ValueError as error:
            raise SettingsError(f"imports: {error}.") from error


WRITTEN_NAMES = {each.name for each in fields(Settings)} - {"folder", "open_database"}


def _read(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise SettingsError(f"{file} is over {MAX_FILE_BYTES:,} bytes. Is it the right file?")
        return tomllib.loads(data.decode("utf-8-sig"))
    except FileNotFoundError:
        if file.with_name("manage.py").exists():
            raise SettingsError(
                f'There is no {file.absolute()}. In a Django project, add "relay.django" to '
                "INSTALLED_APPS, and run `manage.py outbox` in place of `outbox`."
            ) from None
        raise SettingsError(
            f"There is no {file.absolute()}. Run `outbox init`, pass --config, "
            f"or set {URL_VARIABLE}."
        ) from None
    except OSError as error:
        raise SettingsError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(
            f"{file} is not UTF-8, which TOML requires. Save it as UTF-8."
        ) from None
    except (ValueError, RecursionError) as error:  # a huge number is no TOMLDecodeError
        raise SettingsError(f"{file} is not valid TOML: {error}. Correct it there.") from None
