"""Scoring predictions against one split of a corpus."""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tod.corpus import Corpus, Dialogue
from tod.errors import UserError, first_few, suggestion
from tod.metrics.alignment import Pairs, align, by_corpus_id, has_responses, require_states
from tod.metrics.bleu import N_COUNTS, BleuTokenizer, Tokens, bleu_counts, diversity
from tod.metrics.predictions import Prediction, parse_predictions, read_predictions
from tod.metrics.protocols import rules_for
from tod.metrics.ratios import ScoredDialogue
from tod.metrics.result import FORMAT_VERSION, Result
from tod.metrics.rules import Response
from tod.metrics.state import StateMatch, match_state
from tod.metrics.statistics import RATIOS, count_rows, point_scores
from tod.metrics.task import Outcome, SystemTurn, infer_domains, judge, why_unjudgeable

_STATE = ("jga", "slot_f1")
_TASK = ("inform", "success", "combined")
_TEXT = ("bleu", "combined", "placeholder_precision", "placeholder_recall")


class Evaluator:
    """Reads the split once, and scores any number of systems on it, or on its first `limit` dialogues."""

    def __init__(self, corpus: Corpus | str | Path, split: str = "test", limit: int | None = None) -> None:
        if limit is not None and limit < 1:
            raise UserError(f"--limit {limit} leaves nothing to score; give 1 or more")
        self.corpus = corpus if isinstance(corpus, Corpus) else Corpus(corpus)
        self.split = split
        self._whole_split = self.corpus.split(split)
        self.dialogues = self._whole_split[:limit]
        self.is_limited = len(self.dialogues) < len(self._whole_split)
        self.rules = rules_for(self.corpus.schema, self.corpus.database)
        self._fingerprint = self.corpus.fingerprint(split)
        self._unjudgeable = why_unjudgeable(self.rules, self.dialogues)
        self._bleu = BleuTokenizer(self.rules.bleu_tokenizer)
        self._response = lru_cache(maxsize=None)(self.rules.response)
        self._tokens = lru_cache(maxsize=None)(self._tokenize)

    def score(
        self,
        predictions: str | Path | Mapping[str, Sequence[Any]],
        *,
        partial: bool = False,
        oracle_states: bool = False,
        oracle_acts: bool = False,
        name: str = "",
        origin: Mapping[str, str] | None = None,
    ) -> Result:
        """Score a predictions file, or its content, which is left unchanged.

        `partial` allows missing dialogues and final turns. `oracle_states` puts gold states in place of all
        predicted ones. `oracle_acts` records that the responses were written from gold acts. `origin` may
        give the signature's `history` and `decoding`.
        """
        if isinstance(predictions, str | Path):
            name = name or str(predictions)
            parsed, recorded = read_predictions(predictions)
        else:
            name = name or "predictions"
            parsed, recorded = parse_predictions(predictions, name)
        origin = {**recorded, **(origin or {})}
        oracle_states = oracle_states or "states" in origin.get("oracles", "")
        origin["oracles"] = oracle_names(oracle_states, oracle_acts or "acts" in origin.get("oracles", ""))
        pairs = align(self.dialogues, by_corpus_id(self._whole_split, parsed, name), name, partial)
        if not oracle_states:
            require_states(pairs, name)
        reasons = dict.fromkeys(_STATE, "the states are the gold ones") if oracle_states else {}
        if not has_responses(pairs, name):
            if oracle_states:
                raise UserError(f'{name}: no turn has a "response", so oracle states leave nothing to score')
            reasons |= dict.fromkeys(_TASK + _TEXT, "the predictions have no responses")
        return self._result(name, pairs, origin, reasons, gold_states=oracle_states)

    def gold(self) -> Result:
        """What the corpus's own states and responses score."""
        pairs = [(dialogue, _gold_turns(dialogue)) for dialogue in self.dialogues]
        origin = {"history": "gold", "oracles": "states+acts+responses", "decoding": "none"}
        return self._result("gold", pairs, origin, {}, gold_states=True)

    def _result(
        self, name: str, pairs: Pairs, origin: Mapping[str, str], reasons: dict[str, str], gold_states: bool
    ) -> Result:
        gold_turns = [turn for dialogue, _ in pairs for turn in dialogue.turns]
        turns = [turn for _, predicted in pairs for turn in predicted]
        referenced = any(turn.response for turn in gold_turns)
        if not referenced:
            reasons |= dict.fromkeys(_TASK + _TEXT, "the corpus has no responses")
        if self._unjudgeable:
            reasons = dict.fromkeys(_TASK, self._unjudgeable) | reasons
        if not any(turn.state for turn in gold_turns):
            reasons |= dict.fromkeys(_STATE, "the dialogues have no states")
        given_domains = self._domains_are_given(turns, name)

        scored = [
            ScoredDialogue(
                dialogue,
                predicted,
                [] if "jga" in reasons else self._match_states(dialogue, predicted),
                None if "inform" in reasons else self._judge(dialogue, predicted, gold_states, given_domains),
                [] if "bleu" in reasons else self._read_responses(dialogue, predicted),
            )
            for dialogue, predicted in pairs
        ]
        said = [pair for one in scored for pair in one.responses]
        ours, theirs = ([self._tokens(pair[side].text) for pair in said] for side in (0, 1))
        bleu = np.zeros((len(scored), N_COUNTS))
        if said:
            rows = [row for row, one in enumerate(scored) for _ in one.responses]
            np.add.at(bleu, rows, bleu_counts(ours, theirs))
        counts = count_rows(scored, bleu)
        undefined = [metric for metric, value in point_scores(counts).items() if math.isnan(value)]
        reasons = {metric: RATIOS.get(metric, RATIOS["inform"]).NOTHING for metric in undefined} | reasons
        result = Result(name, scored, counts, self._settings(pairs, origin, given_domains), reasons)

        if "inform" not in reasons:
            best = [o for d, _ in pairs if (o := self._judge(d, _gold_turns(d), True, given_domains=False))]
            result.ceiling["inform"] = 100 * sum(outcome.inform for outcome in best) / len(best)
            result.ceiling["success"] = 100 * sum(outcome.success for outcome in best) / len(best)
            if len(best) < len(pairs):
                result.notes.append(f"Inform and Success cover the {len(best):,} dialogues that have a goal.")
        if said:
            result.diversity, result.reference_diversity = diversity(ours), diversity(theirs)
            result.unknown_placeholders.update(name for response, _ in said for name in response.unknown)
        tracked = set(self.corpus.schema.tracked)
        slots = (slot for one in scored for match in one.states for slot in match.predicted)
        result.unknown_slots.update(" ".join(slot) for slot in slots if slot not in tracked)
        result.notes += _notes(result, turns, given_domains)
        return result

    def _domains_are_given(self, turns: Sequence[Prediction], source: str) -> bool:
        if any(turn.active_domains is None for turn in turns):
            return False
        named, known = {d for turn in turns for d in turn.active_domains or ()}, self.corpus.schema.domains
        if named and not named & known.keys():
            domain = min(named)
            raise UserError(f"{source}, active_domains: {domain!r} is unknown; {suggestion(domain, known)}")
        return True

    def _match_states(self, dialogue: Dialogue, predicted: Sequence[Prediction]) -> list[StateMatch]:
        return [match_state(self.rules, *pair) for pair in zip(dialogue.turns, predicted, strict=True)]

    def _judge(
        self, dialogue: Dialogue, predicted: Sequence[Prediction], gold_states: bool, given_domains: bool
    ) -> Outcome | None:
        if not dialogue.goal:
            return None
        if gold_states:
            states = [self.rules.oracle_state(turn.state) for turn in dialogue.turns]
        else:
            states = [self.rules.search_state(turn.state or {}) for turn in predicted]
        given = [turn.active_domains or [] for turn in predicted]
        active = given if given_domains else infer_domains(states)
        labels = [self._response(turn.response or "").labels for turn in predicted]
        return judge(self.rules, dialogue, list(map(SystemTurn, states, active, labels)))

    def _read_responses(
        self, dialogue: Dialogue, predicted: Sequence[Prediction]
    ) -> list[tuple[Response, Response]]:
        pairs = zip(predicted, dialogue.turns, strict=True)
        return [
            (self._response(p.response or ""), self._response(t.response)) for p, t in pairs if t.response
        ]

    def _tokenize(self, text: str) -> Tokens:
        return self._bleu(self.rules.bleu_text(text))

    def _settings(self, pairs: Pairs, origin: Mapping[str, str], given_domains: bool) -> dict[str, str]:
        schema = self.corpus.schema
        covered = [(dialogue.id, len(dialogue.turns)) for dialogue, _ in pairs]
        n_scored, n_turns = sum(n for _, n in covered), sum(len(d.turns) for d in self._whole_split)
        return {
            "corpus": self._fingerprint,
            "split": self.split,
            "turns": "all" if n_scored == n_turns else f"partial={n_scored}/{n_turns}#{_digest(covered)}",
            "slots": f"{len(schema.tracked)}#{_digest(sorted(schema.tracked))}",
            "rules": f"{schema.protocol or 'schema'}.{FORMAT_VERSION}",
            "domains": "given" if given_domains else "inferred",
            "history": origin.get("history", "unknown"),
            "oracles": origin["oracles"],
            "decoding": origin.get("decoding", "unknown"),
            "bleu": self._bleu.settings,
        }


