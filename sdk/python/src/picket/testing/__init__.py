"""A real server for your tests, which can hold, supersede or expire a lease at a chosen step.

With pytest, ask for the fixture `picket_server`. Elsewhere, use `with Server() as server:`.
"""

from ._interruption import Interruption
from ._server import Server

__all__ = ["Interruption", "Server"]
