import asyncio
import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")


class Interruption:
    """Counts an agent's steps, and acts once, just before the chosen one. See `Server.at_step`."""

    def __init__(self, chosen: int, act: Callable[[], object]) -> None:
        if chosen < 1:
            raise ValueError("steps count from 1")
        self.steps = 0
        self.happened = False
        self._chosen, self._act = chosen, act
        self._failure: Exception | None = None
        self._lock = threading.Lock()  # a later step waits until the interruption has taken effect

    def step(self) -> None:
        """Count a step that is about to begin."""
        with self._lock:
            self.steps += 1
            if self.steps != self._chosen:
                return
            try:
                self._act()
            except Exception as error:
                self._failure = error  # the agent may swallow it
                raise
            self.happened = True

    def before(self, function: Callable[P, T]) -> Callable[P, T]:
        """Wrap a function, such as a tool or a node, so that each call of it is a step."""

        @functools.wraps(function)
        def plain(*args: P.args, **options: P.kwargs) -> T:
            self.step()
            return function(*args, **options)

        @functools.wraps(function)
        async def awaited(*args: P.args, **options: P.kwargs) -> Any:
            await asyncio.to_thread(self.step)
            return await cast(Any, function(*args, **options))

        return cast(Callable[P, T], awaited) if inspect.iscoroutinefunction(function) else plain

    def _require_happened(self) -> None:
        if self._failure:
            raise AssertionError(f"The interruption at step {self._chosen} failed: {self._failure}")
        if not self.happened:
            raise AssertionError(
                f"The test ended after {self.steps} steps, "
                f"so it was never interrupted at step {self._chosen}."
            )
