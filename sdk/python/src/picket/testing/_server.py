import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Literal, Self

from .. import replies
from .._grants import Child
from .._secret import Secret
from .._sync import Client, Lease, Operator
from ._interruption import Interruption
from ._process import Process

_REASON = "A test"
_PATIENCE_SECONDS = 60
# The developer's own settings could name a real installation, or a grant there.
_SETTINGS = ("TOKEN_FILE", "CA_FILE", "CERT_FILE", "KEY_FILE", "SCOPE", "EPOCH", "GRANT", "KEEP")


class Server:
    """A scratch Picket. Until it is closed, PICKET_URL and PICKET_TOKEN point at it.

    `operator` has every role but worker, and `admin_token` is its token.
    """

    def __init__(self) -> None:
        self._interruptions: list[Interruption] = []
        self._clients: dict[str, Client] = {}
        with ExitStack() as stack:
            self._process = Process()
            stack.callback(self._process.close)
            self.url, self.admin_token = self._process.url, self._process.admin_token
            cleared = {f"PICKET_{name}": None for name in _SETTINGS}
            stack.callback(_set_environment, _set_environment({**cleared, **self.env()}))
            operator = Operator(self.url, token=self.admin_token, timeout=_PATIENCE_SECONDS)
            self.operator = stack.enter_context(operator)
            self._stack = stack.pop_all()

    def token(self, worker: str = "agent") -> str:
        """Return the token of the worker with this name, which is made on its first use."""
        return str(self._process.order("token", worker=worker))

    def env(self, worker: str = "agent") -> dict[str, str]:
        """Return the variables with which another process is that worker."""
        return {"PICKET_URL": self.url, "PICKET_TOKEN": self.token(worker)}

    def client(self, worker: str = "agent") -> Client:
        """Return that worker's client, which is closed with the server."""
        if worker not in self._clients:
            client = Client(self.url, token=self.token(worker), timeout=_PATIENCE_SECONDS)
            self._clients[worker] = self._stack.enter_context(client)
        return self._clients[worker]

    def protect(
        self,
        url: str,
        table: str,
        scope: str,
        *,
        exempt: Sequence[str] = (),
        record: bool = False,
        apply_url: str | None = None,
    ) -> None:
        """Add a database as a target and protect a table, until the server is closed."""
        if isinstance(exempt, str):
            raise TypeError('exempt must be a list of logins, such as ["webapp"]')
        protection = {"resource": table, "scope": scope, "exempt": list(exempt), "record": record}
        self._process.order(
            "protect", url=url, apply_url=apply_url, protection=protection, folder=os.getcwd()
        )

    def hold(self, scope: str) -> replies.Hold:
        """Hold a scope, and return once every receiver has acknowledged."""
        hold = self.operator.hold(scope, reason=_REASON, wait=_PATIENCE_SECONDS)
        if hold["containment"] != "full":
            raise AssertionError(f"The hold on {scope} is partial: {hold['targets']}")
        return hold

    def resume(self, scope: str) -> None:
        """Lift the hold on a scope."""
        epoch = self.operator.scope(scope)["epoch"]
        self.operator.resume(scope, reason=_REASON, expect_epoch=epoch)

    def supersede(self, scope: str) -> Lease:
        """Take a scope from its owner, and return the lease of the worker "successor"."""
        given = self._process.order("supersede", scope=scope)
        grant = Child(given["scope"], given["epoch"], Secret(given["grant"]))
        return self.client("successor").adopt(grant.env())

    def expire(self, scope: str) -> None:
        """Let the lease of a scope's holder run out now, and return once the targets know."""
        self._process.order("expire", scope=scope)

    def at_step(
        self, step: int, how: Literal["hold", "supersede", "expire"], scope: str
    ) -> Interruption:
        """Arrange to hold, supersede or expire a scope just before a step, counted from 1.

        If that has not happened when the server is closed, the test fails.
        """
        if how not in ("hold", "supersede", "expire"):
            raise ValueError(f'how must be "hold", "supersede" or "expire", not {how!r}')
        interruption = Interruption(step, lambda: getattr(self, how)(scope))
        self._interruptions.append(interruption)
        return interruption

    def close(self) -> None:
        """Stop the server, take its fences out and restore the environment."""
        self._stack.close()
        while self._interruptions:
            self._interruptions.pop()._require_happened()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, raised: BaseException | None, _trace: object) -> None:
        if raised:  # it is the reason why a step was not reached
            self._interruptions.clear()
        self.close()


def _set_environment(values: Mapping[str, str | None]) -> dict[str, str | None]:
    """Set variables, remove those that are None, and return what they were."""
    before = {name: os.environ.pop(name, None) for name in values}
    os.environ.update({name: value for name, value in values.items() if value is not None})
    return before
