"""Write a split as the special-token text that the model sees, one line per turn."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tod.cli import Parser, run, uncollected
from tod.corpus import SPLITS, Corpus
from tod.corpus.tracking import gold_lookups
from tod.errors import UserError
from tod.files import write_text
from tod.options import add_options, values_for
from tod.training.arguments import FormatSettings, Settings
from tod.training.text_format import serializer_for, texts_to_spell

if TYPE_CHECKING:
    from tod.model.codec import Codec


def serialize(corpus: Corpus, split: str, settings: Settings, checkpoint: str | None = None) -> Iterator[str]:
    """Decoded from the very token ids that training uses, so a cut history shows as cut."""
    with uncollected():
        from tod.model.trees import grow_trees
    codec = _saved_codec(checkpoint, corpus) if checkpoint else _scratch_codec(settings, corpus)
    for dialogue in corpus.stream(split):
        lookups = list(gold_lookups(corpus.database, dialogue)) if codec.layout.db_marker else []
        for tree in grow_trees(codec, dialogue, lookups):
            history, read = "", 0
            for branch in tree.branches:
                history, read = history + codec.decode(tree.trunk[read : branch.prefix]), branch.prefix
                yield history + codec.decode(branch.ids)


def _saved_codec(name: str, corpus: Corpus) -> "Codec":
    with uncollected():
        from tod.model.checkpoint import Checkpoint
    checkpoint = Checkpoint.load(name, "cpu")
    checkpoint.require_fit(corpus)
    return checkpoint.codec


def _scratch_codec(settings: Settings, corpus: Corpus) -> "Codec":
    from tod.model.codec import USUAL_WINDOW, Codec, Limits
    from tod.model.tokenizer import scratch_tokenizer
    from tod.model.trees import fit_limits

    dialogues = corpus.split("train")
    serializer = serializer_for(settings, corpus, dialogues)
    tokenizer = scratch_tokenizer(serializer, texts_to_spell(serializer, corpus, dialogues))
    codec = Codec(serializer, tokenizer, Limits(USUAL_WINDOW))
    codec.limits = fit_limits(codec, dialogues)
    return codec


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpus", nargs="?", help="corpus folder")
    parser.add_argument("--data", help="the same, as the other commands spell it")
    parser.add_argument("--split", choices=SPLITS, default="train")
    parser.add_argument("--out", help="text file (default: standard output)")
    parser.add_argument("--run", help="take the format, tokenizer and window from this checkpoint")
    add_options(parser.add_argument_group("format, without --run"), FormatSettings)
    arguments = parser.parse_args(argv)
    if not (arguments.corpus or arguments.data):
        raise UserError("give a corpus folder")
    settings = Settings(**values_for(FormatSettings, arguments))
    lines = serialize(Corpus(arguments.corpus or arguments.data), arguments.split, settings, arguments.run)
    if arguments.out:
        write_text(arguments.out, "".join(line + "\n" for line in lines))
    else:
        for line in lines:
            print(line)


if __name__ == "__main__":
    run(main)
