"""Migration operations that declare protections.

They send no SQL. Picket installs triggers over its own connection, so it can only protect what is
committed: `migrate` applies the declarations as it ends, and again on every later run.
"""

from collections.abc import Sequence
from typing import Any

from django.db.migrations.operations.base import Operation

__all__ = ["Protect", "ProtectRest"]

# A model's state keeps its declaration, which so follows a rename and goes with a deletion.
# Django allows any option of a model whose name begins with an underscore.
DECLARATION = "_picket"


class _Declaration(Operation):
    def state_forwards(self, app_label: str, state: Any) -> None:
        pass

    def database_forwards(self, *_arguments: object) -> None:
        pass

    def database_backwards(self, *_arguments: object) -> None:
        pass


class Protect(_Declaration):
    """Protect a model's table, as `picket protect` does. A later one for the model replaces it.

    `model` is a name in this app, or `app.Model`. `scope`, `ignore` and `omit` name columns.
    """

    def __init__(
        self,
        model: str,
        scope: str,
        *,
        mode: str = "enforce",
        record: bool = False,
        ignore: Sequence[str] = (),
        omit: Sequence[str] = (),
    ) -> None:
        self.model = model
        self.request = _request(scope, mode, record=record, ignore=ignore, omit=omit)

    def state_forwards(self, app_label: str, state: Any) -> None:
        app, _, name = self.model.rpartition(".")
        model = state.models.get((app or app_label, name.lower()))
        if model is None:
            raise LookupError(
                f"Protect names the model {self.model}, which no earlier migration creates. "
                "Check the name, and this migration's dependencies."
            )
        model.options[DECLARATION] = self.request

    def describe(self) -> str:
        return f"Protect {self.model} with the scope {self.request['scope']}"


class ProtectRest(_Declaration):
    """Give every other table of a schema the scope `prefix`/TABLE, also those that come later."""

    def __init__(self, prefix: str, *, schema: str = "public", mode: str = "enforce") -> None:
        self.schema = schema
        self.request = _request(prefix, mode)

    def describe(self) -> str:
        return f"Protect the other tables of {self.schema} under {self.request['scope']}"


def _request(scope: str, mode: str, **options: object) -> dict[str, object]:
    return {"scope": scope, "mode": mode} | {name: v for name, v in options.items() if v}
