"""Plays the steps of sdk/scenarios with the client for threads or the one for asyncio."""

import asyncio
import inspect
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import picket
from picket import _json, aio

THREADS = sys.argv[1] == "threads"
KINDS = {
    picket.FencedError: "fenced",
    picket.BusyError: "busy",
    picket.UnreachableError: "unreachable",
    picket.OutcomeUnknownError: "unknown",
    picket.RefusedError: "refused",
    picket.ProposalError: "proposal",
}
named = {}


class CallBroke(Exception):
    pass


async def call(function, *args, **options):
    if THREADS:
        return await asyncio.to_thread(function, *args, **options)
    assert inspect.iscoroutinefunction(function)
    return await function(*args, **options)


def pick(step, *names):
    return {name: step[name] for name in names if name in step}


def seconds(step, *names):
    return {name: step[f"{name}_ms"] / 1000 for name in names if f"{name}_ms" in step}


def value(step):
    return _json.loads(step["body"].encode())


def text(result):
    return _json.dumps(result).decode()


def terms(step):
    chosen = pick(step, "job", "attempt", "retry", "also", "supervise", "executor", "max_rows")
    return chosen | seconds(step, "ttl", "wait", "lifetime")


def keep(name, lease):
    named[name] = lease
    shown = ("epoch", "scopes", "supervises", "parent", "retry_of", "carried")
    return {field: getattr(lease, field) for field in shown}


def outside_call(effect, step):
    if step["outcome"] in ("failed", "failed_quietly"):
        effect.fail()
    if step["outcome"] in ("failed", "broken"):
        raise CallBroke
    effect.result = value(step)


def blocking_effect(lease, step):
    with lease.effect(step["key"], **pick(step, "scope", "fingerprint")) as effect:
        if step["outcome"] == "outlives_lease":
            lease.ended.wait()
        if effect.needed:
            outside_call(effect, step)
    return effect


async def async_effect(lease, step):
    async with lease.effect(step["key"], **pick(step, "scope", "fingerprint")) as effect:
        if step["outcome"] == "outlives_lease":
            await lease.ended.wait()
        if effect.needed:
            outside_call(effect, step)
    return effect


def batch_write(step):
    arguments = [step["path"]] if step["do"] == "delete" else [step["path"], value(step)]
    options = pick(step, "key", "if_revision", "if_absent")
    return getattr(picket.Write, step["do"])(*arguments, **options)


def outcome(result):
    if isinstance(result, picket.Written):
        return result.status
    return result.code + "?" * result.outcome_unknown


def stops(error):
    """Whether an error still stops the work once a framework has wrapped it."""
    tool = RuntimeError("a tool")
    tool.__cause__ = error
    return picket.stop_reason(ExceptionGroup("a run", [KeyError(), tool])) is not None


async def under_lease(lease, step):
    options = pick(step, "key", "if_revision", "if_absent")
    match step["do"]:
        case "put" | "patch" | "merge" as method:
            return vars(await call(getattr(lease, method), step["path"], value(step), **options))
        case "delete":
            return vars(await call(lease.delete, step["path"], **options))
        case "apply":
            return vars(await call(lease.apply))
        case "effect":
            effect = await call(blocking_effect if THREADS else async_effect, lease, step)
            return {"called": effect.needed, "body": text(effect.result)}
        case "delegate":
            return keep(step["child"], await call(lease.delegate, step["scope"], **terms(step)))
        case "hand_out":
            named[step["child"]] = await call(lease.hand_out, step["scope"], **terms(step))
            return None
        case "recall":
            return await call(lease.recall, named[step["child"]].epoch)
        case "release":
            return await call(lease.release)
        case "leave":
            return await call(lease.__exit__ if THREADS else lease.__aexit__, None, None, None)
        case "batch":
            results = await call(lease.batch, map(batch_write, step["writes"]))
            return {"outcomes": [outcome(result) for result in results]}
        case "standing":
            return {"found": lease.error is None}
        case "await_end":
            await call(lease.ended.wait)
            return {"code": lease.error.code}
    raise ValueError(f"no step is called {step['do']}")


async def as_operator(step):
    operator = (picket if THREADS else aio).Operator(step["url"], token=step["token"], timeout=30)
    try:
        if step["do"] == "operator_holds":
            hold = await call(operator.hold, step["scope"], reason="story", wait=60)
            return {"containment": hold["containment"], "earlier": len(hold.get("earlier", ()))}
        epoch = (await call(operator.scope, step["scope"]))["epoch"]
        return await call(operator.resume, step["scope"], reason="story", expect_epoch=epoch)
    finally:
        await call(operator.close)


async def play(step):
    client = named.get(step["by"])
    match step["do"]:
        case "connect":
            options = pick(step, "token") | seconds(step, "timeout", "retry_for")
            named[step["by"]] = (picket if THREADS else aio).Client(step["url"], **options)
        case "close":
            await call(client.close)
        case "operator_holds" | "operator_resumes":
            return await as_operator(step)
        case "segment":
            return {"body": picket.segment(step["body"])}
        case "acquire":
            options = terms(step)
            if "after" in step:
                options["after_epoch"] = named[step["after"]].epoch
            scope = named[step["action"]] if "action" in step else step["scope"]
            return keep(step["as"], await call(client.acquire, scope, **options))
        case "take":
            return keep(step["as"], await call(client.adopt, named[step["child"]].env()))
        case "watch":
            other = named[step["child"]]
            env = {"PICKET_SCOPE": other.scope, "PICKET_GRANT": other.grant.reveal()}
            return keep(step["as"], await call(client.adopt, env))
        case "claim":
            named[step["action"]] = await call(client.claim, step["action"])
        case "propose":
            request = picket.change.put(step["path"], value(step))
            options = seconds(step, "wait") | {"reason": "story"}
            return await call(client.propose, step["action"], request, **options)
        case "get":
            if (document := await call(client.get, step["path"])) is None:
                return {"found": False}
            return {"found": True, "body": text(document.value), "revision": document.revision}
        case "receipt":
            receipt = await call(client.receipt, step["path"], step["key"])
            return {"found": receipt is not None, "revision": receipt and receipt.revision}
        case "put_with_token":
            documents = client.with_fencing_token(int(step["token"]))
            return vars(await call(documents.put, step["path"], value(step)))
        case _:
            return await under_lease(named[step["as"]], step)
    return None


async def answer(step):
    try:
        result = await play(step) or {}
    except picket.PicketError as error:
        result = {"error": KINDS[type(error)], "unknown": error.outcome_unknown, **vars(error)}
        result["stop"] = stops(error)
        result["state"] = result.get("action", {}).get("state")
    except Exception as error:
        result = {"error": "call" if isinstance(error, CallBroke) else repr(error)}
    print(json.dumps({**result, "id": step["id"]}), flush=True)


async def main():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(256))
    async with asyncio.TaskGroup() as steps:
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            steps.create_task(answer(json.loads(line)))


asyncio.run(main())
