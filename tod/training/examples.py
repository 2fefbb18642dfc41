"""From a corpus to a model that is ready to train, and to each epoch's trees."""

import random
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import lru_cache

from tod.corpus import Corpus, Dialogue
from tod.corpus.tracking import gold_lookups
from tod.errors import UserError
from tod.model.backbone import SCRATCH, build_backbone, dropout_rates, window_of
from tod.model.checkpoint import Checkpoint
from tod.model.codec import Codec, Limits
from tod.model.narrowing import narrow
from tod.model.trees import Tree, fit_limits, grow_trees
from tod.training.arguments import Settings
from tod.training.augment import Augmenter
from tod.training.text_format import serializer_for, texts_to_spell


def start_checkpoint(settings: Settings, corpus: Corpus, dialogues: Sequence[Dialogue]) -> Checkpoint:
    serializer = serializer_for(settings, corpus, dialogues)
    texts = texts_to_spell(serializer, corpus, dialogues)
    model, tokenizer, script = build_backbone(
        settings.model,
        serializer,
        texts,
        settings.dropout,
        settings.layers,
        settings.trim_vocabulary,
        settings.script,
    )
    if settings.feed_forward:
        narrow(model, tokenizer, texts, settings.feed_forward)
    if settings.objective == "rdrop" and not any(dropout_rates(model.config).values()):
        raise UserError(
            "R-Drop needs dropout: without it both passes agree and the KL is zero. Give --dropout 0.1"
        )
    codec = Codec(serializer, tokenizer, Limits(window_of(model.config)))
    codec.limits = fit_limits(codec, dialogues)
    rebuilt = settings.model in SCRATCH, settings.layers, settings.feed_forward, settings.trim_vocabulary
    origin = {
        "model": settings.model,
        "script": script,
        "stock_base": not any(rebuilt),
        "settings": asdict(settings),
    }
    if settings.lora:
        from tod.model.lora import add_adapter

        model = add_adapter(model, settings.lora_rank)
    return Checkpoint(model, codec, origin)


class Examples:
    """Called with an epoch's number, gives its trees."""

    def __init__(
        self, settings: Settings, corpus: Corpus, dialogues: Sequence[Dialogue], codec: Codec, seed: int
    ) -> None:
        self.settings, self.dialogues, self.codec, self.seed = settings, dialogues, codec, seed
        self.lookups = [
            list(gold_lookups(corpus.database, d)) if settings.db_marker else [] for d in dialogues
        ]
        self.varies = bool(settings.swap_values or settings.wrong_states or settings.response_share < 1)
        self.augmenter = Augmenter(corpus.database, dialogues if self.varies else [])
        self._trees = lru_cache(maxsize=1)(self._grow)

    def __call__(self, epoch: int) -> list[Tree]:
        return self._trees(epoch if self.varies else 0)

    def _grow(self, epoch: int) -> list[Tree]:
        settings, chance, trees = self.settings, random.Random(f"{self.seed}/{epoch}/augment"), []
        for dialogue, lookups in zip(self.dialogues, self.lookups, strict=True):
            if settings.swap_values:
                dialogue = self.augmenter.swap_values(dialogue, settings.swap_values, chance)
            previous = self.augmenter.mistake_states(dialogue, settings.wrong_states, chance)
            if settings.response_share < 1:
                turns = [
                    t if chance.random() < settings.response_share else replace(t, response="")
                    for t in dialogue.turns
                ]
                dialogue = replace(dialogue, turns=turns)
            trees += grow_trees(
                self.codec, dialogue, lookups, previous, settings.tokens_per_batch, settings.response_weight
            )
        return trees
