"""A Hugging Face folder of the GPT-2 or the Llama family, as one kind of decoder. Only JSON and tensors are read."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..engine.base import limits
from ..engine.base.errors import InputError
from ..engine.files import containers, sources
from ..engine.files.labels import labelled
from .fixed import FLOATS, Reals
from .folders import file_bytes

_WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json")
_ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
    "relu": "relu",
}
# Older checkpoints keep these, which follow from the configuration.
_BUFFERS = re.compile(r"\.attn\.(masked_)?bias$|\.rotary_emb\.inv_freq$")
_PROBLEMS_NAMED = 12
_LARGEST_SETTING = 10**15
# `transformers` takes each of these names for the other, in a GPT-2's configuration.
_GPT2_SYNONYMS = {
    "hidden_size": "n_embd",
    "num_attention_heads": "n_head",
    "num_hidden_layers": "n_layer",
    "max_position_embeddings": "n_positions",
}

# It reads a tensor when that is needed, so that one layer's floats are in memory at a time.
Load = Callable[[], Reals]


class Affine(NamedTuple):
    """A matrix `[inputs, outputs]`, or a norm's gain; and the bias, if there is one."""

    weight: Load
    bias: Load | None

    def loaded(self) -> tuple[Reals, Reals | None]:
        return self.weight(), self.bias() if self.bias else None


class Block(NamedTuple):
    attention_norm: Affine
    q: Affine
    k: Affine
    v: Affine
    out: Affine
    score_factor: float
    mlp_norm: Affine
    gate: Affine | None
    up: Affine
    down: Affine


@dataclass
class Decoder:
    vocabulary: int
    context: int
    head_width: int
    epsilon: float
    # Whether its norms subtract the mean.
    centred: bool
    activation: str
    embedding: Load
    # It has learned positions, or else the frequencies of rotary ones.
    positions: Load | None
    frequencies: Load | None
    blocks: Sequence[Block]
    norm: Affine
    # `[vocabulary, width]`; None where it is the embedding.
    head: Load | None


class _Checkpoint:
    """Notes each problem, so that all are named at once."""

    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        self.config, self.problems = config, list[str]()
        path = next((folder / name for name in _WEIGHT_FILES if (folder / name).exists()), None)
        if path is None:
            raise InputError(
                f"{folder} has no {' or '.join(_WEIGHT_FILES)}; a pickled checkpoint could run code, so it is not read"
            )
        with labelled(str(path)):
            self._container = containers.open_container(path)
        self._unread = {name for name in self._container.names if not _BUFFERS.search(name)}

    def setting(self, key: str, default: Any, within: Mapping[str, Any] | None = None) -> Any:
        """Of the default's type, and above 0 if that is a number."""
        value = (self.config if within is None else within).get(key)
        if value is None:
            return default
        if type(default) in (int, float):
            is_valid = type(value) in (type(default), int) and 0 < value <= _LARGEST_SETTING
            kind = "a number above 0 and up to 10^15"
        else:
            is_valid, kind = type(value) is type(default), "a value"
        if not is_valid:
            raise InputError(f"config.json: {key} is {value!r}; expected {kind} such as {default!r}")
        return value

    def refuse(self, *keys: str) -> None:
        self.problems += [f"config.json has {key}" for key in keys if self.config.get(key)]

    def activation(self, key: str, default: str, allowed: Sequence[str]) -> str:
        if _ACTIVATIONS.get(name := self.setting(key, default)) not in allowed:
            self.problems.append(f"{key} is {name!r}")
        return _ACTIVATIONS.get(name, "")

    def layers(self, key: str, default: int) -> range:
        """A count that the file cannot hold is no reason to list all that is missing."""
        return range(min(self.setting(key, default), len(self._container.names)))

    def prefix(self, prefix: str) -> str:
        """A checkpoint of the bare model, without its head, has none."""
        return prefix if any(name.startswith(prefix) for name in self._container.names) else ""

    def tensor(self, name: str, *shape: int) -> Load:
        self._unread.discard(name)
        if name not in self._container.names:
            self.problems.append(f"the tensor {name} is missing")
        elif (entry := self._container.entries[name]).shape is None:
            self._read(name)  # which says what is wrong with its shard
        elif tuple(entry.shape) != shape or entry.dtype not in (*FLOATS, "bfloat16"):
            self.problems.append(f"the tensor {name} is {entry.dtype}{list(entry.shape)}, and not floats {list(shape)}")
        return lambda: self._read(name)

    def _read(self, name: str) -> Reals:
        values = sources.read(sources.Keyed(self._container, name), None, None, name).numpy().astype(np.float32)
        if not np.isfinite(values).all():
            raise InputError(f"the tensor {name} has a value that is NaN or infinite")
        return values

    def affine(self, name: str, *shape: int, has_bias: bool = True) -> Affine:
        return Affine(
            self.tensor(f"{name}.weight", *shape), self.tensor(f"{name}.bias", shape[-1]) if has_bias else None
        )

    def linear(self, name: str, inputs: int, outputs: int, *, has_bias: bool) -> Affine:
        """PyTorch's, whose matrix is `[outputs, inputs]`."""
        weight = self.tensor(f"{name}.weight", outputs, inputs)
        return Affine(lambda: weight().T, self.tensor(f"{name}.bias", outputs) if has_bias else None)

    def head(self, embedding: Load, *shape: int, is_tied: bool) -> Load | None:
        """A file may hold a tied head all the same."""
        is_tied = self.setting("tie_word_embeddings", is_tied)
        if is_tied and "lm_head.weight" not in self._container.names:
            return None
        head = self.tensor("lm_head.weight", *shape)
        return None if is_tied and not self.problems and np.array_equal(head(), embedding()) else head

    def finish(self, folder: Path) -> None:
        problems = self.problems + [
            f"the tensor {name} has no place in this architecture" for name in sorted(self._unread)
        ]
        if problems:
            more = [f"  and {len(problems) - _PROBLEMS_NAMED} more"] if problems[_PROBLEMS_NAMED:] else []
            raise InputError(
                f"{folder} cannot be imported:", *(f"  {line}" for line in problems[:_PROBLEMS_NAMED]), *more
            )


