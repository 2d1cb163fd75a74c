"""What `once`, job steps, the inbox and the middleware cost one caller."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from io import BytesIO
from typing import Any

import msgspec
import psycopg
import uvloop

from benchmarks.harness import Bench, Workload, check_delivered
from benchmarks.payloads import payload
from idempotency import Inbox, Job, asgi, once, wsgi
from outbox import AsyncOutbox, Outbox

STEPS, RESUMED_STEPS = 10, 1000
_WARM_UP = 20
_OURS, _DBOS, _BY_HAND = "Onceward", "DBOS", "INSERT ON CONFLICT by hand"

# Given a database and the provider, it gives a function that performs operation number n.
Provider = Callable[[dict[str, Any]], int]
Opener = Callable[[str, Provider], AbstractContextManager[Callable[[int], object]]]


@contextmanager
def _box(url: str) -> Iterator[Outbox]:
    box = Outbox(url)
    box.migrate()
    yield box
    box.close()


def _key(event: dict[str, Any]) -> tuple[str, int]:
    return "event", event["i"]


@contextmanager
def _once(url: str, provider: Provider) -> Iterator[Callable[[int], object]]:
    with _box(url) as box:
        call = once(box, "bench", key=_key)(provider)
        yield lambda number: call(payload(number))


@contextmanager
def _awaiting(
    url: str, operation: Callable[[AsyncOutbox], Callable[[int], Awaitable[object]]]
) -> Iterator[Callable[[int], object]]:
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        box, run = AsyncOutbox(url), runner.get_loop().run_until_complete
        run(box.migrate())
        perform = operation(box)
        yield lambda number: run(perform(number))
        run(box.close())


def _async_once(url: str, provider: Provider) -> AbstractContextManager[Callable[[int], object]]:
    async def provide(event: dict[str, Any]) -> int:
        return provider(event)

    def operation(box: AsyncOutbox) -> Callable[[int], Awaitable[object]]:
        call = once(box, "bench", key=_key)(provide)
        return lambda number: call(payload(number))

    return _awaiting(url, operation)


@contextmanager
def _job(
    steps: int, url: str, provider: Provider, **options: Any
) -> Iterator[Callable[[int], object]]:
    def run(number: int) -> None:
        with Job(box, "bench", key=("event", number)) as job:
            for _ in range(steps):
                job.step("call", provider, payload(number), **options)

    with _box(url) as box:
        yield run


@contextmanager
def _two_commits(steps: int, url: str, provider: Provider) -> Iterator[Callable[[int], object]]:
    """The least that any step can cost if its claim and its result must each reach the disk."""

    def run(number: int) -> None:
        for step in range(steps):
            key, event = f"event:{number}:{step}", payload(number)
            cursor.execute("INSERT INTO claims VALUES (%s, %s)", (key, msgspec.json.encode(event)))
            cursor.execute("INSERT INTO results VALUES (%s, %s)", (key, provider(event)))

    with psycopg.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE claims (key text PRIMARY KEY, arguments bytea)")
        cursor.execute("CREATE TABLE results (key text PRIMARY KEY, result bigint)")
        yield run


@contextmanager
def _dbos(steps: int, url: str, provider: Provider) -> Iterator[Callable[[int], object]]:
    from dbos import DBOS, SetWorkflowID

    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    step = DBOS.step(name="call")(provider)

    @DBOS.workflow(name="effect")
    def workflow(event: dict[str, Any]) -> int:
        return [step(event) for _ in range(steps)][-1]

    def run(number: int) -> int:
        with SetWorkflowID(f"event:{number}"):
            return workflow(payload(number))

    DBOS.launch()
    try:
        yield run
    finally:
        DBOS.destroy(destroy_registry=True)


@contextmanager
def _inbox(batch: int, by_hand: bool, url: str, provider: Provider) -> Iterator[Any]:
    add = "INSERT INTO seen SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING RETURNING id"
    if batch == 1:
        add = "INSERT INTO seen VALUES (%s) ON CONFLICT DO NOTHING RETURNING id"

    def consume(number: int) -> None:
        ids = [f"message:{number}:{n}" for n in range(batch)]
        with connection.transaction():
            if by_hand:
                new = len(connection.execute(add, (ids if batch > 1 else ids[0],)).fetchall())
            elif batch == 1:
                new = inbox.accept(connection, ids[0])
            else:
                new = sum(inbox.accept_many(connection, ids))
        for _ in range(new):
            provider({"i": number})

    with _box(url) as box, psycopg.connect(url, autocommit=True) as connection:
        inbox = Inbox(box, "bench")
        connection.execute("CREATE TABLE seen (id text PRIMARY KEY)")
        yield consume


def _asgi(url: str, provider: Provider) -> AbstractContextManager[Callable[[int], object]]:
    async def application(scope: Any, receive: Any, send: Any) -> None:
        body = (await receive())["body"]
        provider(msgspec.json.decode(body))
        await send({"type": "http.response.start", "status": 201, "headers": []})
        await send({"type": "http.response.body", "body": body})

    async def request(guarded: Any, number: int) -> None:
        async def receive() -> dict[str, Any]:
            return {"type": "http.request", "body": msgspec.json.encode(payload(number))}

        async def send(message: Any) -> None:
            if message.get("status", 201) != 201:
                raise RuntimeError(f"the middleware answered {message['status']}")

        headers = [(b"idempotency-key", b"%d" % number)]
        await guarded(
            {"type": "http", "method": "POST", "path": "/", "headers": headers}, receive, send
        )

    guard = partial(asgi.IdempotencyMiddleware, application, caller=lambda scope: "bench")
    return _awaiting(url, lambda box: partial(request, guard(box)))


@contextmanager
def _wsgi(url: str, provider: Provider) -> Iterator[Callable[[int], object]]:
    def application(environ: Any, start_response: Any) -> list[bytes]:
        body = environ["wsgi.input"].read()
        provider(msgspec.json.decode(body))
        start_response("201 Created", [])
        return [body]

    def check_status(status: str, *_: object) -> None:
        if not status.startswith("201"):
            raise RuntimeError(f"the middleware answered {status}")

    def request(number: int) -> None:
        body = msgspec.json.encode(payload(number))
        environ = {
            "REQUEST_METHOD": "POST",
            "PATH_INFO": "/",
            "HTTP_IDEMPOTENCY_KEY": str(number),
            "CONTENT_LENGTH": str(len(body)),
            "wsgi.input": BytesIO(body),
        }
        reply = guarded(environ, check_status)
        b"".join(reply)
        if hasattr(reply, "close"):
            reply.close()

    with _box(url) as box:
        guarded = wsgi.IdempotencyMiddleware(application, box, caller=lambda environ: "bench")
        yield request


def _rate(opener: Opener, bench: Bench, url: str, *, each: int = 1, replay: bool = False) -> float:
    """Calls a second, where an operation is `each` calls. The provider counts what it got."""
    count, made = max(bench.size(1000) // min(each, STEPS), 1), []

    def provider(event: dict[str, Any]) -> int:
        made.append(event["i"])
        return len(made)

    with opener(url, provider) as perform:
        for _ in range(1 + replay):
            for number in range(count, count + _WARM_UP):
                perform(number)
            began = time.perf_counter()
            for number in range(count):
                perform(number)
            seconds = time.perf_counter() - began
    if len(made) != (count + _WARM_UP) * each:
        raise RuntimeError(f"{len(made)} calls were made for {(count + _WARM_UP) * each}")
    return count * each / seconds


def _resume(bench: Bench, url: str) -> float:
    """Finished steps that a resumed job gets past in a second."""
    count, made = bench.size(RESUMED_STEPS), []
    with _job(count, url, lambda event: made.append(event) or 1) as run:
        run(0)
        began = time.perf_counter()
        run(0)
        seconds = time.perf_counter() - began
    check_delivered(_OURS, len(made), count)
    return count / seconds


def _resume_dbos(bench: Bench, url: str) -> float:
    """The same for a fork at the workflow's end, timed inside it, which leaves out the copying."""
    from dbos import DBOS, SetWorkflowID

    count, made = bench.size(RESUMED_STEPS), []
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    step = DBOS.step(name="call")(lambda event: made.append(event) or 1)

    @DBOS.workflow(name="effect")
    def workflow() -> float:
        began = time.perf_counter()
        for _ in range(count):
            step(payload(0))
        return time.perf_counter() - began

    DBOS.launch()
    try:
        with SetWorkflowID("first"):
            workflow()
        seconds = DBOS.fork_workflow("first", count + 1).get_result()
    finally:
        DBOS.destroy(destroy_registry=True)
    check_delivered(_DBOS, len(made), count)
    return count / seconds


