"""A generator and a sentence encoder on the compiled runtime. Nothing here imports torch."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lalia.arrays import Flags, Floats, Integers
from lalia.models.prompting import Prompter
from lalia.models.sentences import Row, SentenceReader
from lalia.models.template import Ids, Marks, Window
from lalia.models.tokenizer import TextTokenizer
from lalia.runtime.interface import Move, Next, Runtime
from lalia.runtime.lanes import Lane, passes
from lalia.runtime.pool import Held, Pool
from lalia.runtime.session import Session

if TYPE_CHECKING:
    from lalia.runtime.static import StaticSession


@dataclass(frozen=True)
class _Text:
    """Tokens to read in order, of which the first are `known`. What follows the `wanted` ones is predicted."""

    ids: Ids
    wanted: Integers
    known: Held


@dataclass(frozen=True)
class _Branches:
    """A prompt and its unfinished replies, with a row for each reply that marks its own among the slots."""

    held: Held
    sees: Flags
    guessed: Sequence[int] = ()
    """Tokens that were read ahead of a lone reply. Theirs are the last slots."""
    ready: Sequence[Floats] = ()
    """The prediction after each of those."""

    def predicting(self, chances: Floats) -> Next:
        """From a pass's rows: one for each reply, and then one for each guessed token."""
        count = len(self.sees)
        return Next(chances[:count], replace(self, ready=[row[None] for row in chances[count:]]))

    def after_guess(self) -> Next:
        """Where the reply goes on as was guessed."""
        sees = self.sees.copy()
        sees[0, -len(self.guessed)] = True
        return Next(self.ready[0], _Branches(self.held, sees, self.guessed[1:], self.ready[1:]))


