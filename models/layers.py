"""Layers that both ONNX files and language models have. Each picks its scales from the float values."""

import math
from dataclasses import replace

import numpy as np

from ..ops.real_functions import FUNCTIONS
from . import fixed
from .fixed import HEADROOM, WIDEST, Fixed, Reals, Unsupported, peak_of, scale_for
from .network import Network

# Operands of a product: most, and those that are uneven.
NARROW, WIDE = 16, 24
_UNEVEN_RATIO = 64
_SOFTMAX_SCALE, _SOFTMAX_COARSEST, _PROBABILITY_SCALE = 10, -3, 14
# These functions are flat beyond that value, so their input is clipped there if its scale would else be too coarse.
_SATURATING, _FLAT, _COARSEST_TABLE = ("sigmoid", "tanh", "erf"), 15, 8
# The float model's values of a function are read from a grid with so many points.
_GRID = 1 << 16
# Beyond these a function is flat, or leaves float32. One far value would else make the grid too coarse for the rest.
_GRID_ENDS = dict.fromkeys(_SATURATING, _FLAT) | {"exp": 104}


def is_uneven(sizes: Reals) -> bool:
    """Whether some are far smaller than others, and not 0."""
    sizes = np.abs(sizes[sizes != 0])
    return bool(sizes.size and sizes.min() * _UNEVEN_RATIO < sizes.max())


def operand(net: Network, x: Fixed, spent: int = NARROW) -> Fixed:
    """Narrow enough for a product whose other factor, with its number of terms, takes `spent` bits."""
    room = WIDEST - spent
    if x.is_uneven or x.bits <= WIDE:
        return net.rounded(x, room if x.bits <= room else min(room, 32))
    return net.rounded(x, NARROW)


def plus_weight(net: Network, name: str, x: Fixed, bias: Reals, sign: int = 1) -> Fixed:
    finest = max(x.scale, scale_for(peak_of(x.reals), WIDE))
    return fixed.add(x, net.weight(name, bias, 32 if x.is_uneven else NARROW, finest), sign)


def _evened(net: Network, name: str, x: Fixed) -> tuple[Fixed, Reals]:
    """Each column times a power of two that brings it near the largest, and those powers."""
    peaks = np.abs(x.reals).reshape(-1, x.reals.shape[-1]).max(0)
    largest = peak_of(peaks) or 1.0
    ratios = largest / np.where(peaks > 0, peaks, largest)
    powers = np.exp2(np.minimum(np.floor(np.log2(ratios)), WIDE - 2))
    lifted = fixed.multiply(operand(net, x, WIDE), net.weight(f"{name}_powers", powers, WIDE))
    return net.named(f"{name}_evened", fixed.rounded(lifted, WIDE)), powers


def times_weight(net: Network, name: str, x: Fixed, factor: Reals) -> Fixed:
    if x.is_uneven:
        x, powers = _evened(net, name, x)
        return fixed.multiply(x, net.weight(name, factor / powers, WIDE))
    if is_uneven(factor):
        return fixed.multiply(net.rounded(x, WIDE), net.weight(name, factor, WIDE))
    return fixed.multiply(operand(net, x), net.weight(name, factor))


def linear(net: Network, name: str, x: Fixed, w: Reals, bias: Reals | None = None) -> Fixed:
    """`x @ w + bias`, not yet rounded. `name` is the weight's."""
    bits = NARROW
    if x.is_uneven:
        x, powers = _evened(net, name, x)
        w, bits = w / (powers[:, None] if w.ndim > 1 else powers), WIDE
    weight = net.weight(name, w, bits)
    y = fixed.matmul(operand(net, x, bits + fixed.log2(x.reals.shape[-1])), weight)
    return y if bias is None else plus_weight(net, f"{name}_bias", y, bias)


def real_values(function: str, x: Reals) -> Reals:
    """Between the points of a fine grid, since the exact functions are too slow for a whole calibration."""
    if function in _GRID_ENDS:
        x = np.clip(x, -_GRID_ENDS[function], _GRID_ENDS[function])
    peak = peak_of(x) or 1.0
    grid = FUNCTIONS[function](np.linspace(-peak, peak, _GRID + 1))
    place = x * np.float64(_GRID / 2 / peak) + _GRID / 2
    below = np.clip(place.astype(np.int32), 0, _GRID - 1)
    return np.asarray(grid[below] + (place - below) * np.diff(grid)[below], np.float32)


