"""A decoder as a network over the shipped layers. Its float values have one more axis in front, for the passages."""

from pathlib import Path
from typing import Any

import numpy as np

from ..engine.base.errors import InputError
from . import calibration, fixed, layers
from .checkpoints import Affine, Block, Decoder, read_decoder
from .fixed import HEADROOM, Fixed, Reals, Unsupported, peak_of, scale_for
from .layers import NARROW, WIDE
from .network import Network, Probe, Traced
from .text import TOKENIZER_FILE, tokenizer_bytes

TOKENS, NEXT_TOKENS, LOGITS = "tokens", "next_tokens", "logits"
_QUERY_BITS = 20
_ANGLE_SCALE = 14
# The head's sums stay within three lookups of 16 bits.
_LOGIT_BITS = 48
# A table of so many elements is worth cutting into powers of two.
_LARGE_TABLE = 1 << 22
_COSTED_TOKENS = 32
_DOC = (
    "Prove the likeliest token after each position of up to {context} tokens, for a language model in fixed point, "
    "with the weights behind the digest."
)


def _table(net: Network, name: str, reals: Reals) -> Fixed:
    """A commitment pads each axis to a power of two, so a large table's rows are stored in a few such pieces."""
    whole = net.weight(name, reals)
    rows = len(reals)
    if reals.size < _LARGE_TABLE or rows.bit_count() == 1:
        return whole
    first = 1 << rows.bit_length() - 1
    cuts = [first, first + (1 << (rows - first).bit_length() - 1)]
    pieces = np.split(net.weights.pop(whole.formula), [cut for cut in cuts if cut < rows])
    names = [net.stored(f"{name}_part{n}", piece, f"times 2^{whole.scale}") for n, piece in enumerate(pieces, 1)]
    return Fixed(net.node(f"{name}_rows", f"concat({', '.join(names)})"), whole.scale, NARROW, reals, "int16")


def _first_rows(net: Network, name: str, reals: Reals, count: int, scale: int | None = None) -> Fixed:
    """Of a table with a row for each position. The reshape fails for more tokens than the context has."""
    table = net.weight(name, reals, finest=scale)
    node = net.node(f"{name}_within_context", f"reshape({table.formula}[:n], shape=[n, {reals.shape[1]}])")
    return Fixed(node, table.scale, NARROW, reals[:count], "int16")


def _turned(x: Reals, cos: Reals, sin: Reals) -> Reals:
    (first, second), cos, sin = np.split(x, 2, -1), cos[:, None], sin[:, None]
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)


