"""From one record to a dialogue: OpenAI messages, ShareGPT, PersonaChat and their relatives."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from lalia.data.formats.file import MAX_DEPTH
from lalia.dialogue import Dialogue, Message, Role
from lalia.errors import LaliaError

MAX_MESSAGE_CHARACTERS = 100_000
MAX_CANDIDATES = 10_000

_EXAMPLE = '{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}'
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "bot", "ai"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_TOOLS = {"tool", "function", "function_call", "observation"}
_LISTS = ("messages", "turns", "dialogue", "dialog", "conversations", "conversation", "utterances")
_TEXTS = ("content", "text", "value", "utterance")
KEYS = {"id", "lang", "documents", "candidates", "answer", *_LISTS}
MESSAGE_KEYS = {"role", "from", "name", "speaker", *_TEXTS}
_SILENCE = "__SILENCE__"
"""PersonaChat's stand-in for the turn before the first."""


class _Fault(Exception):
    """What is wrong with a record, without its place."""


def holds_messages(record: Any) -> bool:
    """Whether a record is a whole dialogue, and not a row of a table."""
    if isinstance(record, Mapping):
        return any(isinstance(value, list) and name.strip().lower() in _LISTS for name, value in record.items())
    return isinstance(record, list)


def to_dialogue(record: Any, origin: str, default_id: str, dropped: Counter[str]) -> Dialogue:
    """Messages without text are counted in `dropped`."""
    try:
        fields, extra = _fields({"messages": record} if isinstance(record, list) else record, KEYS)
        candidates = _texts(fields, "candidates")
        if len(candidates) > MAX_CANDIDATES:
            raise _Fault(f"more than {MAX_CANDIDATES:,} candidates. Split them over several lines")
        messages = [message for item in _message_list(fields) if (message := _message(item, dropped))]
        lang = _text(fields.pop("lang"), '"lang"').strip() if "lang" in fields else None
        answer = _answer(fields.pop("answer", None), len(candidates)) if candidates else None
        documents, own_id = _texts(fields, "documents"), fields.pop("id", default_id)
        extra |= fields
        _check_depth([own_id, extra])
        return Dialogue(tuple(messages), own_id, lang or None, documents, candidates, answer, extra, origin)
    except _Fault as fault:
        raise LaliaError(f"{origin}: {fault}.") from None


def _fields(record: Any, known: set[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The known keys that are not null, in any letter case, and the other keys as they are."""
    if not isinstance(record, dict | Mapping):
        raise _Fault(f"expected a JSON object. A dialogue looks like {_EXAMPLE}")
    fields, extra = {}, {}
    for name, value in record.items():
        if (plain := name if name in known else name.strip().lower()) not in known or plain in fields:
            extra[name] = value
        elif value is not None:
            fields[plain] = value
    return fields, extra


def _take(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    for name in names:
        if name in fields:
            return fields.pop(name)
    return None


def _message_list(fields: dict[str, Any]) -> list[Any]:
    name = next((name for name in _LISTS if isinstance(fields.get(name), list)), None)
    if name is None or (name != "messages" and "messages" in fields):
        raise _Fault(f'no list of "messages". A dialogue looks like {_EXAMPLE}')
    items = fields.pop(name)
    if items and isinstance(last := items[-1], Mapping) and {"history", "candidates"} <= set(last):
        # PersonaChat repeats the history at every turn, and lists the true reply last.
        return [*_texts(dict(last), "history"), *_texts(dict(last), "candidates")[-1:]]
    return [turn for item in items for turn in (item if isinstance(item, list) else [item])]


def _message(item: Any, dropped: Counter[str]) -> Message | None:
    fields, extra = ({"content": item}, {}) if isinstance(item, str) else _fields(item, MESSAGE_KEYS)
    name, sender = _take(fields, ("name", "speaker")), fields.pop("from", None)
    if sender is not None and "role" not in fields and str(sender).strip().lower() in _ROLES.keys() | _TOOLS:
        fields["role"], sender = sender, None
    role = str(fields.pop("role", "user")).strip().lower()
    if role in _TOOLS:
        dropped["messages from tools"] += 1
        return None
    if role not in _ROLES:
        raise _Fault(f'unknown role {role!r}. Use user, assistant or system, and put a speaker\'s name in "name"')
    content = _take(fields, _TEXTS)
    if content is None and {*_TEXTS, "tool_calls", "function_call"}.isdisjoint(key.strip().lower() for key in item):
        raise _Fault(f'a message has no "content". A dialogue looks like {_EXAMPLE}')
    if isinstance(content, list):
        parts = [part.get("text") if isinstance(part, Mapping) else part for part in content]
        if None in parts:
            dropped["parts of messages that are not text"] += parts.count(None)
        content = "\n".join(_text(part, "a message's part") for part in parts if part is not None)
    text = "" if content is None else _text(content, "a message")
    if not text or text.isspace() or text == _SILENCE:
        dropped["messages without text"] += 1
        return None
    name = sender if name is None else name
    speaker = None if name is None else _text(str(name), "a name")
    if extra := extra | fields:
        _check_depth(extra)
        return Message(text, _ROLES[role], speaker, extra)
    return Message(text, _ROLES[role], speaker)


def _texts(fields: dict[str, Any], name: str) -> tuple[str, ...]:
    values = fields.pop(name, [])
    if not isinstance(values, list):
        raise _Fault(f'"{name}" must be a list of texts')
    return tuple(_text(value, f'each of "{name}"', limited=name != "documents") for value in values)


def _text(value: Any, what: str, limited: bool = True) -> str:
    if type(value) is int:
        return str(value)
    if not isinstance(value, str):
        raise _Fault(f"{what} must be text in quotation marks")
    if limited and len(value) > MAX_MESSAGE_CHARACTERS:
        raise _Fault(f"{what} is longer than {MAX_MESSAGE_CHARACTERS:,} characters. Shorten or split it")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise _Fault(f"{what} holds half of a character ({value[error.start]!a}). Remove it") from None
    return value


def _check_depth(value: dict[str, Any] | list[Any], depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise _Fault(f"nested too deeply, past {MAX_DEPTH} levels. Remove the line")
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict | list):
            _check_depth(inner, depth + 1)


def _answer(value: Any, candidates: int) -> int | None:
    if value is None:
        return None
    index = str(value).strip().removesuffix(".0")
    if not (index.isdecimal() and len(index) < 10 and int(index) < candidates):
        raise _Fault(f'"answer" is {value!r}. It must be the index of a candidate, from 0 to {candidates - 1}')
    return int(index)
