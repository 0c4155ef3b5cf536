"""A dataset's counted draws cannot be told from torchvision's own. Both sides are seeded."""

from collections import defaultdict

import numpy as np
import pytest
from against_torchvision.cases import BLACK_AND_WHITE, CHANGED, COUNT, MIXTURES, MOVED, PLACES, SIZE

import sdcore
from sdcore.pipelines import Compose
from sdcore.pipelines.images.policies import CHANGES, Policy
from support.steps import dataset

POLICY_NAMES = ["Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate", "Brightness", "Color"]
POLICY_NAMES += ["Contrast", "Sharpness", "Posterize", "Solarize", "AutoContrast", "Equalize"]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    features = {"image": sdcore.Image(mode="RGB", shape=PLACES.shape)}
    return dataset(features, [{"image": PLACES}] * COUNT, tmp_path_factory.mktemp("places")).with_format(
        "numpy"
    )


def results(ds, steps):
    return np.concatenate([batch["image"] for batch in ds.with_pipeline(steps, draws="counter").batches(500)])


def are_alike(one, other):
    """Kolmogorov and Smirnov's test. Samples of one distribution fail it once in 100,000 times."""
    one, other = np.sort(one), np.sort(other)
    values = np.append(one, other)
    gap = one.searchsorted(values, "right") / len(one) - other.searchsorted(values, "right") / len(other)
    return np.abs(gap).max() < 2.47 * np.sqrt(1 / len(one) + 1 / len(other))


def are_rows_alike(one, other):
    """Each column, and sums of columns at random weights, which show parameters that depend on each other."""
    one, other = (rows.reshape(COUNT, -1).astype(float) for rows in (one, other))
    weights = np.random.default_rng(0).normal(size=(one.shape[1], 20)) / (other.std(0)[:, None] + 1e-3)
    columns = (np.column_stack([rows, rows @ weights, rows.sum(1)]).round(4).T for rows in (one, other))
    return all(map(are_alike, *columns))


@pytest.mark.parametrize("name", MOVED)
def test_where_pixels_go(torchvision, places, name):
    assert are_rows_alike(results(places, MOVED[name])[:, ::3, ::3], torchvision["moved", name])


@pytest.mark.parametrize(
    ("name", "slip"),
    [
        ("resized crop", {"scale": [0.2, 1]}),
        ("crop and flips", {"padding": [1, 2, 1, 1]}),
        ("rotation", {"degrees": 55}),
        ("affine", {"translate": [0.3, 0.1]}),
        ("erasing", {"scale": [0.02, 0.2]}),
    ],
)
def test_another_distribution_is_noticed(torchvision, places, name, slip):
    first, *others = MOVED[name]
    assert not are_rows_alike(
        results(places, [first | slip, *others])[:, ::3, ::3], torchvision["moved", name]
    )


@pytest.mark.parametrize("name", CHANGED)
def test_the_order_and_the_amounts_of_changes(torchvision, places, name, monkeypatch):
    noted, plan = [], type(step := Compose([CHANGED[name]]).steps[0]).plan

    def note_colours(self, height, width, run):
        noted.append([])
        noted[-1] += map(as_torchvisions_call, plan(self, height, width, run))
        return []

    def note_policy(self, change, strength, size, run):
        noted[-1].append((POLICY_NAMES[CHANGES.index(change)], magnitude(self, change, strength)))
        return []

    monkeypatch.setattr(type(step), "plan", note_colours)
    monkeypatch.setattr(Policy, "change", note_policy)
    # Batches this small are planned row by row. Larger ones give the same pixels.
    list(places.with_pipeline([step], draws="counter").batches(5))
    theirs = torchvision["changed", name]
    names = sorted({change for row in theirs for change, _ in row})

    def table(rows):
        """A column for each change's amount, and one for each change at each place in the order."""
        amounts = [[dict(row).get(change, 0) for change in names] for row in rows]
        order = [
            [[c for c, _ in row[n : n + 1]] == [change] for change in names for n in range(4)] for row in rows
        ]
        return np.hstack([amounts, order])

    assert are_rows_alike(table(noted), table(theirs))
    amounts = defaultdict(lambda: ([], []))
    for side, rows in enumerate((noted, theirs)):
        for change, amount in (each for row in rows for each in row):
            amounts[change][side].append(round(amount, 3))
    for change, (own, other) in amounts.items():
        assert are_alike(own, other) and abs(len(own) - len(other)) < 4.5 * np.sqrt(len(own) + len(other)), (
            change
        )


def as_torchvisions_call(operation):
    if operation.step == "RandomGrayscale":
        return "rgb_to_grayscale", 3
    if operation.step == "GaussianBlur":
        return "gaussian_blur", operation.amount[1]
    return f"adjust_{operation.function.__name__}", operation.amount


def magnitude(policy, change, strength):
    """On torchvision's scale. What is made of a strength is tested with fixed parameters."""
    most = policy.strongest(*SIZE)
    signed = [most.shear] * 2 + [most.shift_x, most.shift_y, most.degrees] + [most.blend] * 4
    unsigned = [round(8 - abs(strength) * most.bits_lost), 1 - abs(strength), 0, 0]
    return [0, *(strength * each for each in signed), *unsigned][CHANGES.index(change)]


@pytest.mark.parametrize("mixing", MIXTURES, ids=lambda mixing: mixing["type"])
def test_what_is_mixed(torchvision, mixing):
    mix, given = Compose([mixing | {"layout": "CHW"}]), {"image": BLACK_AND_WHITE, "label": np.arange(2)}
    batches = (mix(given, seed) for seed in range(COUNT))
    own = np.array([np.append(batch["image"][0], batch["label"][0]) for batch in batches])
    assert are_rows_alike(own, torchvision["mixtures", mixing["type"]])
