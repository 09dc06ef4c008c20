"""Several devices, and devices that this machine may not have."""

import os
import re
import subprocess
import sys

import jax
import optax
import pytest
from plain import assert_close, blobs, noise_images, plain_loop, train

import nnprobe as nnp
from nnprobe.backends.hardware import Hardware
from nnprobe.backends.plain import PlainProgram
from nnprobe.backends.program import Layout, put_on_device
from nnprobe.planning.plan import configurations
from nnprobe.planning.request import Request

SCRIPT = """
import sys, jax, nnprobe as nnp, plain
assert jax.local_device_count() == 3
for name, data in {"tiny": plain.blobs(), "wide": plain.noise_images(100, (20, 20, 1))}.items():
    plain.train(data, nnp.MLP(12), seeds=7, epochs=3, batch_size=50, out=f"{sys.argv[1]}/{name}")
"""


@pytest.mark.slow
def test_members_sharded_over_three_devices_load_and_carry_on_with_one(tmp_path):
    path = os.pathsep.join(sys.path)
    environment = {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu", "PYTHONPATH": path}
    subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path], env=os.environ | environment, check=True
    )
    for name, data in {"tiny": blobs(), "wide": noise_images(100, (20, 20, 1))}.items():
        assert nnp.load(tmp_path / name).environment["device"]["count"] == 3
        assert nnp.load(tmp_path / name).environment["backend"] == "plain"
        request = {"seeds": 7, "epochs": 10, "batch_size": 50}
        carried_on = train(data, nnp.MLP(12), **request, out=tmp_path / name)
        assert_close(carried_on.params, train(data, nnp.MLP(12), **request).params)


def planned(model, **settings):
    request = Request(
        noise_images(100, (12, 12, 1)), model, **{"epochs": 300, "batch_size": 32} | settings
    )
    return configurations(request)[0]


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(("model", "precision"), [(nnp.MLP(), "bfloat16"), (nnp.CNN(), "float32")])
def test_an_accelerator_gets_many_epochs_in_loops_of_known_length(platform, model, precision):
    configuration, hardware = planned(model, precision=precision, patience=3), Hardware()
    (data,) = put_on_device([configuration.scaling.value.splits], hardware).values()
    hardware.on_cpu = False
    program = PlainProgram([configuration], data, Layout(4), hardware)
    functions = program.functions([(0, configuration.steps)])
    longest, *_ = functions
    assert longest.steps > 10 * configuration.loop.schedule.steps_per_epoch
    assert longest.ends_row
    steps, score = (
        program.lower(functions[name], lowering_platforms=(platform,)).as_text()
        for name in (longest, "score")
    )
    conditions = re.findall(r"cond \{(.*?)\} do", steps, re.S)
    assert conditions
    assert all(re.match(r"\s*%\S+ = stablehlo.constant dense<\d+>", each) for each in conditions)
    assert not re.search(r"stablehlo\.(case|if|convolution)|callback", steps + score)
    assert bool(re.search("dot_general.*xbf16>", steps)) == (precision == "bfloat16")
    assert "HIGHEST" in score


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU")
def test_a_member_on_an_accelerator_matches_a_plain_loop():
    data, model = noise_images(100, (28, 28, 1)), nnp.MLP(16, outputs=3)
    settings = {"epochs": 4, "batch_size": 24}
    sweep = train(data, model, optax.sgd(0.05), seeds=64, validation=0, **settings)
    with jax.default_matmul_precision("float32"):
        x, y = data.train
        expected = plain_loop(model, optax.sgd(0.05), x / 255, y, seed=63, **settings)
    assert_close(sweep.network(seed=63).params, expected)
