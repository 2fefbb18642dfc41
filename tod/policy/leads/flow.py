"""The configured flow: its start, trigger, slot, response and end nodes, and how it reads a message."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tod.corpus.text import fold
from tod.errors import UserError, suggestion
from tod.files import read_text, require_version
from tod.records import build_record

FORMAT_VERSION = 1
MAX_SLOTS = 100
EXAMPLE = Path(__file__).with_name("example.yaml")

_DETAILS = re.compile(
    r"\d(?:[ ()-]{0,2}\d){6}|\w@\w|(?:微信|wechat|vx|wx)[号號是: ]*[a-z][a-z0-9_-]{5}(?![a-z]* [a-z])"
)
_UNMISTAKABLE = re.compile(r"(?<!\d)1[3-9]\d{9}(?!\d)|\w@\w")  # other digits may be a date or an order
_NEGATIVE = re.compile(
    r"[不别別勿甭没沒]|算了|免了|拒[绝絕]|保密|[隐隱]私|n['’]t|\b(?:no|not|nope|nah|never|dont|stop|pass|private|refuse)\b"
)
_ABOUT_CONTACT = re.compile(
    r"电话|電話|号码|號碼|手[机機]|微信|联系|聯[繫絡]|[邮郵]箱|\b(?:phone|number|call|e-?mail|contact)"
)
_DODGE = re.compile(
    r"^\W*$|[?吗嗎]$|不知道|不清楚|不[确確]定|[没沒]想好|再[说說]|don['’]?t know|not sure|no idea"
)


class Message(NamedTuple):
    """A customer's turn, and what it was understood to do."""

    text: str
    intents: tuple[str, ...] = ()
    filled: tuple[str, ...] = ()
    refused: bool = False  # to give contact details

    def then(self, other: "Message") -> "Message":
        """Two messages with no question between them are one turn."""
        text, refused = f"{self.text} {other.text}".strip(), self.refused or other.refused
        return Message(text, self.intents + other.intents, self.filled + other.filled, refused)


@dataclass
class Trigger:
    keywords: list[str] = field(default_factory=list)
    response: str = ""


@dataclass
class Question:
    ask: str = ""
    keywords: list[str] = field(default_factory=list)  # any of them fills the slot, asked or not
    contact: bool = False  # filling it is a lead
    after: list[str] = field(default_factory=list)  # slots that must be filled first
    when: list[str] = field(default_factory=list)  # triggers, one of which must have fired


@dataclass
class Flow:
    start: str = ""
    triggers: dict[str, Trigger] = field(default_factory=dict)
    slots: dict[str, Question] = field(default_factory=dict)
    allowed: list[str] = field(default_factory=list)  # what a policy may choose for itself; empty for all
    refusals: list[str] = field(default_factory=list)  # more ways to refuse contact details
    end: str = ""
    handover: str = ""

    @property
    def contacts(self) -> list[str]:
        return [name for name, question in self.slots.items() if question.contact]

    def understand(self, text: str, asked: str = "") -> Message:
        """Any answer but a dodge fills the slot asked for; contact details must look like some.

        Any negative word in reply to a contact question, or beside a word for contact details, is a refusal:
        a lead lost to caution costs less than a customer pestered.
        """
        folded, contacts = fold(text), self.contacts

        def has(keywords: list[str]) -> bool:
            return any(fold(keyword) in folded for keyword in keywords)

        filled = {name for name, question in self.slots.items() if has(question.keywords)}
        if _DETAILS.search(folded) and (
            asked in contacts or _UNMISTAKABLE.search(folded) or _ABOUT_CONTACT.search(folded)
        ):
            filled.add(asked if asked in contacts else contacts[0])
        negative = _NEGATIVE.search(folded) and (asked in contacts or _ABOUT_CONTACT.search(folded))
        refused = bool(negative) or has(self.refusals)
        if asked and asked not in contacts and not _DODGE.search(folded):
            filled.add(asked)
        intents = tuple(name for name, trigger in self.triggers.items() if has(trigger.keywords))
        return Message(text, intents, tuple(name for name in self.slots if name in filled), refused)

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, record: Any, where: str) -> "Flow":
        if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
            raise UserError(f"{where}: expected a flow that begins with `format_version: {FORMAT_VERSION}`")
        require_version(record, FORMAT_VERSION, where)
        flow: Flow = build_record(
            cls, {key: value for key, value in record.items() if key != "format_version"}, where
        )
        if not flow.contacts or len(flow.slots) > MAX_SLOTS:
            raise UserError(f"{where}: give 1 to {MAX_SLOTS} slots, and mark one with `contact: true`")
        references: list[tuple[str, list[str], dict[str, Any]]] = [("allowed", flow.allowed, flow.slots)]
        for name, question in flow.slots.items():
            if not question.ask:
                raise UserError(f"{where}, slots, {name}: give the words of the question as `ask`")
            references += [(f"slots, {name}, after", question.after, flow.slots)]
            references += [(f"slots, {name}, when", question.when, flow.triggers)]
        for place, names, known in references:
            for name in (name for name in names if name not in known):
                raise UserError(f"{where}, {place}: {name!r} is not defined; {suggestion(name, known)}")
        parts: list[Trigger | Question] = [*flow.triggers.values(), *flow.slots.values()]
        if not all(map(fold, [*flow.refusals, *(word for part in parts for word in part.keywords)])):
            raise UserError(f"{where}: an empty keyword would match every message; remove it")
        reached: set[str] = set()
        for _ in flow.slots:
            reached |= {name for name, question in flow.slots.items() if reached.issuperset(question.after)}
        for name in (name for name in flow.slots if name not in reached):
            raise UserError(
                f"{where}, slots, {name}, after: the slots wait for each other, so it is never asked"
            )
        return flow


class _Loader(yaml.SafeLoader):
    """Keeps `no`, `10:30` and `007` as the text that they are, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[Any, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                raise yaml.MarkedYAMLError(
                    problem="this key is repeated or is no name", problem_mark=key.start_mark
                )
            typed = key.value in ("format_version", "contact")
            mapping[key.value] = self.construct_object(value, True) if typed else self._as_text(value)
        return mapping

    def _as_text(self, node: yaml.Node) -> Any:
        for part in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if isinstance(part, yaml.ScalarNode):
                part.tag = "tag:yaml.org,2002:str"
        return self.construct_object(node, True)


def read_flow(path: str | Path) -> Flow:
    try:
        record = yaml.load(read_text(path), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}, line {line}: not valid YAML ({error.problem})") from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"{path}: not a YAML file") from None
    return Flow.from_json(record, str(path))