def _thirds(joined: Affine) -> Iterator[Affine]:
    def third(load: Load, number: int) -> Load:
        return lambda: np.split(load(), 3, -1)[number]

    assert joined.bias
    return (Affine(third(joined.weight, number), third(joined.bias, number)) for number in range(3))


def _gpt2(file: _Checkpoint) -> Decoder:
    file.refuse("add_cross_attention")
    activation = file.activation("activation_function", "gelu_new", ("gelu", "gelu_tanh", "silu", "relu"))
    for synonym, key in _GPT2_SYNONYMS.items():
        if synonym in file.config and file.config[synonym] != file.config.get(key):
            file.problems.append(f"config.json has {synonym}, and not the same {key}")
    width, heads = file.setting("n_embd", 768), file.setting("n_head", 12)
    vocabulary, context = file.setting("vocab_size", 50257), file.setting("n_positions", 1024)
    inner, base = file.setting("n_inner", 4 * width), file.prefix("transformer.")
    factor = (heads / width) ** 0.5 if file.setting("scale_attn_weights", True) else 1
    is_scaled_by_layer = file.setting("scale_attn_by_inverse_layer_idx", False)
    if width % heads:
        file.problems.append(f"{heads} heads do not divide the width {width}")
    blocks = []
    for number in file.layers("n_layer", 12):
        name = f"{base}h.{number}"
        q, k, v = _thirds(file.affine(f"{name}.attn.c_attn", width, 3 * width))
        blocks.append(
            Block(
                attention_norm=file.affine(f"{name}.ln_1", width),
                q=q,
                k=k,
                v=v,
                out=file.affine(f"{name}.attn.c_proj", width, width),
                score_factor=factor / (number + 1) if is_scaled_by_layer else factor,
                mlp_norm=file.affine(f"{name}.ln_2", width),
                gate=None,
                up=file.affine(f"{name}.mlp.c_fc", width, inner),
                down=file.affine(f"{name}.mlp.c_proj", inner, width),
            )
        )
    embedding = file.tensor(f"{base}wte.weight", vocabulary, width)
    return Decoder(
        vocabulary=vocabulary,
        context=context,
        head_width=width // heads,
        epsilon=file.setting("layer_norm_epsilon", 1e-5),
        centred=True,
        activation=activation,
        embedding=embedding,
        positions=file.tensor(f"{base}wpe.weight", context, width),
        frequencies=None,
        blocks=blocks,
        norm=file.affine(f"{base}ln_f", width),
        head=file.head(embedding, vocabulary, width, is_tied=True),
    )