def oracle_names(states: bool, acts: bool) -> str:
    return "+".join(["states"] * states + ["acts"] * acts) or "none"


def _gold_turns(dialogue: Dialogue) -> list[Prediction]:
    return [Prediction(turn.response, turn.state) for turn in dialogue.turns]


def _notes(result: Result, turns: Sequence[Prediction], given_domains: bool) -> list[str]:
    notes = []
    if any(result.scores[metric] > best + 1e-9 for metric, best in result.ceiling.items()):
        notes.append("Above the gold ceiling: saying more placeholders does that, so check their precision.")
    if result.n_unparseable:
        notes.append(f"Unparseable turns, counted as wrong: {result.n_unparseable:,}.")
    if result.unknown_placeholders:
        notes.append(f"Unknown placeholders, which earn nothing: {_named(result.unknown_placeholders)}.")
    if result.unknown_slots:
        notes.append(f"Slots outside the schema, counted as wrong: {_named(result.unknown_slots)}.")
    if not given_domains and any(turn.active_domains is not None for turn in turns):
        notes.append('Some turns lack "active_domains", so all were inferred.')
    return notes


def _named(counts: Counter[str]) -> str:
    return f"{counts.total():,} ({first_few(f'{name} ×{n}' for name, n in counts.most_common())})"


def _digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:6]
