"""A rank's place in the global order: which epoch, how far, and which share.

Rank r of w takes positions r, r + w, r + 2w, ... of the order. So after the same number of steps on every
rank the rows delivered are a prefix of the order, one number describes them, and any world size can go on.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeVar

from sdcore.errors import UsageError
from sdcore.loader import frameworks
from sdcore.loader.order import Order
from sdcore.loader.order_room import OrderRoom
from sdcore.loader.passes import Bounds, Pass
from sdcore.loader.view import check_epoch

_STATE_VERSION = 1
T = TypeVar("T")


class Cursor:
    """`exact` drops no row for evenness. `for_loader` moves on after a whole pass, and evens out steps."""

    def __init__(
        self,
        order: Order,
        rank: int | None,
        world_size: int | None,
        exact: bool,
        batch_size: int = 1,
        drop_last: bool = False,
        for_loader: bool = False,
    ) -> None:
        if exact and drop_last and batch_size > 1:
            raise UsageError("exact=True yields every row, and drop_last=True does not", "choose one")
        if exact and order.weights is not None:
            raise UsageError(
                "exact=True yields each row once, and balance= or weights= does not", "choose one"
            )
        self.order, self.view = order, order.view
        self.batch_size, self.drop_last = batch_size, drop_last
        self._exact, self._for_loader = exact, for_loader
        self._asked = rank, world_size
        # The rank and world size that a framework gave, and the last that torch.distributed had.
        self.assigned: tuple[int, int] | None = None
        self._group: tuple[int, int] | None = None
        self._divided_later = False
        self.lightning: frameworks.LightningRun | None = None
        # Whether rows are repeated, rather than dropped, to give the ranks equal shares.
        self.pads = False
        self.epoch, self._view_choices = self.view.chosen_epoch, self.view.choices
        # How far this is ahead of Lightning's count of epochs.
        self._lead = 0
        # Where the next pass starts, and the size of its buckets: both come from a loaded state.
        self._start = self._bucket = 0
        self._position = 0
        # The latest pass over this epoch, and whether the program has chosen the epoch since that began.
        self._pass: Pass | None = None
        self._is_chosen = False
        self._choices = 0
        # The steps of the passes that were left since then.
        self._steps_repeated = 0
        # Of "blocks", from a loaded state: the world size that its order was dealt for.
        self._lanes = 0
        # How many steps may be reading their files at one time. A sampler's are those it has given out.
        self.steps_at_once, self.is_read_later = 1, False
        self._room = OrderRoom(order) if self.view.reader.backend.streamed else None
        _ = self.placement

    # Who reads

    @property
    def placement(self) -> tuple[int, int]:
        """The rank and the world size. The process group may come up at any time before the first pass."""
        if self._divided_later:
            return 0, 1
        self._group = frameworks.process_group() or self._group
        return _placement(*self._asked, self.assigned or self._group)

    @property
    def ranks_on_node(self) -> int:
        return min(
            self.lightning.devices if self.lightning else frameworks.ranks_on_node(), self.placement[1]
        )

    @property
    def exact(self) -> bool:
        return self._exact or bool(self._for_loader and self.lightning and self.lightning.predicting)

    @property
    def has_begun(self) -> bool:
        return self._pass is not None

    def meet_caller(self) -> frameworks.LightningRun | None:
        """Fit in with the framework that is calling. Returns the run if that is Lightning, taking stock."""
        self._divided_later = self._divided_later or frameworks.caller_divides_rows()
        if run := frameworks.lightning_run():
            self.lightning, self.assigned = run, run.placement
        return run

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker has no process group to ask.
        _ = self.placement
        return {**vars(self), "_pass": None}

    # Which epoch

    def set_epoch(self, epoch: int) -> None:
        """Setting the same epoch again keeps a loaded position: a resumed training loop does just that."""
        self.meet_caller()
        if self._for_loader and frameworks.fabric_is_counting():
            return
        self._choose(check_epoch(epoch) + (self._lead if frameworks.lightning_starts_epoch() else 0))

    def _choose(self, epoch: int) -> None:
        self._choices += epoch != self.epoch
        self._move_to(epoch)
        self._is_chosen = True

    def _move_to(self, epoch: int) -> None:
        self._view_choices, self._steps_repeated = self.view.choices, 0
        if epoch != self.epoch:
            self.epoch, self._start, self._position, self._bucket, self._pass = epoch, 0, 0, 0, None

    def follow_view(self) -> None:
        """The dataset's `set_epoch` serves as well as ours; whichever was called last counts."""
        if self.view.choices != self._view_choices:
            self._choose(self.view.chosen_epoch)

    # How much

    def _end(self, start: int) -> int:
        size, world_size = len(self.view), self.placement[1]
        if self.exact:
            return size
        if self.pads:
            return size + (start - size) % world_size
        return size - (size - start) % (world_size * (self.batch_size if self.drop_last else 1))

    def bounds(self, start: int, rank: int | None = None) -> range | Bounds:
        """Where a rank's steps begin and end among its rows, from `start` in the global order on."""
        (own, world_size), end, size = self.placement, self._end(start), self.batch_size
        rank = own if rank is None else rank
        rows, (fewest, odd) = len(range(start + rank, end, world_size)), divmod(end - start, world_size)
        if self._for_loader and odd and fewest >= size > 1 and not fewest % size:
            # Only some ranks would take one more step, and wait for ever in a collective call.
            return Bounds(range(0, fewest, size), [fewest - 1, rows])
        return range(rows + 1) if size == 1 else Bounds(range(0, rows, size), [rows])

    def steps(self) -> int:
        """Of a whole epoch, on this rank."""
        return len(self.bounds(0)) - 1

    def steps_left(self) -> int:
        self.follow_view()
        if self._pass and self._pass.is_open:
            return self._pass.steps_left
        return len(self.bounds(self._start)) - 1

    def rows_left_out(self) -> int:
        """Of a whole epoch, over all ranks."""
        return len(self.view) - self._end(0)

    def lanes(self) -> int:
        """A resumed epoch keeps its own. So do later ones, if each rank then has a few files of its own."""
        world_size = self.placement[1]
        if self.order.shuffle != "blocks":
            return 0
        if self._lanes and (self._start or self.order.suits(self._lanes, world_size)):
            return self._lanes
        return world_size

    def check_room(self) -> None:
        if self._room:
            rows = self.batch_size * self.steps_at_once
            self._room.check(self.lanes(), self.placement[1], self.ranks_on_node, rows)

    # A pass

    def begin(self) -> Pass:
        self.meet_caller()
        self.follow_view()
        if self.lightning and frameworks.lightning_hook_is_reading():
            return replace(self.plan(), choices=-1)
        last = self._pass
        if last and not self._is_chosen and self._for_loader and (last.is_overtaken or not last.steps_left):
            # The loop stopped at the last step, and never asked for one more.
            self._lead += bool(self.lightning)
            self._move_to(self.epoch + 1)
        elif not self._is_chosen and self._would_repeat():
            self.view.repeats.warn("order" if self.order.shuffle else "random draws")
        reading = self.plan()
        if last and last.is_open and last.steps_done > 1 and last is self._pass:
            reading.outer = last
        reading.before, self._is_chosen = self._position, False
        self._follow(reading)
        return reading

    def _would_repeat(self) -> bool:
        if not (self.order.shuffle or self.view.has_seeded_draws):
            return False
        if (last := self._pass) is None:
            return self.view.last_whole_pass == self._likeness()
        if last.is_open and last.steps_left:
            return False
        self._steps_repeated += last.steps_done
        # A few are a look. A sampler is read ahead by a DataLoader's workers, so its steps say little.
        is_sampler = self.batch_size == 1 and not self._for_loader
        return (last.steps_done > 1 and not last.steps_left) or (not is_sampler and self._steps_repeated > 8)

    def _likeness(self) -> tuple[Any, ...]:
        """What a new cursor shares with the last, in a program that makes one for each epoch."""
        order = self.order
        weights = None if order.weights is None else order.weights.tobytes()
        return (
            self.epoch,
            order.seed,
            order.shuffle,
            hash(weights),
            order.bucket_by,
            self.batch_size,
            self.placement,
        )

    def _follow(self, reading: Pass) -> None:
        if reading.choices == self._choices:
            self._pass, self.epoch, self._position = reading, reading.epoch, reading.position
            self._bucket, self._start = reading.bucket, reading.start if reading.steps_left else 0

    def plan(self) -> Pass:
        """The next pass."""
        self.follow_view()
        (rank, world_size), start, end = self.placement, self._start, self._end(self._start)
        self._bucket = self._bucket if start else self.batch_size * world_size
        self.check_room()
        lanes = self.lanes()
        return Pass(
            self.epoch,
            *self.order.share(self.epoch, range(start + rank, end, world_size), self._bucket, lanes),
            self.bounds(start),
            world_size,
            start,
            min(end, len(self.view)),
            len(self.bounds(start, 0)) == len(self.bounds(start, world_size - 1)),
            self._bucket,
            lanes,
            self._choices,
            start,
        )

    def rewind(self) -> None:
        self._start = 0

    def deliver(self, reading: Pass, steps: Iterable[T]) -> Iterator[T]:
        """Count each step as delivered to this rank, and so to every other, before the job has it.

        A pass that is abandoned leaves the next to start where it did, so a look at one batch loses nothing.
        """
        start, bounds, world_size = reading.start, reading.bounds, reading.world_size
        last, is_whole, stack = len(bounds) - 1, False, ExitStack()
        try:
            reach = self.batch_size * self.steps_at_once
            how, lag = (reading.epoch, reach, self.ranks_on_node), reach * self.is_read_later
            moved = reading.moved = stack.enter_context(self.view.fetching_ahead(reading.positions, *how))
            for reading.steps_done, step in enumerate(steps, 1):
                if reading.steps_done == 1:
                    self.order.look_at_classes(reading.positions, reading.lanes, self.batch_size)
                if moved:
                    moved(bounds[reading.steps_done] - lag)
                if reading.steps_done < last:
                    reading.position = start + bounds[reading.steps_done] * world_size
                else:
                    # With `exact`, another rank may have a step to go.
                    reading.position = min(
                        start + (bounds[last - 1] + self.batch_size) * world_size, reading.end
                    )
                if reading is self._pass and reading.steps_done < last:
                    self._position, reading.is_overtaken = reading.position, False
                else:
                    self._follow(reading)
                yield step
            is_whole = True
        finally:
            stack.close()
            reading.is_open, reading.moved = False, None
            if reading.choices == self._choices:
                self._end_pass(reading, is_whole)

    def _end_pass(self, reading: Pass, is_whole: bool) -> None:
        outer, reading.outer = reading.outer, None
        if is_whole:
            reading.position, reading.is_overtaken = reading.end, False
            self._follow(reading)
        if reading is not self._pass:
            return
        if outer and outer.is_open:
            outer.is_overtaken = is_whole
            self._follow(outer)
        elif is_whole:
            self.view.last_whole_pass = self._likeness() if reading.steps_done > 1 else None
            if self._for_loader and not self.lightning:
                self._move_to(self.epoch + 1)
        elif self._for_loader and not self.lightning and reading.steps_done == 1 and reading.steps_left:
            self._position = reading.before

    # Checkpoints

    def state_dict(self) -> dict[str, Any]:
        self.follow_view()
        optional = {"bucket": self._bucket if self.order.bucket_by else 0, "lead": self._lead}
        optional["lanes"] = self._pass.lanes if self._pass else self.lanes()
        return {
            **{key: value for key, value in self._identity().items() if value is not None},
            "epoch": self.epoch,
            "position": self._position,
            **{key: value for key, value in optional.items() if value},
        }

    def _identity(self) -> dict[str, Any]:
        return {"version": _STATE_VERSION, **self.order.identity()}

    def load_state_dict(self, state: Mapping[str, Any]) -> bool:
        """False if the program has gone on to the epoch after the state's."""
        self.meet_caller()
        self.follow_view()
        if not isinstance(state, Mapping):
            raise UsageError(f"a state cannot be {state!r}", "give what state_dict() returned")
        for key, own in self._identity().items():
            if state.get(key) != own:
                raise UsageError(
                    f"this state is from another {key}: it has {state.get(key)!r}, and here it is {own!r}",
                    "resume with the same cache, view and arguments, or start the epoch again",
                )
        epoch, position = state.get("epoch"), state.get("position")
        if not (
            isinstance(epoch, int) and isinstance(position, int) and epoch >= 0 <= position <= len(self.view)
        ):
            raise UsageError(f"this state is damaged: epoch {epoch!r}, position {position!r}")
        lanes = state.get("lanes", 0)
        if self.order.shuffle == "blocks" and not (
            isinstance(lanes, int) and bool(position) <= lanes < 1 << 24
        ):
            raise UsageError(f"this state is damaged: lanes {lanes!r}")
        self._lanes = lanes
        unread = not (self._pass and self._pass.steps_done)
        if self.epoch == epoch + 1 and unread and frameworks.torchdata_is_restoring():
            self._pass = None
            return False
        self._choose(epoch)
        self._start = self._position = position
        self._choices += 1
        self._bucket, self._lead, self._pass = state.get("bucket", 0), state.get("lead", 0), None
        if self.lightning and (its := frameworks.lightning_resumes_within(self.steps(), self.steps_left())):
            # A run that `max_steps` stopped counts the rest of its epoch as a new one.
            self._lead = epoch - its
        return True


