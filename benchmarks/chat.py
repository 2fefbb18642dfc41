"""What a chat turn costs as the history grows: with the conversation's cache, and reading it all again.

Each row times the same utterance after a longer history. The weights are random and never stop by themselves,
so every turn writes the same number of tokens, and only the reading differs.
"""

import time
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from statistics import median
from typing import Any

from tod.agent import Agent, Conversation
from tod.cli import Parser, run, table, uncollected
from tod.corpus import Corpus
from tod.files import write_json

_WRITTEN_TOKENS = 12  # for the state, and again for the response


def timed_turn(agent: Agent, primed: Conversation, text: str, is_cached: bool) -> tuple[float, int]:
    """Seconds, and the tokens of history that the model read."""
    conversation, read = copy(primed), []
    conversation.memory = copy(primed.memory) if is_cached else None
    hook = agent.decoder.model.register_forward_pre_hook(
        lambda _, __, inputs: read.append(inputs["input_ids"].numel()), with_kwargs=True
    )
    with hook:
        start = time.perf_counter()
        agent.draft([(conversation, text)])
        return time.perf_counter() - start, read[0]


def measure(agent: Agent, said: list[str], exchanges: int, repeats: int) -> dict[str, Any]:
    """`said` alternates from the user. The turn that is timed follows its first exchange."""
    before = (said[2:] * exchanges)[: 2 * exchanges - 2]
    conversation = agent.conversation()
    conversation.history = before
    agent.draft([(conversation, said[0])])
    conversation.history = [*before, *said[:2]]
    result: dict[str, Any] = {"exchanges": exchanges}
    for name, is_cached in (("cached", True), ("reread", False)):
        turns = [timed_turn(agent, conversation, said[2], is_cached) for _ in range(repeats)]
        result[name] = {"tokens_read": turns[0][1], "ms": 1000 * median(seconds for seconds, _ in turns)}
    return result


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m benchmarks.chat", description=__doc__)
    add = parser.add_argument
    add("--data", required=True, metavar="CORPUS")
    add("--model", default="scratch:base", help="default: %(default)s")
    add("--exchanges", type=int, nargs="+", default=[1, 4, 12], help="lengths of history (default: 1 4 12)")
    add("--repeats", type=int, default=3, help="default: %(default)s")
    add("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args(argv)
    if min(*arguments.exchanges, arguments.repeats) < 1:
        parser.error("--exchanges and --repeats must be at least 1")
    corpus = Corpus(arguments.data)
    dialogues = corpus.split("train")[:100]
    with uncollected():
        from tod.model.kernels import tune_process
        from tod.training.arguments import Settings
        from tod.training.examples import start_checkpoint

    tune_process()
    checkpoint = start_checkpoint(Settings(model=arguments.model), corpus, dialogues)
    checkpoint.model.eval()
    checkpoint.codec.limits.state = checkpoint.codec.limits.reply = _WRITTEN_TOKENS
    agent = Agent(checkpoint, corpus.database)
    said = [text for dialogue in dialogues for turn in dialogue.turns for text in (turn.user, turn.system)]
    results = [measure(agent, said, exchanges, arguments.repeats) for exchanges in arguments.exchanges]
    rows = [
        (
            r["exchanges"],
            *(f"{r[how][key]:.0f}" for how in ("cached", "reread") for key in ("tokens_read", "ms")),
        )
        for r in results
    ]
    print(table([("earlier exchanges", "tokens read", "ms", "without the cache: tokens", "ms"), *rows]))
    if arguments.json:
        write_json(arguments.json, {"model": arguments.model, "turns": results})


if __name__ == "__main__":
    run(main)
