"""A bot's template as a Jinja chat template, which other runtimes fill in and then tokenize as one text."""

import json
from collections.abc import Sequence
from itertools import groupby
from string import Template

from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from lalia.console import note
from lalia.dialogue import Dialogue, Message
from lalia.models.prompting import Prompter
from lalia.models.template import Ids, Marks

_SOURCE = """\
{%- set state = namespace(turn=0, text="") -%}
{%- for message in messages -%}
    {%- set state.text = message.content | trim$fold -%}
    {#- A control token that someone types is broken up, so that it stays text. -#}
    {%- for token in $controls -%}
        {%- set state.text = state.text | replace(token, token[:1] + " " + token[1:]) -%}
    {%- endfor -%}
    {%- if loop.first and message.role == "system" -%}
        {{- $system -}}
    {%- else -%}
        {%- if loop.first -%}{{- $start -}}{%- endif -%}
        {%- if $special -%}{{- $other -}}{%- else -%}{{- $user -}}{%- endif -%}
        {%- set state.turn = state.turn + 1 -%}
    {%- endif -%}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- $opening -}}{%- endif -%}
"""


def chat_tokenizer(model: Prompter, texts: Sequence[str]) -> PreTrainedTokenizerFast:
    """Its chat template gives the bot's own prompts, on dialogues made of `texts`, or else it says so."""
    plain, backend = Prompter(model.tokenizer, model.template), model.tokenizer.backend
    end = backend.id_to_token(model.template.end)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(backend.to_str()),
        eos_token=end,
        pad_token=end,
        padding_side="left",
        model_max_length=model.template.max_tokens,
        model_input_names=["input_ids", "attention_mask"],
    )
    short = [text[:40] for text in texts[:4]] * 4
    turns = [Message(text, "assistant" if i % 2 else "user") for i, text in enumerate(short[:3])]
    samples = [Dialogue(tuple(own)) for own in (turns[:1], turns, [Message(short[3], "system"), *turns])]

    def misses(source: str) -> int:
        chats = [sample.to_json()["messages"] for sample in samples]
        found = tokenizer.apply_chat_template(
            chats, chat_template=source, add_generation_prompt=True, return_dict=False
        )
        return sum(ids != plain.prompt(sample) for ids, sample in zip(found, samples, strict=True))

    # A tokenizer that puts a space before every text needs one where a text follows a mark.
    tokenizer.chat_template = min((_source(plain, *gaps) for gaps in (("", ""), ("", " "), (" ", " "))), key=misses)
    if misses(tokenizer.chat_template):
        note("As one text, this bot's prompts get other tokens at the edges of turns. Replies may differ a little.")
    return tokenizer


def _source(model: Prompter, after_control: str, after_word: str) -> str:
    template, tokenizer = model.template, model.tokenizer

    def literal(ids: Ids, before: Ids) -> str:
        """With the gaps that come before its words, and before the text that follows it."""
        text, last = "", before[-1:]
        for control, run in groupby(ids, tokenizer.control_ids.__contains__):
            own = list(run)
            text += "".join(map(name, own)) if control else gap(last) + tokenizer.decode(own)
            last = own[-1:]
        return text

    def name(token: int) -> str:
        return str(tokenizer.backend.id_to_token(token))

    def gap(last: Ids) -> str:
        return after_control if last and last[-1] in tokenizer.control_ids else after_word

    def around(marks: Marks, before: Ids) -> str:
        opening = literal(marks.open, before) + gap((before + marks.open)[-1:])
        return f"{_quoted(opening)} + state.text + {_quoted(literal(marks.close, []))}"

    closed, role = template.user.close, "state.turn % 2 == 1" if template.alternate else 'message.role == "assistant"'
    opening = _quoted(literal(template.assistant.open, template.last.close if template.last else closed))
    if template.alternate:
        opening = f"{opening} if {role} else {_quoted(literal(template.user.open, closed))}"
    user = around(template.user, closed)
    other = around(template.last or template.assistant, closed)
    if template.last:
        role = "loop.last and add_generation_prompt"
    start = literal(template.start, [])
    if gap(template.start) != gap(closed):
        start += after_word
    parts = {
        "fold": " | lower" * tokenizer.uncased,
        "controls": _quoted([name(token) for token in tokenizer.control_ids]),
        "system": around(template.system, []),
        "start": _quoted(start),
        "special": role,
        "other": other,
        "user": user,
        "opening": f"({opening})",
    }
    return Template(_SOURCE).substitute(parts)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
