"""What a training framework expects of the batches or the sampler that it drives.

None of them tells an iterable that it is about to divide its rows among ranks, or which epoch it resumes. So
this looks at who is calling. Nothing here imports a framework, and `tests/training` runs the real ones.
"""

import os
import re
import sys
from typing import Any, NamedTuple

_PACKAGES = ("accelerate.", "lightning.", "lightning_fabric.", "pytorch_lightning.", "torch.", "torchdata.")


def calling(*names: str) -> dict[str, Any] | None:
    """The variables of the nearest caller that is one of these functions or classes of a framework."""
    frame = sys._getframe().f_back
    while frame:
        name = frame.f_code.co_qualname
        named = name in names or name.partition(".")[0] in names
        if named and frame.f_globals.get("__name__", "").startswith(_PACKAGES):
            return dict(frame.f_locals)
        frame = frame.f_back
    return None


def process_group() -> tuple[int, int] | None:
    """The rank and the world size of torch.distributed, while it is up."""
    # A job that has started it has imported it; no other job should pay for the import.
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def ranks_on_node() -> int:
    """As torchrun, Accelerate, Slurm or MPI tells it."""
    for name in ("LOCAL_WORLD_SIZE", "SLURM_STEP_TASKS_PER_NODE", "OMPI_COMM_WORLD_LOCAL_SIZE"):
        # Slurm writes "8(x4),2".
        if count := re.match(r"[1-9][0-9]*", os.environ.get(name, "")):
            return int(count[0])
    return 1


def calling_dataloader() -> Any:
    """The DataLoader that is asking for its dataset's length, or None."""
    return (calling("DataLoader.__len__") or {}).get("self")


def rows_drawn_ahead() -> int:
    """For a sampler: how many of the rows that the calling DataLoader has drawn may be unread."""
    if not (caller := calling("_BaseDataLoaderIter", "_StatefulMultiProcessingDataLoaderIter")):
        return 1
    if (loader := caller.get("loader")) is not None:
        sampler, batches = loader.batch_sampler, loader.num_workers * (loader.prefetch_factor or 0)
    else:
        own = caller["self"]
        sampler, batches = own._index_sampler, own._num_workers * getattr(own, "_prefetch_factor", 0)
    return int(getattr(sampler, "batch_size", 1) * max(batches, 1))


def caller_divides_rows() -> bool:
    """Whether the caller deals what it is given out to the ranks, and so must be given all of it."""
    dividers = "BatchSamplerShard", "IterableDatasetShard", "DataLoaderDispatcher", "_DatasetSamplerWrapper"
    return calling(*dividers) is not None


def torchdata_is_restoring() -> bool:
    """A StatefulDataLoader holds a state back until it is iterated, which is after the loop's `set_epoch`."""
    return calling("try_to_deserialize", "_BatchSamplerIterator.load_state_dict") is not None


def fabric_is_counting() -> bool:
    """Fabric numbers a loader's passes from 0, also after a resume."""
    return calling("_FabricDataLoader.__iter__") is not None


class LightningRun(NamedTuple):
    # Among the ranks that need different rows, which under model parallelism are not all.
    placement: tuple[int, int] | None
    predicting: bool
    # Of a training loader. Lightning starts a DataLoader's workers before it tells this.
    epoch: int | None
    # Of this node.
    devices: int


def lightning_run() -> LightningRun | None:
    """While a Trainer asks for the length of a loader, which it does before it reads one."""
    if not (caller := calling("has_len_all_ranks")):
        return None
    trainer = caller["strategy"].lightning_module.trainer
    ranks = trainer.distributed_sampler_kwargs
    return LightningRun(
        (ranks["rank"], ranks["num_replicas"]) if ranks else None,
        trainer.predicting,
        _next_epoch(trainer.fit_loop) if calling("_FitLoop.setup_data") else None,
        trainer.num_devices,
    )


def _next_epoch(loop: Any) -> int:
    epochs = loop.epoch_progress.current
    in_last_step = epochs.started > epochs.processed and loop.epoch_loop.batch_progress.is_last_batch
    return int(epochs.processed + in_last_step)


def lightning_hook_is_reading() -> bool:
    """Whether a user's code, and not the Trainer's own loop, asks for batches during a run."""
    return calling("Trainer") is not None and calling("_DataFetcher") is None


def lightning_starts_epoch() -> bool:
    """Whether a Trainer is telling its training loader the epoch.

    Resumed from an epoch's last step, it would not count the next as begun. Its checkpoints would then seem
    to lie between epochs, and it would restore no loader from them. That is corrected here.
    """
    caller = calling("_set_sampler_epoch") and calling("_FitLoop.on_advance_start")
    if not caller:
        return False
    loop = caller["self"]
    if (
        loop.restarted_mid_epoch
        and loop.epoch_progress.current.started == loop.epoch_progress.current.processed
    ):
        loop.reset_restart_stage()
    return True


def lightning_resumes_within(steps: int, steps_left: int) -> int | None:
    """While a Trainer restores its loader part of the way through an epoch: its own number for that epoch.

    Lightning ends the epoch by the steps that it has counted, and at another world size or batch size those
    no longer tell what is left. They are corrected here.
    """
    if not (caller := calling("_FitLoop._load_combined_loader_states")):
        return None
    loop = caller["self"]
    batches, limits = loop.epoch_loop.batch_progress, loop._combined_loader.limits
    if (epochs := loop.epoch_progress).current.started == epochs.current.processed:
        # With `max_steps` it keeps the counts of a finished epoch, and would end the next after one step.
        epochs.current.completed, epochs.total.completed = epochs.current.processed, epochs.total.processed
        if batches.is_last_batch:
            batches.reset_on_run()
    if batches.is_last_batch or not steps_left or not batches.current.ready > 0:
        return None
    if limits == [steps]:
        shift = steps - steps_left - batches.current.ready
        for count in ("ready", "started", "processed", "completed"):
            setattr(batches.current, count, getattr(batches.current, count) + shift)
    return _next_epoch(loop)
