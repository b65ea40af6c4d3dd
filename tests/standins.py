"""Small random checkpoints with the tokenizers and quirks of real ones. Nothing is downloaded."""

import io
import json
import math
import random
from collections import Counter

import sentencepiece
import torch
import transformers as hf
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import lalia
from lalia.text.normalise import without_accents

GREEK = lalia.read(lalia.SAMPLE)
GREEK_TEXTS = [turn for dialogue in GREEK for turn in dialogue.turns]
ENGLISH_TEXTS = [
    "The quick brown fox jumps over the lazy dog, and then it goes home to sleep.",
    "You are a helpful assistant. The user and the system talk about the weather there.",
    "Would you like another coffee this morning? Thank you, that would be wonderful!",
    "Everything happens somewhere: yesterday, tomorrow or whenever people remember nothing.",
] * 3
_ENGLISH_WORDS = " ".join(ENGLISH_TEXTS[:4]).split()
ENGLISH = [
    lalia.Dialogue.of(*(" ".join(random.Random(f"{i} {turn}").sample(_ENGLISH_WORDS, 5)) for turn in range(4)))
    for i in range(40)
]
RUSSIAN_TEXTS = ["Привет, как твои дела сегодня вечером?", "Спасибо, всё хорошо, приходите завтра утром."] * 3
LETTERS = "".join(map(chr, range(33, 127))) + "αβγδεζηθικλμνξοπρστυφχψωςάέήίόύώϊϋΐΰΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩΆΈΉΊΌΎΏ€🙂"
MULTILINGUAL = GREEK_TEXTS[:400] + ENGLISH_TEXTS + RUSSIAN_TEXTS

_T5_SHAPE = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_decoder_layers": 2, "num_heads": 2}
_BART_SHAPE = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}

# Like Qwen's: a default system message, and a thinking block in the current reply only.
CHAT_TEMPLATE = (
    "{% if messages[0].role != 'system' %}<|im_start|>system\nYou are helpful.<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.role == 'assistant' and loop.last %}<think></think>{% endif %}{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>"
    "{% if enable_thinking is false %}</think>{% endif %}{% endif %}"
)


def byte_bpe(specials=("<|endoftext|>",)):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=list(specials), initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(ENGLISH_TEXTS + RUSSIAN_TEXTS, trainer)
    return tokenizer


