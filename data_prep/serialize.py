"""Write a split as the special-token text that the model sees, one line per turn."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

from tod.cli import Parser, run
from tod.corpus import SPLITS, Corpus
from tod.errors import UserError
from tod.files import write_text
from tod.options import add_options
from tod.training.arguments import FormatSettings, Settings


def serialize(corpus: Corpus, split: str, settings: Settings, checkpoint: str | None = None) -> Iterator[str]:
    """Decoded from the very token ids that training uses, so a cut history shows as cut."""
    from tod.corpus.tracking import gold_lookups
    from tod.model.checkpoint import Checkpoint
    from tod.model.trees import grow_trees
    from tod.training.examples import start_checkpoint

    model = (
        Checkpoint.load(checkpoint)
        if checkpoint
        else start_checkpoint(settings, corpus, corpus.split("train"))
    )
    model.require_fit(corpus)
    for dialogue in corpus.stream(split):
        lookups = list(gold_lookups(corpus.database, dialogue)) if model.codec.layout.db_marker else []
        for tree in grow_trees(model.codec, dialogue, lookups):
            for branch in tree.branches:
                yield model.codec.decode(tree.trunk[: branch.prefix] + branch.ids)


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
    layout = {spec.name: getattr(arguments, spec.name) for spec in fields(FormatSettings)}
    settings = Settings(model="scratch:tiny", **layout)
    lines = serialize(Corpus(arguments.corpus or arguments.data), arguments.split, settings, arguments.run)
    if arguments.out:
        write_text(arguments.out, "".join(line + "\n" for line in lines))
    else:
        for line in lines:
            print(line)


if __name__ == "__main__":
    run(main)
