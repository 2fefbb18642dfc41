"""Whole turns: the state, then the database, then acts and response. Evaluation and the agent both run this."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from torch import Tensor

from tod.corpus import Act, Database, Dialogue, State
from tod.corpus.spelling import Speller
from tod.corpus.tracking import advance, look_up
from tod.decoding import grammar
from tod.decoding.cache import Memory
from tod.decoding.options import DecodingOptions
from tod.decoding.search import Decoder, Sampling
from tod.model.checkpoint import Checkpoint


@dataclass
class Tracker:
    """What a dialogue carries from one turn to the next."""

    name: str = ""
    state: State = field(default_factory=dict)
    memory: Memory | None = None


@dataclass
class Request:
    tracker: Tracker
    history: Sequence[str]
    oracle_state: State | None = None
    oracle_acts: list[Act] | None = None


@dataclass
class Decoded:
    state: State
    parsed: bool  # the state's text was well formed
    replies: list[tuple[list[Act], str, bool]] = field(
        default_factory=list
    )  # acts, response, whole; best first


class TurnDecoder:
    def __init__(self, checkpoint: Checkpoint, database: Database, options: DecodingOptions) -> None:
        self.model, self.codec = checkpoint.model, checkpoint.codec
        self.database, self.options = database, options
        self._speller = Speller(database)

    def decode(self, requests: Sequence[Request], replies: bool = True) -> list[Decoded]:
        """Turns of one dialogue come in order. Under the update format there is at most one of each."""
        decoder, decoded = self.track(requests)
        if replies and self.codec.layout.responses:
            self.reply(decoder, requests, decoded)
        return decoded

    def track(self, requests: Sequence[Request]) -> tuple[Decoder, list[Decoded]]:
        codec, text = self.codec, self.codec.serializer
        contexts = [codec.context(request.history, request.tracker.state)[0] for request in requests]
        memories = [request.tracker.memory for request in requests if request.tracker.memory]
        decoder = Decoder(self.model, contexts, codec.limits.window, memories, codec.layout.bidirectional)
        if requests[0].oracle_state is None:
            prompts = [codec.encode(text.state_prompt())] * len(requests)
            written = self._search(decoder, requests, prompts, self._state_grammar, codec.limits.state)
        decoded = []
        for index, request in enumerate(requests):
            previous, state, parsed = request.tracker.state, request.oracle_state, True
            if state is None:
                state, parsed = text.parse_state(written[index][0], previous)
                if codec.layout.constrained:
                    state = self._speller.respell(state, previous, "\n".join(request.history[-2:]))
            else:
                decoder.append(index, codec.encode([*text.state_prompt(), *text.state(previous, state)]))
            request.tracker.state = advance(previous, state)
            decoded.append(Decoded(request.tracker.state, parsed))
        return decoder, decoded

    def reply(self, decoder: Decoder, requests: Sequence[Request], decoded: Sequence[Decoded]) -> None:
        codec, text = self.codec, self.codec.serializer
        given = [
            [] if request.oracle_acts is None else text.acts(request.oracle_acts) for request in requests
        ]
        prompts = [
            codec.encode([*text.reply_prompt(look_up(self.database, turn.state)), *acts])
            for turn, acts in zip(decoded, given, strict=True)
        ]
        written = self._search(decoder, requests, prompts, self._reply_grammar, codec.limits.reply)
        for turn, acts, hypotheses in zip(decoded, given, written, strict=True):
            turn.replies = [text.parse_reply("".join(acts) + hypothesis) for hypothesis in hypotheses]

    def decode_dialogues(
        self,
        dialogues: Sequence[Dialogue],
        replies: bool = True,
        oracle_states: bool = False,
        oracle_acts: bool = False,
    ) -> list[list[Decoded]]:
        """Each turn reads the recorded utterances before it, and the model's own previous state."""
        trackers = [Tracker(dialogue.id) for dialogue in dialogues]
        said = [
            [text for turn in dialogue.turns for text in (turn.user, turn.system)] for dialogue in dialogues
        ]
        results: list[list[Decoded]] = [[] for _ in dialogues]
        for wave in self._waves(dialogues):
            requests = []
            for which, index in wave:
                turn = dialogues[which].turns[index]
                oracles = (turn.state if oracle_states else None, turn.acts if oracle_acts else None)
                requests.append(Request(trackers[which], said[which][: 2 * index + 1], *oracles))
            for (which, _), decoded in zip(wave, self.decode(requests, replies), strict=True):
                results[which].append(decoded)
        return results

    def groups(self, dialogues: Sequence[Dialogue]) -> list[list[Dialogue]]:
        """Dialogues of like length, as many to a group as fill a batch."""
        groups: list[list[Dialogue]] = []
        filled = self.options.batch_size
        for dialogue in sorted(
            dialogues, key=lambda d: (-sum(len(t.user + t.system) for t in d.turns), d.id)
        ):
            rows = 1 if self.codec.serializer.updates else len(dialogue.turns)
            if filled + rows > self.options.batch_size:
                groups.append([])
                filled = 0
            groups[-1].append(dialogue)
            filled += rows
        return groups

    def _waves(self, dialogues: Sequence[Dialogue]) -> Iterator[list[tuple[int, int]]]:
        waves: dict[int, list[tuple[int, int]]] = {}
        for which, dialogue in enumerate(dialogues):
            for index in range(len(dialogue.turns)):
                waves.setdefault(index if self.codec.serializer.updates else 0, []).append((which, index))
        for wave in waves.values():
            for start in range(0, len(wave), self.options.batch_size):
                yield wave[start : start + self.options.batch_size]

    def _search(
        self,
        decoder: Decoder,
        requests: Sequence[Request],
        prompts: list[list[int]],
        table: Tensor,
        limit: int,
    ) -> list[list[str]]:
        options, sampling = self.options, None
        if options.decoding == "sample":
            seeds = [
                [options.seed, zlib.crc32(request.tracker.name.encode()), len(request.history), prompt[-1]]
                for request, prompt in zip(requests, prompts, strict=True)
            ]
            sampling = Sampling(options.temperature, seeds)
        found = decoder.search(prompts, table, [limit] * len(prompts), options.width, sampling)
        return [[self.codec.decode(ids) for ids in hypotheses] for hypotheses in found]

    @cached_property
    def _state_grammar(self) -> Tensor:
        if self.codec.layout.constrained:
            return grammar.state_grammar(self.codec, self.model.config.vocab_size).to(self.model.device)
        return grammar.until_marker(self.codec, "endofbelief", self.model)

    @cached_property
    def _reply_grammar(self) -> Tensor:
        return grammar.until_marker(self.codec, "endofresponse", self.model)
