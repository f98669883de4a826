"""Runs `picket test-server`, which answers each line of JSON with another."""

import json
import os
import subprocess
import tempfile
import threading
from typing import Any

from .._errors import refusal

_CLOSE_SECONDS = 60


class Process:
    def __init__(self) -> None:
        program = os.environ.get("PICKET_TEST_BINARY") or "picket"
        self._lock = threading.Lock()
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [program, "test-server"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
        except OSError as error:
            self._log.close()
            advice = "Put the program picket in PATH, or name it in PICKET_TEST_BINARY."
            raise RuntimeError(f"Cannot start {program}: {error.strerror}. {advice}") from None
        started = self._read()
        self.url: str = started["url"]
        self.admin_token: str = started["token"]

    def order(self, do: str, **fields: object) -> Any:
        with self._lock:
            assert self._process.stdin
            self._process.stdin.write(json.dumps({"do": do, **fields}).encode() + b"\n")
            self._process.stdin.flush()
            reply = self._read()
        if "code" in reply:
            raise refusal(reply["code"], reply["detail"])
        return reply["result"]

    def close(self) -> None:
        if self._log.closed:
            return
        with self._log, self._process as process:
            assert process.stdin
            process.stdin.close()
            process.terminate()  # a forked child of the test may still have the input open
            try:
                process.wait(_CLOSE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
            if process.wait() != 0:
                self._log.seek(0)
                raise RuntimeError(f"picket test-server failed: {self._log.read().strip()}")

    def _read(self) -> Any:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return json.loads(line)
        self.close()
        raise RuntimeError("picket test-server has ended")