def _frequencies(file: _Checkpoint, head_width: int) -> Load:
    """They are computed only once the tensors have borne out that width."""
    rope = {**file.config, **(file.setting("rope_scaling", {}) or file.setting("rope_parameters", {}))}
    kind = file.setting("rope_type", file.setting("type", "default", rope), rope)
    theta = file.setting("rope_theta", 10000.0, rope)
    factor = 1 if kind == "default" else file.setting("factor", 1.0, rope)
    if kind not in ("default", "linear", "llama3"):
        file.problems.append(f"the rotary positions are scaled by {kind!r}")
    if file.setting("partial_rotary_factor", 1.0, rope) != 1 or head_width % 2:
        file.problems.append("the rotary positions turn only a part of each head")

    def plain() -> Reals:
        return np.asarray(theta ** (-np.arange(0, head_width, 2) / head_width))

    if kind != "llama3":
        return lambda: plain() / factor
    low, high = file.setting("low_freq_factor", 1.0, rope), file.setting("high_freq_factor", 4.0, rope)
    trained_context = file.setting("original_max_position_embeddings", 8192, rope)
    if low > high:
        file.problems.append("low_freq_factor is above high_freq_factor")

    def blended() -> Reals:
        """Long waves are stretched, short ones stay, and those between are blended."""
        kept = np.interp(trained_context * plain() / (2 * math.pi), [low, high], [0, 1])
        return np.asarray(plain() * (kept + (1 - kept) / factor))

    return blended


def _llama(file: _Checkpoint) -> Decoder:
    """Mistral's is the same within its sliding window, and Qwen2's has some biases."""
    file.refuse("rope_interleaved", "use_sliding_window")
    family, activation = file.config["model_type"], file.activation("hidden_act", "silu", ("silu",))
    width, heads = file.setting("hidden_size", 4096), file.setting("num_attention_heads", 32)
    vocabulary = file.setting("vocab_size", 32000)
    groups, head_width = file.setting("num_key_value_heads", heads), file.setting("head_dim", max(width // heads, 1))
    inner, context = file.setting("intermediate_size", 11008), file.setting("max_position_embeddings", 2048)
    if family == "mistral":
        context = min(context, file.setting("sliding_window", context if "sliding_window" in file.config else 4096))
    if context * (head_width // 2) > limits.MAX_ROTARY_TABLE:
        file.problems.append(
            f"{context} positions in heads of width {head_width} need more than {limits.MAX_ROTARY_TABLE} angles; "
            "lower max_position_embeddings to the most tokens that you will prove"
        )
    if heads % groups:
        file.problems.append(f"{groups} heads of keys do not divide {heads} heads")
    out_bias, mlp_bias = (family == "llama" and file.setting(key, False) for key in ("attention_bias", "mlp_bias"))
    in_bias, base = out_bias or family == "qwen2", file.prefix("model.")
    frequencies = _frequencies(file, head_width)
    blocks = [
        Block(
            attention_norm=file.affine(f"{name}.input_layernorm", width, has_bias=False),
            q=file.linear(f"{name}.self_attn.q_proj", width, heads * head_width, has_bias=in_bias),
            k=file.linear(f"{name}.self_attn.k_proj", width, groups * head_width, has_bias=in_bias),
            v=file.linear(f"{name}.self_attn.v_proj", width, groups * head_width, has_bias=in_bias),
            out=file.linear(f"{name}.self_attn.o_proj", heads * head_width, width, has_bias=out_bias),
            score_factor=head_width**-0.5,
            mlp_norm=file.affine(f"{name}.post_attention_layernorm", width, has_bias=False),
            gate=file.linear(f"{name}.mlp.gate_proj", width, inner, has_bias=mlp_bias),
            up=file.linear(f"{name}.mlp.up_proj", width, inner, has_bias=mlp_bias),
            down=file.linear(f"{name}.mlp.down_proj", inner, width, has_bias=mlp_bias),
        )
        for name in (f"{base}layers.{number}" for number in file.layers("num_hidden_layers", 32))
    ]
    embedding = file.tensor(f"{base}embed_tokens.weight", vocabulary, width)
    return Decoder(
        vocabulary=vocabulary,
        context=context,
        head_width=head_width,
        epsilon=file.setting("rms_norm_eps", 1e-6),
        centred=False,
        activation=activation,
        embedding=embedding,
        positions=None,
        frequencies=frequencies,
        blocks=blocks,
        norm=file.affine(f"{base}norm", width, has_bias=False),
        head=file.head(embedding, vocabulary, width, is_tied=False),
    )


_FAMILIES = {"gpt2": _gpt2, "llama": _llama, "mistral": _llama, "qwen2": _llama}


def read_decoder(folder: Path) -> Decoder:
    path = folder / "config.json"
    try:
        config = json.loads(file_bytes(path, limits.MAX_CONFIG))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; `import` takes a Hugging Face folder, or an ONNX file") from None
    family = config.get("model_type") if isinstance(config, dict) else None
    if not isinstance(family, str) or family not in _FAMILIES:
        raise InputError(
            f"{path}: the architecture {family!r} cannot be imported; those that can are {', '.join(_FAMILIES)}"
        )
    file = _Checkpoint(folder, config)
    file.refuse("quantization_config", "auto_map")
    if not file.setting("is_causal", True):
        file.problems.append("its attention is not causal")
    decoder = _FAMILIES[family](file)
    file.finish(folder)
    return decoder
