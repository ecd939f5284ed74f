"""Run each notebook from top to bottom, under this interpreter."""

import os
from pathlib import Path

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
# The variable through which a notebook finds a file, and that file in the reference data.
FILES = {"CHWIRUT1_DAT": "nist/Chwirut1.dat", "WHEAT_TABLE": "lattice/wheat.tsv"}

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def execute(notebook, folder, variables):
    """Run a notebook, and return what it wrote to stderr. An error in a cell is raised."""
    # With no folders to search, the only kernel is this interpreter's.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    environment = {**os.environ, **variables, "IPYTHONDIR": str(folder)}
    environment.pop("MPLBACKEND", None)
    client = NotebookClient(notebook, km=manager, timeout=600)
    client.execute(cwd=str(folder), env=environment, cleanup_kc=True)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "".join(output.text for output in outputs if output.get("name") == "stderr")


@each_notebook
def test_runs_without_errors_or_warnings(path, tmp_path, request):
    variables = {
        name: str(request.getfixturevalue("reference_data").resolve() / file)
        for name, file in FILES.items()
        if name in path.read_text(encoding="utf-8")
    }
    assert execute(nbformat.read(path, 4), tmp_path, variables) == ""


@each_notebook
def test_is_stored_bare_and_ends_with_its_conclusion(path):
    cells = nbformat.read(path, 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    assert cells[-1].source.startswith("## Conclusion")


def test_a_warning_is_noticed(tmp_path):
    cell = nbformat.v4.new_code_cell("import warnings; warnings.warn('mind this')")
    assert "mind this" in execute(nbformat.v4.new_notebook(cells=[cell]), tmp_path, {})