def _attended(q: Reals, k: Reals, v: Reals) -> Reals:
    passages, count, heads, _ = q.shape
    fixed.require_size([passages, heads, count, count])
    k, v = (np.repeat(x, heads // x.shape[2], 2) for x in (k, v))
    scores = q.transpose(0, 2, 1, 3) @ k.transpose(0, 2, 3, 1)
    shares = np.exp(layers.log_softmax_of(np.where(np.tri(count, dtype=bool), scores, -np.inf)))
    return np.asarray((shares @ v.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3).reshape(passages, count, -1))


class _Writer:
    def __init__(self, net: Network, model: Decoder, count: int) -> None:
        self.net, self.model = net, model
        self.angles: list[Fixed] = []
        if model.frequencies is not None:
            angles = np.outer(np.arange(model.context), model.frequencies())
            self.angles = [_first_rows(net, f.__name__, f(angles), count, _ANGLE_SCALE) for f in (np.cos, np.sin)]

    def stream(self, name: str, x: Fixed) -> Fixed:
        """The residual stream, which only norms read."""
        return self.net.named(name, layers.for_norm(x, self.model.epsilon))

    def norm(self, name: str, x: Fixed, bits: int = NARROW) -> Fixed:
        return layers.norm(self.net, name, x, self.model.epsilon, centred=self.model.centred, bits=bits)

    def after_norm(self, name: str, x: Fixed, norm: Affine, layer: Affine, factor: float = 1) -> Fixed:
        """The norm's gain and bias go into the matrix, which saves a rounding."""
        (gain, shift), (w, bias) = norm.loaded(), layer.loaded()
        if shift is not None:
            bias = shift @ w + (0 if bias is None else bias)
        return layers.linear(
            self.net, f"{name}_w", x, w * (gain[:, None] * factor), bias if bias is None else bias * factor
        )

    def heads(self, x: Fixed) -> Fixed:
        shape = [x.reals.shape[-1] // self.model.head_width, self.model.head_width]
        return x.through("reshape", x.reals.reshape(*x.reals.shape[:2], *shape), shape=f"[n, {shape[0]}, {shape[1]}]")

    def placed(self, name: str, x: Fixed) -> Fixed:
        """Queries or keys, turned by their positions where the model does that. One rounding serves both."""
        if not self.angles:
            return self.net.named(name, fixed.rounded(x, _QUERY_BITS))
        x = x if x.bits + NARROW <= fixed.WIDEST else fixed.rounded(x, 32)
        reals = _turned(x.reals, *(table.reals for table in self.angles))
        # A pair may be turned any way at a position that calibration did not see.
        exact = x.scale + _ANGLE_SCALE
        scale = min(scale_for(HEADROOM * peak_of(np.hypot(*np.split(reals, 2, -1))), _QUERY_BITS), exact - 1)
        result = Fixed("", scale, _QUERY_BITS, reals, "int32")
        return self.net.uses(name, "rotary", [x, *self.angles], result, shift=exact - scale, bits=_QUERY_BITS)

    def attention(self, name: str, stream: Fixed, block: Block) -> Fixed:
        x, norm = self.norm(f"{name}_norm1", stream), block.attention_norm
        q = self.placed(f"{name}_q", self.heads(self.after_norm(f"{name}_q", x, norm, block.q, block.score_factor)))
        k = self.placed(f"{name}_k", self.heads(self.after_norm(f"{name}_k", x, norm, block.k)))
        v = self.heads(self.after_norm(f"{name}_v", x, norm, block.v))
        v = self.net.named(f"{name}_v", fixed.rounded(v, NARROW))
        result = Fixed("", v.scale, NARROW, _attended(q.reals, k.reals, v.reals), "int16")
        mixed = self.net.uses(f"{name}_attention", "attention", [q, k, v], result, score_bits=q.scale + k.scale)
        return layers.linear(self.net, f"{name}_out_w", mixed, *block.out.loaded())

    def activated(self, name: str, x: Fixed) -> Fixed:
        function = self.model.activation
        if function == "relu":
            return self.net.named(f"{name}_relu", fixed.maximum(x, fixed.literal(0)))
        y = layers.tabulated(self.net, function, x)
        if function == "silu":
            return self.net.named(f"{name}_silu", y)
        params = {"function": function, "scale_bits": x.scale, "result_bits": x.scale + 4}
        return self.net.uses(
            f"{name}_gelu", "gelu", [x], Fixed("", x.scale + 4, NARROW + 4, y.reals, "int32"), **params
        )

    def gated(self, name: str, gate: Fixed, up: Fixed) -> Fixed:
        reals = layers.real_values("silu", gate.reals) * up.reals
        scale = min(scale_for(HEADROOM**2 * peak_of(reals), WIDE), gate.scale + up.scale + 3)
        params = {"gate_bits": gate.scale, "up_bits": up.scale, "result_bits": scale}
        return self.net.uses(f"{name}_swiglu", "swiglu", [gate, up], Fixed("", scale, WIDE, reals, "int32"), **params)

    def mlp(self, name: str, stream: Fixed, block: Block) -> Fixed:
        x = self.norm(f"{name}_norm2", stream)

        def projected(part: str, layer: Affine) -> Fixed:
            y = self.after_norm(f"{name}_{part}", x, block.mlp_norm, layer)
            return self.net.named(f"{name}_{part}", fixed.rounded(y, NARROW))

        up = projected("up", block.up)
        inner = self.gated(name, projected("gate", block.gate), up) if block.gate else self.activated(name, up)
        return layers.linear(self.net, f"{name}_down_w", inner, *block.down.loaded())

    def logits(self, stream: Fixed, embedding: Fixed) -> Reals:
        """Gives the float model's, for the passages that are measured."""
        net, (gain, bias) = self.net, self.model.norm.loaded()
        x = fixed.multiply(self.norm("final_norm", stream, WIDE), net.weight("final_gain", gain))
        x = x if bias is None else layers.plus_weight(net, "final_bias", x, bias)
        x = net.named("final", fixed.rounded(x, _LOGIT_BITS - NARROW - fixed.log2(len(gain))))
        head = _table(net, "head", self.model.head()) if self.model.head else embedding
        reals = net.measured_rows(x.reals) @ head.reals.T
        peak_of(reals)  # which refuses what is not finite
        scale = x.scale + head.scale
        node = net.node(LOGITS, f"{x.formula} @ transpose({head.formula})", f"times 2^{scale}")
        net.probes[node] = Probe(scale, reals)
        return reals


@np.errstate(all="ignore")  # a value that is not finite is refused where it gets its scale
def trace(folder: Path, calibrate: Any) -> Traced:
    model = read_decoder(folder)
    passages, given = calibration.passages(calibrate, folder, model.vocabulary, model.context)
    count = passages.shape[1]
    net = Network(len(passages), 1, [TOKENS, NEXT_TOKENS, "n"])
    net.inputs[TOKENS] = {"dtype": "int32", "shape": ["n"]}
    name = "embedding"
    try:
        writer, embedding = _Writer(net, model, count), _table(net, name, model.embedding())
        # A negative index would count from the end.
        formula = f"{embedding.formula}[narrow({TOKENS}, dtype=uint32)]"
        x = Fixed(formula, embedding.scale, NARROW, embedding.reals[passages], "int16")
        if model.positions:
            x = fixed.add(x, _first_rows(net, "positions", model.positions(), count))
        x = writer.stream("embedded", x)
        for number, block in enumerate(model.blocks):
            name = f"layer{number}"
            x = writer.stream(f"{name}_attended", fixed.add(x, writer.attention(name, x, block)))
            x = writer.stream(name, fixed.add(x, writer.mlp(name, x, block)))
        name = "head"
        logits = writer.logits(x, embedding)
    except Unsupported as reason:
        raise InputError(f"{folder}: {name} cannot be imported: {reason}") from None
    net.outputs[NEXT_TOKENS] = f"narrow(argmax({LOGITS}, axis=1), dtype=int32)", "{}"
    return Traced(
        net,
        _DOC.format(context=model.context),
        {TOKENS: passages[0]},
        {NEXT_TOKENS: logits.argmax(-1)},
        {"unit": "tokens", "given": given, "calibrated": min(passages.size, given), "measured": count},
        {"n": min(_COSTED_TOKENS, model.context)},
        files={TOKENIZER_FILE: tokenizer_bytes(folder)} if (folder / TOKENIZER_FILE).exists() else {},
    )
