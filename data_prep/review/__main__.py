"""`python -m data_prep.review export|apply …`"""

from collections.abc import Sequence
from pathlib import Path

from data_prep.review.apply import apply
from data_prep.review.export import export
from tod.cli import Parser, run
from tod.corpus import SPLITS, Corpus
from tod.errors import UserError


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m data_prep.review", description="Correct a corpus in a spreadsheet.")
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser(
        "export", help="write the turns to a spreadsheet, the most suspect first"
    ).add_argument
    add("corpus", type=Path, help="the corpus folder")
    add("--out", type=Path, required=True, help="the .xlsx file to create")
    add(
        "--source",
        type=Path,
        help="the corpus it was translated from (default: the one that translate recorded)",
    )
    add("--split", nargs="+", choices=SPLITS, default=[], help="default: all")
    add("--top", type=int, metavar="N", help="only the N most suspect turns")
    add = commands.add_parser(
        "apply", help="write a new corpus with a spreadsheet's corrections"
    ).add_argument
    add("corpus", type=Path, help="the corpus that was exported")
    add("sheet", type=Path, help="the corrected spreadsheet")
    add("--out", type=Path, required=True, help="the corpus folder to create")
    add("--encoding", default="utf-8-sig", help="if the sheet was saved as CSV, such as gbk (default: UTF-8)")
    args = parser.parse_args(argv)
    if args.command == "apply":
        apply(Corpus(args.corpus), args.sheet, args.out, args.encoding)
    elif args.top is not None and args.top < 1:
        raise UserError("--top must be at least 1")
    else:
        export(Corpus(args.corpus), args.out, args.source, args.split, args.top)


if __name__ == "__main__":
    run(main)
