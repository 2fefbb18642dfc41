"""Inform and Success: was a fitting entity offered, and was every request answered?"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tod.corpus import Dialogue, State
from tod.errors import UserError, first_few, suggestion
from tod.metrics.rules import Rules


class SystemTurn(NamedTuple):
    state: State
    active_domains: Sequence[str]
    labels: frozenset[str]


class Outcome(NamedTuple):
    """Why each goal domain failed; a domain that passed is left out."""

    bad_offers: dict[str, str]
    unanswered: dict[str, str]

    @property
    def inform(self) -> bool:
        return not self.bad_offers

    @property
    def success(self) -> bool:
        return not self.bad_offers and not self.unanswered


def judge(rules: Rules, dialogue: Dialogue, turns: Sequence[SystemTurn]) -> Outcome:
    offers = {domain: _offer_fault(rules, dialogue, domain, turns) for domain in dialogue.goal}
    answers = {domain: _answer_fault(rules, dialogue, domain, turns) for domain in dialogue.goal}
    return Outcome(*({d: fault for d, fault in faults.items() if fault} for faults in (offers, answers)))


def infer_domains(states: Sequence[State]) -> list[list[str]]:
    """The domain, if any, that each turn's response is heard to speak of, going by how the state changes."""
    active: list[list[str]] = []
    before: State = {}
    changed_before: list[str] = []
    current = ""
    for state in states:
        changed = [d for d, slots in state.items() if not slots.items() <= before.get(d, {}).items()]
        if changed and current not in changed:
            current = max(changed, key=lambda domain: len(state[domain]))
        elif not changed and len(changed_before) > 1:
            current = next((d for d in changed_before if d in state and d != current), current)
        active.append([current] if current else [])
        before, changed_before = state, changed
    return active


def why_unjudgeable(rules: Rules, dialogues: Sequence[Dialogue]) -> str:
    """Why Inform and Success would mean nothing on these dialogues; empty if they can be scored."""
    domains = {domain: dialogue.id for dialogue in dialogues for domain in dialogue.goal}
    for domain, dialogue_id in domains.items():
        if domain not in rules.schema.domains:
            hint = suggestion(domain, rules.schema.domains)
            raise UserError(f"dialogue {dialogue_id}, goal: schema.json has no domain {domain!r}; {hint}")
    offering = [domain for domain in domains if rules.has_entities(domain)]
    if not domains:
        return "the dialogues have no goals"
    if not offering:
        return 'no goal domain has a "key" in schema.json, so no response can make an offer'
    if absent := [domain for domain in offering if not rules.database.tables.get(domain)]:
        return f"db/ has no table for {first_few(absent)}"
    return ""


def _offer_fault(rules: Rules, dialogue: Dialogue, domain: str, turns: Sequence[SystemTurn]) -> str:
    goal, described = dialogue.goal[domain], rules.schema.domains[domain]
    if not rules.has_entities(domain) or described.key in goal.constraints:
        return ""
    label = rules.label(domain, described.key)
    offered: frozenset[Hashable] = frozenset()
    offered_at = 0
    for number, turn in enumerate(turns, 1):
        if domain in turn.active_domains and label in turn.labels:
            found = rules.entities(domain, turn.state[domain]) if domain in turn.state else frozenset()
            if not (offered and offered <= found):  # an earlier offer stands while it still fits
                offered, offered_at = found, number
    if not offered:
        key = described.slots[described.key]
        if key.role == "fact" and key.requestable and described.key not in goal.requests:
            return ""  # a code such as a train's id is owed only to a user who asks for it
        return f"the state at turn {offered_at} selects no row" if offered_at else _unheard(label, turns)
    if unfit := offered - rules.entities(domain, goal.constraints):
        share, examples = f"{len(unfit)} of the {len(offered)}", first_few(sorted(map(str, unfit)), 3)
        return f"{share} that the state at turn {offered_at} selects do not fit the goal: {examples}"
    return ""


def _answer_fault(rules: Rules, dialogue: Dialogue, domain: str, turns: Sequence[SystemTurn]) -> str:
    described, faults = rules.schema.domains[domain], []
    for slot in dialogue.goal[domain].requests:
        is_reference = slot == described.reference
        if not is_reference and not (slot in described.slots and described.slots[slot].requestable):
            continue
        label = rules.label(domain, slot)
        heard = [i for i, turn in enumerate(turns) if label in turn.labels and domain in turn.active_domains]
        if not heard:
            faults.append(_unheard(label, turns))
        elif is_reference and not any(domain in dialogue.turns[index].booked for index in heard):
            faults.append(f"said {label} only while nothing was booked")
    return "; ".join(faults)


def _unheard(label: str, turns: Sequence[SystemTurn]) -> str:
    if any(label in turn.labels for turn in turns):
        return f"said {label} only while this domain was not active"
    return f"never said {label}"
