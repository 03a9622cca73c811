"""What keeps a result from being changed, also after it is pickled or copied."""

from __future__ import annotations

from typing import NoReturn, TypeVar

import numpy as np

K = TypeVar("K")
V = TypeVar("V")


class FrozenDict(dict[K, V]):
    """A dict that cannot be changed. Unlike a `MappingProxyType`, it suits `pickle` and `json`.

    >>> FrozenDict(b=2) | {"C": 1}
    {'b': 2, 'C': 1}
    """

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("A result cannot be changed. Make a copy with dict(...) and change that.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[K, V]]]:
        return type(self), (dict(self),)


class Frozen:
    """The base of a class whose attributes are set once, through `vars(self)`, or are cached."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{name} cannot be set: a result is frozen. Work on a copy of it.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{name} cannot be deleted: a result is frozen.")


class Immutable:
    """The base of a frozen dataclass that holds arrays or dicts. It makes them read-only."""

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, object]) -> None:
        # NumPy makes an array writeable again when it is pickled or copied.
        vars(self).update({name: _read_only(value) for name, value in state.items()})


def _read_only(value: object) -> object:
    if isinstance(value, dict):
        return FrozenDict({key: _read_only(item) for key, item in value.items()})
    if isinstance(value, np.ndarray):
        view = value.view()
        view.flags.writeable = False
        return view
    return value
