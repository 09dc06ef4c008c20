import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

# The number of cores decides the chunks. This also reaches the processes that tests start.
os.environ["LOKY_MAX_CPU_COUNT"] = "2"
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compile_each_program_once(tmp_path_factory):
    """Most of the tests' time is compilation, and many of them train the same shapes."""
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR") or tmp_path_factory.mktemp("compiled")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@pytest.fixture(scope="session", autouse=True)
def leave_the_users_cache_alone(tmp_path_factory):
    os.environ["NNPROBE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds mnist/, cifar10-cut/ and ml4a-784-10-10.npz."""
    folder = os.environ.get("NNPROBE_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set NNPROBE_TEST_DATA to its folder")
    return Path(folder)
