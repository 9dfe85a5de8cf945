"""Hurray data for tests: one tensor in every layout, and where the format's own samples lie."""

import io
from pathlib import Path

import numpy as np

from proofloom.engine.files import hurray
from proofloom.engine.types.dtypes import DTYPES
from proofloom.engine.types.hurray import layouts
from proofloom.engine.types.hurray.elements import TAGS
from proofloom.engine.types.hurray.layouts import Head, Hilbert, Linear, Morton, Paged, Sparse, Tiled
from proofloom.engine.types.hurray.record import Handle, Record, Shard
from proofloom.engine.types.hurray.schemes import Scheme

SHARED = Path(__file__).parents[2] / "shared/hurray"
X = np.array([[0, 1, 0, 2], [3, 0, 0, 0], [0, 0, 0, 0], [4, 5, 0, 6]], "<i4")
ROWS, COLUMNS = np.nonzero(X)


def item(dtype, shape, layout, *buffers, **sections):
    """One tensor of a stream. A list is a buffer of u64 indices."""
    data = [np.array(b, "<u8").tobytes() if isinstance(b, list) else b.tobytes() for b in buffers]
    handles = tuple(Handle(len(buffer)) for buffer in data)
    return Record(TAGS[DTYPES[dtype]], tuple(shape), layout, handles, **sections).encode() + b"".join(data)


def box(values, offset, **sections):
    return item("int32", values.shape, Linear(), values, shard=Shard(X.shape, offset), **sections)


def read(data, key="0"):
    return hurray.read(np.frombuffer(data, np.uint8), key)


def written(tensors):
    hurray.write(file := io.BytesIO(), tensors)
    return file.getvalue()


def at_slots(slots):
    stored = np.zeros(16, "<i4")
    stored[slots] = X.ravel()
    return stored


def square(layout, *buffers, **sections):
    return item("int32", X.shape, layout, *buffers, **sections)


def per_channel(scales=(0.5, 2.0), zeros=(1, -1)):
    scheme = Scheme("per_channel", axis=0, scale_buffer=1, zero_buffer=2)
    buffers = np.array([[1, 2], [3, 4]], "i1"), np.array(scales, "<f4"), np.array(zeros, "<i4")
    return item("int8", [2, 2], Linear(), *buffers, scheme=scheme)


LAYOUTS = {
    "column_major": square(Linear(layouts.COLUMN_MAJOR), X.T),
    "strided": square(Linear(layouts.STRIDED, (-4, 1)), X[::-1], byte_offset=48),
    "tiled": square(Tiled((2, 2), Linear(), Linear()), X.reshape(2, 2, 2, 2).transpose(0, 2, 1, 3)),
    "morton": square(Morton((2, 2)), at_slots([0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15])),
    "hilbert": square(Hilbert(2, 2), at_slots([0, 3, 4, 5, 1, 2, 7, 6, 14, 13, 8, 9, 15, 12, 11, 10])),
    "coo": square(Sparse(layouts.COO, 6), X[X != 0][::-1], np.argwhere(X)[::-1].tolist()),
    "csr": square(Sparse(layouts.CSR, 6), X[X != 0], COLUMNS.tolist(), [0, 2, 3, 3, 6]),
    "csc": square(Sparse(layouts.CSC, 6), X.T[X.T != 0], [1, 3, 0, 3, 0, 3], [0, 2, 4, 4, 6]),
    "composite": square(Head(layouts.PARTITION, 0, 2)) + box(X[:, 1:], (0, 1)) + box(X[:, :1], (0, 0)),
    "overlay": square(Head(layouts.OVERLAY, layouts.ADD, 2))
    + box(X - 7, (0, 0), role=1)
    + box(0 * X + 7, (0, 0), role=0),
    "csf": item(
        "int32",
        [1, 4, 4],
        Sparse(layouts.CSF, 6, mode_order=(0, 1, 2)),
        X[X != 0],
        [0, 1],
        [0],
        [0, 3],
        [0, 1, 3],
        [0, 2, 3, 6],
        COLUMNS.tolist(),
    ),
    "block_paged": item("int32", [4, 2, 2], Paged(2, 2, 0, 2, 2, 0, 1), X[[2, 3, 0, 1]], [1, 0], [0, 1, 2]),
}
