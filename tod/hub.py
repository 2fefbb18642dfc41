"""Share a checkpoint: merged weights, tokenizer, format file and a model card, and nothing else."""

from collections.abc import Sequence

from tod.cli import Parser, run


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    card = {"base_model": arguments.base_model, "license": arguments.license}
    if arguments.command == "export":
        from tod.publishing.export import export

        export(arguments.run, arguments.folder, **card)
        print(arguments.folder)
    else:
        from tod.publishing.upload import push

        print(push(arguments.run, arguments.repository, arguments.public, **card))


def _parser() -> Parser:
    parser = Parser(prog="python -m tod.hub", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    export = commands.add_parser("export", help="write them into a new folder")
    push = commands.add_parser("push", help="upload them to the Hugging Face Hub")
    for command in (export, push):
        add = command.add_argument
        add("run", metavar="RUN", help="a finished run, or one of its checkpoint-* or adapter folders")
        add("--base_model", default="", metavar="ID", help="the base's Hub id, if training read a folder")
        add("--license", default="", metavar="ID", help="for the card (default: the base model's)")
    export.add_argument("folder", metavar="FOLDER")
    push.add_argument("repository", metavar="REPO", help="OWNER/NAME, or a NAME in your own account")
    push.add_argument("--public", action="store_true", help="let everyone see it (default: private)")
    return parser


if __name__ == "__main__":
    run(main)
