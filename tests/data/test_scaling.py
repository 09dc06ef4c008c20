import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import nnprobe as nnp
from nnprobe.data.scaling import input_spread, resolve_scaling

RNG = np.random.default_rng(0)
SECONDS = RNG.uniform(0, 60, 200)
TIMES = pd.DataFrame({"time": 1.7e9 + SECONDS, "mass": RNG.normal(size=200)})


@pytest.mark.parametrize("from_file", [False, True])
def test_unix_times_keep_their_seconds(load, from_file):
    late = SECONDS > 30
    text = TIMES.assign(label=late).to_csv(index=False)
    data = load(text) if from_file else nnp.Dataset.from_arrays(TIMES, late)
    saved = json.dumps(resolve_scaling("standard", data.train.x).to_json())
    x, rest = nnp.Scaling(**json.loads(saved)).for_device(data.test.x)
    train, test = data.train.x[:, 0] - 1.7e9, data.test.x[:, 0] - 1.7e9
    assert ((test > 30) == data.test.y).all()
    assert (x.dtype, rest) == (np.float32, nnp.Scaling())
    np.testing.assert_allclose(x[:, 0], (test - train.mean()) / train.std(), atol=1e-4)


@pytest.mark.parametrize("x", [SECONDS, 1.7e9 + 1e6 * SECONDS, np.full(200, 1.7e9 + 1)])
def test_other_columns_stay_float32(x):
    data = nnp.Dataset.from_arrays(x, SECONDS > 30)
    scaling = resolve_scaling("standard", data.train.x)
    assert data.train.x.dtype == scaling.offset.dtype == np.float32
    assert scaling.for_device(data.train.x)[0] is data.train.x


def test_large_images_are_measured_in_small_blocks():
    x = np.random.default_rng(0).integers(0, 256, (100, 224, 224, 3), np.uint8)
    tracemalloc.start()
    scaling = resolve_scaling("standard", x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # All of them as float64 would take 120 MB.
    assert scaling.offset[0] == pytest.approx(x[..., 0].mean())
    assert scaling.scale[0] == pytest.approx(x[..., 0].std())


def test_the_spread_is_that_of_each_scaled_input():
    x = np.random.default_rng(0).integers(0, 256, (50, 4, 5, 3), np.uint8)
    scaling = nnp.Scaling(7, [2, -4, 8])
    np.testing.assert_allclose(input_spread(x, scaling), scaling(x).std(axis=0), rtol=1e-5)


@pytest.mark.parametrize("lowest", [0, 254, 255])
def test_the_spread_of_bytes_is_numpys(lowest):
    x = np.random.default_rng(0).integers(lowest, 256, (5000, 3, 2), np.uint8)
    np.testing.assert_allclose(input_spread(x, nnp.Scaling(0, 255)), (x / 255).std(0), rtol=1e-6)
