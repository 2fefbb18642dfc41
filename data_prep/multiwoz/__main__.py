"""Write MultiWOZ 2.1 as a corpus folder, and report how many of its stated values became placeholders."""

import logging

from data_prep.multiwoz.build import LANGUAGES, convert
from data_prep.multiwoz.ontology import IDENTIFIERS
from tod.cli import Parser, run

log = logging.getLogger(__name__)


def main(argv: list[str] | None = None) -> None:
    parser = Parser(prog="python -m data_prep.multiwoz", description=__doc__)
    parser.add_argument(
        "--source",
        metavar="DIR|ZIP",
        help="ConvLab-2's data folder, or the original MultiWOZ_2.1.zip (default: download the full corpus)",
    )
    parser.add_argument("--language", choices=LANGUAGES, default="zh", help="default: zh")
    parser.add_argument("--out", metavar="CORPUS", required=True, help="a new folder")
    args = parser.parse_args(argv)
    _, coverage = convert(args.out, args.source, args.language)
    print(coverage.report({"identifiers": IDENTIFIERS}))
    log.info("Wrote %s", args.out)


if __name__ == "__main__":
    run(main)
