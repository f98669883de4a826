"""Sends one task, pauses the worker that takes it, and lets Redis deliver it to another."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tasks import app, client, summarize


@contextmanager
def worker(**env: str) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", "celery", "--app=tasks", "--quiet", "worker", "--pool=solo"]
    command += ["--loglevel=critical", "--without-mingle", "--without-gossip"]
    with subprocess.Popen(
        command, cwd=Path(__file__).parent, env=os.environ | env, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def follow(process: subprocess.Popen[str], until: str) -> None:
    for line in process.stdout or ():
        print(line, end="")
        if until in line:
            return
    sys.exit("a worker ended early")


summarize.apply_async(["q3"], task_id="summary-q3")
with worker(WORKER="A", PAUSE="1") as first:
    follow(first, " starts ")
    os.waitpid(first.pid, os.WUNTRACED)
    print("A is paused")
    # A worker that starts after the visibility timeout puts the task back in the queue.
    time.sleep(app.conf.broker_transport_options["visibility_timeout"])
    with worker(WORKER="B") as second:
        follow(second, " ends ")
    print("A wakes")
    first.send_signal(signal.SIGCONT)
    follow(first, " ends ")

if document := client.get("reports/q3"):
    print(f"Revision {document.revision} says: {document.value['summary']}")
