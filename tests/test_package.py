"""The public names load lazily, and type checkers see what they are."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import statsmodels_zeta as smz

ROOT = Path(smz.__file__).parent.parent


def run(*arguments):
    command, path = [sys.executable, *arguments], {"MYPYPATH": str(ROOT)}
    return subprocess.run(command, cwd=ROOT, env=os.environ | path, capture_output=True, text=True)


def test_importing_the_package_loads_nothing_else():
    code = "import sys, statsmodels_zeta; print({'numpy', 'numba'} & set(sys.modules))"
    assert run("-c", code).stdout.strip() == "set()"


def test_each_name_is_what_it_says():
    assert {"ZetaTest", "compare", "zheng"} < set(dir(smz))
    assert [getattr(smz, name).__name__ for name in smz.__all__] == smz.__all__
    with pytest.raises(AttributeError, match="ZetaTset"):
        _ = smz.ZetaTset


def test_mypy_sees_each_signature_and_a_misspelt_name(tmp_path):
    pytest.importorskip("mypy")
    script = tmp_path / "script.py"
    lines = [f"reveal_type(smz.{name})" for name in smz.__all__]
    script.write_text("\n".join(["import statsmodels_zeta as smz", *lines, "smz.ZetaTset"]))
    config = tmp_path / "mypy.ini"
    # Other libraries are skipped to save time.
    config.write_text(
        "[mypy]\nfollow_imports = skip\nno_site_packages = True\nno_implicit_reexport = True\n"
        f"cache_dir = {os.devnull}\n[mypy-statsmodels_zeta.*]\nfollow_imports = silent\n"
    )
    output = run("-m", "mypy", "--config-file", str(config), str(script)).stdout
    assert output.count('Revealed type is "def (') == len(smz.__all__)
    assert "-> statsmodels_zeta.inadequacy.model.ZetaTest" in output
    assert 'no attribute "ZetaTset"' in output
