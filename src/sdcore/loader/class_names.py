"""`CIFAR10(split="train")`: the way stable-datasets opens a dataset, as another way to call `load`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class DatasetOpener:
    """Opens the cache of the recipe `name`. `config` applies where the call names none."""

    name: str
    config: str | None = None

    def __call__(
        self,
        split: str | None = None,
        *,
        config_name: str | None = None,
        config: str | None = None,
        backend_kwargs: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Any:
        """`options` and `backend_kwargs` are those of `sdcore.load`. Nothing is downloaded or built."""
        # stable-datasets calls the absence of a config "default".
        chosen = config or (None if config_name == "default" else config_name) or self.config
        from sdcore.loader.opening import load

        return load(self.name, split, config=chosen, **(backend_kwargs or {}), **options)


# Its name in the first release.
Spelling = DatasetOpener