def fallback_bpe():
    """Like Llama 2's: no splitting into words, and bytes for the characters that it lacks."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    specials = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokenizer.train_from_iterator(
        ENGLISH_TEXTS + RUSSIAN_TEXTS, trainers.BpeTrainer(special_tokens=specials, show_progress=False)
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    spec = json.loads(tokenizer.to_str())
    spec["added_tokens"] = spec["added_tokens"][:3]
    return Tokenizer.from_str(json.dumps(spec))


def _common_words(texts):
    counts = Counter(word for text in texts for word in text.split() if word.isalpha() and len(word) > 1)
    return counts.most_common(300)


def _letters(texts):
    return sorted(set(LETTERS + "".join(texts)) - {" "})


def unigram(texts=MULTILINGUAL, more=()):
    pieces = [(name, 0.0) for name in ("<s>", "<pad>", "</s>", "<unk>")] + [("▁", -4.0)]
    pieces += [("▁" + word, math.log(count / 5000)) for word, count in _common_words(texts)]
    pieces += [(letter, -9.0) for letter in _letters(texts)]
    tokenizer = Tokenizer(models.Unigram(pieces + [(piece, 0.0) for piece in more], unk_id=3))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(["<s>", "<pad>", "</s>", "<unk>"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    return tokenizer


def wordpiece(texts=MULTILINGUAL, lowercase=False):
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    letters = _letters(texts)
    pieces = [*specials, *letters, *("##" + letter for letter in letters), *(w for w, _ in _common_words(texts))]
    tokenizer = Tokenizer(models.WordPiece({piece: i for i, piece in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    tokenizer.add_special_tokens(specials)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def _sentencepiece(path):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*MULTILINGUAL, *[LETTERS] * 3]),
        model_writer=model,
        vocab_size=500,
        character_coverage=1.0,
        normalization_rule_name="nmt_nfkc",
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2, "num_threads": 1},
    )
    proto = sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    for number in (1, 0):
        proto.pieces.add(piece=f"▁<extra_id_{number}>", score=0.0)
    path.write_bytes(proto.SerializeToString())
    return len(proto.pieces)


def _save_as_bin(network, folder, **config):
    (folder / "config.json").write_text(json.dumps(network.config.to_diff_dict() | config))
    torch.save(network.state_dict(), folder / "pytorch_model.bin")


def save(family, folder):
    """Write one family's checkpoint, and return its folder."""
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}
    shape |= {"initializer_range": 0.1}
    marks = {"bos_token": "<s>", "cls_token": "<s>", "eos_token": "</s>", "sep_token": "</s>", "pad_token": "<pad>"}
    if family == "xlm-roberta":
        backend, marks = unigram(more=["<mask>"]), marks | {"mask_token": "<mask>"}
        config = hf.XLMRobertaConfig(vocab_size=backend.get_vocab_size(), max_position_embeddings=258, **shape)
        network = hf.XLMRobertaForMaskedLM(config)
        torch.nn.init.normal_(network.lm_head.bias)
    elif family == "bert":
        backend, marks = wordpiece(), {"cls_token": "[CLS]", "sep_token": "[SEP]", "pad_token": "[PAD]"}
        network = hf.BertForMaskedLM(hf.BertConfig(vocab_size=backend.get_vocab_size(), **shape))
    elif family in ("bert-reader", "xlm-roberta-reader"):
        # Cross-encoders: one with segments and a pooler, one with neither and two separators between the texts.
        backend, shape = (wordpiece if family == "bert-reader" else unigram)(), shape | {"num_labels": 1}
        if family == "bert-reader":
            marks = {"cls_token": "[CLS]", "sep_token": "[SEP]", "pad_token": "[PAD]"}
            config = hf.BertConfig(vocab_size=backend.get_vocab_size(), **shape)
        else:
            backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
            config = hf.XLMRobertaConfig(vocab_size=backend.get_vocab_size(), type_vocab_size=1, **shape)
        network = hf.AutoModelForSequenceClassification.from_config(config)
    elif family == "greek-bert":
        # Uncased, with weights in a .bin file, and no tokenizer but a list of pieces.
        pieces = wordpiece([without_accents(text.lower()) for text in MULTILINGUAL]).get_vocab()
        network = hf.BertForPreTraining(hf.BertConfig(vocab_size=len(pieces) + 1, **shape))
        _save_as_bin(network, folder)
        (folder / "vocab.txt").write_text("\n".join([*sorted(pieces, key=pieces.get), "[MASK]"]), encoding="utf-8")
        (folder / "tokenizer_config.json").write_text("{}")
        return folder
    elif family == "mt5":
        # A SentencePiece file whose sentinels are ordinary pieces, spare rows, and an output matrix of its own.
        size = _sentencepiece(folder / "spiece.model")
        network = hf.MT5ForConditionalGeneration(hf.MT5Config(vocab_size=size + 12, **_T5_SHAPE))
        network.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(network.lm_head.weight))
        _save_as_bin(network, folder, tie_word_embeddings=False, tokenizer_class="T5Tokenizer")
        (folder / "tokenizer_config.json").write_text('{"extra_ids": 0}')
        return folder
    elif family == "bart":
        backend = unigram()
        sizes = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in _BART_SHAPE.items()}
        network = hf.BartForConditionalGeneration(
            hf.BartConfig(vocab_size=backend.get_vocab_size(), d_model=32, **sizes)
        )
        torch.nn.init.normal_(network.final_logits_bias)
    elif family == "xglm":
        # It opens a text with its end token, and is stored in fp16.
        backend = unigram()
        backend.post_processor = processors.TemplateProcessing("</s> $A", special_tokens=[("</s>", 2)])
        sizes = {"d_model": 32, "num_layers": 2, "attention_heads": 2, "ffn_dim": 64, "init_std": 0.1}
        network = hf.XGLMForCausalLM(hf.XGLMConfig(vocab_size=backend.get_vocab_size(), **sizes)).half()
    elif family == "gpt2":
        # One token ends and pads; the configuration names another, and brings a wild decoding preset.
        backend, marks = byte_bpe(), {"eos_token": "<|endoftext|>", "pad_token": "<|endoftext|>"}
        size = backend.get_vocab_size()
        ids = {"eos_token_id": size - 1, "bos_token_id": size - 1, "initializer_range": 0.1}
        network = hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=size, n_embd=32, n_layer=2, n_head=2, **ids))
        network.generation_config.repetition_penalty = 60.0
    elif family == "mistral":
        backend, marks = fallback_bpe(), {"bos_token": "<s>", "eos_token": "</s>"}
        shape |= {"vocab_size": backend.get_vocab_size(), "num_key_value_heads": 1}
        network = hf.MistralForCausalLM(hf.MistralConfig(**shape))
    else:
        # Chat models, with a separate output matrix and more rows than tokens.
        backend = byte_bpe(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
        backend.add_tokens(["<think>", "</think>"])
        marks = {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>", "chat_template": CHAT_TEMPLATE}
        shape |= {"vocab_size": backend.get_vocab_size() + 7, "num_key_value_heads": 1, "tie_word_embeddings": False}
        if family == "llama":
            network = hf.LlamaForCausalLM(hf.LlamaConfig(**shape))
        elif family == "qwen3":
            network = hf.Qwen3ForCausalLM(hf.Qwen3Config(head_dim=16, **shape))
        else:
            recurrent = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2}
            recurrent |= {"linear_num_value_heads": 2, "layer_types": ["linear_attention", "full_attention"]}
            vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
            config = hf.Qwen3_5Config(text_config=shape | recurrent, vision_config=vision, tie_word_embeddings=False)
            network = hf.Qwen3_5ForConditionalGeneration(config)
    network.save_pretrained(folder)
    hf.PreTrainedTokenizerFast(tokenizer_object=backend, **marks).save_pretrained(folder)
    return folder


FAMILIES = ["xlm-roberta", "bert", "xglm", "gpt2", "llama", "qwen3", "qwen3.5"]
ENCODER_DECODERS = ["bert2bert:bert", "bert2bert:xlm-roberta", "mt5", "bart"]
OWN_FORMS = ["blanks:xlm-roberta", "turnwise:xlm-roberta"]
