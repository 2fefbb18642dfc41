"""The server's limits. No web framework here, so that the command can parse these before it loads one."""

from dataclasses import dataclass

from tod.options import check_options, option


@dataclass
class ServingOptions:
    max_conversations: int = option(1000, "open at once; a further one is refused", least=1)
    max_turns: int = option(100, "in one conversation", least=1)
    expire_seconds: float = option(1800, "a conversation that is idle this long is forgotten", least=1e-3)
    cached_conversations: int = option(32, "how many keep the model's reading of their history", least=0)

    def __post_init__(self) -> None:
        check_options(self)
