"""From parsed JSON or YAML to dataclasses, with errors that name the place."""

from dataclasses import fields
from typing import Any, Literal, get_args, get_origin

from tod.errors import UserError, suggestion


def build_record(kind: Any, value: Any, where: str) -> Any:
    """Check JSON against a type annotation and build the dataclasses in it."""
    origin, parameters = get_origin(kind) or kind, get_args(kind)
    if origin is Literal:
        if value not in parameters:
            raise UserError(f"{where}: {value!r} is unknown; {suggestion(str(value), parameters)}")
        return value
    expected = {str: "text in quotes", bool: "true or false", list: "a list"}
    if not isinstance(value, origin if origin in expected else dict):
        raise UserError(f"{where}: expected {expected.get(origin, 'an object')}, found {value!r:.40}")
    if origin is list:
        return [build_record(parameters[0], item, where) for item in value]
    if origin is dict:
        return {key: build_record(parameters[1], item, f"{where}, {key}") for key, item in value.items()}
    if origin in expected:
        return value
    types = {spec.name: spec.type for spec in fields(kind)}
    for key in value.keys() - types.keys():
        raise UserError(f"{where}: unknown field {key!r}; {suggestion(key, types)}")
    return kind(**{key: build_record(types[key], item, f"{where}, {key}") for key, item in value.items()})
