"""The open conversations: isolated, bounded in number, and forgotten when idle. Runs on one event loop."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from fastapi import HTTPException

from tod.agent import Agent, Conversation, Reply
from tod.agent.agent import utterance
from tod.errors import UserError
from tod.serving.batcher import Batcher
from tod.serving.options import ServingOptions


@dataclass
class _Entry:
    conversation: Conversation
    used: float
    is_busy: bool = False


class Service:
    def __init__(
        self, agent: Agent, options: ServingOptions, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.agent, self.options, self._clock = agent, options, clock
        self._batcher = Batcher(agent.draft, agent.decoder.options.batch_size)
        self._entries: OrderedDict[str, _Entry] = OrderedDict()  # the longest idle first
        self._cached: OrderedDict[str, Conversation] = OrderedDict()

    def open(self) -> Conversation:
        self.expire()
        if len(self._entries) >= self.options.max_conversations:
            full = f"{len(self._entries)} conversations are open, which is the limit; try again later"
            raise HTTPException(429, full, {"Retry-After": "60"})
        conversation = self.agent.conversation()
        self._entries[conversation.id] = _Entry(conversation, self._clock())
        return conversation

    def find(self, identifier: str) -> Conversation:
        self.expire()
        if identifier not in self._entries:
            raise HTTPException(404, "there is no such conversation, or it has expired; start a new one")
        return self._entries[identifier].conversation

    def close(self, identifier: str) -> None:
        self._entries.pop(identifier, None)
        self._cached.pop(identifier, None)

    def expire(self) -> None:
        while self._entries:
            identifier, entry = next(iter(self._entries.items()))
            if self._clock() - entry.used < self.options.expire_seconds:
                return
            if entry.is_busy:
                self._touch(identifier)
            else:
                self.close(identifier)

    async def say(self, identifier: str, text: str) -> Reply:
        conversation, entry = self.find(identifier), self._entries[identifier]
        try:
            text = utterance(text)
        except UserError as error:
            raise HTTPException(422, str(error)) from None
        if entry.is_busy:
            raise HTTPException(409, "the conversation's last turn is not answered yet")
        if len(conversation.history) >= 2 * self.options.max_turns:
            raise HTTPException(
                409, f"the conversation has had its {self.options.max_turns} turns; start a new one"
            )
        entry.is_busy = True
        # A turn runs to its end even if its client leaves, so a booking is never made and then forgotten.
        return await asyncio.shield(self._turn(entry, text))

    async def _turn(self, entry: _Entry, text: str) -> Reply:
        try:
            draft = await self._batcher.submit((entry.conversation, text))
            return await asyncio.to_thread(self.agent.finish, draft)  # a slow callback holds up no batch
        finally:
            entry.is_busy = False
            if entry.conversation.id in self._entries:
                self._touch(entry.conversation.id)
                self._keep_cache(entry.conversation)

    def _touch(self, identifier: str) -> None:
        self._entries[identifier].used = self._clock()
        self._entries.move_to_end(identifier)

    def _keep_cache(self, conversation: Conversation) -> None:
        self._cached[conversation.id] = conversation
        self._cached.move_to_end(conversation.id)
        if len(self._cached) > self.options.cached_conversations:
            self._cached.popitem(last=False)[1].memory = None
