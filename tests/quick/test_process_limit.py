"""The number of processes that a cell may have."""

import pytest

from tfmatrix.backends import limits
from tfmatrix.util.errors import UserError


@pytest.mark.parametrize(("cores", "most", "limit"), [(2, 2**22, 4096), (128, 2**22, 131072), (128, 32768, 16384)])
def test_the_default_limit_on_processes_grows_with_the_cores_and_leaves_the_host_half(cores, most, limit):
    assert limits.default_process_limit(cores, most) == limit


@pytest.mark.parametrize("written", ["many", "0", "-5", "1.5", "9" * 5000])
def test_a_wrong_limit_on_processes_is_refused(monkeypatch, written):
    monkeypatch.setenv("TFMATRIX_PROCESS_LIMIT", written)
    with pytest.raises(UserError, match=r"TFMATRIX_PROCESS_LIMIT is .* whole number"):
        limits.process_limit()
