"""The rules that a descriptor's fields must meet together."""

from math import prod

from ..dtypes import ALIGNMENT
from . import addressing, layouts
from .cursor import PRIVATE_TAGS, require
from .layouts import Head, Hilbert, Linear, Morton, Paged, Private, Sparse, Tiled
from .record import BASE, CORRECTION, DEVICES, DYNAMIC, Record, Statistics, decode
from .schemes import INT32, NO_BUFFER, Scheme

# How many memory classes each device has, in the order of DEVICES.
_MEMORY_CLASSES = (3, 4, 4, 3, 4, 1, 3, 4, 3)
_LEAST_RANK = {"row_major": 0, "composite": 0, "csf": 3, "hilbert": 2}
_ONLY_RANK = {"csr": 2, "csc": 2, "block_paged": 3}
_COMBINATIONS = {layouts.PARTITION: (0,), layouts.OVERLAY: (layouts.REPLACE, layouts.ADD), layouts.GROUP: (0,)}


def parse(data: bytes | memoryview) -> Record:
    return validated(decode(data))


def validated(record: Record) -> Record:
    is_private = record.type_tag in PRIVATE_TAGS
    require(is_private == bool(record.extension), "a private type tag and an extension section go only together")
    if record.extension:
        record.extension.validate()
    require(record.role in (None, CORRECTION, BASE), f"unknown member role {record.role}")
    _check_layout(record)
    _check_handles(record)
    if record.scheme:
        _check_scheme(record, record.scheme)
    _check_buffer_count(record)
    if DYNAMIC not in record.shape:
        _check_sizes(record)
        if record.scheme and record.scheme.has_axis:
            _check_parameter_sizes(record, record.scheme)
    _check_shard(record)
    if record.statistics:
        _check_statistics(record, record.statistics)
    return record


def _check_layout(record: Record) -> None:
    name, shape, rank = record.layout_name, record.shape, len(record.shape)
    fits_rank = rank == _ONLY_RANK[name] if name in _ONLY_RANK else rank >= _LEAST_RANK.get(name, 1)
    require(fits_rank or name == "private", f"a {name} tensor cannot have {rank} axes")
    if isinstance(record.layout, Sparse | Paged | Head):
        require(not record.byte_offset, f"a {name} tensor cannot have a byte offset")
    match layout := record.layout:
        case Morton(bits):
            require(all(bits) and sum(bits) <= 64, f"the Morton bits {list(bits)} are zero or too many")
            fits = all(extent <= 1 << count or extent == DYNAMIC for extent, count in zip(shape, bits, strict=True))
            require(fits, f"the Morton bits {list(bits)} do not span the shape {list(shape)}")
        case Hilbert(order, curve_rank):
            fits = 0 < order < 64 and curve_rank == rank and set(shape) <= {1 << order, DYNAMIC}
            require(fits, f"a Hilbert curve of order {order} and rank {curve_rank} does not fill {list(shape)}")
        case Sparse():
            require(layout.is_sorted <= 1, "is_sorted is neither 0 nor 1")
            require(layout.nnz <= record.count, f"{layout.nnz} stored values do not fit the shape {list(shape)}")
            is_permutation = sorted(layout.mode_order) == list(range(len(layout.mode_order)))
            require(is_permutation, "the mode order is no permutation of the axes")
        case Paged():
            require(layout.page_size and not layout.paged_axis, "pages must hold at least one token, along axis 0")
            require(layout.role <= 2 and layout.index_type <= 1, "unknown role or index type of a block-paged tensor")
        case Head(rule, combine, member_count):
            require(combine in _COMBINATIONS.get(rule, ()), f"unknown composite rule {rule} with the op {combine}")
            require(member_count != 0xFFFFFFFF, "a composite must say how many members it has")
            require(member_count or rule != layouts.OVERLAY, "an overlay has no base")
            require(rule == layouts.GROUP or DYNAMIC not in shape, "a partition or overlay has a dynamic extent")
            require(not record.scheme and record.role is None, "a composite head has a quantization or member section")


def _check_handles(record: Record) -> None:
    for nbytes, alignment, device, sync_mode, memory_class in record.handles:
        is_aligned = alignment.bit_count() == 1 and (alignment >= ALIGNMENT or not nbytes)
        require(is_aligned, f"a buffer's alignment must be a power of two from {ALIGNMENT} up, not {alignment}")
        require(device < len(DEVICES) or device in PRIVATE_TAGS, f"unknown device tag {device:#04x}")
        classes = (0, *PRIVATE_TAGS) if device in PRIVATE_TAGS else range(_MEMORY_CLASSES[device])
        require(memory_class in classes, f"the device {device:#04x} has no memory class {memory_class:#04x}")
        require(sync_mode <= (2 if device else 0), f"the device {device:#04x} has no sync mode {sync_mode}")
    places = {(handle.device, handle.memory_class) for handle in record.handles}
    require(len(places) <= 1, "the buffers of one tensor must share a device and a memory class")


