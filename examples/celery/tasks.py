"""A task that is safe to deliver twice."""

import os
import signal
from typing import Any

from celery import Celery, Task
from celery.signals import task_postrun

import picket

WORKER = os.environ.get("WORKER", "worker")

app = Celery("tasks", broker=os.environ["REDIS_URL"])
app.conf.update(
    # Redis delivers a task again once it has gone this many seconds without an acknowledgement.
    broker_transport_options={"visibility_timeout": 1},
    task_acks_late=True,
    worker_redirect_stdouts=False,
)
client = picket.Client()


@app.task(  # type: ignore[untyped-decorator]
    bind=True, autoretry_for=(Exception,), dont_autoretry_for=(picket.FinalError,)
)
def summarize(self: Task, report: str) -> str:
    scope, job = f"reports/{picket.segment(report)}", self.request.id
    # A second delivery has the same id, so it supersedes the first without waiting for its lease.
    with client.own(scope, ttl=600, job=job, attempt=self.request.retries) as lease:
        if lease.receipt(scope, job):  # a delivery finished, but was never acknowledged
            return "already_applied"
        return lease.put(scope, {"summary": write_summary(job)}, key=job).status


def write_summary(job: str) -> str:
    """The slow part."""
    print(f"{WORKER} starts task {job}", flush=True)
    if os.environ.get("PAUSE"):
        os.kill(os.getpid(), signal.SIGSTOP)
    return f"written by {WORKER}"


@task_postrun.connect  # type: ignore[untyped-decorator]
def show(state: str, retval: object, **_details: Any) -> None:
    outcome = retval.code if isinstance(retval, picket.PicketError) else retval
    print(f"{WORKER} ends in {state}: {outcome}", flush=True)
