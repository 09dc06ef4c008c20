"""Sets that TensorFlow really prepares, from local files. It runs only in child processes."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from data_files import assert_holds, write_idx_folder
from PIL import Image

import nnprobe as nnp

TF_PYTHON = os.environ.get("NNPROBE_TEST_TF_PYTHON")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not TF_PYTHON,
        reason="needs TensorFlow: set NNPROBE_TEST_TF_PYTHON to a Python with nnprobe[tensorflow]",
    ),
]

# Adds a set to the catalogue. Its test split has no labels, as in a competition.
SHADES = """
import pathlib
import tensorflow_datasets as tfds

class Shades(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    pkg_dir_path = code_path = tfds.core.Path(os.environ["FILES"])

    def _info(self):
        features = {"photo": tfds.features.Image(), "kind": tfds.features.ClassLabel(names="zyx")}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, manager):
        pathlib.Path(os.environ["FILES"], "gpus").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
        spans = {"train": range(15), "validation": range(15, 18), "test": range(18, 20)}
        return {name: self._generate_examples(span) for name, span in spans.items()}

    def _generate_examples(self, span):
        for i in span:
            yield i, {"photo": f"{os.environ['FILES']}/{i}.png", "kind": i % 3 if i < 18 else -1}
"""

PREPARE_MNIST = """
import json, sys, unittest.mock
import tensorflow_datasets as tfds
from tensorflow_datasets.image_classification import mnist

mnist._TRAIN_EXAMPLES, mnist._TEST_EXAMPLES = 30, 10
local = lambda self, urls: {k: f"{sys.argv[1]}/{v.split('/')[-1][:-3]}" for k, v in urls.items()}
tfds.download.DownloadManager.download_and_extract = local
mnist.KMNIST().download_and_prepare(file_format="array_record")
mnist.FashionMNIST().download_and_prepare(file_format="tfrecord")
"""


def run_with_tensorflow(program, *arguments, **environment):
    done = subprocess.run(
        [TF_PYTHON, "-c", program, *map(str, arguments)],
        env=os.environ | {"SANDBOX_TENSORFLOW": "1"} | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_set_is_prepared_off_the_gpu_and_then_read_without_tensorflow(sandbox, tmp_path):
    for i in range(20):
        Image.new("RGB", (8 + i, 9), (10 * i, 0, 255)).save(tmp_path / f"{i}.png")
    program = (
        "import json, sys, nnprobe; data = nnprobe.load_dataset('shades', resize=(4, 6));"
        "print(json.dumps([data.fingerprint, 'tensorflow' in sys.modules]))"
    )
    printed = run_with_tensorflow(
        program, SANDBOX_CODE=SHADES, FILES=str(tmp_path), CUDA_VISIBLE_DEVICES="0"
    )
    fingerprint, imported = json.loads(printed)
    assert not imported
    assert (tmp_path / "gpus").read_text() == "-1"

    shutil.rmtree(sandbox.cache)
    data = nnp.load_dataset("shades", resize=(4, 6))
    assert data.fingerprint == fingerprint
    assert (data.classes, data.input_shape) == (("z", "y", "x"), (4, 6, 3))
    numbers = {name: split.x[:, 0, 0, 0] // 10 for name, split in data.splits.items()}
    assert sorted([*numbers["train"], *numbers["test"]]) == list(range(15))
    assert sorted(numbers["validation"]) == [15, 16, 17]
    for name, split in data.splits.items():
        np.testing.assert_array_equal(split.y, numbers[name] % 3)
    with pytest.raises(nnp.DataError, match=r"differ in size.*resize="):
        nnp.load_dataset("shades")


def test_prepared_originals_come_back_in_the_order_of_their_files(sandbox, tmp_path):
    arrays = write_idx_folder(tmp_path / "files", "{split}-{part}-idx{axes}-ubyte")
    run_with_tensorflow(PREPARE_MNIST, tmp_path / "files")
    assert_holds(nnp.load_dataset("kmnist"), arrays)
    assert_holds(nnp.load_dataset("fashion_mnist"), arrays)
    assert "tensorflow" not in sys.modules
