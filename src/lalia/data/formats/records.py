"""From one parsed JSON record to a dialogue."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from lalia.dialogue import Dialogue, Message, Role
from lalia.errors import LaliaError

MAX_MESSAGE_CHARACTERS = 100_000
MAX_CANDIDATES = 10_000

_EXAMPLE = '{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}'
_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}
_KEYS = {"id", "lang", "messages", "turns", "dialogue", "documents", "candidates", "answer"}
_MESSAGE_KEYS = {"role", "content", "text", "name", "speaker"}


class _Fault(Exception):
    """What is wrong with a record, without its place."""


def to_dialogue(record: Any, origin: str, number: int, dropped: Counter[str]) -> Dialogue:
    """`number` is the id of a record that has none. Messages without text are counted in `dropped`."""
    try:
        fields, extra = _fields(record, _KEYS)
        candidates = _texts(fields, "candidates")
        if len(candidates) > MAX_CANDIDATES:
            raise _Fault(f"more than {MAX_CANDIDATES:,} candidates. Split them over several lines")
        messages = (_message(item, dropped) for item in _message_list(fields))
        return Dialogue(
            messages=tuple(message for message in messages if message),
            id=fields.get("id", str(number)),
            lang=_text(fields["lang"], '"lang"') if "lang" in fields else None,
            documents=_texts(fields, "documents"),
            candidates=candidates,
            answer=_answer(fields.get("answer"), len(candidates)) if candidates else None,
            extra=extra if candidates or "answer" not in fields else extra | {"answer": fields["answer"]},
            origin=origin,
        )
    except _Fault as fault:
        raise LaliaError(f"{origin}: {fault}.") from None


def _fields(record: Any, known: set[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The known keys that are not null, in any letter case, and the other keys as they are."""
    if not isinstance(record, Mapping):
        raise _Fault(f"expected a JSON object. A dialogue looks like {_EXAMPLE}")
    fields, extra = {}, {}
    for name, value in record.items():
        if (plain := name.strip().lower()) not in known or plain in fields:
            extra[name] = value
        elif value is not None:
            fields[plain] = value
    return fields, extra


def _message_list(fields: dict[str, Any]) -> list[Any]:
    items = next((fields[name] for name in ("messages", "turns", "dialogue") if name in fields), None)
    if not isinstance(items, list):
        raise _Fault(f'no list of "messages". A dialogue looks like {_EXAMPLE}')
    return [turn for item in items for turn in (item if isinstance(item, list) else [item])]


def _message(item: Any, dropped: Counter[str]) -> Message | None:
    fields, extra = _fields({"content": item} if isinstance(item, str) else item, _MESSAGE_KEYS)
    role = str(fields.get("role", "user")).strip().lower()
    if role in ("tool", "function"):
        dropped["messages from tools"] += 1
        return None
    if role not in _ROLES:
        raise _Fault(f'unknown role {role!r}. Use user, assistant or system, and put a speaker\'s name in "name"')
    if not isinstance(item, str) and not {"content", "text", "tool_calls"} & {name.strip().lower() for name in item}:
        raise _Fault(f'a message has no "content". A dialogue looks like {_EXAMPLE}')
    content = fields.get("content", fields.get("text", ""))
    if isinstance(content, list):
        parts = [part.get("text") if isinstance(part, Mapping) else part for part in content]
        if None in parts:
            dropped["parts of messages that are not text"] += parts.count(None)
        content = "\n".join(_text(part, "a message's part") for part in parts if part is not None)
    name = fields.get("name", fields.get("speaker"))
    message = Message(_text(content, '"content"'), _ROLES[role], None if name is None else str(name), extra)
    if not message.content:
        dropped["messages without text"] += 1
        return None
    return message


def _texts(fields: dict[str, Any], name: str) -> tuple[str, ...]:
    values = fields.get(name, [])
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


def _answer(value: Any, candidates: int) -> int | None:
    if value is None:
        return None
    index = str(value).strip().removesuffix(".0")
    if not (index.isdecimal() and len(index) < 10 and int(index) < candidates):
        raise _Fault(f'"answer" is {value!r}. It must be the index of a candidate, from 0 to {candidates - 1}')
    return int(index)
