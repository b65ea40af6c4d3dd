"""Research corpora in JSON, each known by its keys: MuTual, MS MARCO, CMU_DoG, Wizard of Wikipedia and DRCD."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import PurePath
from typing import Any

from lalia.data.formats.file import Companion, File, Records
from lalia.data.formats.labelled import with_labels
from lalia.errors import LaliaError
from lalia.text.garbling import mended

Json = Mapping[str, Any]
Converter = Callable[[Json, File], Iterable[Json]]

_MUTUAL_SPEAKER = re.compile(r"(?:^|\s)([mf]) ?: ")
_NUMBERED_TURN = re.compile(r"dialog(\d{1,4})")
_PASSAGE_ROW = {"query_id", "query_text", "passage_text", "relevance_label"}


def fits(value: Any) -> bool:
    return isinstance(value, Mapping) and (value.keys() >= _PASSAGE_ROW or _corpus(value) is not None)


def read(found: Records, file: File) -> Records:
    for _, run in groupby(enumerate(found), lambda own: _query(own[1][1]) or own[0]):
        places, values = zip(*(own for _, own in run), strict=True)
        value = {"rows": values} if _query(values[0]) else values[0]
        name, convert = ("MS MARCO", _passage_rows) if _query(values[0]) else _corpus(value) or ("", None)
        if convert is None:
            raise LaliaError(f"{places[0]}: it lacks keys that the records before it have. Mend it or remove it.")
        try:
            yield from [(places[0], record) for record in convert(value, file)]
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise LaliaError(f"{places[0]}: not as {name} has it ({error!r}). Mend the record or remove it.") from None


def _query(value: Any) -> tuple[Any] | None:
    return (value["query_id"],) if isinstance(value, Mapping) and value.keys() >= _PASSAGE_ROW else None


def _corpus(value: Any) -> tuple[str, Converter] | None:
    if not isinstance(value, Mapping):
        return None
    if isinstance(first := next(iter(value.values()), None), Mapping) and "annotated_sentences" in first:
        return "WoW++", _annotated
    if value.keys() == {"dialogue", "meta"} and isinstance(value["meta"], list):
        return "Wizard of Wikipedia", _gold_only
    known = () if "messages" in value else _CORPORA
    return next(((name, convert) for keys, name, convert in known if value.keys() >= keys), None)


def _mutual(value: Json, _: File) -> Iterator[Json]:
    before, *parts = _MUTUAL_SPEAKER.split(value["article"])
    turns = [{"name": name, "content": text} for name, text in zip(parts[::2], parts[1::2], strict=True)]
    letter = value["answers"].strip().upper()
    yield {
        "id": value.get("id"),
        "messages": [before] * bool(before) + turns,
        "candidates": [_MUTUAL_SPEAKER.sub(" ", option, count=1) for option in value["options"]],
        "answer": ord(letter) - ord("A") if letter else None,
    }


def _passages(own_id: Any, query: str, rows: Iterable[Json], label: str) -> Json:
    texts, labels = zip(*((mended(row["passage_text"]), float(row[label]) > 0) for row in rows), strict=True)
    return with_labels({"id": own_id, "messages": [query], "candidates": list(texts)}, labels)


def _passage_rows(value: Json, _: File) -> Iterator[Json]:
    first = value["rows"][0]
    yield _passages(first["query_id"], first["query_text"], value["rows"], "relevance_label")


def _marco(value: Json, _: File) -> Iterator[Json]:
    yield _passages(value.get("query_id"), value["query"], value["passages"], "is_selected")


def _film_talk(value: Json, file: File) -> Iterator[Json]:
    """What one person sends in a row is one turn, which keeps the section that was on the screen."""
    path = PurePath(file.name)
    root = next((folder.parent for folder in path.parents if folder.name == "Conversations"), path.parent)
    articles = {own["wikiDocumentIdx"]: own for own in map(json.loads, file.neighbours(str(root / "WikiData")))}
    if (article := articles.get(value["wikiDocumentIdx"])) is None:
        raise LaliaError(f"{file.name}: its article is not in {root / 'WikiData'}. Keep the corpus's folders together.")
    facts = [
        line if name in ("introduction", "critical_response", "cast", "rating") else f"{name}: {line}"
        for name, own in article["0"].items()
        for line in (own if isinstance(own, list) else [own])
    ]
    runs = [list(run) for _, run in groupby(value["history"], lambda turn: turn["uid"])]
    yield {
        "id": path.stem,
        "messages": [
            {"name": run[0]["uid"], "content": " ".join(t["text"].strip() for t in run), "section": run[-1]["docIdx"]}
            for run in runs
        ],
        "documents": ["\n".join(facts), article["1"], article["2"], article["3"]],
    }


def _film_article(_: Json, file: File) -> Iterator[Json]:
    raise Companion(f"{file.name} is an article of CMU_DoG. Give its Conversations folder.")


def _wizard(value: Json, _: File) -> Iterator[Json]:
    """A turn that lists candidates, as those of the test sets do, is a dialogue of its own."""
    messages: list[Json] = []
    known, ranked = dict.fromkeys(value["chosen_topic_passage"]), False
    for turn in value["dialog"]:
        if turn.get("candidate_responses"):
            candidates, ranked = list(dict.fromkeys([*turn["candidate_responses"], turn["text"]])), True
            history = messages or [{"content": value["chosen_topic"]}]
            answer = candidates.index(turn["text"])
            yield {"messages": list(history), "documents": list(known), "candidates": candidates, "answer": answer}
        messages.append(
            {"role": "assistant" if "wizard" in turn["speaker"].lower() else "user", "content": turn["text"]}
        )
        known |= dict.fromkeys(s for found in turn.get("retrieved_passages", ()) for own in found.values() for s in own)
    if not ranked:
        yield {"messages": messages, "documents": list(known), "topic": value["chosen_topic"]}


def _gold_only(value: Json, _: File) -> Iterator[Json]:
    said = [(role, text) for pair in value["dialogue"] for role, text in zip(("user", "assistant"), pair, strict=False)]
    yield {
        "messages": [{"role": role, "content": text} for role, text in said],
        "documents": list(dict.fromkeys(sentence for own in value["meta"] for sentence in own if sentence)),
    }


def _annotated(value: Json, _: File) -> Iterator[Json]:
    for own_id, own in value.items():
        sentences = own["annotated_sentences"]
        yield {
            "id": own_id,
            "messages": own["turns"],
            "documents": [mended(one["label"]).replace(" <knowledge_separator>", ":") for one in sentences],
            "relevant": [i for i, one in enumerate(sentences) if one["relevance"] == "relevant"],
        }


def _reading(value: Json, _: File) -> Iterator[Json]:
    numbered = {int(found[1]): name for name in value if (found := _NUMBERED_TURN.fullmatch(name))}
    *context, reply = (value[numbered[number]] for number in sorted(numbered))
    rest = {name: own for name, own in value.items() if name not in numbered.values()}
    yield rest | {"messages": [*context, {"role": "assistant", "content": reply}]}


_CORPORA: list[tuple[set[str], str, Converter]] = [
    ({"article", "options", "answers"}, "MuTual", _mutual),
    ({"query", "passages"}, "MS MARCO", _marco),
    ({"history", "wikiDocumentIdx"}, "CMU_DoG", _film_talk),
    ({"0", "wikiDocumentIdx"}, "CMU_DoG", _film_article),
    ({"dialog", "chosen_topic_passage"}, "Wizard of Wikipedia", _wizard),
    ({"dialog1", "dialog2"}, "DRCD", _reading),
]
