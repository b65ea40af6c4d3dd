"""200 scripted raters at once, with the server killed midway. Their ratings are thrown away.

python benchmarks/survey_load.py

A rater takes one to three seconds over a page, and sends it again until it is confirmed.
"""

import asyncio
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import httpx2 as httpx

import lalia
from lalia.survey.store import Store

RATERS, PAGES, TRIES = 200, 8, 200
confirmed: dict[str, Counter] = {}
seconds: list[float] = []


async def fetch(client: httpx.AsyncClient, url: str, form: dict | None = None) -> str:
    for _ in range(TRIES):
        start = time.perf_counter()
        try:
            response = await (client.post(url, data=form) if form else client.get(url))
        except httpx.TransportError:
            await asyncio.sleep(random.uniform(0.5, 2))
        else:
            seconds.append(time.perf_counter() - start)
            return response.raise_for_status().text
    raise SystemExit("The server did not come back.")


async def rate(client: httpx.AsyncClient, url: str) -> None:
    await asyncio.sleep(random.uniform(0, 2))
    page = await fetch(client, url)
    while hidden := dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', page)):
        scores = {name: random.randint(1, 5) for name in re.findall(r'type="radio" name="([^"]+)"', page)}
        await asyncio.sleep(random.uniform(1, 3))
        page = await fetch(client, url, hidden | scores)
        if scores:
            confirmed[hidden["page"]] = Counter(scores.values())


async def main(survey: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = [sys.executable, "-m", "lalia", "survey", "serve", survey, "--port", str(free.getsockname()[1])]
    clients = [httpx.AsyncClient(follow_redirects=True, timeout=30) for _ in range(RATERS)]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        url = server.stderr.readline().split()[-1]
        raters = asyncio.gather(*(rate(client, url) for client in clients))
        while len(confirmed) < RATERS * PAGES // 2 and not raters.done():
            await asyncio.sleep(0.01)
        server.kill()
        server.wait()
        server = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        await raters
    finally:
        server.kill()


with tempfile.TemporaryDirectory() as scratch:
    dialogues, files = lalia.read(lalia.SAMPLE), [Path(scratch) / f"{name}.txt" for name in "abcd"]
    for file in files:
        file.write_text("\n".join(random.choice(own.turns) for own in dialogues), encoding="utf-8")
    folder = lalia.survey.create(dialogues, Path(scratch) / "survey", replies=files, items=200, pages=PAGES, checks=0)
    asyncio.run(main(folder))
    stored: dict[str, Counter] = {}
    with closing(Store(folder)) as store:
        for page, score in store.rows("SELECT page, score FROM ratings"):
            stored.setdefault(page, Counter())[score] += 1
        ((raters,),) = store.rows("SELECT count(*) FROM raters")
differing = sum(stored.get(page) != confirmed.get(page) for page in stored | confirmed)
print(f"{raters} raters, {len(confirmed):,} pages confirmed, {differing} lost, doubled or changed")
steps = [1000 * step for step in statistics.quantiles(seconds, n=20)]
print(f"Median {steps[9]:.0f} ms, 95% within {steps[18]:.0f} ms")
