"""Text normalisation: `clean` for what people read, `fold` for what is compared."""

import re
import unicodedata
from functools import lru_cache

HAN = "\u3400-\u9fff\uf900-\ufaff"
PLACEHOLDER = re.compile(r"\[[^\[\]\s]+_[^\[\]\s]+\]")

# A terminal's colour codes, control characters other than spaces, and characters of no width.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\u2060\ufeff\u00ad\ud800-\udfff]"
)
_SPACE_BESIDE_HAN = re.compile(f"(?<=[{HAN}]) | (?=[{HAN}])")
_CLOCK = re.compile(r"(\d{1,2}) ?: ?(\d\d)(?::00)?")


def clean(text: str) -> str:
    """One line with single spaces and no invisible characters."""
    return " ".join(_INVISIBLE.sub("", text).split())


@lru_cache(maxsize=1 << 16)
def fold(value: str) -> str:
    """The form in which values are compared: NFKC, lower case, no space beside Chinese, `9:05` as `09:05`."""
    folded = _SPACE_BESIDE_HAN.sub("", clean(unicodedata.normalize("NFKC", value)).lower())
    clock = _CLOCK.fullmatch(folded)
    return f"{clock[1]:0>2}:{clock[2]}" if clock else folded


@lru_cache(maxsize=1 << 12)
def column_key(name: str) -> str:
    """What `Price Range`, `price_range` and `pricerange` have in common."""
    return re.sub(r"[\s_\-]+", "", fold(name))


def placeholder(domain: str, slot: str) -> str:
    """`[restaurant_name]`: what stands for a fact in a delexicalised response."""
    return "[" + re.sub(r"[\s\[\]]+", "_", f"{domain}_{slot}") + "]"
