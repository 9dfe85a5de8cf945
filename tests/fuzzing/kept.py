"""Kept state, damaged. A run is refused or gives a proof that verifies, and the ledger never gains an opening."""

import tempfile
from functools import cache
from pathlib import Path

from hiding_cases import opening

import proofloom

from . import edits

_OPENINGS, _MARK_BYTES = 3, 16
_PUBLIC = {"x": [[5, 6]]}


@cache
def _committed(is_hiding):
    pipeline = opening("goldilocks", 2, openings=_OPENINGS).load() if is_hiding else proofloom.load("linear-layer")
    folder, options = tempfile.TemporaryDirectory(), {"seed": bytes(range(32))} if is_hiding else {}
    inputs = {"x": [1, 2]} if is_hiding else {"w": [[1, 2], [3, -4]]}
    outputs = pipeline.commit(inputs, folder.name, backend="cpu", **options).outputs
    return pipeline, folder, outputs, {path: path.read_bytes() for path in Path(folder.name, "private").iterdir()}


def _run(is_hiding, suffix, change):
    """The result, or None where the state is refused, and whether the file with that suffix is as it was."""
    pipeline, folder, outputs, files = _committed(is_hiding)
    for path, data in files.items():
        path.write_bytes(change(data) if path.suffix == suffix else data)
    is_intact = all(path.read_bytes() == data for path, data in files.items())
    public = {} if is_hiding else _PUBLIC
    try:
        result = pipeline.run(public, committed=folder.name, backend="cpu", threads=1)
    except proofloom.InputError:
        return None, is_intact
    pipeline.verify(result.proof, public, expect=outputs, backend="cpu", threads=1)
    return result, is_intact


def state(data):
    """The first byte picks the pipeline. The header is trusted once its checksum holds, so that is left to fail."""
    result, is_intact = _run(sum(data[:1]) % 2, ".bin", lambda kept: edits.edited(kept, data[1:]))
    assert (result is not None) == is_intact
    return is_intact


def state_seeds():
    yield from (b"", b"\0", b"\1")
    for position in (8, 12, 16, 60, 1 << 14, 2**32 - 1):
        yield bytes([position % 3]) + edits.EDIT.pack(5, position, 1)


def ledger(data):
    """The first byte says how much of the state's identity is lost, and the rest follows what is left of it."""
    lost, rest = sum(data[:1]), data[1:]
    *_, files = _committed(True)
    (identity,) = (kept for path, kept in files.items() if path.suffix == ".openings")
    written = identity[: max(len(identity) - lost, 0)] + rest
    result, _ = _run(True, ".openings", lambda _: written)
    # A mark that is cut short counts.
    left = _OPENINGS - -(-(len(written) - len(identity)) // _MARK_BYTES)
    if written.startswith(identity) and left > 0:
        assert result.openings_left == left - 1
    else:
        assert result is None
    return result is not None


def ledger_seeds():
    return [b"\1", *(bytes(1 + length) for length in (0, 17, 32, 33, 48))]
