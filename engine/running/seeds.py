"""Where the key of a run's masks comes from."""

import hmac
import os
from collections.abc import Mapping
from pathlib import Path

from ..base.errors import InputError
from ..base.paths import user_path
from ..proof.masks import KEY_BYTES
from ..types.fingerprints import Encodable, encode
from ..types.tensor import Tensor
from .instances import Instance, content

Seed = bytes | bytearray | memoryview | None
UNUSED_SEED = "warning: the seed changes nothing, since this proof is not zero-knowledge."


def checked_seed(seed: Seed) -> bytes | None:
    if seed is None:
        return None
    if not isinstance(seed, bytes | bytearray | memoryview):
        raise InputError(f"the seed must be {KEY_BYTES} bytes, not {type(seed).__name__}")
    if len(data := bytes(seed)) != KEY_BYTES:
        raise InputError(f"the seed must be {KEY_BYTES} bytes, and has {len(data)}")
    return data


def read_seed(path: Path | None) -> bytes | None:
    if path is None:
        return None
    try:
        with user_path(path).open("rb") as file:
            data = file.read(KEY_BYTES + 1)
    except OSError as error:
        raise InputError(f"--seed-file {path}: {error.strerror}") from None
    if len(data) != KEY_BYTES:
        found = len(data) if len(data) < KEY_BYTES else "more"
        hint = f"`head -c {KEY_BYTES} /dev/urandom` makes one"
        raise InputError(
            f"--seed-file {path}: the seed must be {KEY_BYTES} raw bytes, and the file has {found}; {hint}"
        )
    return data


def derived(seed: bytes, *context: Encodable) -> bytes:
    return hmac.digest(seed, encode(list(context)), "sha256")


def mask_key(seed: bytes | None, instance: Instance, tensors: Mapping[str, Tensor], kept: str) -> bytes:
    """Two runs with one seed share their key only if they make the same proof. `kept` names the kept state, if any."""
    if seed is None:
        return os.urandom(KEY_BYTES)
    contents = [(name, *content(tensors[name])) for name in sorted(instance.specs)]
    return derived(seed, "masks", instance.meaning, contents, kept)
