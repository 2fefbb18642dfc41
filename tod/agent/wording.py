"""The built-in sentences and cues, with what a schema's `phrases` add or replace."""

import re
from collections.abc import Iterable
from string import Formatter

from tod.agent.phrases import CUES, SENTENCES
from tod.corpus import Schema
from tod.corpus.text import fold
from tod.errors import UserError, suggestion

# Without these the agent cannot tell a wish to wait, a claimed booking or a denial.
_VITAL_CUES = ("booking", "decline", "just_yes", "booked", "not_booked", "none", "not")


class Wording:
    def __init__(self, schema: Schema) -> None:
        built_in = SENTENCES["zh" if schema.language.startswith("zh") else "en"]
        names = {name for domain, described in schema.domains.items() for name in (domain, *described.slots)}
        known = [*built_in, *(f"cue:{cue}" for cue in CUES)]
        known += [f"{kind}:{name}" for name in sorted(names) for kind in ("words", "name")]
        for key, text in schema.phrases.items():
            if key not in known:
                raise UserError(f"schema.json, phrases: {key!r} is unknown; {suggestion(key, known)}")
            if key in built_in and not _fields(text) <= _fields(built_in[key]):
                raise UserError(f"schema.json, phrases, {key}: use only the fields of {built_in[key]!r}")
        is_known = schema.language.startswith(tuple(SENTENCES))
        self.missing_cues = [
            f"cue:{c}" for c in _VITAL_CUES if not (is_known or f"cue:{c}" in schema.phrases)
        ]
        self._phrases = built_in | schema.phrases
        self._cues = {cue: _pattern(self._listed(f"cue:{cue}"), pattern) for cue, pattern in CUES.items()}
        self._words = {n: _pattern([n, self.name(n), *self._listed(f"words:{n}")]) for n in names}

    def say(self, sentence: str, **fields: str) -> str:
        return self._phrases[sentence].format(**fields).strip()

    def join(self, joint: str, parts: Iterable[str]) -> str:
        return self._phrases[joint].join(parts)

    def name(self, name: str) -> str:
        """A domain or slot as a sentence spells it."""
        return self._phrases.get(f"name:{name}", name.replace("_", " "))

    def cue(self, cue: str, folded: str) -> re.Match[str] | None:
        return self._cues[cue].search(folded)

    def mentions(self, name: str, folded: str) -> bool:
        """Whether the text has a word for this domain or slot."""
        return bool(self._words[name].search(folded))

    def _listed(self, key: str) -> list[str]:
        return self._phrases.get(key, "").split("|")


def _pattern(words: Iterable[str], *patterns: str) -> re.Pattern[str]:
    plain = (r"(?<![a-z])" * word.isascii() + re.escape(word) for word in map(fold, words) if word)
    return re.compile("|".join([*patterns, *plain]))


def _fields(sentence: str) -> set[str]:
    try:
        return {name + (spec or "") for _, name, spec, _ in Formatter().parse(sentence) if name is not None}
    except ValueError:  # an unmatched brace
        return {"{"}
