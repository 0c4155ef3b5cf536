"""What only a machine with CUDA can show."""

import pytest

from support.training import BATCH, run_of, step

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def on_cpu(batch):
    return step({name: values.cpu() for name, values in batch.items()})


@pytest.mark.parametrize("options", [{}, {"threads": 2}, {"num_workers": 2}], ids=str)
@pytest.mark.parametrize("change", [None, dict], ids=["as stored", "through a transform"])
def test_pinned_batches(ds, options, change):
    loader = ds.with_transform(change).loader(BATCH, shuffle=True, pin_memory=True, **options)
    batches = [batch for _ in range(2) for batch in loader]
    assert all(values.is_pinned() for batch in batches for values in batch.values())
    assert list(map(step, batches)) == run_of(ds, 2)


def test_accelerate_moves_batches_to_its_device(ds):
    accelerate = pytest.importorskip("accelerate")
    accelerator = accelerate.Accelerator()
    loader = accelerator.prepare(ds.loader(BATCH, shuffle=True, pin_memory=True))
    batches = [*accelerator.skip_first_batches(loader, 2), *loader]
    assert all(batch["image"].is_cuda for batch in batches)
    assert list(map(on_cpu, batches)) == run_of(ds, 2)[2:]
