import hashlib
import http.server
import io
import json
import shutil
import socket
import struct
import subprocess
import sys
import tarfile
import threading
import time
from functools import partial

import pytest
from data_files import assert_holds, write_cifar_folder, write_idx_folder
from PIL import Image

import nnprobe as nnp

pytestmark = pytest.mark.slow

SHORT_WAITS = "from nnprobe.data.readers import catalogue as c; c.NOTICE_SECONDS, c.{}"


@pytest.fixture
def server(tmp_path):
    """Serves tmp_path/served on loopback, and records what is asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            asked.append(self.path)

        def do_GET(self):
            time.sleep(0 if asked else server.first_delay)
            super().do_GET()

    handler = partial(Handler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        server.asked, server.folder = asked, tmp_path / "served"
        server.first_delay = 0
        yield server
        server.shutdown()


def publish(sandbox, folder, port):
    sandbox.publish(
        {
            f"http://127.0.0.1:{port}/{path.name}": (
                path.stat().st_size,
                hashlib.sha256(path.read_bytes()).hexdigest(),
            )
            for path in folder.iterdir()
        }
    )


def test_a_download_shows_progress_and_is_cached(sandbox, server, capfd):
    arrays = write_idx_folder(server.folder)
    publish(sandbox, server.folder, server.server_port)

    data = nnp.load_dataset("fashion_mnist")

    assert_holds(data, arrays)
    assert (data.source, data.classes[9]) == ("fashion_mnist", "Ankle boot")
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "100%" in printed.err
    program = (
        "import sys, subprocess, nnprobe; subprocess.run = None;"
        "print(nnprobe.load_dataset('fashion_mnist').fingerprint, *sys.modules)"
    )
    again = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert again.stdout.split()[0] == data.fingerprint
    assert not {"tensorflow", "tensorflow_datasets"} & set(again.stdout.split())

    server.asked.clear()
    (sandbox.cache / "fashion_mnist.npz").write_bytes(b"damaged")
    assert nnp.load_dataset("Fashion-MNIST").fingerprint == data.fingerprint
    assert not server.asked


def test_cifar10_is_read_from_its_archive(sandbox, server, tmp_path, capfd):
    arrays = write_cifar_folder(tmp_path / "batches")
    server.folder.mkdir()
    with tarfile.open(server.folder / "cifar-10-binary.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "batches", "cifar-10-batches-bin")
    publish(sandbox, server.folder, server.server_port)
    server.first_delay = 1.5  # A slow first answer is waited for, with a notice.
    sandbox.setenv("SANDBOX_CODE", SHORT_WAITS.format("CONNECT_SECONDS = 0.1, 0.5"))
    assert_holds(nnp.load_dataset("cifar10"), arrays)
    assert "Waiting up to 90 s" in capfd.readouterr().err


def test_a_download_with_the_wrong_checksum_is_not_kept(sandbox, server):
    write_idx_folder(server.folder)
    publish(sandbox, server.folder, server.server_port)
    (server.folder / "train-labels-idx1-ubyte.gz").write_text("<html>Sign in to the Wi-Fi</html>")
    with pytest.raises(nnp.DataError, match="wrong checksum"):
        nnp.load_dataset("kmnist")
    assert not list(sandbox.cache.glob("*.npz")) + list(sandbox.cache.glob("kmnist/*.gz"))


@pytest.mark.parametrize(("listening", "cause"), [(False, "refused"), (True, "does not answer")])
def test_offline_the_message_says_where_to_put_the_files(
    sandbox, tmp_path, capfd, listening, cause
):
    write_idx_folder(tmp_path / "files")
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
            sandbox.setenv("SANDBOX_CODE", SHORT_WAITS.format("ANSWER_SECONDS = 5, 1"))
        publish(sandbox, tmp_path / "files", port.getsockname()[1])
        with pytest.raises(nnp.DataError, match=cause) as raised:
            nnp.load_dataset("mnist")
    assert f"Put these files in {sandbox.cache / 'mnist'}" in str(raised.value)
    assert "t10k-labels-idx1-ubyte.gz" in str(raised.value)
    assert capfd.readouterr() == ("", "")


def test_real_mnist_put_there_by_hand_is_used_though_packed_anew(sandbox, real_data):
    shutil.copytree(real_data / "mnist", sandbox.cache / "mnist", copy_function=shutil.copyfile)
    (sandbox.cache / "mnist").chmod(0o755)
    by_path = nnp.load_dataset(real_data / "mnist")
    assert nnp.load_dataset("mnist").fingerprint == by_path.fingerprint


def test_other_files_under_the_same_names_are_refused(sandbox):
    write_idx_folder(sandbox.cache / "mnist")
    with pytest.raises(nnp.DataError, match=r"ubyte\.gz is not the published"):
        nnp.load_dataset("mnist")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("beans", r"pip install 'nnprobe\[tensorflow\]'"),
        ("imdb_reviews", "not an image-classification set"),
        ("emnist/nope", "It has byclass, .*letters"),
        ("emnist/letters", "37 classes instead of 26.*emnist-letters-"),
        ("cifar1000", "Did you mean 'cifar100'"),
    ],
)
def test_names_that_cannot_be_loaded_say_why(sandbox, name, message):
    with pytest.raises(nnp.DataError, match=message):
        nnp.load_dataset(name)


def test_a_remote_folder_is_not_taken_for_a_local_one(sandbox):
    sandbox.setenv("TFDS_DATA_DIR", "gs://bucket/sets")
    with pytest.raises(nnp.DataError, match=r"is gs://bucket/sets, but .* local folders only"):
        nnp.load_dataset("cifar100")


def field(number, content):
    """A protocol buffer's field of under 128 bytes."""
    return bytes([number << 3 | 2, len(content)]) + content


