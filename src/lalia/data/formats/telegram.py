"""Telegram's JSON exports, of one chat or of a whole account."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from lalia.data.formats.chats import Post, dialogues
from lalia.data.formats.file import File, NoDialogues, Records
from lalia.data.privacy import NAME, PHONE
from lalia.errors import LaliaError

_PRIVATE = {"mention_name": NAME, "phone": PHONE}
_PEOPLE = ("from", "actor", "inviter")


def is_export(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return False
    if isinstance(chats := value.get("chats"), Mapping):
        return isinstance(chats.get("list"), list)
    first = messages[0] if isinstance(messages := value.get("messages"), list) and messages else None
    dated = isinstance(first, Mapping) and ("date" in first or "date_unixtime" in first)
    return dated and first is not None and first.get("type") in ("message", "service") and "role" not in first


def is_page(file: File) -> bool:
    return "".join(file.head[:1]).lstrip().lower().startswith(("<!doctype html", "<html"))


def refuse_page(file: File) -> Records:
    raise NoDialogues(f"{file.name} is a web page. If it is a Telegram chat, export it again with JSON as the format.")


def read(exports: Records, file: File) -> Records:
    chats: list[list[Post]] = []
    people: set[str] = set()
    for place, export in exports:
        try:
            lists = [export[name]["list"] for name in ("chats", "left_chats") if name in export] or [[export]]
            for chat in (chat for listed in lists for chat in listed):
                chats.append([post for message in chat["messages"] if (post := _post(message, file))])
                for message in chat["messages"]:
                    people.update(map(message.get, _PEOPLE), message.get("members", ()))
                people.add(chat.get("name") if chat.get("type") == "personal_chat" else "")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise LaliaError(f"{place}: not a whole Telegram export ({error!r}). Export the chat again.") from None
    return dialogues(chats, (name for name in people if isinstance(name, str)), file)


def _post(message: dict[str, Any], file: File) -> Post | None:
    parts = text if isinstance(text := message.get("text", ""), list) else [text]
    hidden = {} if file.options.keep_private else _PRIVATE
    said = "".join(part if isinstance(part, str) else hidden.get(part["type"], part["text"]) for part in parts).strip()
    if message.get("type") != "message":
        reason = "system lines"
    elif "forwarded_from" in message:
        reason = "forwarded messages"
    elif not said:
        reason = "messages with media and no text"
    else:
        if "date_unixtime" in message:
            seconds = float(message["date_unixtime"])
        else:
            seconds = datetime.fromisoformat(message["date"]).replace(tzinfo=UTC).timestamp()
        author = str(message.get("from") or message.get("from_id"))
        return Post(f"{file.name}, message {message.get('id', '')}".strip(), seconds, author, said)
    file.dropped[reason] += 1
    return None
