"""The settings of a run, other than Trainer's own. No torch here, so that `--help` and mistakes answer at once."""

import ast
import pkgutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tod.errors import UserError
from tod.options import check_options, option

OBJECTIVES = tuple(
    module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "objectives")])
)


@dataclass
class FormatSettings:
    """What the model reads and writes. The checkpoint records all of it."""

    state_format: str = option(
        "full", "write the whole state, or only what changed", choices=("full", "update")
    )
    history: int | None = option(
        None, "utterances a turn reads; 0 is all (default: all, or 2 for updates)", least=0
    )
    db_marker: bool = option(False, "tell the model the match count and booking outcome before it acts")
    constrained: bool = option(False, "decode states within the schema, and in the tables' spelling")
    markers: str = option(
        "added", "markers as added tokens, or split into pieces", choices=("added", "split")
    )
    bidirectional: bool = option(
        False, "read the context both ways, as BERT was trained to; writing stays causal"
    )
    name_tokens: bool = option(False, "one token for each domain, slot and intent name: shorter sequences")


@dataclass
class Settings(FormatSettings):
    data: str | None = option(
        None, "corpus folder (default: the full Chinese MultiWOZ, prepared on first use)"
    )
    model: str = option("ckiplab/gpt2-base-chinese", "Hub id, folder, or scratch:tiny|small|base")
    objective: str = option("ce", "the loss", choices=OBJECTIVES)

    layers: int = option(0, "keep only this many of the model's first layers; 0 keeps all", least=0)
    feed_forward: int = option(0, "cut BERT's feed-forward layers to this width; 0 keeps them", least=0)
    trim_vocabulary: bool = option(False, "cut a BERT vocabulary to the corpus and everyday characters")
    script: str = option(
        "auto", "the model's Chinese script, against the corpus's", choices=("auto", "same", "traditional")
    )
    dropout: float | None = option(None, "every dropout rate (default: the model's own)", least=0, most=0.9)
    lora: bool = option(False, "train a LoRA adapter instead of all weights")
    lora_rank: int = option(16, "rank of the adapter", least=1)

    tokens_per_batch: int = option(2048, "tokens in a batch, per device", least=16)
    context_weight: float = option(0.0, "weight of the history's own tokens in the loss", least=0)
    swap_values: float = option(
        0.0, "chance that a value is swapped, in text and label alike", least=0, most=1
    )
    wrong_states: float = option(
        0.0, "share of turns that start from a plausibly wrong state", least=0, most=1
    )
    response_share: float = option(
        1.0, "share of turns whose acts and response an epoch trains on", least=0, most=1
    )

    response_weight: float = option(1.0, "weight of act and response tokens, beside the state's 1", least=0)

    beta: float = option(2.0, "rdrop: weight of the KL term", least=0)
    alpha: float = option(0.4, "rl: weight of cross-entropy; REINFORCE gets the rest", least=0, most=1)
    alpha_start: float = option(0.8, "rl: alpha falls from this over the first half of RL", least=0, most=1)
    warm_start: float = option(1.0, "rl: epochs of cross-entropy alone, at most half the run", least=0)
    samples: int = option(4, "rl: states sampled per turn", least=2, most=64)
    partial_reward: float = option(0.0, "rl: share of the reward that is paid per slot", least=0, most=1)

    minutes: float = option(0.0, "train fewer steps if the run would take longer; 0 is no limit", least=0)
    val_dialogues: int = option(0, "validate on only this many dialogues; 0 is all", least=0)

    def __post_init__(self) -> None:
        check_options(self)
        if self.history is None:
            self.history = 2 if self.state_format == "update" else 0
        if self.bidirectional and self.context_weight:
            raise UserError(
                "--context_weight needs a causal context: under --bidirectional a token sees itself"
            )
        if self.wrong_states and self.state_format != "update":
            raise UserError(
                "--wrong_states needs --state_format update: only that format reads a previous state"
            )


def trainer_flags() -> set[str]:
    """The names of Trainer's arguments, read from its source because importing it takes seconds."""
    package = find_spec("transformers")
    assert package and package.origin
    module = ast.parse(Path(package.origin).with_name("training_args.py").read_bytes())
    classes = {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}
    arguments = classes["TrainingArguments"]
    return {ast.unparse(node.target) for node in arguments.body if isinstance(node, ast.AnnAssign)}
