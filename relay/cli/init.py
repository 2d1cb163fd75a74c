"""`outbox init` writes a new settings file."""

import json
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from outbox.config.settings import DEFAULT_FILE, URL_VARIABLE
from outbox.db.urls import own_url
from outbox.errors import SettingsError
from outbox.store.schema import upgrade
from relay.cli.support.app import command
from relay.cli.support.options import ConfigOption
from relay.cli.support.output import say

_TEMPLATE = """\
database = {database}

# Part of every idempotency key. `outbox migrate` stores it, and it can't change after that.
namespace = "{namespace}"

# [destinations.shipping]
# type = "http"
# url = "https://api.example.com/shipments"
# headers = {{ Authorization = "Bearer ${{SHIPPING_TOKEN}}" }}
#
# # Say only what the provider promises. With neither line, an effect whose outcome
# # is unknown waits for `outbox resolve`.
# dedupes_for = "24h"
# lookup = {{ url = "https://api.example.com/shipments/{{id}}", settle = "60s" }}

# [destinations.mailer]
# type = "python"
# call = "shop.effects:send_mail"
"""


@command("Set up")
def init(
    options: ConfigOption,
    database: Annotated[
        str | None, typer.Option(metavar="URL", show_default="sqlite:///outbox.db")
    ] = None,
) -> None:
    """Write a new outbox.toml."""
    file: Path = options.file or DEFAULT_FILE
    from_environment = f"${{{URL_VARIABLE}}}"
    if database is None:
        database = from_environment if os.environ.get(URL_VARIABLE) else "sqlite:///outbox.db"
    elif "${" not in database and ((url := own_url(database)).password or "password" in url.query):
        database = from_environment
        say(f"The URL holds a password, so it is not written to the file. Set {URL_VARIABLE}.")
    project = re.sub(r"[^a-z0-9]+", "-", file.resolve().parent.name.lower()).strip("-")[:40]
    namespace = upgrade.random_namespace(project or "outbox")
    try:
        with file.open("x", encoding="utf-8") as stream:
            quoted = json.dumps(database, ensure_ascii=False)
            stream.write(_TEMPLATE.format(database=quoted, namespace=namespace))
    except FileExistsError:
        raise SettingsError(
            f"{file} exists, and its namespace must not be lost. Edit it."
        ) from None
    except OSError as error:
        raise SettingsError(f"Cannot write {file}: {error.strerror}.") from None
    say(f"Wrote {file}. Add a destination, then run `outbox migrate` and `outbox relay`.")
