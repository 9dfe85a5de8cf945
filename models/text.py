"""Text to token numbers and back, by a folder's `tokenizer.json`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..engine.base.errors import InputError
from .folders import file_bytes
from .libraries import require_library

TOKENIZER_FILE = "tokenizer.json"


def tokenizer_bytes(folder: Path) -> bytes:
    try:
        return file_bytes(folder / TOKENIZER_FILE)
    except OSError as error:
        raise InputError(f"text needs the model's {folder / TOKENIZER_FILE}: {error.strerror}") from None


@contextmanager
def _failing_with(problem: str) -> Iterator[None]:
    """The library's errors have no class of their own, and a panic of its Rust code is not even an Exception."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{problem}: {error}") from None


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        require_library("tokenizers")
        import tokenizers

        self._path, data = folder / TOKENIZER_FILE, tokenizer_bytes(folder)
        with _failing_with(f"{self._path} is not a tokenizer"):
            # A file may keep the settings of its training, which would cut a text short or lengthen it.
            settings = json.loads(data) | {"truncation": None, "padding": None}
            if settings["model"].get("dropout"):  # with which one text has many encodings
                settings["model"]["dropout"] = None
            loaded: Any = tokenizers.Tokenizer.from_str(json.dumps(settings))
            self._coder = loaded.compile() if hasattr(loaded, "compile") else loaded  # as before version 1

    def encode(self, text: str) -> list[int]:
        """With whatever the model puts before a text."""
        with _failing_with(f"{self._path} cannot read the text"):
            return list(self._coder.encode(text).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        with _failing_with(f"{self._path} cannot write the tokens as text"):
            return str(self._coder.decode(list(tokens), skip_special_tokens=False))
