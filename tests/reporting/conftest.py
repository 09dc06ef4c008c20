import pytest

import nnprobe as nnp


@pytest.fixture
def write(tmp_path):
    return lambda sweep, data: nnp.report(sweep, data, tmp_path / "report.html")
