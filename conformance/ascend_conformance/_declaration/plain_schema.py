"""A user's operator as plain data. Cases are drawn in a process that never imports users' code."""

import dataclasses
from typing import Any

from msgspec import Struct

from ascend_conformance._declaration.declaration import Details
from ascend_conformance._declaration.schema import OperatorSchema
from ascend_conformance._errors import UsageError
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import AxisValue
from ascend_conformance._model.expressions import ElementCount
from ascend_conformance._oracle.laws import Law


class PlainSchema(Struct, frozen=True, kw_only=True):
    name: str
    summary: str
    signature: str
    positional: list[str]
    options: list[str]
    axes: list[dict[str, Any]]
    domain: str
    cost: ElementCount
    edges: list[dict[str, AxisValue]]
    given_edges: list[dict[str, AxisValue]]
    invalid: list[str]
    laws: dict[str, list[str]]  # the axes that each may change
    batch: Batch | None


def _fields_of(axis: Axis) -> dict[str, Any]:
    fields = {}
    for field in dataclasses.fields(axis):
        value = getattr(axis, field.name)
        if not callable(value):
            fields[field.name] = value
        elif value is not field.default:
            raise UsageError(f"the axis {axis.name} has a function as `{field.name}`; use `constraints` in its place")
    return fields


def _axis_of(fields: dict[str, Any]) -> Axis:
    if "value_groups" not in fields:
        return Size(**fields)
    value_groups = [family if isinstance(family, str) else tuple(family) for family in fields["value_groups"]]
    return Choice(
        value_groups=value_groups, **{name: value for name, value in fields.items() if name != "value_groups"}
    )


def as_plain_data(schema: OperatorSchema) -> PlainSchema:
    if not isinstance(schema.cost, ElementCount):
        raise UsageError('`cost` must be an expression of sizes, such as "T*T*D", and not a function')
    return PlainSchema(
        name=schema.name,
        summary=schema.summary,
        signature=schema.details.signature,
        positional=list(schema.positional),
        options=list(schema.options),
        axes=[_fields_of(axis) for axis in schema.declared_axes],
        domain=schema.domain,
        cost=schema.cost,
        edges=[dict(edge) for edge in schema.edges],
        given_edges=[dict(edge) for edge in schema.given_edges],
        invalid=list(schema.invalid),
        laws={law.name: list(law.varies) for law in schema.laws},
        batch=schema.details.batch,
    )


def from_plain_data(plain: PlainSchema) -> OperatorSchema:
    return OperatorSchema(
        name=plain.name,
        summary=plain.summary,
        positional=plain.positional,
        options=plain.options,
        declared_axes=[_axis_of(fields) for fields in plain.axes],
        domain=plain.domain,
        cost=plain.cost,
        edges=plain.edges,
        given_edges=plain.given_edges,
        invalid=plain.invalid,
        laws=[Law(name, "", lambda arguments, random: None, varies) for name, varies in plain.laws.items()],
        details=Details(signature=plain.signature, batch=plain.batch),
    )
