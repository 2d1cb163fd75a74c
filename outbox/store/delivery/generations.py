"""Gives effects a header with the generation of the cursor run that enqueued them.

A provider can use that number as a fencing token, to refuse the writes of an outdated run.
"""

from outbox.db.sql import Program, Sql
from outbox.model.effects import Effect

_GENERATIONS = Sql(
    """SELECT e.seq, r.generation FROM {wanted} {probe: {effects} e; e.seq = wanted.seq}
    {probe: {cursor_runs} r; r.run = e.run}""",
    wanted="seq bigint",
)


def with_generations(effects: list[Effect], header: str) -> Program[list[Effect]]:
    """Return the effects, with `header` set to the generation of each one's cursor run.

    An effect that no cursor run enqueued is returned unchanged.
    """
    generations = dict((yield _GENERATIONS(wanted=[effect.seq for effect in effects])))
    return [
        _with_header(effect, header, str(generations[effect.seq]))
        if effect.seq in generations
        else effect
        for effect in effects
    ]


def _with_header(effect: Effect, header: str, value: str) -> Effect:
    others = {name: old for name, old in effect.headers.items() if name.lower() != header.lower()}
    return effect.with_headers(others | {header: value})
