"""distilgpt2's next tokens at 32 positions. It downloads the model."""

from collections.abc import Iterator

import language_model
from rows import Row


def rows() -> Iterator[Row]:
    targets = language_model.Targets(commit=30, prove=10, verify=0.5, proof=3e6, memory=6 * language_model.GIB)
    return language_model.rows(32, targets)
