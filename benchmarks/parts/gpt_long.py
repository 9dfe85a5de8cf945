"""distilgpt2's next tokens at 256 positions. It downloads the model."""

from collections.abc import Iterator

import language_model
from rows import Row


def rows() -> Iterator[Row]:
    targets = language_model.Targets(commit=30, prove=80, verify=1, proof=3e6, memory=12 * language_model.GIB)
    return language_model.rows(256, targets)
