"""Where a server listens, and how much it accepts."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path

from lalia.bot.settings import MODES
from lalia.errors import LaliaError, require_choice

KEY_VARIABLE = "LALIA_SERVE_KEY"
MAX_BODY_BYTES = 2**20
MAX_MESSAGES = 1_000
BODY_SECONDS = 30
CLOSING_SECONDS = 120


@dataclass(frozen=True)
class Settings:
    host: str
    key: str | None
    mode: str
    queue: int
    log: Path | None

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, MODES)
        if self.queue < 1:
            raise LaliaError(f"The queue is {self.queue}. It must be at least 1.")
        if self.key and not all("!" <= character <= "~" for character in self.key):
            raise LaliaError("The API key cannot be sent in a header. Use ASCII letters, digits and signs, no spaces.")
        if not (self.key or is_loopback(self.host)):
            raise LaliaError(
                f"Other computers can reach {self.host or 'every address'}, so the server needs an API key. "
                f"Set {KEY_VARIABLE}, or give --api-key."
            )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
