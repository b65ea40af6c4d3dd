"""Starting a server, and asking it as a chat client would."""

import asyncio
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx2 as httpx

LALIA = [sys.executable, "-m", "lalia", "serve"]


@dataclass(frozen=True)
class Running:
    url: str
    pid: int
    ready: float


@dataclass(frozen=True)
class Answer:
    status: int
    text: str
    first: float
    whole: float


@contextmanager
def server(*command: object) -> Iterator[Running]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, start = f"http://127.0.0.1:{port}", time.perf_counter()
    arguments = [*map(str, command), "--port", str(port)]
    with httpx.Client() as client, subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if client.get(url + "/health").is_success:
                        break
                time.sleep(0.02)
            yield Running(url, process.pid, time.perf_counter() - start)
        finally:
            process.terminate()


def connect(running: Running) -> httpx.AsyncClient:
    return httpx.AsyncClient(base_url=running.url, timeout=600, limits=httpx.Limits(max_connections=None))


async def ask(client: httpx.AsyncClient, messages: list[dict], leaves: bool = False, **fields: object) -> Answer:
    """A client that `leaves` closes its connection at the first text."""
    start, first, text = time.perf_counter(), None, ""
    async with client.stream("POST", "/v1/chat/completions", json={"messages": messages, "stream": True} | fields) as r:
        async for line in r.aiter_lines():
            chunk = json.loads(line[6:]) if line.startswith("data: {") else {"choices": []}
            if "error" in chunk:
                return Answer(500, text, 0, 0)
            text += "".join(choice["delta"].get("content") or "" for choice in chunk["choices"])
            if text and not first:
                first = time.perf_counter() - start
                if leaves:
                    break
    whole = time.perf_counter() - start
    return Answer(r.status_code, text, first or whole, whole)


def ask_each(running: Running, chats: list[list[dict]], **fields: object) -> list[Answer]:
    async def work() -> list[Answer]:
        async with connect(running) as client:
            return [await ask(client, messages, **fields) for messages in chats]

    return asyncio.run(work())


def chat(turns: list[str]) -> list[dict]:
    """The last turn is the user's."""
    return [{"role": "user" if (len(turns) - i) % 2 else "assistant", "content": text} for i, text in enumerate(turns)]
