"""Who may use a server, and how much they may send."""

import asyncio
import secrets
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request

from lalia.server.refusal import Refusal
from lalia.server.settings import BODY_SECONDS, KEY_VARIABLE, MAX_BODY_BYTES, is_loopback


def admit(request: Request, key: str | None) -> None:
    """Without a key, a page from another site must not get in through its visitor's browser."""
    if key:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), key.encode()):
            message = "The API key is missing or wrong. Send it as Authorization: Bearer KEY."
            raise Refusal(401, message, code="invalid_api_key")
        return
    host = request.headers.get("host", "localhost")
    if not (_is_local(f"//{host}") and _is_local(request.headers.get("origin", "//localhost"))):
        raise Refusal(403, f"Without an API key this server answers only at localhost. Start it with {KEY_VARIABLE}.")


async def body_of(request: Request) -> bytes:
    body = bytearray()
    too_large = Refusal(413, f"The body is over {MAX_BODY_BYTES >> 20} MB. Send fewer turns.", code="request_too_large")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError, ClientDisconnect:
        raise Refusal(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None
    return bytes(body)


def _is_local(address: str) -> bool:
    try:
        return is_loopback(urlsplit(address).hostname or "")
    except ValueError:
        return False
