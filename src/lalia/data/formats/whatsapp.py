"""WhatsApp's text exports, from Android and iPhone."""

import regex

from lalia.data.formats import stamps
from lalia.data.formats.chats import Post, dialogues
from lalia.data.formats.file import File, Records
from lalia.errors import LaliaError
from lalia.text.normalise import clean

_LINE = regex.compile(r"[\u200e\u200f\ufeff ]*(?:\[([^\[\]]{8,60})\] ?|(.{8,60}?)\s[-–]\s)(.*)")
_SAID = regex.compile(r'([^:"“”«»„]{1,60}):(?:\s(.*)|$)')
_DIRECTION = regex.compile(r"[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_NOT_TYPED = "\u200e"
"""An iPhone puts it before whatever the person did not type, in every language."""
_ATTACHED = regex.compile(r"^\S.{0,200}\.\w{2,5} \([^()]{3,40}\)$")
_NOTICE = regex.compile(r" ?<[^<>\d]\D{2,60}>$")
_PLACEHOLDER = regex.compile(
    r"<[^<>]{3,200}>|null|\w+ omitted|[\w ]{1,24}: https://maps\.google\.com/\S+|POLL:|missed (voice|video) call"
    r"|(this message was deleted|you deleted this message|αυτό το μήνυμα διαγράφηκε|διαγράψατε αυτό το μήνυμα"
    r"|το μήνυμα (αυτό )?διαγράφηκε|αναπάντητη (φωνητική |βιντεο)κλήση"
    r"|diese nachricht wurde gelöscht|du hast diese nachricht gelöscht|se eliminó este mensaje|eliminaste este mensaje"
    r"|este mensaje fue eliminado|ce message a été supprimé|vous avez supprimé ce message|mensagem apagada"
    r"|esta mensagem foi apagada|você apagou esta mensagem|questo messaggio è stato eliminato|hai eliminato questo "
    r"messaggio|dit bericht is verwijderd|bu mesaj silindi|bu mesajı sildiniz|pesan ini (telah )?dihapus"
    r"|anda menghapus pesan ini|данное сообщение удалено|вы удалили данное сообщение|تم حذف هذه الرسالة)\.?",
    regex.IGNORECASE,
)
_CAPITALISED = regex.compile(r"(?<=\s)\p{Lu}[\p{L}\p{M}]+")
_QUOTED = regex.compile(r'["“«„].*')
_NAME_WORDS = 6


def fits(file: File) -> bool:
    return any(_opening(line) for line in file.head[:5])


def read(file: File) -> Records:
    entries: list[tuple[int, stamps.Stamp, list[str]]] = []
    for number, line in file.lines():
        if opening := _opening(line):
            entries.append((number, opening[0], [opening[1]]))
        elif entries:
            entries[-1][2].append(line)
        else:
            file.dropped["lines above a chat's first message"] += bool(line.strip())
    times = stamps.in_seconds([stamp for _, stamp, _ in entries]) if entries else []
    if times is None:
        raise LaliaError(f"{file.name}: its dates fit no one order of day, month and year. Import each export apart.")
    posts, mentioned = [], set()
    for (number, _, lines), seconds in zip(entries, times, strict=True):
        said = _SAID.match(lines[0])
        if not said or len(said[1].split()) > _NAME_WORDS:
            file.dropped["system lines"] += 1
            mentioned.update(_people_in(lines[0]))
        elif text := _typed([said[2] or "", *lines[1:]]):
            author = " ".join(clean(_DIRECTION.sub("", said[1])).lstrip("~").split())
            posts.append(Post(file.place(number), seconds, author, text))
        else:
            file.dropped["placeholders for media, calls and deleted messages"] += 1
            # An iPhone's opening notice stands under the name of the group.
            mentioned.update([said[1]] if said[1] != entries[0][2][0].partition(":")[0] else [])
    return dialogues([posts], mentioned, file)


def _opening(line: str) -> tuple[stamps.Stamp, str] | None:
    found = _LINE.match(line)
    stamp = found and stamps.parse(_DIRECTION.sub("", found[1] or found[2]))
    return (stamp, found[3]) if found and stamp else None


def _typed(lines: list[str]) -> str:
    """What the person wrote, without what the app wrote for them."""
    first = _DIRECTION.sub("", lines[0]).strip()
    if lines[0].lstrip().startswith(_NOT_TYPED) or first == "POLL:":
        return ""
    if _ATTACHED.match(first) or _PLACEHOLDER.fullmatch(first):
        lines = lines[1:]
    text = " ".join(filter(None, (line.partition(f" {_NOT_TYPED}")[0].strip() for line in lines)))
    text = _DIRECTION.sub("", text)
    return _NOTICE.sub("", text) if text.endswith(">") else text


def _people_in(notice: str) -> list[str]:
    """The members whom a short notice such as "Anna added Ben" names. Longer ones are the app's own text."""
    notice = _QUOTED.sub("", _DIRECTION.sub("", notice))
    return [] if "." in notice else _CAPITALISED.findall(notice)
