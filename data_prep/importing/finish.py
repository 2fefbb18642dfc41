"""The last steps of an import: splits, schema, placeholders, files and a summary."""

import logging
from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from data_prep.importing.chats import Chat, deal_splits, guess_language
from data_prep.importing.responses import Templater
from data_prep.importing.schema import draft_schema
from tod.cli import table
from tod.corpus import SPLITS, Corpus, Row, Schema, write_corpus
from tod.errors import UserError

log = logging.getLogger(__name__)


def finish(
    source: Path,
    out: Path,
    schema: Schema,
    chats: list[Chat],
    tables: Mapping[str, list[Row]],
    annotated: bool,
) -> Corpus:
    """`schema` holds what the source declares, and the rest is drafted."""
    if silent := sum(not chat.dialogue.turns for chat in chats):
        log.info("Dialogues left out because the user never speaks: %d", silent)
    chats = [chat for chat in chats if chat.dialogue.turns]
    if not any(turn.state for chat in chats for turn in chat.dialogue.turns):
        raise UserError(f"{source}: no user turn has a state, so there is nothing to track")
    schema.language = schema.language or guess_language(chats)
    deal_splits(chats)
    draft_schema(schema, chats, tables)
    templater = Templater(schema, tables, annotated)
    for chat in tqdm(chats, "placeholders", unit=" dialogues", disable=None, leave=False):
        templater.fill(chat)
        _fit_goal(schema, chat)
    if templater.labelled:
        log.info(
            "%d of the %d values labelled in answers became placeholders.",
            templater.replaced,
            templater.labelled,
        )
    intents = (act.intent for chat in chats for turn in chat.dialogue.turns for act in turn.acts)
    schema.request_intent = next((i for i in intents if i.lower() in ("request", "询问", "请求")), "request")

    splits = {split: [chat.dialogue for chat in chats if chat.split == split] for split in SPLITS}
    corpus = write_corpus(out, schema, {split: held for split, held in splits.items() if held}, tables)
    print(slot_table(schema))
    print(
        f"\nWrote {out}: "
        + ", ".join(f"{len(held)} {split}" for split, held in splits.items())
        + " dialogues."
    )
    print(f"The roles above are a draft in {out / 'schema.json'}. Next: python -m data_prep.check {out}")
    return corpus


def slot_table(schema: Schema) -> str:
    rows = [
        (
            f"{name}.{slot_name}",
            slot.role,
            slot.match if slot.role == "search" else "",
            "key" * (slot_name == domain.key),
        )
        for name, domain in schema.domains.items()
        for slot_name, slot in domain.slots.items()
    ]
    return table([("slot", "role", "match", ""), *rows])


def _fit_goal(schema: Schema, chat: Chat) -> None:
    """Keep what the schema can judge. A goal with booking details asks for the booking's reference."""
    goals = chat.dialogue.goal = {
        name: goal for name, goal in chat.dialogue.goal.items() if name in schema.domains
    }
    for name, goal in goals.items():
        domain = schema.domains[name]
        if domain.reference and goal.constraints.keys() & domain.with_role("booking"):
            goal.requests.append(domain.reference)
        goal.constraints = {slot: value for slot, value in goal.constraints.items() if slot in domain.slots}
        goal.requests = [slot for slot in dict.fromkeys(goal.requests) if slot in domain.slots]
        for slot in goal.requests:
            domain.slots[slot].requestable = True
