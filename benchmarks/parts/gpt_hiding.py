"""distilgpt2's next tokens at 32 positions, with zero knowledge. It downloads the model."""

from collections.abc import Iterator

import language_model
from rows import Row


def rows() -> Iterator[Row]:
    return language_model.rows(32, language_model.Targets(), zero_knowledge=True)
