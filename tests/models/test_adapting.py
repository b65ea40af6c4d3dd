import copy
from dataclasses import replace

import pytest
import torch
from standins import ENCODER_DECODERS, FAMILIES, GREEK, OWN_FORMS

from lalia import Dialogue, Message
from lalia.bot.generator import Generator
from lalia.bot.settings import Decoding
from lalia.models.adapting import lora, soft_prompt
from lalia.models.base import load
from lalia.models.chat_format import hard_prompt
from lalia.models.shots import Shots
from lalia.models.thinning import thin
from lalia.objectives.distillation import Distillation
from lalia.objectives.next_token import NextToken
from lalia.runtime.eager import Eager
from lalia.training import Stage, Task, train

SOME = ["gpt2", "llama", "blanks:xlm-roberta", "bert2bert:bert", "mt5"]


def learn(model):
    examples = NextToken.examples(model, GREEK[:4])
    before = model(examples).sum().item()
    train(model, [Stage("fit", [Task(NextToken(), examples, batch_size=9_999)], steps=5, rate=1e-2, warmup=0)])
    assert model(examples).sum() < before
    return examples


def weights(model):
    return {name: value.detach().clone() for name, value in model.named_parameters()}


def reloaded(model, folder):
    model.bfloat16().float().save(folder)
    return load(folder)


@pytest.mark.parametrize("family", SOME)
def test_lora_agrees_live_merged_and_reloaded_and_trains_only_new_rows(prepared, family, tmp_path, fp32):
    model = prepared(family)
    before, rows = weights(model), model.network.get_output_embeddings().weight
    old_rows, tied = rows.detach().clone(), rows is model.network.get_input_embeddings().weight
    with lora(model, 4, [len(rows) - 2, len(rows) - 1], seed=0):
        examples = learn(model)
        live = model(examples)
    torch.testing.assert_close(model(examples), live, rtol=1e-4, atol=1e-3)
    assert weights(model).keys() == before.keys()
    assert (rows != old_rows).any(1).nonzero().flatten().tolist() == [len(rows) - 2, len(rows) - 1]
    assert all(torch.equal(v, before[n]) for n, v in weights(model).items() if v.ndim == 1 and "crossatt" not in n)
    again = reloaded(model, tmp_path)
    torch.testing.assert_close(again(examples), model(examples), rtol=1e-4, atol=0)
    assert (again.network.get_output_embeddings().weight is again.network.get_input_embeddings().weight) == tied


@pytest.mark.parametrize("family", SOME)
def test_a_soft_prompt_changes_nothing_else_and_is_saved(prepared, family, tmp_path, fp32):
    model = prepared(family)
    before, size, plain = weights(model), len(model.tokenizer), model.prompt(GREEK[0])
    with soft_prompt(model, 3, seed=0):
        examples = learn(model)
    assert all(torch.equal(value[: len(before[name])], before[name]) for name, value in weights(model).items())
    again = reloaded(model, tmp_path)
    assert again.prompt(GREEK[0]) == [plain[0], size, size + 1, size + 2, *plain[1:]]
    assert {size, size + 2} <= set(again.tokenizer.control_ids)
    torch.testing.assert_close(again(examples), model(examples), rtol=1e-4, atol=0)


@pytest.mark.parametrize("family", FAMILIES + OWN_FORMS + ENCODER_DECODERS)
def test_a_student_has_fewer_layers_and_works_after_reloading(prepared, family, tmp_path, fp32):
    model = prepared(family)
    size = model.network.num_parameters()
    thin(model, 0.5)
    assert model.network.num_parameters() < size or family == "qwen3.5"  # Its two layers are of two kinds.
    generator, history = (
        Generator(Eager(reloaded(model, tmp_path))),
        replace(Dialogue.of("Γεια"), candidates=("Ναι, καλά",)),
    )
    ((nats, _),) = Generator(Eager(model)).losses([Dialogue.of("Γεια", "Ναι, καλά")], [[1]])
    assert generator.likelihoods([history])[0]["Ναι, καλά"] == pytest.approx(-nats, abs=2e-3)