def _workload(name: str, what: str, unit: str, openers: dict[str, Opener], **how: Any) -> Workload:
    contenders = {label: partial(_rate, opener, **how) for label, opener in openers.items()}
    return Workload(name, what, unit, list(openers)[-1], contenders)


_ONE_CALL = {_OURS: _once, "Onceward, async": _async_once, _DBOS: partial(_dbos, 1)}
_REQUESTS = {"ASGI middleware": _asgi, "WSGI middleware": _wsgi, "once": _once}

WORKLOADS = [
    _workload("once", "first calls, beside a one-step workflow", "calls/s", _ONE_CALL),
    _workload("replay", "calls that were made before", "calls/s", _ONE_CALL, replay=True),
    _workload(
        "steps",
        f"jobs of {STEPS} steps",
        "steps/s",
        {
            _OURS: partial(_job, STEPS),
            "Onceward, repeatable": partial(_job, STEPS, repeatable=True),
            "two bare commits": partial(_two_commits, STEPS),
            _DBOS: partial(_dbos, STEPS),
        },
        each=STEPS,
    ),
    Workload(
        "resume",
        f"a job that goes on after {RESUMED_STEPS:,} finished steps",
        "steps/s",
        _DBOS,
        {_OURS: _resume, _DBOS: _resume_dbos},
    ),
    *(
        _workload(
            name,
            f"accept {batch} a transaction",
            "messages/s",
            {_OURS: partial(_inbox, batch, False), _BY_HAND: partial(_inbox, batch, True)},
            each=batch,
        )
        for name, batch in (("inbox", 1), ("inbox-batch", 100))
    ),
    _workload("middleware", "first requests, with no server", "requests/s", _REQUESTS),
    _workload("middleware-replay", "repeated requests", "requests/s", _REQUESTS, replay=True),
]
