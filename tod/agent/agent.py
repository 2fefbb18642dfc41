"""One turn from end to end, for one conversation or for many at once."""

import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

from tod.agent.booking import Book
from tod.agent.policies import OFFER_AT, choose_policies
from tod.agent.responder import Hypothesis, Reply, Responder
from tod.agent.situation import Context, Situation
from tod.cli import uncollected
from tod.corpus import Act, Corpus, Database
from tod.corpus.text import clean
from tod.decoding.options import DecodingOptions
from tod.errors import UserError
from tod.policy import Policy

if TYPE_CHECKING:
    from tod.decoding.cache import Memory
    from tod.model.checkpoint import Checkpoint

MAX_CHARACTERS = 1000


@dataclass(eq=False, kw_only=True)
class Conversation(Context):
    """It takes one turn at a time. Different conversations may run in different threads."""

    agent: "Agent" = field(repr=False)
    memory: "Memory | None" = field(default=None, repr=False)  # only a cache: dropping it costs a re-read

    def say(self, text: str) -> Reply:
        return self.agent.respond([(self, text)])[0]


class Draft(NamedTuple):
    """A turn that the model is done with. Nothing is booked, and the conversation has not moved on."""

    situation: Situation
    hypotheses: list[Hypothesis]


class Agent:
    def __init__(
        self,
        checkpoint: "Checkpoint",
        database: Database,
        book: Book | None = None,
        policies: Mapping[str, Policy] | None = None,
        options: DecodingOptions | None = None,
    ) -> None:
        from tod.decoding.turns import TurnDecoder
        from tod.model.products import packed_weights

        self.schema = database.schema
        self.responder = Responder(database, book, policies, checkpoint.codec.added.values())
        self.decoder = TurnDecoder(checkpoint, database, options or DecodingOptions())
        self._model_lock, held = Lock(), ExitStack()
        held.enter_context(packed_weights(checkpoint.model))
        weakref.finalize(self, held.close)  # at exit, this runs while torch is still whole

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path,
        data: str | Path,
        *,
        book: Book | None = None,
        policy: str | Mapping[str, str | Path | Policy] | None = None,
        offer_at: int = OFFER_AT,
        device: str | None = None,
        **decoding: Any,
    ) -> "Agent":
        """`name` is a checkpoint's folder or Hub id. Of the corpus `data`, the schema and tables are read.

        Without `book`, bookings are a demonstration. `policy` chooses the slot to ask for: a table policy's
        name, or for each domain a name, a saved file or an object. `decoding` goes to `DecodingOptions`.
        """
        corpus, options = Corpus(data), DecodingOptions(**decoding)
        policies = choose_policies(corpus.database, policy, offer_at)
        with uncollected(freeze=False):
            from tod.model.checkpoint import Checkpoint

            checkpoint = Checkpoint.load(name, device, options.precision)
        checkpoint.require_fit(corpus)
        return cls(checkpoint, corpus.database, book, policies, options)

    def conversation(self) -> Conversation:
        return Conversation(agent=self)

    def respond(self, turns: Sequence[tuple[Conversation, str]]) -> list[Reply]:
        """A turn each of several conversations, decoded as one batch."""
        return [self.finish(draft) for draft in self.draft(turns)]

    def draft(self, turns: Sequence[tuple[Conversation, str]]) -> list[Draft]:
        if len({conversation for conversation, _ in turns}) < len(turns):
            raise UserError("a conversation takes one turn at a time")
        checked, size = [(c, utterance(text)) for c, text in turns], self.decoder.options.batch_size
        with self._model_lock:
            return [
                d for start in range(0, len(turns), size) for d in self._draft(checked[start : start + size])
            ]

    def finish(self, draft: Draft) -> Reply:
        """It may call the booking callback, and does not need the model."""
        return self.responder.answer(*draft)

    def _draft(self, turns: Sequence[tuple[Conversation, str]]) -> list[Draft]:
        from tod.decoding.cache import Memory
        from tod.decoding.turns import Request, Tracker

        requests, layout = [], self.decoder.codec.layout
        for conversation, text in turns:
            conversation.memory = memory = conversation.memory or Memory()
            requests.append(Request(Tracker("", conversation.state, memory), [*conversation.history, text]))
        decoder, decoded = self.decoder.track(requests)
        situations = []
        for (conversation, text), request, turn in zip(turns, requests, decoded, strict=True):
            situation = self.responder.assess(conversation, text, turn.state)
            question = Act(situation.topic, self.schema.request_intent, situation.question)
            if situation.question and question in layout.acts:
                request.oracle_acts = [question]
            situations.append(situation)
        if layout.responses:
            self.decoder.reply(decoder, requests, decoded)
        # A question that the model never learnt to word is put in a fixed sentence.
        return [
            Draft(situation, [] if situation.question and not request.oracle_acts else turn.replies)
            for situation, request, turn in zip(situations, requests, decoded, strict=True)
        ]


def utterance(text: str) -> str:
    """The user's text as one line, if it is within the limits."""
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"the message is longer than {MAX_CHARACTERS} characters; shorten it")
    if not (line := clean(text)):
        raise UserError("the message is empty")
    return line
