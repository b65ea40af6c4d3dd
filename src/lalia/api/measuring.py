"""The functions that measure bots and replies."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lalia.api.bots import Folder, load, with_history
from lalia.bot.manifest import Manifest
from lalia.bot.settings import MODES
from lalia.data import Data, read
from lalia.data.cases import CANDIDATES, cases
from lalia.data.unpacking import one_file
from lalia.errors import LaliaError, require_choice
from lalia.evaluation import observations, retyping
from lalia.evaluation.judge import Judge
from lalia.evaluation.metrics import FROM_TEXT, OF_SOME_BOTS, chosen
from lalia.evaluation.results import AS_GIVEN, FOLDED, Comparison, Evaluation
from lalia.text.language import Language, detect, language_code
from lalia.text.normalise import clean

if TYPE_CHECKING:
    from lalia.bot.bot import Bot
    from lalia.evaluation.trial import Trial

Names = str | Sequence[str] | None
Lines = Folder | Sequence[str]
"""A file, or its lines."""

MAX_CANDIDATES = 1_000


def eval(
    bot: Bot | Folder,
    data: Data,
    *,
    metrics: Names = None,
    mode: str = "auto",
    style: str | None = None,
    sample: int | None = 300,
    seed: int = 0,
    candidates: int = CANDIDATES,
    inputs: Names = None,
    fold: bool = False,
    bertscore_model: Folder | None = None,
    bertscore_layer: int | None = None,
    vectors: Folder | None = None,
) -> Evaluation:
    """Measure a bot. Metrics that need written replies or drawn candidates use `sample` cases; 0 or None, all."""
    judge = _judge(chosen(metrics), bertscore_model, bertscore_layer, vectors)
    trial = _trial([bot], data, judge, mode, sample, seed, candidates, inputs)
    from lalia.evaluation.evaluate import evaluate

    opened, names = load(bot), list(judge.metrics)
    if name := opened.style_named(style):
        trial = replace(
            trial, cases=[replace(own, dialogue=own.dialogue.with_extra(style=name)) for own in trial.cases]
        )
    if not metrics or metrics == "all":
        asked = opened.manifest.selects and any(case.dialogue.question for case in trial.cases)
        names += OF_SOME_BOTS["styles"] * bool(name) + OF_SOME_BOTS["unsaid"] * asked
    return evaluate(opened, replace(trial, judge=replace(judge, metrics=names)), mode, fold, name)


def compare(
    bots: Sequence[Bot | Folder],
    data: Data,
    *,
    metrics: Names = None,
    mode: str = "auto",
    sample: int | None = 300,
    seed: int = 0,
    candidates: int = CANDIDATES,
    inputs: Names = None,
    fold: bool = False,
    bertscore_model: Folder | None = None,
    bertscore_layer: int | None = None,
    vectors: Folder | None = None,
) -> Comparison:
    """Measure bots on the same cases, and test each against the first."""
    if isinstance(bots, str | os.PathLike) or len(bots) < 2:
        raise LaliaError("There is nothing to compare with. Give two bots or more; for one, use lalia eval.")
    judge = _judge(chosen(metrics), bertscore_model, bertscore_layer, vectors)
    trial = _trial(bots, data, judge, mode, sample, seed, candidates, inputs)
    from lalia.evaluation import evaluate

    names = [os.fspath(bot if isinstance(bot, str | os.PathLike) else bot.folder) for bot in bots]
    names = [f"{name} ({i + 1})" if name in names[:i] else name for i, name in enumerate(names)]
    return evaluate.compare({n: partial(load, bot) for n, bot in zip(names, bots, strict=True)}, trial, mode, fold)


def score(
    hypotheses: Lines,
    *references: Lines,
    lang: str | None = None,
    metrics: Names = None,
    fold: bool = False,
    bertscore_model: Folder | None = None,
    bertscore_layer: int | None = None,
    vectors: Folder | None = None,
) -> Evaluation:
    """The text metrics of each line against the same line of each reference."""
    judge = _judge(chosen(metrics, FROM_TEXT), bertscore_model, bertscore_layer, vectors)
    code = None if lang is None else language_code(lang)
    if not references:
        raise LaliaError("There is nothing to score against. Give at least one file of references.")
    texts, *others = _aligned([hypotheses, *references])
    language = Language.of(others[0], code or detect(others[0]))
    checked = {"right_language", "transliterated"}.intersection(judge.metrics)
    answers = observations.answers(
        language if checked else None, range(len(texts)), texts, list(zip(*others, strict=True))
    )
    views = {AS_GIVEN: judge.observe(answers)} | ({FOLDED: judge.folded(answers)} if fold else {})
    return Evaluation.of(views, judge.metrics)


def _judge(metrics: list[str], model: Folder | None, layer: int | None, vectors: Folder | None) -> Judge:
    model, vectors = (None if path is None else os.fspath(path) for path in (model, vectors))
    return Judge(metrics, model, layer, vectors)


def _trial(
    bots: Sequence[Bot | Folder],
    data: Data,
    judge: Judge,
    mode: str,
    sample: int | None,
    seed: int,
    candidates: int,
    inputs: Names,
) -> Trial:
    require_choice("mode", mode, MODES)
    kinds = retyping.chosen(inputs)
    if (sample or 0) < 0:
        raise LaliaError(f"--sample is {sample}. Give a number of cases, or 0 for all.")
    if not 2 <= candidates <= MAX_CANDIDATES:
        raise LaliaError(f"--candidates is {candidates}. Give a number from 2 to {MAX_CANDIDATES:,}.")
    dialogues = read(data)
    with_history([dialogue for dialogue in dialogues if dialogue.answer is not None])
    if not (found := cases(dialogues)):
        place = dialogues[0].place if dialogues else "The data"
        raise LaliaError(
            f"{place}: no reply to measure against, here or later. Give dialogues of two or more messages."
        )
    for bot in bots:
        if isinstance(bot, str | os.PathLike):
            Manifest.load(Path(bot))
    judge.check()
    from lalia.evaluation.trial import Trial

    return Trial(found, judge, sample or None, seed, candidates, kinds)


def _aligned(given: Sequence[Lines]) -> list[list[str]]:
    """An empty line is an empty reply. Those at the end that all the files can do without are dropped."""
    names, files = zip(*(_lines(own, i) for i, own in enumerate(given)), strict=True)
    count = max(max((i for i, line in enumerate(lines, 1) if line), default=0) for lines in files)
    if not count:
        raise LaliaError(f"{names[0]} is empty. Give a reply on each line.")
    for name, lines in zip(names, files, strict=True):
        if len(lines) < count:
            longer = names[max(range(len(files)), key=lambda i: len(files[i]))]
            raise LaliaError(
                f"{name} has {len(lines):,} lines, and {longer} has {count:,}. Give each file one line for each reply."
            )
    return [lines[:count] for lines in files]


def _lines(given: Lines, number: int) -> tuple[str, list[str]]:
    if not isinstance(given, str | os.PathLike):
        return f"Reference {number}" if number else "The list of replies", [clean(line) for line in given]
    file = one_file(os.fspath(given))
    return file.name, [clean(line) for _, line in file.lines()]
