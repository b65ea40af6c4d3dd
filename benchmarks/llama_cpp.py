"""Greek characters a second from lalia serve, beside llama.cpp on the bot's base model in Q8_0.

python benchmarks/llama_cpp.py BOT DATA/dailydialog-el/test.el.jsonl.xz LLAMA_SERVER STOCK.gguf

BOT is built with --base HuggingFaceTB/SmolLM2-135M-Instruct, and STOCK.gguf is that model from llama.cpp's own
converter. Build llama.cpp for this CPU. Both answer the same histories over HTTP, one client at a time. The stock model
may answer in English, so it is made to write as many tokens as its vocabulary needs
for Lalia's reply, and is credited with that reply's characters.
"""

import argparse

import httpx2 as httpx
from clients import LALIA, ask_each, chat, server

from lalia import read
from lalia.processors import cores

parser = argparse.ArgumentParser(description=__doc__)
for name in ("bot", "data", "llama_server", "stock"):
    parser.add_argument(name)
parser.add_argument("--replies", type=int, default=20)
options = parser.parse_args()
warm, *chats = [chat(own.turns[: len(own.turns) // 2 | 1]) for own in read(options.data)[: options.replies + 1]]

with server(*LALIA, options.bot) as running:
    ours = ask_each(running, chats, mode="generate", samples=1, seed=0)
with server(options.llama_server, "-m", options.stock, "-t", cores(), "-np", 1, "-c", 4096) as running:
    theirs = []
    for messages, text in zip([warm, *chats], ["Γεια", *(answer.text for answer in ours)], strict=True):
        tokens = len(httpx.post(running.url + "/tokenize", json={"content": text}).json()["tokens"])
        theirs += ask_each(running, [messages], max_tokens=tokens + 1, ignore_eos=True, temperature=0)

characters = sum(len(answer.text) for answer in ours)
for name, answers in (("Lalia", ours), ("llama.cpp", theirs[1:])):
    assert {answer.status for answer in answers} == {200}
    whole, writing = sum(a.whole for a in answers), sum(a.whole - a.first for a in answers)
    print(f"{name}: {characters / whole:.0f} characters a second, {characters / writing:.0f} after the first text")