def prepare(folder, bands=1, dtype="uint8"):
    """Write ten examples as tensorflow-datasets does."""
    folder.mkdir(parents=True)
    with (folder / "cifar100-train.tfrecord-00000-of-00001").open("wb") as records:
        for i in range(10):
            Image.new("L", (1, 1), i).save(png := io.BytesIO(), "PNG")
            image = field(1, b"image") + field(2, field(1, field(1, png.getvalue())))
            label = field(1, b"label") + field(2, field(3, field(1, bytes([i % 2]))))
            record = field(1, field(1, image) + field(1, label))
            records.write(struct.pack("<QI", len(record), 0) + record + bytes(4))
    splits = [{"name": "train", "shardLengths": ["10"], "numBytes": "1"}]
    info = {"name": "cifar100", "version": "3.0.0", "fileFormat": "tfrecord", "splits": splits}
    (folder / "dataset_info.json").write_text(json.dumps(info))
    package = "tensorflow_datasets.core.features."
    features = {
        "image": {
            "pythonClassName": package + "image_feature.Image",
            "image": {"shape": {"dimensions": ["1", "1", str(bands)]}, "dtype": dtype},
        },
        "label": {
            "pythonClassName": package + "class_label_feature.ClassLabel",
            "classLabel": {"numClasses": "2"},
        },
    }
    (folder / "features.json").write_text(
        json.dumps(
            {
                "pythonClassName": package + "features_dict.FeaturesDict",
                "featuresDict": {"features": features},
            }
        )
    )


def test_a_version_that_the_catalogue_has_dropped_opens_if_it_is_prepared(sandbox):
    prepare(sandbox.prepared / "cifar100" / "3.0.0")
    data = nnp.load_dataset("cifar100:3.0.0")
    assert sorted([*data.train.x.flat, *data.test.x.flat]) == list(range(10))
    assert (data.train.x.ravel() % 2).tolist() == data.train.y.tolist()


@pytest.mark.parametrize(("bands", "dtype"), [(1, "float32"), (2, "uint8"), (4, "uint8")])
def test_images_that_are_no_pictures_are_refused(sandbox, bands, dtype):
    prepare(sandbox.prepared / "cifar100" / "3.0.0", bands, dtype)
    with pytest.raises(nnp.DataError, match=f"{dtype} images with {bands} bands.*from_arrays"):
        nnp.load_dataset("cifar100")


def test_a_cut_off_record_file_is_refused(sandbox):
    prepare(folder := sandbox.prepared / "cifar100" / "3.0.0")
    (records,) = folder.glob("*.tfrecord-*")
    records.write_bytes(records.read_bytes()[:-20])
    with pytest.raises(nnp.DataError, match=r"cifar100/3\.0\.0 is damaged"):
        nnp.load_dataset("cifar100")
