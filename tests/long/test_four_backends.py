"""The bundled matrix on every backend. Podman and Apptainer run as a user without privileges."""

import pytest

from support import essence

grids = {}


@pytest.mark.parametrize("lab", ["local", "docker", "podman", "apptainer"], indirect=True)
def test_the_bundled_matrix_gives_one_grid(lab):
    ran = lab.run("--device", "cpu", tf=None, backend=lab.backend)
    assert ran.code == 0, ran.err
    assert {cell["backend"] for cell in ran.cells} == {lab.backend}
    assert {cell["status"] for cell in ran.cells} == {"pass", "fail"}
    grids[lab.backend] = essence(ran.cells)
    print(lab.backend, [(cell["status"], cell["kind"]) for cell in ran.cells])
    assert all(grid == grids[lab.backend] for grid in grids.values())
