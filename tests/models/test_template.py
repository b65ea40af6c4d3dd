import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from lalia import Dialogue, Message
from lalia.models.chat_format import template_for
from lalia.models.template import Marks, Template

END = 2
TEMPLATE = Template([1], Marks([1, 5], [END]), Marks([3], [END]), Marks([4], [END, 6]), max_tokens=40, reply_tokens=10)


def dialogue_of(roles):
    return Dialogue(tuple(Message("x", role) for role in roles))


def labels(window):
    return [token for token, labelled in zip(window.ids, window.labelled, strict=True) if labelled]


def test_only_replies_and_their_end_marks_are_labelled():
    dialogue = dialogue_of(["system", "user", "assistant", "user", "assistant"])
    (window,) = TEMPLATE.windows(dialogue, [[10], [11], [12, 13], [14], [15]], dialogue.reply_indexes)
    assert window.ids == [1, 5, 10, END, 3, 11, END, 4, 12, 13, END, 6, 3, 14, END, 4, 15, END]
    assert labels(window) == [12, 13, END, 15, END]


def test_a_long_history_loses_its_oldest_turns_and_keeps_the_system_message():
    prompt = TEMPLATE.prompt(dialogue_of(["system"] + ["user"] * 30), [[100 + i] for i in range(31)])
    assert prompt[:4] == [1, 5, 100, END]
    assert prompt[-4:] == [3, 130, END, 4]
    assert 101 not in prompt


@given(
    st.lists(st.tuples(st.sampled_from(["user", "assistant", "system"]), st.integers(1, 60)), min_size=1, max_size=12),
    st.booleans(),
)
def test_every_reply_token_is_learned_once_after_the_prompt_that_serving_uses(turns, alternate):
    template = Template(**vars(TEMPLATE) | {"alternate": alternate})
    dialogue = dialogue_of([role for role, _ in turns])
    bodies = [[100 * (i + 1) + j for j in range(length)] for i, (_, length) in enumerate(turns)]
    windows = template.windows(dialogue, bodies, dialogue.reply_indexes)
    assert [t for w in windows for t in labels(w)] == [t for i in dialogue.reply_indexes for t in [*bodies[i], END]]
    assert all(len(w.ids) <= 40 and not w.labelled[0] for w in windows)
    for i in dialogue.reply_indexes:
        prompt = template.prompt(dialogue.before(i), bodies[:i])
        assert len(prompt) <= 30
        assert any(w.ids[: len(prompt) + 1] == [*prompt, bodies[i][0]] and w.labelled[len(prompt)] for w in windows)


@pytest.mark.parametrize("roles", [["user"], ["system", "user"]])
def test_a_chat_model_keeps_its_own_template(checkpoint, prepared, roles):
    messages = [{"role": role, "content": "Γεια σου"} for role in roles]
    own = AutoTokenizer.from_pretrained(checkpoint("llama")).apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    model = prepared("llama")
    prompt = model.prompt(Dialogue(tuple(Message(**message) for message in messages)))
    assert model.tokenizer.backend.decode(prompt, skip_special_tokens=False) == own


def test_a_chat_template_that_refuses_system_messages(checkpoint):
    tokenizer = AutoTokenizer.from_pretrained(checkpoint("llama"))
    tokenizer.chat_template = (
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"
        "{% if m.role == 'user' %}[INST]{{ m.content }}[/INST]{% else %}{{ m.content }} <|im_end|>{% endif %}"
        "{% endfor %}"
    )
    template = template_for(tokenizer, two_people=True)
    assert template.system == template.user
    assert template.end == tokenizer.eos_token_id
    assert not template.alternate