def _check_scheme(record: Record, scheme: Scheme) -> None:
    shape = record.shape
    if isinstance(record.layout, Paged):
        require(scheme.name != "per_channel" or scheme.axis, "a block-paged tensor has no channels along axis 0")
        if scheme.name == "per_block":
            follows_pages = (scheme.axis, scheme.block) == (0, record.layout.page_size)
            require(follows_pages, "the quantization blocks of a block-paged tensor must be its pages")
    scheme.validate(record.dtype, shape)
    require(not scheme.has_axis or shape[scheme.axis] != DYNAMIC, "the quantization axis is dynamic")


def _check_buffer_count(record: Record) -> None:
    scheme, found = record.scheme, len(record.handles)
    named = {scheme.scale_buffer} | ({scheme.zero_buffer} - {NO_BUFFER}) if scheme and scheme.has_axis else set()
    counts = {"composite": 0, "coo": 2, "csr": 3, "csc": 3, "block_paged": 3, "csf": 2 * len(record.shape) + 1}
    own = max(found - len(named), 1) if isinstance(record.layout, Private) else counts.get(record.layout_name, 1)
    require(
        found == own + len(named), f"this {record.layout_name} tensor takes {own + len(named)} buffers, not {found}"
    )
    require(named == set(range(own, found)), "the quantization names a data buffer, or one that does not exist")


def _check_sizes(record: Record) -> None:
    dtype, shape, offset = record.dtype, record.shape, record.byte_offset
    needs = [offset] if record.handles else []
    match layout := record.layout:
        case Linear() | Tiled() | Morton() | Hilbert() if record.count:
            first, last = addressing.reach(layout, shape)
            require(8 * offset + first * dtype.bit_width >= 0, "the layout reaches before the start of its buffer")
            needs = [offset + dtype.buffer_size(last + 1)]
        case Sparse(tag, nnz):
            needs = [dtype.buffer_size(nnz)]
            if tag == layouts.COO:
                needs += [8 * nnz * len(shape)]
            elif tag == layouts.CSF:  # the lengths of the inner levels are in the data
                needs += [16, *[0, 8] * (len(shape) - 1), 8 * nnz]
            else:
                lines = shape[1] if tag == layouts.CSC else shape[0]
                needs += [8 * nnz, 8 * (lines + 1)]
        case Paged():
            pool = layout.page_count * layout.page_size * prod(shape[1:])
            needs = [dtype.buffer_size(pool), 0, (layout.sequence_count + 1) * layout.index_bytes]
    for position, (needed, handle) in enumerate(zip(needs, record.handles, strict=False)):
        cause = f"the layout reaches outside buffer {position}: it needs {needed} bytes, and has {handle.nbytes}"
        require(needed <= handle.nbytes, cause)


def _check_parameter_sizes(record: Record, scheme: Scheme) -> None:
    count = record.parameter_count(scheme)
    needs = {scheme.scale_buffer: scheme.scale_type.buffer_size(count)}
    if scheme.zero_buffer != NO_BUFFER:
        needs[scheme.zero_buffer] = needs.get(scheme.zero_buffer, 0) + INT32.buffer_size(count)
    for position, needed in needs.items():
        found = record.handles[position].nbytes
        require(found == needed, f"buffer {position} has {found} bytes, and {count} channels or blocks take {needed}")


def _check_shard(record: Record) -> None:
    if not record.shard:
        return
    parent, offset = record.shard
    require(record.layout_name not in ("csf", "block_paged"), f"a {record.layout_name} tensor cannot be a shard")
    require(DYNAMIC not in (*record.shape, *parent), "a shard has a dynamic extent")
    inside = all(start + extent <= limit for start, extent, limit in zip(offset, record.shape, parent, strict=True))
    require(inside, f"the shard {list(record.shape)} at {list(offset)} reaches outside its parent {list(parent)}")


def _check_statistics(record: Record, statistics: Statistics) -> None:
    mask = statistics.mask
    require(mask < 1 << 6, f"the statistics have the unknown mask {mask:#x}")
    if mask & 1 and isinstance(record.layout, Sparse):
        require(statistics.nnz == record.layout.nnz, "the statistics and the layout disagree on nnz")
    require(not mask & 1 << 4 or statistics.sparsity_n <= statistics.sparsity_m, "n:m sparsity has n above m")
    require(not mask & 1 << 5 or statistics.has_nan | statistics.has_inf <= 1, "has_nan or has_inf is neither 0 nor 1")
