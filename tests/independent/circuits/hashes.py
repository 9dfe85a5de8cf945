"""Padding and chaining, on tables of bits `[..., bytes, 8]`."""

from functools import partial

from ..general.tables import broadcast, concatenated, entry, public, reshaped, sliced, transposed, unsqueezed
from ..hashing import u64
from . import gates


def _appended(x, data):
    return concatenated([x, broadcast(public(data), (*x.shape[:-2], len(data), 8))], -2)


def _rows(x, size):
    return reshaped(x, [*x.shape[:-2], x.shape[-2] // size, size, 8])


def _blocks(x, size):
    rank = len(x.shape) - 2
    return transposed(_rows(x, size), [rank, *range(rank), rank + 1, rank + 2])


def _chain(system, circuit, start, *ports):
    steps, *rest = batch = ports[0].shape[:-2]
    first = broadcast(public(start), (1, *rest, len(start), 8))
    application = system.applied(circuit, batch)
    states = application.result(len(start), 8)
    application.inputs.append(concatenated([first, sliced(states, 0, 0, steps - 1)], 0))
    application.inputs += [broadcast(port, batch + port.shape[-2:]) for port in ports]
    return entry(states, 0, steps - 1)


def sha256(system, x):
    k = x.shape[-2]
    padded = _appended(x, b"\x80" + bytes((55 - k) % 64) + (8 * k).to_bytes(8))
    return _chain(system, gates.sha256(), b"".join(word.to_bytes(4) for word in gates.IV), _blocks(padded, 64))


def _sponge(suffix, system, x):
    missing = 136 - x.shape[-2] % 136
    padded = _appended(x, (suffix | 1 << 8 * missing - 1).to_bytes(missing, "little"))
    return sliced(_chain(system, gates.keccak(), bytes(200), _blocks(padded, 136)), -2, 0, 32)


def _nodes(system, x, counters, first_flags, last_flags):
    """BLAKE3's chaining value for each node of `[..., nodes, bytes, 8]`."""
    k = x.shape[-2]
    steps = max(-(-k // 64), 1)
    flags = [(first_flags if i == 0 else 0) | (last_flags if i == steps - 1 else 0) for i in range(steps)]
    described = b"".join(u64(min(k - 64 * i, 64) | flag << 32) for i, flag in enumerate(flags))
    ports = [
        _blocks(_appended(x, bytes(64 * steps - k)), 64),
        public(b"".join(map(u64, counters)), len(counters)),
        public(described, steps, *[1] * (len(x.shape) - 2)),
    ]
    return _chain(system, gates.blake3(), b"".join(word.to_bytes(4, "little") for word in gates.IV), *ports)


def blake3(system, x):
    k = x.shape[-2]
    whole = max(k - 1, 0) // 1024
    parts = [_nodes(system, _rows(sliced(x, -2, 0, 1024 * whole), 1024), range(whole), 1, 2)] if whole else []
    last = unsqueezed(sliced(x, -2, 1024 * whole, k), -3)
    level = concatenated([*parts, _nodes(system, last, [whole], 1, 2 if whole else 2 | 8)], -3)
    while (count := level.shape[-3]) > 1:
        pairs = reshaped(sliced(level, -3, 0, count // 2 * 2), [*x.shape[:-2], count // 2, 64, 8])
        parents = _nodes(system, pairs, [0], 4, 8 if count == 2 else 0)
        level = concatenated([parents, sliced(level, -3, count // 2 * 2, count)], -3)
    return entry(level, -3, 0)


HASHES = {"sha256": sha256, "blake3": blake3, "keccak256": partial(_sponge, 1), "sha3_256": partial(_sponge, 6)}
