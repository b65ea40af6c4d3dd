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

from clients import LALIA, Running, ask, chat, connect, server

from lalia import read

ONE_DRAFT = {"mode": "generate", "samples": 1}
MODES = {"auto": {}, "retrieve": {"mode": "retrieve"}, "generate, one sample": ONE_DRAFT}


async def conversations(running: Running, dialogues: list[list[str]], clients: int, fields: dict) -> float:
    """Replies a second."""
    answers, waiting, start = [], iter(dialogues), time.perf_counter()

    async def talk() -> None:
        for turns in waiting:
            said = []
            for turn in turns[::2]:
                answers.append(await ask(client, chat([*said, turn]), seed=0, **fields))
                said += [turn, answers[-1].text]

    async with connect(running) as client:
        await asyncio.gather(*(talk() for _ in range(clients)))
    rate = len(answers) / (time.perf_counter() - start)
    first, whole = (1000 * statistics.median(getattr(own, name) for own in answers) for name in ("first", "whole"))
    print(f"  {clients} at once: {rate:.1f} a second, of {len(answers)}; medians {first:.0f} and {whole:.0f} ms")
    return rate


async def soak(running: Running, chats: list[list[dict]], seconds: int, connections: int = 200) -> None:
    counts, memory, end = Counter(), [], time.monotonic() + seconds
    async with connect(running) as client:
        requests = [(messages, {"seed": i} | (ONE_DRAFT if i % 4 else {})) for i, messages in enumerate(chats)]
        expected = [(await ask(client, messages, **fields)).text for messages, fields in requests]

        async def visit(chance: random.Random) -> None:
            for _ in range(10 * seconds):
                if time.monotonic() > end:
                    break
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
    with server(*LALIA, options.bot) as running:
        print(f"{name}: ready in {running.ready:.2f} s")
        parts = ((dialogues[:20], 1), (dialogues[20:84], 16))
        one, many = (asyncio.run(conversations(running, part, clients, fields)) for part, clients in parts)
    print(f"  {many / one:.1f}x")
