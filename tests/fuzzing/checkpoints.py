"""A Hugging Face folder, with edits of its settings, its tensors, its shards' index and its tokenizer."""

import json
import math
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
import tiny_models

import proofloom
from proofloom.models import import_model, language
from proofloom.models.text import Tokenizer

from . import edits
from .choices import Choices

_MOST_EDITS = 4
_INDEX, _SHARDS = "model.safetensors.index.json", ("one.safetensors", "two.safetensors")
_TEXT = "the cat sat on a <s> red mat, é, and then it was gone"
_NUMBERS = [
    1,
    2,
    3,
    4,
    8,
    16,
    0.5,
    1e-9,
    1e9,
    0,
    -1,
    1e-320,
    1e38,
    1e308,
    1 << 24,
    1 << 31,
    2**32 - 1,
    1 << 62,
    10**400,
]
_OTHERS = [
    *(None, True, False, math.nan, math.inf, "", "a", "\0", "\ud800", [], [1], {}, {"type": "linear"}),
    *("gpt2", "llama", "mistral", "qwen2", "relu", "gelu", "silu", "default", "linear", "llama3"),
    *(*_SHARDS, "none.safetensors", "../one.safetensors", "\0.safetensors", "\ud800.safetensors"),
]
_SETTINGS = sorted(
    {key for config in tiny_models.CONFIGS.values() for key in config}
    | {"vocab_size", "hidden_act", "scale_attn_weights", "partial_rotary_factor", "factor", "is_causal"}
)
_ADDED = {"id": 0, "content": "<s>", "special": True} | dict.fromkeys(
    ["single_word", "lstrip", "rstrip", "normalized"], False
)
_TOKENIZER_PARTS = [
    {},
    {"added_tokens": [_ADDED], "normalizer": {"type": "Replace", "pattern": {"Regex": "a+"}, "content": "b"}},
    {"decoder": {"type": "Strip", "content": "a", "start": 1, "stop": 1}},
    {"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAAAA=="}},
    {"model": {"type": "BPE", "vocab": {"a": 0, "t": 1, "at": 2}, "merges": [["a", "t"]], "dropout": None}},
    {"model": {"type": "Unigram", "unk_id": 0, "vocab": [["a", -1.0], ["t", -2.0]]}},
    {
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
            "pair": [],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
        }
    },
]


@cache
def _folder():
    return tempfile.TemporaryDirectory()


@cache
def _original(name):
    source = tiny_models.write(name, Path(_folder().name, "original"))
    return (source / "config.json").read_text(), (source / "tokenizer.json").read_text()


def _edit_json(choose, document, more_keys=()):
    """Replaces or removes a value at any depth."""
    key = choose.of([*document, *more_keys] if isinstance(document, dict) else range(len(document)))
    inner = document.get(key) if isinstance(document, dict) else document[key]
    if inner and isinstance(inner, dict | list) and choose.below(8) < 7:
        return _edit_json(choose, inner)
    document[key] = (
        choose.of(_NUMBERS) if choose.below(4) < (3 if type(inner) in (int, float) else 1) else choose.of(_OTHERS)
    )
    document[key] = json.loads(json.dumps(document[key]))  # a copy, which a later edit may change
    if len(document) > 1 and choose.below(8) == 7:
        del document[key]
    return None


def _edit_tensor(choose, tensors):
    name = choose.of(tensors)
    x = tensors[name]
    match choose.below(8):
        case 0:
            tensors[name] = x.astype(choose.of(["f2", "f8", "i1", "?"]))
        case 1:
            tensors[name] = choose.of([x.T, x[:0], x[None], x[1:]]).copy()
        case 2:
            tensors[choose.of(["lm_head.weight", name.partition(".")[2], f"{name}\n"])] = tensors.pop(name)
        case kind:
            factor = choose.of([0, 1e-3, 1e3, 1e-9, 1e9, 1e-40, 1e20, 1e38, math.nan])
            tensors[name] = np.where(np.arange(x.size).reshape(x.shape) < (1 if kind == 3 else x.size), x * factor, x)


def _written(data):
    choose, folder = Choices(data), Path(_folder().name, "model")
    name, is_sharded = choose.of(tiny_models.CONFIGS), choose.below(2)
    (config, tokenizer), tensors = map(json.loads, _original(name)), tiny_models.tensors(name)
    tokenizer |= json.loads(json.dumps(choose.rarely([{}], _TOKENIZER_PARTS)))
    shard_of = lambda key: _SHARDS["mlp" in key] if is_sharded else "model.safetensors"  # noqa: E731
    documents = {"config.json": config, "tokenizer.json": tokenizer}
    documents[_INDEX] = {"weight_map": {key: shard_of(key) for key in tensors}}
    damage = {}
    for _ in range(_MOST_EDITS):
        match choose.below(8) if choose else None:
            case 0 | 1 | 2:
                _edit_json(choose, config, _SETTINGS)
            case 3 | 4:
                with np.errstate(all="ignore"):
                    _edit_tensor(choose, tensors)
            case 5:
                _edit_json(choose, tokenizer)
            case 6:
                _edit_json(choose, documents[_INDEX])
            case 7:
                file = choose.of([*documents, shard_of("")])
                damage[file] = edits.EDIT.pack(choose.below(8), choose.below(256), choose.below(256))
    files = {file: json.dumps(document).encode() for file, document in documents.items()}
    for shard in set(map(shard_of, tensors)):
        files[shard] = safetensors.numpy.save({key: x for key, x in tensors.items() if shard_of(key) == shard})
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for file, content in files.items():
        (folder / file).write_bytes(edits.edited(content, damage.get(file, b"")))
    (folder / "text.txt").write_text(_TEXT, encoding="utf-8")
    return folder


def traced(data):
    """Only the reading and the float model, which are many times as quick as a whole import."""
    folder = _written(data)
    try:
        result = language.trace(folder, folder / "text.txt")
        Tokenizer(folder).decode(range(tiny_models.VOCABULARY))
    except proofloom.InputError:
        return False
    assert all(np.isfinite(probe.reals).all() for probe in result.net.probes.values())
    return True


def imported(data):
    folder = _written(data)
    try:
        report = import_model(folder, folder / "text.txt", folder / "out", threads=1)
    except proofloom.InputError:
        return False
    assert not any(map(math.isnan, [*report.outputs[language.NEXT_TOKENS].values(), report.worst_layer["error"]]))
    return True


def seeds():
    return [bytes([number, number % 2]) for number in range(len(tiny_models.CONFIGS))]


def import_seeds():
    return [seeds()[number] for number in (0, 1, 5)]
