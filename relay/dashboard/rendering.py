"""Renders the Jinja templates, and defines the filters that make stored text safe to show."""

import json
import re
from datetime import UTC, datetime

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from outbox.common.durations import describe_duration
from outbox.common.redaction import printable
from outbox.model.states import State
from relay.dashboard.context import PageContent, PageRequest
from relay.dashboard.wording import SKIPS, without_command

BOTTOM = "</main></body></html>\n"
MAX_SHOWN_CHARS = 20_000
_COMMAND = re.compile(r"`([^`]+)`")


def _visible(value: object) -> object:
    """Make control characters visible, so that they cannot hide or reorder text on a page."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value


def _prose(text: str) -> Markup:
    """Turn a message into HTML, in which text between backticks is set as code."""
    pieces = _COMMAND.split(str(_visible(text)))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(piece) if n % 2 else piece for n, piece in enumerate(pieces))


def _block(content: bytes, is_json: bool = True) -> Markup:
    """Format a payload for a <pre> block. JSON is indented as text, so its numbers stay exact."""
    if is_json and len(content) <= MAX_SHOWN_CHARS:
        content = msgspec.json.format(content, indent=2)
    text = content[: 8 * MAX_SHOWN_CHARS].decode(errors="backslashreplace")
    lines = [printable(line) for line in text[:MAX_SHOWN_CHARS].split("\n")]
    if len(text) > MAX_SHOWN_CHARS:
        lines.append("… cut short here. `outbox show --json` prints all of it.")
    return Markup("\n").join(lines)


def _json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), ensure_ascii=False)


def _span(seconds: float) -> str:
    return describe_duration(seconds if seconds >= 60 else round(seconds))


def _ago(at: datetime) -> str:
    seconds = (datetime.now(UTC) - at).total_seconds()
    if abs(seconds) < 1:
        return "just now"
    return f"{_span(seconds)} ago" if seconds > 0 else f"in {_span(-seconds)}"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"states": list(State), "skips": SKIPS}
_templates.filters |= {
    "prose": _prose,
    "without_command": without_command,
    "block": _block,
    "json": _json,
    "encoded": msgspec.json.encode,
    "ago": _ago,
    "span": _span,
    "number": "{:,}".format,
    "words": lambda name: str(name).replace("cant_", "can't ").replace("_", " "),
}


def top(visit: PageRequest, title: str) -> str:
    """Render the start of a page, up to its content. `BOTTOM` ends the page."""
    return part(visit, PageContent("top", title, {"now": datetime.now(UTC)}))


def part(visit: PageRequest, view: PageContent) -> str:
    """Render one template, such as a page's content."""

    def url(path: str, **query: object) -> Markup:
        return escape(visit.url(path, **query))

    template = _templates.get_template(f"{view.template}.html")
    return template.render(view.values, title=view.title, visit=visit, url=url)
