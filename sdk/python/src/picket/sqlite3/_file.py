"""Tells a database file from its copies, as the server does."""

import ctypes
import os
import struct
import sys

# os.stat has no creation time on Linux, so this asks statx(2).
_statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
_AT_FDCWD, _STATX_BTIME = -100, 0x800
_STATX_SIZE, _BTIME_OFFSET = 256, 80


def is_same(path: bytes, number: str, born: int) -> bool:
    """Compare the inode number and, where both sides know it, the creation time in nanoseconds.

    It must not open the file: closing any descriptor drops SQLite's locks in this process.
    """
    return str(os.stat(path).st_ino) == number and (born == 0 or _born(path) in (0, born))


def _born(path: bytes) -> int:
    found = ctypes.create_string_buffer(_STATX_SIZE)
    if _statx is None or _statx(_AT_FDCWD, path, 0, _STATX_BTIME, found) != 0:
        return 0
    (mask,) = struct.unpack_from("I", found)
    seconds, nanoseconds = struct.unpack_from("qI", found, _BTIME_OFFSET)
    return int(seconds * 10**9 + nanoseconds) if mask & _STATX_BTIME else 0
