"""Converts a cursor's position to another schema, and works out which fields that loses."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from typing import Any

from outbox.common.redaction import describe_error
from outbox.cursors.positions import EMPTY, WHOLE, brief, fields, identity, not_kept, plain, same
from outbox.errors import ActionRefused, SettingsError
from outbox.model.keys import check_name
from outbox.store.cursors.rows import Compatibility, MigrationAnalysis
from outbox.store.delivery.rows import to_json


@dataclass(frozen=True)
class Migration:
    """A named function, `convert`, that turns a cursor's position into a new format.

    A migration that would lose a field is refused, unless `drops` lists the field's path, such as
    "etag" or "after.id". A field counts as kept if the inverse function `back` recovers it. With no
    `back`, it is kept if its path still has a value, or its value has moved to another path.
    """

    name: str
    _: KW_ONLY
    from_schema: str
    to_schema: str
    convert: Callable[[Any], Any]
    back: Callable[[Any], Any] | None = None
    drops: Collection[str] = ()

    def __post_init__(self) -> None:
        check_name(self.name, "migration name")
        if identity(self.from_schema, "from_schema") == identity(self.to_schema, "to_schema"):
            raise SettingsError(
                f"The migration {self.name!r} keeps the schema {self.to_schema!r}, so old code "
                "would go on reading the position. Give the new form a schema name of its own."
            )
        if isinstance(self.drops, str):
            raise SettingsError(f"drops is not a list. Write it as [{self.drops!r}].")

    def reversed(self, *, drops: Collection[str] = ()) -> "Migration":
        """Return the opposite migration, which uses `back` to return to `from_schema`.

        It converts the current position, so the job keeps its progress, whereas `outbox cursor
        restore` puts back an old position. `drops` lists the fields of the newer format that may be
        lost.
        """
        if self.back is None:
            raise SettingsError(
                f"The migration {self.name!r} has no `back`, so it can't be reversed. Add that "
                "function, or give the position in its old form to `outbox cursor migrate --to`."
            )
        return Migration(
            self.name,
            from_schema=self.to_schema,
            to_schema=self.from_schema,
            convert=self.back,
            back=self.convert,
            drops=drops,
        )

    def apply(self, before: Any) -> tuple[Any, MigrationAnalysis]:
        """Convert the position `before`. Return the result, and what became of each field.

        Raises ActionRefused if a field would be lost that `drops` does not list.
        """
        after = self._call(self.convert, before)
        old, new = fields(before), fields(after)
        altered = not_kept(before, after)
        moved = _moves(altered, {p: v for p, v in new.items() if not same(v, old.get(p))})
        if self.back:
            lost = not_kept(before, self._call(self.back, after))
        else:
            filled = {path for path, value in new.items() if value not in EMPTY}
            kept = {*moved, *filled.difference(moved.values())}
            lost = {path: value for path, value in altered.items() if path not in kept}
        if undeclared := [path for path in lost if not self._declares(path)]:
            raise ActionRefused(
                f"The migration {self.name!r} turns {brief(before)} into {brief(after)}, which "
                f"loses {', '.join(map(repr, undeclared[:10]))}. Nothing changed. Keep each field, "
                "show with `back` that it can be recovered, or list it in `drops` (--drop)."
            )
        changed = [path for path in altered if path not in lost and path not in moved]
        taken = {*old, *moved.values()}
        added = [path for path, value in new.items() if path not in taken and value not in EMPTY]
        compatibility = Compatibility.LOSSLESS
        if lost or (changed and not self.back):
            compatibility = Compatibility.LOSSY if lost else Compatibility.CONVERTED
        return after, MigrationAnalysis(self.name, compatibility, lost, moved, changed, added)

    def _call(self, function: Callable[[Any], Any], position: Any) -> Any:
        try:
            result = function(plain(position))  # a copy, which the function may alter
        except Exception as error:
            raise ActionRefused(
                f"The migration {self.name!r} failed on the position {brief(position)} "
                f"({describe_error(error)}). Nothing changed. Make it handle that position."
            ) from error
        return plain(result)

    def _declares(self, path: str) -> bool:
        return any(drop in (path, WHOLE) or path.startswith(drop + ".") for drop in self.drops)


def _moves(gone: dict[str, Any], arrived: dict[str, Any]) -> dict[str, str]:
    """Find the fields that a migration has renamed, and return them as {old path: new path}.

    A field in `gone` counts as renamed if a field in `arrived` has the same value. Each new path is
    used once at most.
    """
    free = defaultdict(list)
    for path, value in reversed(arrived.items()):
        free[to_json(value)].append(path)
    return {path: paths.pop() for path, value in gone.items() if (paths := free[to_json(value)])}
