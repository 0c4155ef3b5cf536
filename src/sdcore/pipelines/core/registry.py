"""The known steps, and how an entry of a configuration becomes one."""

import inspect
import reprlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, overload

from sdcore.arguments import closest, flag
from sdcore.errors import SdError, UsageError

ENTRY_POINTS = "sd.steps"
SCENE_ARGUMENTS = ("H", "W", "K", "near", "far")
Class = TypeVar("Class", bound=type)

# What to do about the transforms of torchvision that have no step.
_INSTEAD = {
    **dict.fromkeys(
        ("ToImage", "ToDtype", "PILToTensor", "ConvertImageDtype", "ToPureTensor", "ToPILImage"),
        'leave it out: ds.loader and with_format("torch") give floats from 0 to 1',
    ),
    "Compose": "give its steps as a plain list",
    "Grayscale": "use RandomGrayscale with p=1; it keeps the number of channels",
    "RGB": "leave it out: a column's pictures all read in its one mode",
    "SanitizeBoundingBoxes": "leave it out: objects that leave the picture are dropped",
}


class Registry:
    def __init__(self) -> None:
        self._classes: dict[str, type] = {}
        # Our steps that came after the first release. A user's older step of the same name wins.
        self.recent: dict[str, type] = {}

    def __contains__(self, name: object) -> bool:
        return name in self._classes or name in self.recent

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._classes, *self.recent}))

    @overload
    def register_module(self, name: str | None = None, force: bool = False) -> Callable[[Class], Class]: ...

    @overload
    def register_module(self, name: str | None = None, force: bool = False, *, module: Class) -> Class: ...

    def register_module(self, name: Any = None, force: bool = False, *, module: Any = None) -> Any:
        """A class decorator. `force` replaces another class of the same name."""
        if isinstance(name, type):
            name, module = None, name

        def register(cls: Class) -> Class:
            key = name or cls.__name__
            known = self._classes.get(key, cls)
            # The same definition runs again when a notebook cell or a recipe file is loaded twice.
            is_same = (known.__module__, known.__qualname__) == (cls.__module__, cls.__qualname__)
            if not (force or is_same or known is self.recent.get(key)):
                raise UsageError(
                    f"a step named {key} is already registered, by {known.__module__}",
                    "choose another name, or replace it with register_module(force=True)",
                )
            self._classes[key] = cls
            return cls

        return register if module is None else register(module)

    def get(self, name: str) -> type | None:
        if name not in self._classes:
            from importlib.metadata import entry_points

            for offered in entry_points(group=ENTRY_POINTS, name=name):
                self._classes[name] = offered.load()
            if name in self.recent:
                self._classes.setdefault(name, self.recent[name])
        return self._classes.get(name)

    def build(self, config: Mapping[str, Any], scene: Mapping[str, Any] | None = None) -> Any:
        """The step that `config` describes. It gets those values of `scene` that its constructor takes."""
        cls = self._class_of(config)
        given = {name: value for name, value in config.items() if name != "type"}
        try:
            enable = flag("enable", given.get("enable", True))
            step = cls(**_arguments(cls, given, scene or {}))
        except SdError as error:
            raise UsageError(f"{cls.__name__}: {error.message}", error.hint) from error
        if not enable:
            step.enable = False
        return step

    def _class_of(self, config: Mapping[str, Any]) -> type:
        if "type" not in config:
            raise UsageError(
                f"{reprlib.repr(dict(config))} has no `type`", 'name the step, as in type = "Resize"'
            )
        name = config["type"]
        cls = name if isinstance(name, type) else self.get(name) if isinstance(name, str) else None
        if cls is None:
            similar = closest(name, self)
            hint = f"use one of {', '.join(self)}, or register yours with @PIPELINES.register_module()"
            raise UsageError(
                f"there is no step of the type {reprlib.repr(name)}",
                _INSTEAD.get(str(name), f"did you mean {similar}?" if similar else hint),
            )
        return cls


def _arguments(cls: type, given: dict[str, Any], scene: Mapping[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters.values()
    named = {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    for name in given:
        if name in named or name == "enable" or name in SCENE_ARGUMENTS:
            continue
        if not takes_any:
            similar = closest(name, {*named, "enable"})
            hint = f"did you mean {similar}?" if similar else f"it takes {', '.join(named) or 'enable'}"
            hint = "give it as one of the transforms of a RandomApply with that p" if name == "p" else hint
            raise UsageError(f"it has no argument {reprlib.repr(name)}", hint)
        if similar := closest(name, named.keys() - given.keys(), cutoff=0.8):
            warnings.warn(f"{cls.__name__} has no argument {name!r}; did you mean {similar}?", stacklevel=2)
    arguments = {name: value for name, value in {**scene, **given}.items() if takes_any or name in named}
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in arguments:
            other = "; torchvision's ToTensor is not needed, so leave that out" * (cls.__name__ == "ToTensor")
            raise UsageError(f"it needs the argument {name}", f"add {name} to the step{other}")
    return arguments


PIPELINES = Registry()


def built_in(cls: Class) -> Class:
    """Register one of our own steps. Such a step may be fused with its neighbours, and run on any thread."""
    setattr(cls, "built_in", True)  # noqa: B010
    return PIPELINES.register_module(module=cls)


def recent(cls: Class) -> Class:
    """`built_in`, for a step that the first release did not have."""
    setattr(cls, "built_in", True)  # noqa: B010
    setattr(cls, "is_recent", True)  # noqa: B010
    PIPELINES.recent[cls.__name__] = cls
    return cls
