"""A build whose dialogues have to be translated first. Nothing here imports torch."""

import hashlib
import json
import random
from dataclasses import asdict

from lalia.building.budget import Budget
from lalia.building.job import MAX_VALID_DIALOGUES, Job, Settings
from lalia.building.workspace import Workspace
from lalia.console import note
from lalia.data import Data, read, writing
from lalia.data.copies import fingerprint
from lalia.data.mending import mend
from lalia.errors import LaliaError
from lalia.models.hub import fetch
from lalia.text.language import language_code
from lalia.translation.request import Engine, Request
from lalia.translation.translating import sort

TRANSLATION_SHARE = 0.35
_TRAINING_FOR_EACH_VALIDATION = 10


class ForeignJob:
    def __init__(self, data: Data, valid: Data | None, settings: Settings, engine: Engine) -> None:
        if settings.lang is None:
            raise LaliaError("--translate needs the language to translate into. Add --lang.")
        self._settings, self._engine, self._target = settings, engine, language_code(settings.lang)
        rng = random.Random(settings.seed)
        train, given = (mend(read(part)) for part in (data, () if valid is None else valid))
        train, given = rng.sample(train, len(train)), rng.sample(given, min(len(given), MAX_VALID_DIALOGUES))
        # Wherever the time runs out, what is done by then has both kinds in it.
        places = [(i, False, d) for i, d in enumerate(train)]
        places += [(i * _TRAINING_FOR_EACH_VALIDATION, True, d) for i, d in enumerate(given)]
        self._queue = [(is_valid, dialogue) for _, is_valid, dialogue in sorted(places, key=lambda own: own[:2])]
        parts = [asdict(settings), asdict(engine), fingerprint(train), fingerprint(given)]
        self.identity = hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def translated(self, workspace: Workspace, budget: Budget) -> Job:
        """Translate what a share of the time allows. A resumed build trains on the same translations."""
        folder = workspace.bot / "translation"
        paths = {False: folder / "train.jsonl", True: folder / "valid.jsonl"}
        if not workspace.get("translated"):
            with budget.paused():
                for name in filter(None, (self._settings.base, self._settings.encoder)):
                    fetch(name)
                request = Request([dialogue for _, dialogue in self._queue], None, self._target, self._engine)
            results = request.run(budget.share(TRANSLATION_SHARE))
            if missing := results.count(None):
                note(
                    f"There is time to translate {len(results) - missing:,} of the {len(results):,} dialogues. "
                    "For all of them, give more --minutes, or run lalia data translate first."
                )
            everything = sort(filter(None, results))
            everything.announce()
            if not everything.dialogues:
                request.journal.discard()
                raise LaliaError("No dialogue was translated soundly. To see why, run lalia data translate.")
            folder.mkdir(exist_ok=True)
            writing.write(folder / "rejects.jsonl", everything.rejects)
            for wanted, path in paths.items():
                pairs = zip(results, self._queue, strict=True)
                if own := sort(result for result, (is_valid, _) in pairs if result and is_valid == wanted).dialogues:
                    writing.write(path, own)
            workspace.record("translated", True)
            request.journal.discard()
        return Job.prepare(paths[False], paths[True] if paths[True].exists() else None, self._settings)
