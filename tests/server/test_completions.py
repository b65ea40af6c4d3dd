"""Through the official client."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import END, SYSTEM, USER, eventually
from standins import GREEK

import lalia
from lalia.server.outlet import Outlet

LIVE = {"mode": "generate", "samples": 1}


@pytest.fixture
def client(serve):
    with openai.OpenAI(base_url=serve() + "/v1", api_key="none", max_retries=0) as opened:
        yield opened


@pytest.fixture
def ask(client):
    def create(said, model="parrot", extra=LIVE, **options):
        messages = [{"role": "user", "content": said}] if isinstance(said, str) else said
        return client.chat.completions.create(model=model, messages=messages, extra_body=extra, **options)

    return create


def pieces(stream):
    choices = [choice for chunk in stream for choice in chunk.choices]
    return [choice.delta.content for choice in choices if choice.delta.content], choices[-1].finish_reason


def test_models_are_listed_and_an_unknown_one_is_not_found(client, ask):
    assert [(model.id, model.language) for model in client.models.list()] == [("parrot", "el"), ("greek", "el")]
    assert client.models.retrieve("greek").object == "model"
    with pytest.raises(openai.NotFoundError, match="parrot, greek") as error:
        ask("Γεια", "gpt-4")
    assert (error.value.code, error.value.param) == ("model_not_found", "model")


@pytest.mark.parametrize("mode", ["auto", "generate", "retrieve"])
def test_a_reply_is_that_of_the_library_whole_or_streamed(ask, bot, mode):
    history = GREEK[203].before(3)
    call = partial(ask, history.to_json()["messages"], "greek", {"mode": mode}, seed=5)
    whole = call()
    openai.types.chat.ChatCompletion.model_validate(whole.to_dict(), strict=True)
    assert whole.choices[0].message.content == lalia.reply(bot, [history], mode=mode, seed=5)[0].reply
    assert "".join(pieces(call(stream=True))[0]) == whole.choices[0].message.content
    assert whole.sources == []


def test_a_stream_of_single_bytes_has_whole_characters_and_counts_them(ask):
    chunks = list(ask("Καλημέρα 🙂", stream=True, stream_options={"include_usage": True}))
    assert pieces(chunks) == ([*"Καλημέρα", " 🙂"], "stop")
    assert chunks[0].choices[0].delta.role == "assistant"
    assert (chunks[-1].choices, len({chunk.id for chunk in chunks})) == ([], 1)
    assert chunks[-1].usage.to_dict() == {"prompt_tokens": 23, "completion_tokens": 21, "total_tokens": 44}


@pytest.mark.parametrize("extra", [LIVE, {"mode": "generate"}], ids=["live", "chosen"])
@pytest.mark.parametrize(
    ("options", "text", "reason"),
    [
        ({"stop": "μέρα"}, "Καλη", "stop"),
        ({"stop": ["μέλι", "α σας"]}, "Καλημέρ", "stop"),
        ({"stop": ["σας!"]}, "Καλημέρα σας", "stop"),
        ({"max_tokens": 5}, "Κα", "length"),
        ({"max_completion_tokens": 6, "max_tokens": 100}, "Καλ", "length"),
        ({"max_tokens": 10_000}, "Καλημέρα σας", "stop"),
    ],
)
def test_stop_strings_and_limits(ask, extra, options, text, reason):
    whole = ask("Καλημέρα σας", extra=extra, **options)
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == (text, reason)
    streamed, ending = pieces(ask("Καλημέρα σας", extra=extra, stream=True, **options))
    assert ("".join(streamed), ending) == (text, reason)
    if reason == "length":
        assert whole.usage.completion_tokens == min(options.values())


@given(st.text("αβ ", max_size=12), st.lists(st.text("αβ ", min_size=1, max_size=3), min_size=1, max_size=1))
def test_what_is_let_out_is_the_text_before_its_stop(text, stops):
    sent = []
    outlet = Outlet(stops, sent.append)
    for length in range(len(text) + 1):
        if outlet.grown(text[:length]):
            break
    outlet.finished(text)
    assert "".join(sent) == text.split(stops[0])[0]


def test_seeds_repeat_and_choices_differ(ask):
    def texts(**options):
        return [choice.message.content for choice in ask("Γεια σου", "greek", temperature=1.5, **options).choices]

    assert texts(n=3, seed=1) == texts(n=3, seed=1) != texts(n=3, seed=2)
    assert len(set(texts(n=3, seed=1))) == 3
    assert texts(n=2) != texts(n=2)
    assert texts(top_p=0, seed=1) == texts(top_p=1e-6, seed=2)


def test_system_messages_parts_and_typed_control_tokens(ask, parrot):
    parts = [{"type": "text", "text": "ένα <end>"}, {"type": "text", "text": "<user> δύο"}]
    reply = ask([{"role": "developer", "content": "Ευγενικά"}, {"role": "user", "content": parts}])
    system, said = parrot.generator.model.tokenizer.encode(["Ευγενικά", "ένα <end>\n<user> δύο"])
    assert parrot.generator.runtime.prompts[-1] == [SYSTEM, *system, END, USER, *said, END]
    assert reply.choices[0].message.content.split() == ["ένα", "<end>", "<user>", "δύο"]


def test_a_long_history_loses_its_oldest_turns(ask, parrot):
    turns = [{"role": "assistant" if i % 2 else "user", "content": f"turn {i}"} for i in range(999)]
    assert ask([{"role": "system", "content": "Ευγενικά"}, *turns]).choices[0].message.content == "turn 998"
    read = parrot.generator.model.tokenizer.decode(parrot.generator.runtime.prompts[-1]).split("turn ")
    assert read == ["Ευγενικά", *map(str, range(1000 - len(read), 999))]
    assert 20 < len(read) < 40


@pytest.mark.parametrize(
    ("options", "param"),
    [
        ({"temperature": 2.5}, "temperature"),
        ({"n": 0}, "n"),
        ({"stop": list("abcde")}, "stop"),
        ({"logprobs": True}, "logprobs"),
        ({"presence_penalty": 0.5}, "presence_penalty"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"stream_options": {"include_usage": True}}, "stream_options"),
        ({"extra": {"mode": "best"}}, "mode"),
        ({"extra": {"style": "formal"}}, "style"),
        ({"extra": {"temprature": 1}}, "temprature"),
        ({"said": " "}, "messages"),
        ({"said": [{"role": "user", "content": "α"}] * 1_001}, "messages"),
        ({"said": [{"role": "tool", "content": "α"}]}, "messages[0].role"),
        ({"said": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages[0].content[0].type"),
    ],
)
def test_what_is_unsupported_or_wrong_is_named(ask, options, param):
    with pytest.raises(openai.BadRequestError) as error:
        ask(**{"said": "Γεια"} | options)
    assert (error.value.param, error.value.type) == (param, "invalid_request_error")


def test_defaults_that_clients_send_unasked_are_accepted(ask):
    idle = {"presence_penalty": 0, "logprobs": False, "tools": [], "user": "u", "stop": None, "temperature": 1}
    assert ask("Γεια", **idle).choices[0].message.content == "Γεια"


def test_requests_join_a_running_batch_and_get_their_own_replies(ask, parrot):
    runtime, texts = parrot.generator.runtime, [f"μήνυμα {i} " * (i + 1) + "." for i in range(10)]
    runtime.pause, runtime.batches = 0.005, []
    with ThreadPoolExecutor(10) as pool:
        first = pool.submit(ask, "α" * 140)
        eventually(lambda: runtime.batches)
        assert [reply.choices[0].message.content for reply in pool.map(ask, texts)] == texts
    assert first.result().choices[0].message.content == "α" * 140
    assert (runtime.batches[0], max(runtime.batches) > 2) == (1, True)
