"""Names for what the cache holds, which stay the same when a value's class gains a field."""

import dataclasses
from typing import Any

import msgspec

from tfmatrix.model.lock import Archive
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.util.files import digest

ALWAYS_COUNTED: dict[type, set[str]] = {
    EnvironmentSpec: {
        "tensorflow",
        "distribution",
        "pythons",
        "as_of",
        "forced",
        "loose",
        "strict",
        "wheels_only",
        "cuda",
        "cudnn",
        "cuda_from",
        "image",
        "interpreter",
    },
    Archive: {"name", "version", "filename", "url", "sha256", "size", "build", "subdir"},
}
"""The fields that the first release had. Never add to these: a later field counts only when it is not its default."""


def cache_key(*values: object, length: int = 16) -> str:
    return digest(*map(_counted_part, values), length=length)


def _counted_part(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_counted_part(each) for each in value]
    for shape, always_counted in ALWAYS_COUNTED.items():
        if isinstance(value, shape):
            return _counted_fields(value, always_counted)
    return value


def _counted_fields(value: object, always_counted: set[str]) -> msgspec.Raw:
    assert dataclasses.is_dataclass(value)
    counted = {}
    for field in dataclasses.fields(value):
        content = getattr(value, field.name)
        if field.name in always_counted or content != _default_of(field):
            counted[field.name] = content
    # It is encoded here because `digest` sorts a dict's keys, and released keys have the fields in their own order.
    return msgspec.Raw(msgspec.json.encode(counted))


def _default_of(field: dataclasses.Field[Any]) -> object:
    if field.default_factory is dataclasses.MISSING:
        return field.default
    return field.default_factory()
