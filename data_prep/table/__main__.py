"""`python -m data_prep.table --source CHATS --db TABLE --out CORPUS`"""

import logging
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from data_prep.importing.chats import tidy
from data_prep.importing.finish import finish
from data_prep.table.columns import ROLES, ROW_IDS
from data_prep.table.log import ChatLog
from data_prep.table.personal import replace_personal_data
from data_prep.table.states import draft_states
from tod.cli import Parser, run, uncollected
from tod.corpus import Domain, Row, Schema, Slot
from tod.corpus.tables import name_columns, read_table
from tod.corpus.text import column_key
from tod.errors import UserError
from tod.files import require_vacant

log = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(
        prog="python -m data_prep.table", description="Import a chat log, a row for each utterance."
    )
    add = parser.add_argument
    add_list = partial(add, nargs="+", action="extend")
    add("--source", type=Path, required=True, help="the log: a CSV, TSV or XLSX file")
    add("--out", type=Path, required=True, help="the corpus folder to create")
    add_list("--db", metavar="[DOMAIN=]FILE", default=[], help="tables; a file's name is its domain's")
    add("--domain", default="", help="the name of the log's one domain (default: its table's, or its file's)")
    add_list("--columns", metavar="ROLE=HEADER", default=[], help=f"for the roles {', '.join(ROLES)}")
    add_list("--slots", metavar="HEADER", help="the columns that label slots (default: known by content)")
    add_list("--user", metavar="NAME", default=[], help="the user's names in the speaker column")
    add_list("--system", metavar="NAME", default=[], help="the agents' names in the speaker column")
    add("--encoding", default="utf-8-sig", help="of the CSV files, such as gbk (default: UTF-8)")
    add("--db-encoding", default="", help="of the tables, if it differs from the log's")
    add("--language", default="", help="such as de (default: zh for Chinese text, otherwise en)")
    add(
        "--keep-personal-data",
        action="store_true",
        help="do not replace customers' phones, names and the like",
    )
    args = parser.parse_args(argv)
    require_vacant(args.out)
    with uncollected():
        _import(args)


def _import(args: Namespace) -> None:
    tables = _read_tables(args.db, args.domain, args.db_encoding, args.encoding)
    chat_log = ChatLog(
        args.source, args.encoding, args.columns, tables, args.domain or tidy(args.source.stem)
    )
    chats = chat_log.read(args.slots, args.user, args.system)
    if not args.keep_personal_data and (replaced := replace_personal_data(chats, tables)):
        log.info("%d personal details were replaced by generated ones.", replaced)
    schema = Schema(
        name=args.out.name, language=args.language, description=f"Imported from {args.source.name}."
    )
    if not any(turn.state for chat in chats for turn in chat.dialogue.turns):
        if not draft_states(chats, tables):
            raise UserError(
                f"{args.source}: no state was found. Add a column for each slot and name them with --slots, "
                "or give a table with --db whose values the users say"
            )
        note = "States were drafted by finding the tables' values in the users' words; nobody labelled them."
        schema.description += f" {note}"
        log.warning("%s Read them with `python -m data_prep.review export`.", note)
    for name, rows in tables.items():
        columns = dict.fromkeys(column for row in rows for column in row)
        schema.domains[name] = Domain({c: Slot() for c in columns if column_key(c) not in ROW_IDS})
    finish(args.source, args.out, schema, chats, tables, annotated=False)


def _read_tables(specs: list[str], only_domain: str, db_encoding: str, encoding: str) -> dict[str, list[Row]]:
    tables: dict[str, list[Row]] = {}
    for spec in specs:
        name, _, file = ("", "", spec) if Path(spec).exists() else spec.rpartition("=")
        stem = Path(file).name.split(".")[0].removesuffix("_db")
        name = name or (only_domain if len(specs) == 1 else "") or tidy(stem)
        if name in tables:
            raise UserError(f"{file}: the domain {name!r} already has a table; name another as DOMAIN={file}")
        rows = read_table(file, db_encoding or ("utf-8-sig" if ".json" in file.lower() else encoding))
        if not rows:
            raise UserError(f"{file}: the table has no rows")
        tidied = [
            {tidy(c): tidy(cell) if isinstance(cell, str) else cell for c, cell in row.items()}
            for row in rows
        ]
        tables[name] = name_columns(tidied, ())
    return tables


if __name__ == "__main__":
    run(main)
