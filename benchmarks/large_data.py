"""Importing and checking 100,000 and a million turns, and refusing files past the limits.

python benchmarks/large_data.py DATA/dailydialog-el/train.el.jsonl.xz OUT
python benchmarks/large_data.py DATA/dailydialog-el/train.el.jsonl.xz OUT --build 3    a build on a million dialogues
"""

import argparse
import csv
import gzip
import json
import lzma
import random
from datetime import datetime, timedelta
from pathlib import Path

from running import lalia, report

from lalia import read
from lalia.data.limits import MAX_FILE_BYTES, MAX_LINE_BYTES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--turns", type=int, nargs="+", default=[100_000, 1_000_000])
parser.add_argument("--formats", nargs="+", default=["jsonl", "csv", "whatsapp"])
parser.add_argument("--build", metavar="MINUTES")
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)
TURNS = [turn.split() for dialogue in read(options.data) for turn in dialogue.turns]


def dialogues(turns):
    """Each turn is spliced from two real ones, so that nearly all are distinct."""
    rng = random.Random(0)
    for _ in range(turns // 8):
        pairs = (rng.sample(TURNS, 2) for _ in range(8))
        yield [" ".join(first[: len(first) // 2 + 1] + second[len(second) // 2 :]) for first, second in pairs]


def write(kind, turns, file):
    rows, start = csv.writer(file), datetime(2000, 1, 1)
    if kind == "csv":
        rows.writerow(["Dialogue", "Speaker", "Text"])
    for number, own in enumerate(dialogues(turns)):
        said = [(("Ελένη", "Νίκος")[i % 2], text) for i, text in enumerate(own)]
        if kind == "jsonl":
            messages = [{"role": "user", "name": name, "content": text} for name, text in said]
            print(json.dumps({"messages": messages}, ensure_ascii=False), file=file)
        elif kind == "csv":
            rows.writerows([number, *turn] for turn in said)
        else:
            times = (start + timedelta(hours=7 * number, minutes=i) for i in range(8))
            file.writelines(f"{t:%d/%m/%Y, %H:%M} - {n}: {text}\n" for t, (n, text) in zip(times, said, strict=True))


if options.build:
    said = [
        json.dumps({"role": "user", "content": text}, ensure_ascii=False) for own in dialogues(200_000) for text in own
    ]
    with (path := options.out / "million.jsonl").open("w", encoding="utf-8") as file:
        draw = random.Random(0).choices
        file.writelines(f'{{"messages": [{", ".join(draw(said, k=8))}]}}\n' for _ in range(10**6))
    report("build", lalia("build", path, "--minutes", options.build, "--out", options.out / "bot"))
    raise SystemExit

for kind in options.formats:
    for turns in options.turns:
        path = options.out / f"{turns}.{kind}"
        with path.open("w", encoding="utf-8", newline="") as file:
            write(kind, turns, file)
        imported = options.out / "imported.jsonl"
        report(f"{kind}, {turns:,} turns, import", lalia("data", "import", path, "--out", imported, "--overwrite"))
        report(f"{kind}, {turns:,} turns, check", lalia("data", "check", path))

block = b'{"messages": ["a", "b"]}\n' * 2**16
with gzip.open(options.out / "large.gz", "wb", 1) as gz, lzma.open(options.out / "large.xz", "wb", preset=0) as xz:
    for file in (gz, xz):
        file.writelines(block for _ in range(MAX_FILE_BYTES // len(block) + 1))
(options.out / "long.xz").write_bytes(lzma.compress(b"a" * (MAX_LINE_BYTES + 1), preset=0))
(options.out / "deep.json").write_text("[" * 10**7)
for name in ("large.gz", "large.xz", "long.xz", "deep.json"):
    report(f"refusing {name}", lalia("data", "import", options.out / name, status=2))