def test_distillation_has_no_gradient_at_the_teacher_and_is_plain_training_without_one(prepared):
    teacher = prepared("gpt2")
    student, examples = copy.deepcopy(teacher), NextToken.examples(teacher, GREEK[:2])
    losses = []
    for weight in (0.0, 1.0):
        objective = Distillation(teacher, weight)
        with torch.no_grad():
            batch, _ = objective.batch(student, examples, None)
        losses.append(objective.loss(student, batch))
    torch.testing.assert_close(losses[0], student(examples).sum())
    losses[1].backward()
    assert max(parameter.grad.abs().max() for parameter in student.parameters()) < 1e-3


def test_the_hard_prompt_is_the_studys_in_training_and_in_serving(prepared):
    model, dialogue = prepared("xlm-roberta"), Dialogue.of("Γεια", "Καλώς τον", "Τι νέα;", "Όλα καλά")
    model.template = hard_prompt(model.template, model.tokenizer)
    windows = model.windows(dialogue, [1, 2, 3])
    assert [model.tokenizer.decode(window.ids) for window in windows[::2]] == [
        "Dialog history: User: Γεια System: Καλώς τον",
        "Dialog history: Γεια Καλώς τον User: Τι νέα; System: Όλα καλά",
    ]
    for index, window in enumerate(windows, 1):
        assert window.ids[: window.labelled.index(True)] == model.prompt(dialogue.before(index))


def test_a_long_history_leaves_the_prompts_words_in_place(prepared):
    model = prepared("xlm-roberta")
    model.template = hard_prompt(model.template, model.tokenizer)
    prompt = model.prompt(Dialogue((Message("Να είσαι καλός", "system"), *map(Message, ["α β γ " * 90] * 5))))
    assert len(prompt) <= model.template.max_tokens - model.template.reply_tokens
    assert all(
        part in model.tokenizer.decode(prompt) for part in ("Να είσαι καλός Dialog history:", "User:", "System:")
    )


@pytest.mark.parametrize("family", ["xlm-roberta", "mt5"])
def test_examples_are_the_nearest_and_never_a_dialogues_own(prepared, family, tmp_path):
    stored = [
        Dialogue.of("Τι ώρα είναι;", "Τρεις"),
        Dialogue.of("Πού μένεις;", "Πάτρα"),
        Dialogue.of("Ξέρεις τι ώρα;", "Οκτώ"),
    ]
    model = prepared(family)
    model.shots = Shots.of(stored, 1)
    again = reloaded(model, tmp_path)
    assert again.tokenizer.decode(again.prompt(Dialogue.of("Πού μένεις τώρα;"))) == "Πού μένεις; Πάτρα Πού μένεις τώρα;"
    (window,) = again.windows(stored[0], [1])
    assert again.tokenizer.decode(getattr(window, "source", window.ids)).startswith("Ξέρεις τι ώρα; Οκτώ Τι ώρα είναι;")
    assert again.tokenizer.decode(window.targets) == "Τρεις"
    assert Generator(Eager(again)).generate([Dialogue.of("🙂")], Decoding(max_tokens=2))[0]


def test_filling_blanks_equals_one_pass_for_each_token(prepared):
    model = prepared("blanks:xlm-roberta")
    windows = NextToken.examples(model, [GREEK[0].before(3), Dialogue.of("Γεια", "Ναι")])
    rows = ([*w.ids[:end], model.template.blank] for w in windows for end, wanted in enumerate(w.labelled) if wanted)
    expected = torch.stack([model.network(torch.tensor([row])).logits[0, -1] for row in rows])
    torch.testing.assert_close(model.predict(windows), expected, atol=1e-4, rtol=1e-4)
