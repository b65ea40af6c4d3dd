"""A server's start, latency and throughput, and how it stands a crowd.

python benchmarks/serving.py BOT DATA/dailydialog-el/test.el.jsonl.xz
python benchmarks/serving.py BOT DATA/dailydialog-el/test.el.jsonl.xz --soak 300

The clients run on the same cores. In a conversation, the user says a test dialogue's turns and the bot answers them.
"""

import argparse
import asyncio
import random
import statistics
import time
from collections import Counter
from pathlib import Path

from clients import LALIA, Running, ask, ask_all, chat, connect, server

from lalia import read

ONE_DRAFT = {"mode": "generate", "samples": 1}
MODES = {"auto": {}, "retrieve": {"mode": "retrieve"}, "generate, one sample": ONE_DRAFT}


async def conversations(running: Running, dialogues: list[list[str]], fields: dict) -> None:
    answers = []
    async with connect(running) as client:
        for turns in dialogues:
            said = []
            for turn in turns[::2]:
                answers.append(await ask(client, chat([*said, turn]), seed=0, **fields))
                said += [turn, answers[-1].text]
    for name in ("first", "whole"):
        tenths = statistics.quantiles([1000 * getattr(answer, name) for answer in answers], n=10)
        print(f"  {name}: median {tenths[4]:.0f} ms, nine in ten within {tenths[8]:.0f} ms, of {len(answers)}")


async def soak(running: Running, chats: list[list[dict]], seconds: int, connections: int = 200) -> None:
    counts, memory, end = Counter(), [], time.monotonic() + seconds
    async with connect(running) as client:
        requests = [(messages, {"seed": i} | (ONE_DRAFT if i % 4 else {})) for i, messages in enumerate(chats)]
        expected = [(await ask(client, messages, **fields)).text for messages, fields in requests]

        async def visit(chance: random.Random) -> None:
            while time.monotonic() < end:
                i, leaves = chance.randrange(len(requests)), chance.random() < 0.2
                answer = await ask(client, requests[i][0], leaves, **requests[i][1])
                right = expected[i].startswith(answer.text) if leaves else answer.text == expected[i]
                counts.update([f"status {answer.status}", *["left"] * leaves, *["wrong"] * (not right)])

        async def watch() -> None:
            while time.monotonic() < end:
                await asyncio.sleep(seconds / 10)
                memory.append(int(Path(f"/proc/{running.pid}/statm").read_text().split()[1]) // 256)

        await asyncio.gather(watch(), *(visit(random.Random(i)) for i in range(connections)))
    print(f"{dict(counts)}, {counts['wrong']} replies unlike a lone client's\nMB: {memory}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bot")
parser.add_argument("data")
parser.add_argument("--soak", type=int, metavar="SECONDS")
options = parser.parse_args()
dialogues = [dialogue.turns for dialogue in read(options.data)]
histories = [chat(turns[: len(turns) // 2 | 1]) for turns in dialogues]
if options.soak:
    with server(*LALIA, options.bot) as running:
        asyncio.run(soak(running, histories[:100], options.soak))
for name, fields in {} if options.soak else MODES.items():
    print(name)
    rates = []
    for clients in (1, 16):
        with server(*LALIA, options.bot) as running:
            start = time.perf_counter()
            ask_all(running, histories[:64], clients, seed=0, **fields)
            rates.append(64 / (time.perf_counter() - start))
            if clients == 1:
                print(f"  ready in {running.ready:.2f} s")
                asyncio.run(conversations(running, dialogues[100:115], fields))
    print(f"  replies a second: {rates[0]:.1f} for one client, {rates[1]:.1f} for 16, {rates[1] / rates[0]:.1f}x")
