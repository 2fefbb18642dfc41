"""A chat in progress: what is filled, what may be asked, and what the network reads."""

from typing import NamedTuple

from tod.policy.leads.flow import Flow, Message

MAX_TURNS = 20
HISTORY = 3  # messages and questions that the state holds
MAX_ASKS = 2  # of one slot
MAX_IDLE = 2  # answers in a row that fill nothing, before a person takes over


class Situation(NamedTuple):
    """One moment of choice. Sets are the bits of an integer, in the order of the flow's slots."""

    texts: tuple[str, ...]  # the newest first
    features: int
    legal: int
    stuck: bool


class Conversation:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.messages, self.questions = flow, list[Message](), list[str]()
        self.filled, self.intents, self.closed = set[str](), set[str](), set[str]()
        self.refused, self.idle = False, 0
        self.lead_at: int | None = None  # how many questions had been asked when the lead came

    @staticmethod
    def widths(flow: Flow) -> tuple[int, int]:
        """Of the two blocks of `features`: the last questions; and the intents, the slots and the turn."""
        return HISTORY * len(flow.slots), len(flow.triggers) + 2 * len(flow.slots) + 2 + MAX_TURNS

    def hear(self, message: Message) -> None:
        self.idle = 0 if not self.questions or not self.filled.issuperset(message.filled) else self.idle + 1
        self.messages.append(message)
        self.filled.update(message.filled)
        self.intents.update(message.intents)
        self.refused |= message.refused
        if self.lead_at is None and any(self.flow.slots[slot].contact for slot in message.filled):
            self.lead_at = len(self.questions)

    def ask(self, slot: str) -> None:
        self.questions.append(slot)
        if self.questions.count(slot) >= MAX_ASKS:
            self.closed.add(slot)

    def situation(self) -> Situation:
        turn, count, recent = len(self.questions), len(self.flow.slots), self.questions[: -HISTORY - 1 : -1]
        legal = history = filled = asked = 0
        for place, (slot, question) in enumerate(self.flow.slots.items()):
            if slot in self.questions:
                asked |= 1 << place
                history |= sum(1 << age * count + place for age, last in enumerate(recent) if last == slot)
            if slot in self.filled:
                filled |= 1 << place
            elif slot not in self.closed and turn < MAX_TURNS and not (question.contact and self.refused):
                due = not question.when or not self.intents.isdisjoint(question.when)
                legal |= (due and self.filled.issuperset(question.after)) << place
        bits = sum(1 << place for place, name in enumerate(self.flow.triggers) if name in self.intents)
        bits = ((bits << count | filled) << count | asked) << 2 | self.refused << 1 | (self.idle > 0)
        bits = (bits << MAX_TURNS | (1 << min(turn, MAX_TURNS)) - 1) << HISTORY * count | history
        texts = [message.text for message in self.messages[: -HISTORY - 1 : -1]]
        return Situation((*texts, *[""] * (HISTORY - len(texts))), bits, legal, self.idle >= MAX_IDLE)


class Chat(NamedTuple):
    """A finished chat. Question i follows message i; a last question with no answer means the customer left."""

    name: str
    messages: list[Message]
    questions: list[str]
    situations: list[Situation]  # after each message
    lead_at: int | None

    @classmethod
    def replay(cls, flow: Flow, name: str, messages: list[Message], questions: list[str]) -> "Chat":
        messages, questions = messages[: MAX_TURNS + 1], questions[:MAX_TURNS]
        conversation, situations = Conversation(flow), []
        for turn, message in enumerate(messages):
            conversation.hear(message)
            situations.append(conversation.situation())
            if turn < len(questions):
                conversation.ask(questions[turn])
        return cls(name, messages, questions, situations, conversation.lead_at)

    @property
    def left(self) -> bool:
        return len(self.messages) == len(self.questions)
