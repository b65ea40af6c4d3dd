"""The body of a chat completion request, checked."""

import secrets
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from lalia.bot.settings import Decoding
from lalia.dialogue import Dialogue, Message
from lalia.server.refusal import Refusal
from lalia.server.settings import MAX_MESSAGES

_READ_CHARACTERS = 32_000
"""Far more than any model reads. What is older is dropped before it costs time."""
_IGNORED = {"user", "metadata", "service_tier", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"}
_IGNORED |= {"parallel_tool_calls"}
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "logprobs", "top_logprobs", "store"), (0,)),
    **dict.fromkeys(("tools", "functions"), ([],)),
    **dict.fromkeys(("tool_choice", "function_call"), ("none", "auto")),
    **dict.fromkeys(("audio", "prediction", "reasoning_effort", "verbosity", "web_search_options"), ()),
    "logit_bias": ({},),
    "modalities": (["text"],),
    "response_format": ({"type": "text"},),
}
"""With the values that ask for nothing, which clients send unasked."""


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Part(_Strict):
    type: Literal["text", "refusal"]
    text: str | None = None
    refusal: str = ""


class _Message(_Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[
        list[_Part] | None,
        BeforeValidator(lambda own: [{"type": "text", "text": own}] if isinstance(own, str) else own),
    ] = None
    tool_calls: Annotated[list[Any], Field(max_length=0)] | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text or part.refusal for part in self.content or ()).strip()


class _StreamOptions(_Strict):
    include_usage: bool | None = None


class Request(_Strict):
    model_config = ConfigDict(extra="allow")

    messages: list[_Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    model: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: Annotated[list[str] | None, BeforeValidator(lambda own: [own] if isinstance(own, str) else own)] = Field(
        None, max_length=4
    )
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    n: int | None = Field(None, ge=1, le=128)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    mode: Literal["auto", "generate", "retrieve"] | None = None
    style: str | None = None
    samples: int | None = Field(None, ge=1, le=64)

    @classmethod
    def read(cls, body: bytes) -> Request:
        try:
            request = cls.model_validate_json(body)
        except ValidationError as failure:
            error = failure.errors(include_url=False, include_input=False)[0]
            name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])[1:]
            code = "missing_required_parameter" if error["type"] == "missing" else "invalid_value"
            raise Refusal(400, f"{name or 'The body'}: {error['msg']}.", name or None, code) from None
        for name, value in (request.model_extra or {}).items():
            if name not in _UNSUPPORTED.keys() | _IGNORED:
                raise Refusal(400, f"There is no parameter {name[:80]!r}.", name[:80], "unknown_parameter")
            if name in _UNSUPPORTED and value is not None and value not in _UNSUPPORTED[name]:
                raise Refusal(400, f"Lalia does not support {name}. Leave it out.", name, "unsupported_parameter")
        if request.stream_options and not request.stream:
            raise Refusal(400, "stream_options needs stream to be true.", "stream_options", "invalid_value")
        return request

    @property
    def limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    def dialogue(self) -> Dialogue:
        """All system messages become one, at the start."""
        system, turns, room = list[str](), list[Message](), _READ_CHARACTERS
        for message in reversed(self.messages):
            if message.role in ("system", "developer"):
                system.append(message.text)
            elif room > 0 and (text := message.text):
                if len(text) > _READ_CHARACTERS:
                    text = f"{text[: _READ_CHARACTERS // 2]} {text[-_READ_CHARACTERS // 2 :]}"
                turns.append(Message(text, "user" if message.role == "user" else "assistant"))
                room -= len(text)
        if not turns or (self.messages[-1].role == "user" and not self.messages[-1].text):
            raise Refusal(400, "There is nothing to answer. End with a user message that has text.", "messages")
        if opening := "\n\n".join(filter(None, reversed(system))):
            turns.append(Message(opening[:_READ_CHARACTERS], "system"))
        return Dialogue(tuple(reversed(turns)))

    def decodings(self, usual: Decoding) -> list[Decoding]:
        """One for each choice. With a seed, the first is that of `lalia reply --seed`."""
        given: dict[str, Any] = self.model_dump(include={"temperature", "top_p", "samples"}, exclude_none=True)
        if self.top_p == 0:
            given |= {"top_p": 1, "temperature": 0}
        seed = secrets.randbits(62) if self.seed is None else self.seed
        return [replace(usual, **given, seed=seed + (choice << 64)) for choice in range(self.n or 1)]
