"""Does for a loader what `accelerator.prepare` would, apart from dividing its rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from accelerate.data_loader import prepare_data_loader
from accelerate.utils import gather_object, recursively_apply, send_to_device

from sdcore.errors import UsageError
from sdcore.features.base import torch_module
from sdcore.loader.cursor import Cursor
from sdcore.loader.passes import Pass


class Accelerated:
    """Accelerate reads `end_of_dataloader` to end a run of accumulated gradients, and `remainder` to trim."""

    remainder = -1
    end_of_dataloader = False

    def __init__(self, accelerator: Any, device_placement: bool | None, told_length: bool) -> None:
        if accelerator.split_batches:
            raise UsageError(
                "ds.loader's batch_size is for each rank, and split_batches=True would divide it",
                "leave split_batches out, and pass batch_size // accelerator.num_processes",
            )
        self._accelerator = accelerator
        self.placement = _placement(accelerator)
        self._length_was_divided = told_length and self.placement[1] > 1
        moves = accelerator.device_placement if device_placement is None else device_placement
        move = partial(send_to_device, device=accelerator.device, non_blocking=accelerator.non_blocking)
        self.to_device = move if moves else None

    def deliver(self, batches: Iterator[Any], reading: Pass, cursor: Cursor) -> Iterator[Any]:
        accelerator = self._accelerator
        self._warn_of_schedule()
        accelerator.gradient_state._add_dataloader(self)
        try:
            for batch in batches:
                self.end_of_dataloader = not reading.steps_left
                if self.end_of_dataloader and cursor.exact and reading.world_size > 1:
                    # Accelerate's own needs tensors of one shape on all ranks.
                    accelerator.gather = _gather_uneven if reading.is_even else _cannot_gather
                yield self.to_device(batch) if self.to_device else batch
        finally:
            self.end_of_dataloader = False
            vars(accelerator).pop("gather", None)
            accelerator.gradient_state._remove_dataloader(self)

    def _warn_of_schedule(self) -> None:
        accelerator = self._accelerator
        if self._length_was_divided and accelerator._schedulers and accelerator.step_scheduler_with_optimizer:
            self._length_was_divided = False
            warnings.warn(
                "len(loader) counts one rank's steps even before accelerator.prepare, and a prepared "
                "scheduler moves once for each rank in a step. If its length came from len(loader), multiply "
                "that by accelerator.num_processes.",
                stacklevel=4,
            )


def _placement(accelerator: Any) -> tuple[int, int]:
    """As Accelerate would divide any loader: ranks that share a model share their rows."""
    probe = prepare_data_loader(
        torch_module().utils.data.DataLoader(range(1)),
        num_processes=accelerator.num_processes,
        process_index=accelerator.process_index,
        torch_device_mesh=accelerator._prepare_device_mesh(),
    )
    return getattr(probe.batch_sampler, "process_index", 0), getattr(probe.batch_sampler, "num_processes", 1)


def _gather_uneven(tensors: Any) -> Any:
    def joined(own: Any) -> Any:
        torch = torch_module()
        return torch.cat(gather_object([torch.atleast_1d(own.detach().cpu())])).to(own.device)

    return recursively_apply(joined, tensors, error_on_other_type=True)


def _cannot_gather(tensors: Any) -> Any:
    raise UsageError(
        "with exact=True these ranks take different numbers of steps, so gathering in each would never end",
        "use a batch_size of 2 or more, or gather once after the loop",
    )
