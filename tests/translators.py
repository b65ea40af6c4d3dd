"""Small translation checkpoints with the files and quirks of real ones, trained to know a few sentences."""

import io
import json

import sentencepiece
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from torch.nn.functional import cross_entropy

KNOWN = {
    "el": {"Hi.": "Γεια.", "I lost my bag.": "Έχασα την τσάντα μου.", "Can you help?": "Μπορείς να βοηθήσεις;"},
    "de": {"Hi.": "Hallo.", "I lost my bag.": "Meine Tasche ist weg.", "Can you help?": "Kannst du helfen?"},
}
_TEXTS = [*KNOWN["el"], *KNOWN["el"].values(), *KNOWN["de"].values(), "translate English to Greek: German"]
_LETTERS = sorted(set("▁" + "".join(_TEXTS)) - {" "})
_SHAPE = {"d_model": 64, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
_SHAPE |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "max_position_embeddings": 64, "dropout": 0}
_SHAPE |= {"scale_embedding": True, "encoder_layerdrop": 0, "decoder_layerdrop": 0, "attention_dropout": 0}


def _pieces(path, texts):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=model, vocab_size=99, hard_vocab_limit=False, minloglevel=2
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(i) for i in range(3, len(processor))]


def _vocabulary(folder, pieces):
    numbered = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    (folder / "vocab.json").write_text(json.dumps(numbered))
    return numbered


def _marian(folder, targets):
    """Its end id is not 0, its padding is the last id, and its two sides are spelled by different models."""
    pieces = _pieces(folder / "source.spm", list(KNOWN["el"])) + _pieces(folder / "target.spm", _TEXTS[3:])
    prefixes = {"el": ">>ell<< ", "de": ">>deu<< "} if len(targets) > 1 else {}
    ids = _vocabulary(folder, [*pieces[:5], "</s>", "<unk>", *pieces, *map(str.strip, prefixes.values()), "<pad>"])
    tokenizer = hf.MarianTokenizer(*(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")))
    marks = {"eos_token_id": 5, "forced_eos_token_id": 5, "pad_token_id": ids["<pad>"]}
    config = hf.MarianConfig(vocab_size=len(ids), decoder_start_token_id=ids["<pad>"], **marks, **_SHAPE)
    return hf.MarianMTModel(config), tokenizer, lambda code: prefixes.get(code, "")


def _m2m(folder, family):
    pieces = _pieces(folder / "sentencepiece.bpe.model", _TEXTS)
    if family == "nllb":
        ids = {piece: i for i, piece in enumerate(["<s>", "<pad>", "</s>", "<unk>", *_LETTERS])}
        (folder / "sentencepiece.bpe.model").unlink()
        tokenizer, names = hf.NllbTokenizer(vocab=ids, src_lang="eng_Latn"), {"el": "ell_Grek", "de": "deu_Latn"}
    else:
        _vocabulary(folder, ["<s>", "<pad>", "</s>", "<unk>", *pieces])
        files = (str(folder / name) for name in ("vocab.json", "sentencepiece.bpe.model"))
        tokenizer, names = hf.M2M100Tokenizer(*files, src_lang="en"), {}

    def choose(code):
        tokenizer.tgt_lang = names.get(code, code)
        return ""

    # The real ones have a few more rows than tokens.
    size = max((tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})).values()) + 1 + 8
    return hf.M2M100ForConditionalGeneration(hf.M2M100Config(vocab_size=size, **_SHAPE)), tokenizer, choose


def _t5(folder):
    words = sorted({f"▁{word}" for text in _TEXTS for word in text.split()})
    pieces = [(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>")] + [(piece, -5.0) for piece in _LETTERS + words]
    tokenizer = hf.T5Tokenizer(vocab=pieces, extra_ids=2)
    shape = {"d_model": 64, "d_kv": 32, "d_ff": 64, "num_layers": 1, "num_heads": 2, "dropout_rate": 0}
    tasks = {"translation_en_to_de": {}, "translation_en_to_el": {}, "summarization": {}}
    config = hf.T5Config(vocab_size=len(tokenizer) + 3, decoder_start_token_id=0, task_specific_params=tasks, **shape)
    names = {"el": "Greek", "de": "German"}
    return hf.T5ForConditionalGeneration(config), tokenizer, lambda code: f"translate English to {names[code]}: "


def save(family, folder):
    """Train through transformers' own tokenizer, so that Lalia's way of feeding the model is checked against it."""
    torch.manual_seed(0)
    targets = ["el"] if family == "marian" else list(KNOWN)
    if family.startswith("marian"):
        model, tokenizer, choose = _marian(folder, targets)
    else:
        model, tokenizer, choose = _t5(folder) if family == "t5" else _m2m(folder, family)
    batches = []
    for code in targets:
        prefix = choose(code)
        texts = [prefix + text for text in KNOWN[code]]
        batches.append(tokenizer(texts, text_target=list(KNOWN[code].values()), padding=True, return_tensors="pt"))
        batches[-1]["labels"].masked_fill_(batches[-1]["labels"] == tokenizer.pad_token_id, -100)
    optimizer = torch.optim.Adam(model.parameters(), 6e-3, (0.9, 0.95), fused=True)
    first = int(family in ("nllb", "m2m100"))  # Their first token is the language, which is given and never predicted.
    for _ in range(600):
        optimizer.zero_grad()
        losses = [
            cross_entropy(model(**own).logits[:, first:].mT, own["labels"][:, first:], reduction="none")
            for own in batches
        ]
        if max(own.max() for own in losses) < 0.05:
            break
        sum(own.mean() for own in losses).backward()
        optimizer.step()
        if family.startswith("marian"):
            model.get_input_embeddings().weight.data[-1] = 0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if family.startswith("marian"):
        # A stale output layer beside the shared embeddings.
        weights = {name: value.clone() for name, value in load_file(folder / "model.safetensors").items()}
        weights["lm_head.weight"] = torch.randn_like(model.lm_head.weight)
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder
