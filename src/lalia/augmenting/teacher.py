"""New dialogues that a teacher model writes, from topics and examples."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from lalia.augmenting.derived import HOW
from lalia.console import progress
from lalia.data.copies import Copies
from lalia.data.formats import transcript
from lalia.data.formats.file import File
from lalia.dialogue import Dialogue, Message
from lalia.endpoint import Output, Prompt
from lalia.journal import Journal
from lalia.text.language import in_another_language, in_usual_script, language_name
from lalia.text.normalise import key
from lalia.translation.faults import EMPTY, LANGUAGE, LOOP, loops
from lalia.translation.translating import REASON, rejected

TEMPERATURE = 0.8
_EXAMPLES, _EXAMPLE_TURNS, _EXAMPLE_CHARACTERS = 3, 8, 400
_MAX_TURN_CHARACTERS = 10_000

Teacher = Callable[[Sequence[Prompt]], Iterator[tuple[int, Output]]]
"""Answers each prompt, in any order."""


class Lesson:
    """What to ask a teacher for."""

    def __init__(self, examples: Sequence[Dialogue], topics: Sequence[str], language: str, count: int, seed: int):
        self._examples = [dialogue for dialogue in examples if dialogue.has_exchange]
        self._language, self._seed = language, seed
        self._topics = [topics[i % len(topics)] if topics else None for i in range(count)]
        self._assistant = 2 * sum(dialogue.has_assistant for dialogue in self._examples) > len(self._examples)
        self.prompts = [self._prompt(number) for number in range(count)]

    def run(self, teacher: Teacher, name: str, journal: Journal) -> list[Dialogue]:
        """One dialogue for each prompt, rejects among them."""
        left = [number for number in range(len(self.prompts)) if str(number) not in journal.outputs]
        with progress("Writing dialogues") as show:

            def answered() -> Iterator[tuple[str, Output]]:
                for i, output in teacher([self.prompts[number] for number in left]) if left else ():
                    yield str(left[i]), output
                    show(len(journal.outputs) / len(self.prompts), f"{len(journal.outputs):,} of {len(self.prompts):,}")

            journal.add(answered())
        written = [self._dialogue(n, journal.outputs[str(n)], name) for n in range(len(self.prompts))]
        sound = [dialogue for dialogue in written if REASON not in dialogue.extra]
        families = Copies([*self._examples, *sound]).near.tolist() if sound else []
        seen, own = set(families[: len(self._examples)]), iter(families[len(self._examples) :])
        for i, dialogue in enumerate(written):
            if REASON not in dialogue.extra:
                written[i] = rejected(dialogue, "a copy of another") if (family := next(own)) in seen else dialogue
                seen.add(family)
        return written

    def _prompt(self, number: int) -> Prompt:
        """The examples are shown as the teacher's own earlier answers, which even a small model then imitates."""
        rng = random.Random(f"{self._seed} {number}")
        people = "a user (A) and an assistant (B)" if self._assistant else "two people, A and B"
        language = language_name(self._language)
        system = (
            f"You write natural conversations in {language} between {people}. Write each turn on its own line, "
            'starting with "A: " or "B: ". Write nothing else. Each conversation is new, and unlike the earlier ones.'
        )
        prompt = [{"role": "system", "content": system}]
        for example in rng.sample(self._examples, min(_EXAMPLES, len(self._examples))):
            turns = [" ".join(turn.split())[:_EXAMPLE_CHARACTERS] for turn in example.turns[:_EXAMPLE_TURNS]]
            lines = "\n".join(f"{'AB'[i % 2]}: {turn}" for i, turn in enumerate(turns))
            prompt += [{"role": "user", "content": f"Write a conversation in {language}."}]
            prompt += [{"role": "assistant", "content": lines}]
        about = f" Its topic: {self._topics[number]}" if self._topics[number] else ""
        return [*prompt, {"role": "user", "content": f"Write a conversation in {language}.{about}"}]

    def _dialogue(self, number: int, output: Output, name: str) -> Dialogue:
        file = File(name)
        file.text = "\n".join(line for line in output.text.splitlines() if not line.startswith("```"))
        first = islice(transcript.read(file), 1)
        turns = [turn["content"] for _, record in first for turn in record["messages"] if turn["content"]]
        turns = turns[:-1] if output.fault else turns
        messages = (
            Message(turn, ("user", "assistant")[i % 2]) if self._assistant else Message(turn, name="AB"[i % 2])
            for i, turn in enumerate(turns)
        )
        how = {"teacher": name, "topic": self._topics[number]}
        dialogue = Dialogue(tuple(messages), f"teacher-{self._seed}-{number + 1}", self._language, extra={HOW: how})
        if len(turns) < 2 or max(map(len, turns)) > _MAX_TURN_CHARACTERS:
            reason = output.fault or ("not a dialogue" if output.text else EMPTY)
        elif any(map(loops, turns)) or 4 * len(set(map(key, turns))) < 3 * len(turns):
            reason = LOOP
        elif not in_usual_script(" ".join(turns), self._language) or in_another_language(turns, self._language):
            reason = LANGUAGE
        else:
            return dialogue
        return rejected(dialogue, reason, text=output.text)
