"""Saves the `Command` or `ToolMessage` that a LangGraph tool returns, and replays it."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command

from idempotency.agents.reports import ToolResultKeeper
from idempotency.calls.attempts import CallerAttempt
from idempotency.calls.flows import Flow
from idempotency.serialization.results import NO_REPLAY
from outbox import Effect
from outbox.model.results import stored_result

# The field for a result in LangGraph's checkpoint format. It is read only beside `NO_REPLAY`, a
# field that no tool's own result may have, so outside data never reaches LangGraph's deserializer.
_SAVED = "$langgraph"


class CommandKeeper(ToolResultKeeper):
    """Stores and reads back tool results that are LangGraph `Command`s or `ToolMessage`s.

    These hold parts of the graph's state, so they are serialized as LangGraph's checkpoints are.
    """

    def store(self, result: Any, kind: Any, attempt: CallerAttempt) -> Flow[Any]:
        if is_command(result):
            with suppress(TypeError):  # the ledger then notes that the result can't be replayed
                format, data = JsonPlusSerializer().dumps_typed(result)
                saved = {
                    NO_REPLAY: "It is a LangGraph command.",
                    _SAVED: [format, b64encode(data).decode()],
                }
                if not stored_result(saved)[1]:
                    return saved
        return (yield from super().store(result, kind, attempt))

    def read(self, effect: Effect, kind: Any) -> Any:
        saved = effect.result
        if isinstance(saved, dict) and saved.keys() == {NO_REPLAY, _SAVED}:
            format, data = saved[_SAVED]
            return JsonPlusSerializer().loads_typed((format, b64decode(data)))
        return super().read(effect, kind)

    def show(self, value: Any) -> str | None:
        if not is_command(value):
            return super().show(value)
        return super().show([_fields(reply).get("content") for reply in _replies(value)][-1:])


def is_command(value: Any) -> bool:
    """Return whether a tool's value is a `Command`, a `ToolMessage` or a list of them.

    `ToolNode` applies such a value as it is, where it would wrap any other in a message.
    """
    parts = value if isinstance(value, list) else [value]
    return bool(parts) and all(isinstance(part, Command | ToolMessage) for part in parts)


def addressed_to(call_id: str | None, command: Any, text: str | None = None) -> Any:
    """Return the command with its tool message readdressed to the tool call `call_id`.

    A replayed command carries the id of the call that first ran the tool, which the graph may no
    longer know. If `text` is given, it replaces the message's content.
    """
    ids = [_fields(reply)["tool_call_id"] for reply in _replies(command)]
    if not ids or (call_id in ids and text is None):
        return command
    old_id, command = call_id if call_id in ids else ids[-1], deepcopy(command)
    for message in _messages(command):
        if _fields(message).get("tool_call_id") == old_id:
            _fields(message).update({"content": text} if text else {}, tool_call_id=call_id)
        elif isinstance(message, AIMessage):  # a handoff passes on the model's message too
            for call in message.tool_calls:
                if call["id"] == old_id:
                    call["id"] = call_id
    return command


def _replies(command: Any) -> list[Any]:
    return [message for message in _messages(command) if "tool_call_id" in _fields(message)]


def _messages(value: Any) -> Iterator[Any]:
    if isinstance(value, Command):
        update = value.update
        yield from _messages(update.get("messages") if isinstance(update, dict) else update)
    elif isinstance(value, list):
        for part in value:
            yield from _messages(part)
    else:
        yield value


def _fields(message: Any) -> dict[str, Any]:
    """Return a message's fields. LangGraph accepts a message as an object or as a dict."""
    return message if isinstance(message, dict) else getattr(message, "__dict__", {})
