"""From what a user names as the policy to a policy object for each domain."""

from collections.abc import Mapping
from pathlib import Path

from tod.corpus import Database
from tod.errors import UserError, suggestion
from tod.policy import TABLE_POLICIES, Policy, for_table, load

OFFER_AT = 3


def choose_policies(
    database: Database, choice: str | Mapping[str, str | Path | Policy] | None, offer_at: int
) -> dict[str, Policy]:
    """A lone name applies to every domain that has a table to search."""
    domains = database.schema.domains
    if offer_at < 1:
        raise UserError(f"--offer-at {offer_at}: it must be at least 1")
    if isinstance(choice, str):
        if choice not in TABLE_POLICIES:
            hint = suggestion(choice, TABLE_POLICIES)
            raise UserError(f"the policy {choice!r} is unknown; {hint} (a saved one goes as DOMAIN=FILE)")
        searched = [d for d, rows in database.tables.items() if rows and _can_narrow(database, d)]
        choice = dict.fromkeys(searched, choice)
    policies = {}
    for domain, policy in (choice or {}).items():
        if domain not in domains:
            raise UserError(
                f"a policy is given for {domain!r}, which is no domain; {suggestion(domain, domains)}"
            )
        if isinstance(policy, str) and policy in TABLE_POLICIES:
            if domain not in database.tables:
                raise UserError(f"the {policy} policy needs a table, and {domain} has none")
            policy = for_table(database, domain, policy, limit=offer_at)
        policies[domain] = load(policy) if isinstance(policy, str | Path) else policy
    return policies


def _can_narrow(database: Database, domain: str) -> bool:
    described = database.schema.domains[domain]
    return bool(set(described.with_role("search")) - {described.key})
