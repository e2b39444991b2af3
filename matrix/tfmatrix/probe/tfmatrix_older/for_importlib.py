"""Python 2's way of acting on an import. The probe knows an import in progress by `importlib` in a file's name."""

import imp
import sys
import types


class Finder(object):
    """It has a watched module imported in the usual way, and stands aside meanwhile."""

    def __init__(self):
        self._files = {}
        """Those of the modules that it is loading, by name."""

    def find_module(self, name, path=None):
        from tfmatrix_probe import imports

        if name in self._files or not imports.is_watched(name):
            return None
        try:
            stream, file, _ = imp.find_module(name.rpartition(".")[2], path)
        except ImportError:  # Python 2 first tries every name as a relative one.
            return None
        if stream:
            stream.close()
        self._files[name] = file
        return self

    def load_module(self, name):
        from tfmatrix_probe import imports

        not_yet_made = types.ModuleType(name)
        not_yet_made.__file__ = self._files[name]
        try:
            imports.load(name, not_yet_made, lambda: __import__(name))
        finally:
            del self._files[name]
        imports.act_on(name, sys.modules[name])
        return sys.modules[name]
