"""The link between an answer as it was said and its template."""

from tod.corpus.text import PLACEHOLDER


def fillers(response: str, system: str) -> list[str] | None:
    """What stands in `system` for each placeholder of `response`; None if the two differ elsewhere."""
    first, *others = PLACEHOLDER.split(response)
    if not others or not system.startswith(first):
        return [] if response == system else None
    found, at = [], len(first)
    for index, literal in enumerate(others):
        end = len(system) - len(literal) if index == len(others) - 1 else system.find(literal, at + 1)
        if end <= at or not system.startswith(literal, end):
            return None
        found.append(system[at:end])
        at = end + len(literal)
    return found
