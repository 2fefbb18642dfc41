"""`python -m data_prep.translate CORPUS --to zh --out NEW`"""

import re
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from data_prep.translate import glossary, record
from data_prep.translate.corpus import Translation
from data_prep.translate.engines import DEFAULT_MODEL, EndpointEngine, Engine, ModelEngine
from data_prep.translate.memory import Memory
from data_prep.translate.sentences import Sentences
from tod.cli import Parser, run
from tod.corpus import Corpus, write_corpus
from tod.errors import UserError
from tod.files import require_vacant


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(
        prog="python -m data_prep.translate", description="Translate a corpus, tables and schema included."
    )
    add = parser.add_argument
    add("corpus", type=Path, help="the corpus folder to translate")
    add("--to", required=True, metavar="LANGUAGE", help="such as zh, zh-Hant or de")
    add("--out", type=Path, required=True, help="the corpus folder to create")
    add(
        "--model", help=f"a Hub id or a folder (English to Chinese: {DEFAULT_MODEL}), or the endpoint's model"
    )
    add(
        "--glossary",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        help="translations to use; later files win",
    )
    add("--memory", type=Path, help="where replies are kept (default: translations.sqlite beside --out)")
    add("--batch-size", type=int, default=32, help="sentences in a batch or a request (default: 32)")
    add("--prefix", help="text before each sentence, for a model that does not declare its own")
    add("--endpoint", metavar="URL", help="an OpenAI-compatible API, such as http://127.0.0.1:8000/v1")
    add(
        "--key-env",
        default="OPENAI_API_KEY",
        metavar="NAME",
        help="the variable with its key (default: %(default)s)",
    )
    add("--workers", type=int, default=4, help="requests under way at once (default: 4)")
    add("--timeout", type=float, default=120, help="seconds to wait for a reply (default: 120)")
    add(
        "--retries",
        type=int,
        default=6,
        help="further tries after a rate limit, time-out or 5xx (default: 6)",
    )
    add("--thinking-tokens", type=int, default=0, help="room in each reply for a model that reasons first")
    args = parser.parse_args(argv)
    if (
        min(args.batch_size, args.workers, args.retries + 1, args.thinking_tokens + 1) < 1
        or not args.timeout > 0
    ):
        raise UserError("--batch-size, --workers and --timeout must be above 0, and other counts at least 0")
    if not re.fullmatch("[a-zA-Z]{2,3}([-_][a-zA-Z]+)?", args.to):
        raise UserError(f"--to {args.to}: expected a language code such as zh, zh-Hant or de")
    require_vacant(args.out)
    corpus, supplied = Corpus(args.corpus), glossary.Glossary()
    for path in args.glossary:
        supplied.update(glossary.read_glossary(path))
    engine = _engine(args, corpus.schema.language)
    model = Path(args.model).name  # the schema is published with a model, so it holds no path

    memory_file = args.memory or args.out.resolve().parent / "translations.sqlite"
    with closing(Memory(engine, memory_file, args.batch_size)) as memory:
        sentences = Sentences(memory, args.to)
        translation = Translation(corpus, args.to, supplied, sentences)
    write_corpus(
        args.out,
        translation.schema(model),
        {split: translation.dialogues(split) for split in translation.splits},
        translation.tables(),
        record.notes(args.out, args.corpus, translation.terms.used.to_json()),
    )
    outcomes = ", ".join(f"{sentences.outcomes[how]} {how}" for how in ("whole", "in pieces", "untranslated"))
    print(f"Wrote {args.out}. Distinct sentences and terms: {outcomes}.")
    print(f"Texts sent to the engine: {memory.asked}; found in its memory: {memory.recalled}.")
    print(f"Next: read its {record.GLOSSARY}, then correct it with python -m data_prep.review export")


def _engine(args: Namespace, source: str) -> Engine:
    if args.to.lower() == source.lower():
        raise UserError(f"{args.corpus / 'schema.json'}: the language is already {source}")
    if not args.model and (
        args.endpoint is not None or source != "en" or not args.to.lower().startswith("zh")
    ):
        raise UserError(f"name a --model that translates {source} into {args.to}")
    args.model = args.model or DEFAULT_MODEL
    if args.endpoint is not None:
        limits = (args.workers, args.timeout, args.retries, args.thinking_tokens)
        return EndpointEngine(args.endpoint, args.model, source, args.to, args.key_env, *limits)
    return ModelEngine(args.model, source, args.to, args.prefix)


if __name__ == "__main__":
    run(main)