def _placement(rank: int | None, world_size: int | None, found: tuple[int, int] | None) -> tuple[int, int]:
    if found:
        world_size = found[1] if world_size is None else world_size
        rank = found[0] if rank is None and world_size != 1 else rank
    world_size = 1 if world_size is None else world_size
    if rank is None and world_size == 1:
        rank = 0
    if rank is None or not 0 <= rank < world_size:
        raise UsageError(
            f"rank is {rank} and world_size is {world_size}", "give both, with 0 <= rank < world_size"
        )
    return rank, world_size


class Resumable:
    """What batches, samplers and loaders offer for epochs and checkpoints."""

    _cursor: Cursor

    def __len__(self) -> int:
        """The steps of a whole epoch on this rank, also after a resume. A sampler's steps are rows."""
        self._cursor.meet_caller()
        return self._cursor.steps()

    @property
    def steps_left(self) -> int:
        """Of the pass that is running, or else of the next."""
        return self._cursor.steps_left()

    @property
    def epoch(self) -> int:
        self._cursor.follow_view()
        return self._cursor.epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch's order and seeded draws."""
        self._cursor.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """A small JSON-able position after what has been delivered. Save rank 0's; it serves every rank."""
        return self._cursor.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from a saved position, at any world size and batch size."""
        self._cursor.load_state_dict(state)
