"""Policies that answer one question: what should the bot ask next?

`search` plans over a table, `dyna` learns from conversations and a model of the user, and `leads` learns from
logged chats. Nothing heavy is imported until a policy is built.
"""

from collections.abc import Collection, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from tod.errors import UserError
from tod.files import read_json, require_version

if TYPE_CHECKING:
    from tod.corpus import Database

__all__ = ["DYNA_VARIANTS", "KINDS", "TABLE_POLICIES", "Policy", "for_table", "load"]

KINDS = ("leads", "dyna", "search")
TABLE_POLICIES = ("random", "priority", "entropy", "fusion")
DYNA_VARIANTS = ("dqn", "ddq", "ddq-random", "ddq-frozen", "dqn-k")


@runtime_checkable
class Policy(Protocol):
    def next_slot(self, known: Mapping[str, str], declined: Collection[str] = ()) -> str | None:
        """The slot to ask for, never a known or declined one; None when it is time to offer."""


def for_table(database: "Database", domain: str, name: str, *, limit: int = 10, seed: int = 0) -> Policy:
    """Asks for the domain's search slots, other than its key, until at most `limit` rows are left."""
    from tod.policy.search.policy import SearchPolicy
    from tod.policy.search.table import DomainTable

    return SearchPolicy(DomainTable(database, domain), name, limit=limit, seed=seed)


def load(path: str | Path, kind: str | None = None) -> Policy:
    """Open a saved policy; with `kind`, refuse any other kind."""
    from tod.policy.stored import FORMAT_VERSION

    record = read_json(path)
    require_version(record, FORMAT_VERSION, path)
    if record.get("kind") not in ([kind] if kind else KINDS):
        raise UserError(f"{path}: not a saved {kind or 'dialogue'} policy; make one with tod.policy's --save")
    try:
        return import_module(f"tod.policy.{record['kind']}.policy").from_json(record)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path}: the saved policy is damaged ({error!r:.80}); save it again") from None
