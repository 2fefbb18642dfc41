"""What an evaluation found."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tod.metrics.ratios import ScoredDialogue
from tod.metrics.statistics import TITLES, bootstrap, interval, point_scores

FORMAT_VERSION = 1


@dataclass(repr=False, eq=False)
class Result:
    """`result["jga"]` is a score from 0 to 100, or None with the reason in `unavailable`."""

    name: str
    dialogues: list[ScoredDialogue]
    counts: np.ndarray  # [dialogues, columns], as `statistics` reads them
    settings: dict[str, str]
    unavailable: dict[str, str]
    ceiling: dict[str, float] = field(default_factory=dict)  # the references' own Inform and Success
    diversity: dict[str, float] = field(default_factory=dict)
    reference_diversity: dict[str, float] = field(default_factory=dict)
    unknown_placeholders: Counter[str] = field(default_factory=Counter)
    unknown_slots: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, metric: str) -> float | None:
        return None if metric in self.unavailable else self.scores[metric]

    def __repr__(self) -> str:
        return f"Result({self.name!r}, {', '.join(f'{k}={v:.2f}' for k, v in self.scores.items())})"

    @cached_property
    def scores(self) -> dict[str, float]:
        """Those that could be computed."""
        computed = point_scores(self.counts)
        return {metric: computed[metric] for metric in TITLES if metric not in self.unavailable}

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% percentile bootstrap over dialogues."""
        samples = bootstrap(self.counts)
        return {metric: interval(samples[metric]) for metric in self.scores}

    @property
    def signature(self) -> str:
        return "|".join(f"{key}:{value}" for key, value in self.settings.items())

    @property
    def n_turns(self) -> int:
        return sum(len(scored.predictions) for scored in self.dialogues)

    @property
    def n_unparseable(self) -> int:
        return sum(turn.unparseable for scored in self.dialogues for turn in scored.predictions)

    @cached_property
    def per_domain(self) -> dict[str, dict[str, float | None]]:
        """JGA over the turns where either state has the domain; the others over the goals that have it."""
        tally: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for scored in self.dialogues:
            for gold, predicted, _ in scored.states:
                faults = [domain for (domain, _), _ in gold.items() ^ predicted.items()]
                slots = [domain for domain, _ in (*gold, *predicted)]
                for domain in set(slots):
                    count = tally[domain]
                    count["turns"] += 1
                    count["jga"] += domain not in faults
                    count["slots"] += slots.count(domain)
                    count["slot_f1"] += slots.count(domain) - faults.count(domain)
            if outcome := scored.outcome:
                for domain in scored.dialogue.goal:
                    count = tally[domain]
                    count["goals"] += 1
                    count["inform"] += domain not in outcome.bad_offers
                    count["success"] += outcome.inform and domain not in outcome.unanswered
        bases = {"jga": "turns", "slot_f1": "slots", "inform": "goals", "success": "goals"}
        return {
            domain: {name: 100 * count[name] / count[n] if count[n] else None for name, n in bases.items()}
            | {"n_turns": count["turns"], "n_goals": count["goals"]}
            for domain, count in sorted(tally.items())
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            **{metric: self[metric] for metric in TITLES},
            "n_dialogues": len(self.dialogues),
            "n_turns": self.n_turns,
            "n_unparseable": self.n_unparseable,
            "signature": self.signature,
            "intervals": self.intervals,
            "unavailable": self.unavailable,
            "ceiling": {metric: self.ceiling.get(metric) for metric in ("inform", "success")},
            "diversity": self.diversity or None,
            "reference_diversity": self.reference_diversity or None,
            "per_domain": self.per_domain,
            "unknown_placeholders": dict(self.unknown_placeholders.most_common()),
            "unknown_slots": dict(self.unknown_slots.most_common()),
            "notes": self.notes,
            "dialogues": {
                scored.dialogue.id: [int(scored.outcome.inform), int(scored.outcome.success)]
                for scored in self.dialogues
                if scored.outcome
            },
        }
