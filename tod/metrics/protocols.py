"""Which rules score a corpus."""

from tod.corpus import Database, Schema
from tod.errors import UserError
from tod.metrics.multiwoz import MultiWozRules
from tod.metrics.rules import Rules

_PROTOCOLS = {"": Rules, "multiwoz": MultiWozRules}


def rules_for(schema: Schema, database: Database | None = None) -> Rules:
    if schema.protocol not in _PROTOCOLS:
        raise UserError(
            f'schema.json, protocol: {schema.protocol!r} is unknown; write "multiwoz" or leave it out'
        )
    return _PROTOCOLS[schema.protocol](schema, database)
