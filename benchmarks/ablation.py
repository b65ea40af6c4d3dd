"""What the published systems' benchmarks share: training each variant once, keeping what it gave, and the tables.

Each of them takes DATA and OUT. `--only a,b` trains those variants, so that several processes can share the work, and
`--only none` prints what OUT holds. `--set training.epochs=1` changes the recipe.
"""

import argparse
import pickle
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from lalia import Dialogue, hardware
from lalia.console import in_batches
from lalia.data.writing import write
from lalia.dialogue import Exchange
from lalia.evaluation import observe
from lalia.evaluation.intervals import Resampled, resampled
from lalia.evaluation.observations import Answer, Observations
from lalia.evaluation.tables import Table, shown
from lalia.files import atomic
from lalia.models.writer import Writer
from lalia.objectives.writing import written
from lalia.systems.catalogue import open_system
from lalia.systems.config import digest, read_toml
from lalia.systems.published import Published
from lalia.training import Stage

Views = dict[str, Observations]


class Ablation:
    def __init__(self, description: str, recipe: str) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path)
        parser.add_argument("out", type=Path)
        parser.add_argument("--only", type=lambda names: names.split(","))
        parser.add_argument("--seeds", type=int, nargs="+", default=[0])
        parser.add_argument("--sample", type=int, help="how many test cases")
        parser.add_argument("--set", action="append", default=[])
        self.options = options = parser.parse_args()
        self.data, self.out, self.sample = options.data.resolve(), options.out.resolve(), options.sample
        self._recipe = str(Path(__file__).parent / "recipes" / f"{recipe}.toml")
        self.out.mkdir(parents=True, exist_ok=True)

    def made(self, name: str, make: Callable[[], Sequence[Dialogue]]) -> str:
        """A file of dialogues in OUT."""
        with FileLock(self.out / f"{name}.lock"):
            if not (path := self.out / f"{name}.jsonl").exists():
                write(path, make())
        return str(path)

    def once(self, name: str, model: torch.nn.Module, train: Callable[[], None]) -> None:
        """Stages that several variants start from."""
        with FileLock(self.out / f"{name}.lock"):
            if not (path := self.out / f"{name}.pt").exists():
                train()
                torch.save(model.state_dict(), path)
        model.load_state_dict(torch.load(path))

    def sharing(self, system: Published[Any]) -> Published[Any]:
        """For variants whose early stages are alike wherever their names are. All but the last are trained once."""
        run, seed = system.run, system.file.seed

        def shared(model: torch.nn.Module, stages: Sequence[Stage]) -> None:
            for count, stage in enumerate(stages[:-1], 1):
                name = digest(seed, [own.name for own in stages[:count]])
                self.once(name, model, lambda stage=stage: run(model, [stage]))
            run(model, stages[-1:])

        system.run = shared
        return system

    def system(self, changes: Mapping[str, Any]) -> Published[Any]:
        return open_system(self.values(changes), self._recipe, self.data)

    def values(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        own = [f"{name}={value!r}".replace("True", "true").replace("False", "false") for name, value in changes.items()]
        return read_toml(self._recipe, [*self.options.set, *own])

    def run(self, variants: Mapping[str, Mapping[str, Any]], test: Callable[[str, dict[str, Any]], Views]) -> None:
        for seed in self.options.seeds:
            for name in (name for name in self.options.only or variants if name != "none"):
                if not (path := self.out / f"{name}.{seed}.pickle").exists():
                    start, views = time.monotonic(), test(name, {**variants[name], "seed": seed})
                    with atomic(path) as temporary:
                        temporary.write_bytes(pickle.dumps(views))
                    print(f"{name}, seed {seed}: {time.monotonic() - start:.0f} s", flush=True)

    def show(
        self,
        variants: Iterable[str],
        metrics: Sequence[str],
        more: Callable[[Observations], Observations] = lambda seen: seen,
    ) -> None:
        """Means over the seeds. A star marks a difference from the first row with p < 0.05, in a paired test."""
        if self.options.only not in (None, ["none"]):
            return
        found: dict[str, list[dict[str, Resampled]]] = {}
        for name in variants:
            for path in sorted(self.out.glob(f"{name}.*.pickle")):
                for view, seen in pickle.loads(path.read_bytes()).items():
                    found.setdefault(f"{name} {view}".strip(), []).append(resampled(more(seen), metrics))
        means = {
            row: {m: Resampled.over_seeds([own[m] for own in runs]) for m in runs[0]} for row, runs in found.items()
        }
        first, rows = next(iter(means.values())), []
        for row, own in means.items():
            stars = {m: "*" * (m in first and own is not first and own[m].minus(first[m]).p < 0.05) for m in own}
            rows.append(
                [row, str(len(found[row])), *(shown(own[m].estimate) + stars[m] if m in own else "" for m in metrics)]
            )
        print(Table(self.out.name, ["Variant", "Seeds", *metrics], rows).markdown())


def replies(model: Writer, histories: Sequence[Dialogue], limit: int, top: int = 1) -> list[str]:
    """Drawn from the `top` tokens."""

    def part(own: Sequence[Dialogue]) -> list[str]:
        with hardware.autocast():
            found = written(model, [*map(model.prompt, own)], limit, top)
        return [model.tokenizer.decode(ids).strip() for ids in found]

    return in_batches("Replying", histories, part, 500)


def answers(model: Writer, cases: Sequence[Exchange], limit: int) -> list[Answer]:
    texts = replies(model, [case.history for case in cases], limit)
    return observe.answers(None, cases, texts)
