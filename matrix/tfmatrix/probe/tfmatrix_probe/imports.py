"""Acts on a module just after the script imports it, so that the probe never imports TensorFlow first."""

import functools
import sys
from types import ModuleType
from typing import Any, Callable, ContextManager, Dict, List

Around = Callable[[ModuleType], ContextManager[None]]
after: Dict[str, List[Callable[[ModuleType], None]]] = {}
"""What to do once the module of each name has been imported."""
around: Dict[str, Around] = {}
"""The context in which the module of each name is imported."""


def on_import(name: str, action: Callable[[ModuleType], None]) -> None:
    after.setdefault(name, []).append(action)


def _plain(name: str) -> str:
    """TensorFlow 1.15 to 2.1 live under both names."""
    return name.replace("tensorflow_core.", "tensorflow.")


def is_watched(name: str) -> bool:
    return _plain(name) in after or name in around


def load(name: str, module: ModuleType, execute: Callable[[], Any]) -> None:
    if name in around:
        with around[name](module):
            execute()
    else:
        execute()


def act_on(name: str, module: ModuleType) -> None:
    for action in after.get(_plain(name), ()):
        action(module)


class Finder:
    """Lets the other finders find a watched module, and puts a `_Loader` around its loader."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if not is_watched(name):
            return None
        for finder in sys.meta_path:
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is None:
                continue
            if hasattr(spec.loader, "exec_module"):
                spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
            return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        load(name, module, lambda: self._loader.exec_module(module))
        act_on(name, module)


def wrap(owner: Any, name: str, make: Callable[[Any], Callable[..., Any]]) -> None:
    """Replace a method by a wrapper that looks like it. AutoGraph leaves it alone for seeming to be TensorFlow's."""
    is_wrapped = getattr(vars(owner).get(name), "_tfmatrix", False)
    if not is_wrapped:
        wrap_again(owner, name, make)


def wrap_again(owner: Any, name: str, make: Callable[[Any], Callable[..., Any]]) -> None:
    """This is for a method that several parts of the probe wrap."""
    original = vars(owner).get(name)
    if original is None:
        return
    wrapper: Any = make(original)
    functools.update_wrapper(wrapper, original)
    wrapper._tfmatrix = True
    setattr(owner, name, wrapper)


def followed_by(action: Callable[[Any], None]) -> Callable[[Any], Callable[..., Any]]:
    """For `wrap`: once the method has returned, act on its object."""

    def make(original: Any) -> Callable[..., Any]:
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(self, *args, **kwargs)
            action(self)
            return result

        return method

    return make
