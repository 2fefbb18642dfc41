"""A saved policy is one JSON file: a format version, a kind, and arrays as base64. No code is stored."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from tod.files import write_json

FORMAT_VERSION = 1


def write(path: str | Path, kind: str, content: dict[str, Any]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, "kind": kind, **content})


def pack(array: np.ndarray, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()


def unpack(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text, validate=True), dtype)
