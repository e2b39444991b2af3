"""Stands in for `typing`, wherever the probe names a type outside an annotation."""

import collections


class _AnyType(object):
    def __getitem__(self, parameters):
        return self

    def __call__(self, *arguments, **options):
        return self


Any = Callable = ContextManager = Deque = Dict = Hashable = IO = Iterable = Iterator = List = _AnyType()
Mapping = Optional = Pattern = Sequence = Set = Tuple = TypeVar = _AnyType()


def cast(kind, value):
    return value


def NamedTuple(names, defaults):
    # type: (list[str], list) -> type
    fields = collections.namedtuple("Fields", names)
    fields.__new__.__defaults__ = tuple(defaults)
    return fields
