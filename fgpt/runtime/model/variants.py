"""The types of a family that a CLASS argument may have. Procedures know them as one record, with a tag."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from .records import Public, public
from .variables import Record


def variant(merged: type[Record], name: str, tag: int, fields: Mapping[str, str]) -> Any:
    """`fields` gives the record's name for each of the type's own."""
    base, beside = public(merged), tuple(f"{field}_lbound" for field in fields.values())

    def own(values: Mapping[str, Any]) -> dict[str, Any]:
        for field in (field for field in values if field not in fields and not field.startswith(beside)):
            raise AttributeError(f"{name} has no field {field!r}; it has {', '.join(fields) or 'none'}")
        return {fields.get(field, field): value for field, value in values.items()}

    def create(self: Public, /, *ordered: Any, **values: Any) -> None:
        base.__init__(self, **own(dict(zip([*fields][: len(ordered)], ordered, strict=True), **values)), type_tag=tag)

    def array(shape: Any) -> Any:
        made = base.array(shape)
        return made.replace(type_tag=made.type_tag * 0 + tag)

    members = {
        "__init__": create,
        "replace": lambda self, /, **changes: base.replace(self, **own(changes)),
        "array": staticmethod(array),
        **{field: property(attrgetter(kept)) for field, kept in fields.items() if field != kept},
    }
    described = {"__annotations__": base._variables, "__module__": merged.__module__, "_tag": tag, "_own": fields}
    return base._boundary.publish(type(name, (base,), members | described))