class CompiledGenerator(Runtime):
    def __init__(self, model: Prompter, session: Session | StaticSession) -> None:
        self.name, self.model, self._session, self._lock = session.name, model, session, threading.RLock()
        self.pool = Pool(2 * 4 * session.shape.layers * session.shape.key_heads * session.shape.head_size)
        self._blank = model.template.blank
        self._blanks = int(self._blank is not None)
        self.tokens_read = 0

    def read(self, prompts: Sequence[Ids]) -> list[Next]:
        with self._lock:
            distinct = [list(prompt) for prompt in dict.fromkeys(map(tuple, prompts))]
            texts = [_Text(ids, np.array([len(ids) - 1]), self.pool.recall(self._reusable(ids))) for ids in distinct]
            found = {}
            for i, chances, slots in self._read(texts):
                held = self.pool.hold(slots)
                self.pool.remember(distinct[i], held)
                found[tuple(distinct[i])] = Next(chances, _Branches(held, np.ones((1, len(slots)), bool)))
            return [found[tuple(prompt)] for prompt in prompts]

    def step(self, moves: Sequence[Move]) -> list[Next]:
        with self._lock:
            found = {i: own.state.after_guess() for i, own in enumerate(moves) if own.tokens == own.state.guessed[:1]}
            unread = [i for i in range(len(moves)) if i not in found]
            found.update(zip(unread, self._stepped([moves[i] for i in unread]), strict=True))
            return [found[i] for i in range(len(moves))]

    def score(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[float]:
        with self._lock:
            prompts = {tuple(prompt): self._reusable(prompt) for prompt, _ in pairs}
            known = {prompt: self.pool.recall(ids) for prompt, ids in prompts.items()}
            unread = [prompt for prompt, ids in prompts.items() if len(known[prompt].slots) < len(ids)]
            for prompt, (_, state) in zip(unread, self.read([list(prompt) for prompt in unread]), strict=True):
                known[prompt] = self.pool.hold(state.held.slots[: len(prompts[prompt])])
            texts = [
                _Text(prompt + reply[:-1], len(prompt) - 1 + np.arange(len(reply)), known[tuple(prompt)])
                for prompt, reply in pairs
            ]
            return self._totals(texts, [reply for _, reply in pairs])

    def losses(self, windows: Sequence[Window]) -> list[float]:
        with self._lock:
            texts = [*map(self._unread, windows)]
            return [-total for total in self._totals(texts, [window.targets for window in windows])]

    def predictions(self, window: Window) -> Floats:
        with self._lock:
            ((_, chances, _),) = self._read([self._unread(window)])
            return chances

    def _unread(self, window: Window) -> _Text:
        return _Text(window.ids[:-1], np.flatnonzero(window.labelled[1:]), self.pool.take(0))

    def _reusable(self, prompt: Ids) -> Ids:
        """Without a blank to predict at, the last token must be read again."""
        return prompt if self._blanks else prompt[:-1]

    def _totals(self, texts: Sequence[_Text], targets: Sequence[Ids]) -> list[float]:
        totals = [0.0] * len(texts)
        for i, chances, _ in self._read(texts):
            totals[i] = float(chances[np.arange(len(chances)), targets[i]].sum(dtype=float))
        return totals

    def _read(self, texts: Sequence[_Text]) -> Iterator[tuple[int, Floats, Integers]]:
        """Each text's number, its predictions and its tokens' slots, which are freed unless they are held at once."""
        keys = [len(text.ids) + self._blanks * len(text.wanted) for text in texts]
        counts = [total - len(text.known.slots) for total, text in zip(keys, texts, strict=True)]
        for batch in passes(counts, keys):
            taken = [self.pool.take(counts[i]) for i in batch]
            lanes = [self._in_order(texts[i], own) for i, own in zip(batch, taken, strict=True)]
            for i, lane, chances in zip(batch, lanes, self._run(lanes), strict=True):
                yield i, chances, lane.slots[: len(texts[i].ids)]

    def _in_order(self, text: _Text, own: Held) -> Lane:
        known, slots = len(text.known.slots), np.concatenate([text.known.slots, own.slots])
        tokens, positions = np.array(text.ids[known:], int), np.arange(known, len(text.ids))
        if self._blank is None:
            return self._lane(
                tokens, positions, slots, np.arange(len(slots)) <= positions[:, None], text.wanted - known
            )
        blanks = np.arange(len(text.wanted))
        sees = np.arange(len(slots)) <= np.concatenate([positions, text.wanted])[:, None]
        sees[len(tokens) + blanks, len(text.ids) + blanks] = True
        tokens, positions = np.append(tokens, [self._blank] * len(blanks)), np.append(positions, text.wanted + 1)
        return self._lane(tokens, positions, slots, sees, len(tokens) - len(blanks) + blanks)

    def _stepped(self, moves: Sequence[Move]) -> list[Next]:
        moved, found = [*map(self._moved, moves)], dict[int, Floats]()
        lanes = [lane for lane, _ in moved]
        for batch in passes([len(lane.tokens) for lane in lanes], [len(lane.slots) for lane in lanes]):
            found.update(zip(batch, self._run([lanes[i] for i in batch]), strict=True))
        return [state.predicting(found[i]) for i, (_, state) in enumerate(moved)]

    def _moved(self, move: Move) -> tuple[Lane, _Branches]:
        if not (move.guess and (guessed := move.guess())):
            return self._branched(move)
        known, count = self.pool.hold(move.state.held.slots[move.state.sees[move.rows[0]]]), 1 + len(guessed)
        start, own = len(known.slots), self.pool.take(count * (1 + self._blanks))
        lane = self._in_order(_Text([0] * start + move.tokens + guessed, start + np.arange(count), known), own)
        # The blanks' slots come first, so that they are held for the pass and seen by nothing after it.
        slots = np.roll(lane.slots, count * self._blanks)
        places = np.arange(len(slots))[None] - count * self._blanks
        return lane, _Branches(self.pool.hold(slots), (places >= 0) & (places <= start), guessed)

    def _branched(self, move: Move) -> tuple[Lane, _Branches]:
        before, count = move.state.sees[list(move.rows)], len(move.tokens)
        alive, itself = before.any(0), np.eye(count, dtype=bool)
        own = self.pool.take(count * (1 + self._blanks))
        slots = np.concatenate([move.state.held.slots[alive], own.slots])
        sees, tokens, positions = np.hstack([before[:, alive], itself]), np.array(move.tokens), before.sum(1)
        after = sees
        if self._blank is not None:
            sees = np.block([[sees, np.zeros_like(itself)], [sees, itself]])
            tokens, positions = np.append(tokens, [self._blank] * count), np.append(positions, positions + 1)
            after = sees[:count]
        lane = self._lane(tokens, positions, slots, sees, np.arange(len(tokens))[-count:])
        return lane, _Branches(self.pool.hold(slots), after)

    def _lane(self, tokens: Integers, positions: Integers, slots: Integers, sees: Flags, wanted: Integers) -> Lane:
        return Lane(tokens, np.minimum(positions, self.model.template.max_tokens - 1), slots, sees, wanted)

    def _run(self, lanes: Sequence[Lane]) -> list[Floats]:
        self.tokens_read += sum(len(lane.tokens) for lane in lanes)
        self._session.reserve(len(self.pool))
        return self._session.run(lanes)


class CompiledEncoder(SentenceReader):
    def __init__(self, tokenizer: TextTokenizer, marks: Marks, session: Session) -> None:
        super().__init__(tokenizer, marks, session.shape.outputs // 2, session.shape.positions)
        self._session, self._lock = session, threading.Lock()

    def vectors(self, rows: Sequence[Ids]) -> Floats:
        return self._means([Row(ids, len(ids)) for ids in rows], None)

    def openings(self, rows: Sequence[Row]) -> Floats:
        return self._means(rows, 1)[:, 1]

    def _means(self, rows: Sequence[Row], first: int | None) -> Floats:
        """Of each row's `first` tokens. The second segment's positions follow the first's in the graph's table."""
        found, lengths = np.zeros((len(rows), 2 * self.width), np.float32), [len(row.ids) for row in rows]
        for batch in passes(lengths, lengths):
            lanes, start = [], 0
            for i in batch:
                places, everything = np.arange(lengths[i]), np.ones((lengths[i],) * 2, bool)
                positions = places + self._session.shape.positions * (places >= rows[i].split)
                lanes.append(Lane(np.array(rows[i].ids), positions, start + places, everything, places[:first]))
                start += lengths[i]
            with self._lock:
                found[batch] = [states.mean(0) for states in self._session.run(lanes)]
        return found.reshape(len(rows), 2, self.width)
