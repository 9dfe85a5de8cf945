"""The functions of `tabulate`, in Python's floats, which are IEEE 754's doubles."""

from math import frexp, ldexp

L, A, B = 0.6931471805599453, 1.1283791670955126, 0.7071067811865476


def clip(x, limit):
    return max(-limit, min(x, limit))


def exp(x):
    x = clip(x, 200)
    k, s = round(x / L), 1.0
    for n in range(14, 0, -1):
        s = 1 + s * (x - k * L) / n
    return ldexp(s, k)


def log(x):
    half, k = frexp(x)
    r, s = (2 * half - 1) / (2 * half + 1), 0.0
    for n in range(35, 0, -2):
        s = 1 / n + s * r * r
    return 2 * r * s + (k - 1) * L


def erf(x):
    x, s = clip(x, 6), 1.0
    for n in range(201, 1, -2):
        s = 1 + s * (2 * x * x) / n
    return A * x * s * exp(-x * x)


def sigmoid(x):
    return 1 / (1 + exp(-x))


def tanh(x):
    return 2 * sigmoid(2 * x) - 1


FUNCTIONS = {
    "exp": exp,
    "exp_minus": lambda x: exp(-x),
    "log": log,
    "erf": erf,
    "sigmoid": sigmoid,
    "tanh": tanh,
    "softplus": lambda x: max(x, 0) + log(1 + exp(-abs(x))),
    "gelu": lambda x: x * (1 + erf(x * B)) / 2,
    "gelu_tanh": lambda x: x * (1 + tanh(A * B * (x + 0.044715 * x * x * x))) / 2,
    "silu": lambda x: x * sigmoid(x),
}


def tabulated(x, function, scale_bits, result_bits):
    return max(-(2**31), min(round(ldexp(FUNCTIONS[function](ldexp(x, -scale_bits)), result_bits)), 2**31 - 1))
