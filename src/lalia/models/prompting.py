"""Dialogues to the token ids that a generator reads. Nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from lalia.dialogue import Dialogue
from lalia.files import read_json, write_json
from lalia.models.template import Ids, Template, Window
from lalia.models.tokenizer import TextTokenizer

if TYPE_CHECKING:
    from lalia.models.shots import Shots

_SHOTS_SHARE = 0.33
"""How much of the room for a history examples may take."""


class Prompter:
    reads_documents = False

    def __init__(self, tokenizer: TextTokenizer, template: Template, shots: Shots | None = None) -> None:
        super().__init__()
        self.tokenizer, self.template, self.shots = tokenizer, template, shots

    def prompt(self, dialogue: Dialogue) -> Ids:
        shots, template = self._shots(dialogue, len(dialogue.messages))
        return shots + template.prompt(dialogue, self._bodies(dialogue))

    def windows(self, dialogue: Dialogue, indexes: Sequence[int]) -> list[Window]:
        """Label each token of the messages at `indexes` once, and its end mark, after exactly its prompt."""
        bodies = self._bodies(dialogue)
        if self.shots is None:
            return self._windows(self.template, dialogue, bodies, indexes)
        windows = []
        for index in indexes:
            shots, template = self._shots(dialogue, index)
            windows += [window.after(shots) for window in self._windows(template, dialogue, bodies, [index])]
        return windows

    def save(self, folder: Path) -> None:
        self.tokenizer.save(folder)
        write_json(folder / "template.json", asdict(self.template))
        if self.shots:
            write_json(folder / "shots.json", asdict(self.shots))

    @staticmethod
    def read_from(folder: Path) -> Prompter:
        template = TypeAdapter(Template).validate_python(read_json(folder / "template.json"))
        prompter = Prompter(TextTokenizer.load(folder), template)
        if (folder / "shots.json").exists():
            from lalia.models.shots import Shots

            prompter.shots = TypeAdapter(Shots).validate_python(read_json(folder / "shots.json"))
        return prompter

    def _windows(
        self, template: Template, dialogue: Dialogue, bodies: Sequence[Ids], indexes: Sequence[int]
    ) -> list[Window]:
        return template.windows(dialogue, bodies, indexes)

    def _bodies(self, dialogue: Dialogue) -> list[Ids]:
        return self.tokenizer.encode([message.content for message in dialogue.messages])

    def _shots(self, dialogue: Dialogue, index: int) -> tuple[Ids, Template]:
        """The examples before the prompt for message `index`, the nearest last, and a template for the room left."""
        template, ids = self.template, list[int]()
        room = _SHOTS_SHARE * (template.max_tokens - template.reply_tokens)
        for example in self.shots.choose(dialogue, index) if self.shots else ():
            bodies = self._bodies(example)
            shot = [*template.prompt(example.before(1), bodies[:1]), *bodies[1], *template.assistant.close]
            if len(shot) + len(ids) <= room:
                ids = shot + ids
        return ids, replace(template, max_tokens=template.max_tokens - len(ids)) if ids else template
