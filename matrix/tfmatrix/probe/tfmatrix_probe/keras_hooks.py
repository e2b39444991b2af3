"""Finds the classes that train and predict, in every generation of Keras, and wraps their methods."""

import functools
from types import ModuleType
from typing import Any, Callable, Dict

from tfmatrix_probe import backends, imports, keras_calls, keras_fit, profile
from tfmatrix_probe.keras_models import harmless
from tfmatrix_probe.keras_packages import PACKAGES


def register() -> None:
    profile.register()
    for package in PACKAGES:
        for name in ("engine.training", "engine.training_v1", "models"):
            imports.on_import("%s.%s" % (package, name), _hook(package))
    for package in ("keras", "tf_keras"):
        imports.on_import(package, _attach_by_public_names)


def _wrappers(package: str) -> Dict[str, Callable[[Any], Callable[..., Any]]]:
    fit = functools.partial(keras_fit.watched_fit, package=package)
    return {
        "fit": fit,
        "fit_generator": fit,
        "train_on_batch": keras_fit.watched_train_on_batch,
        "evaluate": keras_calls.watched_evaluate,
        "evaluate_generator": keras_calls.watched_evaluate,
        "test_on_batch": keras_calls.watched_evaluate,
        "predict": keras_calls.watched_predict,
        "predict_generator": keras_calls.watched_predict,
        "predict_on_batch": keras_calls.watched_predict,
        "load_weights": imports.followed_by(keras_calls.after_loading),
        "set_weights": imports.followed_by(keras_calls.after_loading),
    }


def _wrap_methods(model_class: type, package: str) -> None:
    """Keras renames the classes that `Model` inherits from, so each method is wrapped wherever it is defined."""
    for method, make in _wrappers(package).items():
        for owner in model_class.__mro__:
            if method in vars(owner):
                imports.wrap(owner, method, make)
                break


def _wrap_call(model_class: Any) -> None:
    """The wrapper goes on `Model` itself, even where it only inherits the method, so that single layers pay nothing."""
    if "__call__" not in vars(model_class):
        model_class.__call__ = model_class.__call__
    if not hasattr(model_class, "_tfmatrix_watches_calls"):
        model_class._tfmatrix_watches_calls = True
        imports.wrap_again(model_class, "__call__", keras_calls.watched_call)


def _hook(package: str) -> Callable[[ModuleType], None]:
    """Keras 2 has several classes that train, and swaps one for another in graph mode."""

    @harmless
    def attach(module: ModuleType) -> None:
        for name in ("Model", "Sequential"):
            owner = vars(module).get(name)
            if isinstance(owner, type) and owner.__module__ == module.__name__:
                _wrap_methods(owner, package)

    return attach


@harmless
def _attach_by_public_names(keras: ModuleType) -> None:
    model_class = keras.models.Model
    for method in ("fit", "train_on_batch"):
        if not hasattr(model_class, method):
            raise AttributeError("its Model has no %s" % method)
    backend = keras.backend.backend()
    if backend not in backends.NAMES:
        raise ValueError("its backend is %s" % backend)
    _wrap_methods(model_class, keras.__name__)
    if backend == "tensorflow":  # With the others, a call may be part of a trace or of a gradient.
        _wrap_call(model_class)
