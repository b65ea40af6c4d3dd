"""The histories that a survey shows, and each system's replies to them."""

import json
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from lalia.console import note, progress
from lalia.data.cases import cases
from lalia.data.unpacking import one_file
from lalia.dialogue import Dialogue
from lalia.endpoint import Client, Output, Prompt
from lalia.errors import LaliaError
from lalia.journal import Journal
from lalia.text.language import language_name
from lalia.text.normalise import clean

SHOWN_TURNS = 12


@dataclass(frozen=True)
class Question:
    row: int
    """Its dialogue's place in the data."""
    history: Dialogue
    reference: str | None

    @property
    def shown(self) -> list[tuple[str, str]]:
        """Where two people talk, the one who spoke last is the user."""
        history = self.history
        spoken = [own for own in history.messages if own.role != "system"][-SHOWN_TURNS:]
        roles = ["user" if (len(spoken) - i) % 2 else "assistant" for i in range(len(spoken))]
        return [
            *(("system", own.content) for own in history.messages[:1] if own.role == "system"),
            *(
                (own.role if history.has_assistant else role, own.content)
                for role, own in zip(roles, spoken, strict=True)
            ),
        ]


def questions(dialogues: Sequence[Dialogue], count: int, seed: int, at_the_end: bool) -> list[Question]:
    """One from each of `count` dialogues, at a random reply or, for replies that were written before, at its end."""
    chance, found = random.Random(seed), dict[object, Question]()
    for row in chance.sample(range(len(dialogues)), len(dialogues)):
        dialogue = dialogues[row]
        own = cases([dialogue])
        if at_the_end and dialogue.answer is None:
            own = own[-1:] if own and dialogue.messages[-1].role == "assistant" else []
        case = chance.choice(own) if own else None
        question = Question(row, case.history, case.reply) if case else Question(row, dialogue, None)
        if question.history.turns:
            found.setdefault(tuple(question.shown), question)
        if len(found) == count:
            break
    if not found:
        raise LaliaError("There is no message to answer in the data. Give dialogues of one or more turns.")
    return list(found.values())


def replies_in(path: str, dialogues: Sequence[Dialogue], asked: Sequence[Question]) -> list[str]:
    """From what `lalia reply` prints, or from a line for each dialogue."""
    file = one_file(path)
    if not file.head or not isinstance(_record(file.head[0]), dict):
        lines = [line for _, line in file.lines()]
        if len(lines) < len(dialogues) or any(map(str.strip, lines[len(dialogues) :])):
            raise LaliaError(
                f"{file.name} has {len(lines):,} lines for {len(dialogues):,} dialogues. Give one for each."
            )
        return [clean(lines[question.row]) for question in asked]
    records = []
    for number, line in file.lines():
        if line.strip():
            if not (isinstance(record := _record(line), dict) and isinstance(record.get("reply"), str)):
                raise LaliaError(f'{file.place(number)}: expected {{"id": ..., "reply": "..."}}. Mend the line.')
            records.append((str(record.get("id", "")), clean(record["reply"].encode(errors="replace").decode())))
    if [name for name, _ in records] in ([str(own.id) for own in dialogues], [""] * len(dialogues)):
        return [records[question.row][1] for question in asked]
    by_id, names = dict(records), [str(dialogues[question.row].id) for question in asked]
    if len(by_id) < len(records) or len({str(own.id) for own in dialogues}) < len(dialogues):
        raise LaliaError(f"{file.name} is not in the data's order, and some ids stand twice. Give each its own id.")
    if missing := [name for name in names if name not in by_id]:
        raise LaliaError(f"{file.name} has no reply for the dialogue {missing[0]!r}. Make it from the same data.")
    return [by_id[name] for name in names]


def replies_of(client: Client, name: str, asked: Sequence[Question], language: str, journal: Journal) -> list[str]:
    prompts = [_prompt(question, language) for question in asked]
    keys = [json.dumps([name, prompt]) for prompt in prompts]
    left = [i for i, key in enumerate(keys) if key not in journal.outputs]
    with progress(f"Asking {name}") as show:
        for done, (i, output) in enumerate(client.complete([prompts[i] for i in left]) if left else (), 1):
            journal.add([(keys[left[i]], output)])
            show(done / len(left), f"{done:,} of {len(left):,}")
    outputs: list[Output] = [journal.outputs[key] for key in keys]
    if faults := [output.fault or "empty" for output in outputs if output.fault or not output.text]:
        note(f"{len(faults):,} of {name}'s replies are faulty ({faults[0]}). Raters see them as they are.")
    return [clean(output.text) for output in outputs]


def _prompt(question: Question, language: str) -> Prompt:
    """Many chat templates insist that the user speaks first."""
    messages = [{"role": role, "content": text} for role, text in question.shown]
    system = f"You are one side of this conversation. Write only your next turn, briefly, in {language_name(language)}."
    if messages[0]["role"] == "system":
        system = messages.pop(0)["content"]
    if messages[0]["role"] == "assistant":
        messages.insert(0, {"role": "user", "content": "…"})
    return [{"role": "system", "content": system}, *messages]


def _record(line: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return None
