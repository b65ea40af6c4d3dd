"""Reading a base model's own way of marking turns into a template."""

from dataclasses import replace
from typing import cast

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerFast

from lalia.models.template import Ids, Marks, Template
from lalia.models.tokenizer import TextTokenizer

_SLOT = "XxTEXTxX"


def template_for(tokenizer: PreTrainedTokenizerFast, two_people: bool) -> Template:
    """A chat model keeps its template, with thinking off. Any other model ends each turn with its end token.

    Ids come from the tokenizer, as a model's configuration often holds those of the model it was made from.
    """
    end = tokenizer.eos_token_id if tokenizer.eos_token_id is not None else tokenizer.sep_token_id
    if end is None:
        raise ValueError("its tokenizer has no end token")
    if tokenizer.chat_template:
        try:
            return _chat_template(tokenizer, end, two_people)
        except TemplateError as error:
            raise ValueError(f"its chat template fails ({error})") from error
    opening = tokenizer("a").input_ids[0]
    start = [opening if opening in tokenizer.all_special_ids else end]
    assistant = Marks([] if two_people else start, [end])
    return Template(start, Marks(start, [end]), Marks([], [end]), assistant, alternate=two_people)


def hard_prompt(template: Template, tokenizer: TextTokenizer) -> Template:
    """`Dialog history: <context> User: <input> System: <reply>`, in English whatever the dialogue's language.

    The end token stays between the context's turns, and a chat model loses its own marks.
    """
    history, user, system = tokenizer.encode(["Dialog history:", "User:", "System:"])
    opening, end = template.start[:1], [template.end]
    return replace(
        template,
        start=opening + history,
        system=Marks(opening, end + history),
        user=Marks([], end),
        last=Marks(user, []),
        assistant=Marks(system, end),
        alternate=False,
    )


def _shared_start(first: str, second: str) -> str:
    return next(first[:end] for end in range(len(first), -1, -1) if second.startswith(first[:end]))


def _chat_template(tokenizer: PreTrainedTokenizerFast, end: int, two_people: bool) -> Template:
    def between(*roles: str, prompt: bool = False) -> list[str]:
        messages = [{"role": role, "content": _SLOT} for role in roles]
        text = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=prompt, enable_thinking=False
        )
        return cast(str, text).split(_SLOT)

    def ids(text: str) -> Ids:
        return list(tokenizer(text, add_special_tokens=False).input_ids)

    opening, _, after_reply, after_user = between("user", "assistant", "user", prompt=True)
    user_close = _shared_start(after_user, between("user")[-1])
    assistant_close = _shared_start(after_reply, between("user", "assistant")[-1])
    user_open = after_reply.removeprefix(assistant_close)
    start = ids(opening.removesuffix(user_open))
    user = Marks(ids(user_open), ids(user_close))
    close = ids(assistant_close)
    controls = [i for i, token in enumerate(close) if token in tokenizer.added_tokens_decoder]
    assistant = Marks(ids(after_user.removeprefix(user_close)), close[controls[0] :] if controls else [end, *close])
    try:
        before_system, after_system, _ = between("system", "user")
        system = Marks(ids(before_system), ids(after_system.removesuffix(user_open)))
    except TemplateError, ValueError:  # It refuses system messages, or leaves them out.
        system = Marks(start + user.open, user.close)
    return Template(start, system, user, assistant, alternate=two_people and user.close[:1] == assistant.close[:1])