def tabulated(net: Network, function: str, x: Fixed) -> Fixed:
    """The result's scale holds the function on all of the table, so it never has to be narrowed."""
    if function in _SATURATING and scale_for(HEADROOM * peak_of(x.reals), NARROW) < _COARSEST_TABLE < x.scale:
        x = fixed.minimum(fixed.maximum(net.rounded(x, WIDE), fixed.literal(-_FLAT)), fixed.literal(_FLAT))
    x = net.rounded(x, NARROW)
    ends = np.ldexp(np.array([-1.0, 1.0]), x.bits - 1 - x.scale)
    reals = real_values(function, x.reals)
    if function == "exp":  # its table's end would leave no bits for the values that occur
        scale, bits = scale_for(HEADROOM * peak_of(reals), NARROW), 32
    else:
        scale, bits = scale_for(max(peak_of(FUNCTIONS[function](ends)), peak_of(reals)) * 1.01, NARROW), NARROW
    y = x.through("tabulate", reals, function=function, scale_bits=x.scale, result_bits=scale)
    return fixed.narrowed(Fixed(y.formula, scale, bits, reals, "int32"), NARROW)


def for_norm(x: Fixed, epsilon: float) -> Fixed:
    """At the scale that a norm along the last axis asks for."""
    squares = np.einsum("...i,...i", x.reals, x.reals, dtype=np.float64) + epsilon * x.reals.shape[-1]
    scale = scale_for(HEADROOM * math.sqrt(peak_of(squares)), WIDE)
    return fixed.narrowed(fixed.at_scale(x, min(scale, x.scale + WIDEST - x.bits)), WIDE)


def norm(net: Network, name: str, x: Fixed, epsilon: float, *, centred: bool, bits: int = NARROW) -> Fixed:
    """Of rows that `for_norm` gave. It has no gain, and its result always fits."""
    reals = x.reals - x.reals.mean(-1, keepdims=True) if centred else x.reals
    reals = reals / np.sqrt(np.mean(reals * reals, -1, keepdims=True) + np.float32(epsilon))
    scale = scale_for(math.sqrt(reals.shape[-1]), bits)
    params = {"epsilon": round(epsilon * 4.0**x.scale), "result_bits": scale}
    if bits != NARROW:
        params["bits"] = bits
    layer = "layer-norm" if centred else "rms-norm"
    return net.uses(name, layer, [x], Fixed("", scale, bits, reals, "int32"), **params)


def log_softmax_of(x: Reals) -> Reals:
    gaps = x - x.max(-1, keepdims=True)
    return np.asarray(gaps - np.log(np.exp(gaps).sum(-1, keepdims=True)))


def softmax(net: Network, name: str, x: Fixed, *, logarithm: bool = False) -> Fixed:
    """Of the rows of a matrix."""
    scale = min(scale_for(HEADROOM * peak_of(x.reals), WIDE), _SOFTMAX_SCALE)
    if scale < _SOFTMAX_COARSEST:
        raise Unsupported(f"its input reaches {peak_of(x.reals):.3g}, which is too large for a softmax")
    x, logarithms = fixed.narrowed(fixed.at_scale(x, scale), WIDE), log_softmax_of(x.reals)
    if logarithm:
        result = Fixed("logarithms", scale, WIDE + 2, logarithms)
    else:
        result = Fixed("", _PROBABILITY_SCALE, NARROW, np.exp(logarithms), "uint32")
    return net.uses(name, "softmax", [x], result, scale_bits=scale)


def divided(net: Network, a: Fixed, b: Fixed) -> Fixed:
    """By a value that is above 0, which is a statement of its own."""
    if b.reals.min(initial=1) <= 0:
        raise Unsupported("it divides by a value that is not above 0")
    b = fixed.narrowed(fixed.at_scale(b, scale_for(HEADROOM * peak_of(b.reals), WIDE)), WIDE)
    a = a if a.literal is not None else net.rounded(a, WIDE)
    a = fixed.at_scale(a, a.scale + WIDEST - WIDE - a.bits)
    b = b if a.literal is None else fixed.in_int64(b)
    formula = f"{a.text(fixed.PRODUCT)} // {b.text(fixed.ATOM)}"
    return Fixed(formula, a.scale - b.scale, a.bits, a.reals / b.reals, binding=fixed.PRODUCT)


def square_root(x: Fixed) -> Fixed:
    scale = min(scale_for(HEADROOM * peak_of(x.reals), 2 * WIDE), x.scale + WIDEST - x.bits)
    x = fixed.at_scale(x, scale - scale % 2)
    return replace(x.through("isqrt", np.sqrt(x.reals)), scale=x.scale // 2, bits=x.bits // 2 + 2, dtype="int64")
