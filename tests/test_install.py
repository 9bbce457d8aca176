"""Real installs run the main job outside the checkout: ``pytest -m slow tests/test_install.py``.

Each needs a package index, and takes a minute or two.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="uses chmod")]

ROOT = Path(__file__).parents[1]
# File permissions do not bind root until it gives up these rights.
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if IS_ROOT else []
SPAWNED = """
import multiprocessing
import numpy as np, pymc as pm
import bayesdens as bd

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    model, data = bd.KernelRegression("log(foodexp) ~ log(income)"), bd.load_dataset("engel")
    with model.pymc_model(data):
        options = {"tune": 100, "chains": 2, "step": bd.TailoredMetropolis(), "random_seed": 1}
        runs = [pm.sample(100, cores=cores, mp_ctx="spawn", **options) for cores in (1, 2)]
    np.testing.assert_array_equal(*(run["posterior"]["h"] for run in runs))
    assert runs[0]["posterior"]["h"].std() > 0
"""


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def built(kind, folder):
    if kind == "git":
        return f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "build", f"--{kind}", "--outdir", folder, ROOT)
    return next(folder.iterdir())


@pytest.mark.parametrize("version", ["3.12", "3.13"])
@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_a_read_only_install_runs_the_main_job(kind, version, tmp_path):
    if not (python := shutil.which(f"python{version}")):
        pytest.skip(f"python{version} is not on the PATH")
    venv, home = tmp_path / "venv", tmp_path / "home"
    run(python, "-m", "venv", venv, cwd=ROOT)
    run(venv / "bin/pip", "install", "-q", built(kind, tmp_path / "dist"))
    home.mkdir()
    (home / "spawned.py").write_text(SPAWNED)
    at_home = {"cwd": home, "env": {"HOME": str(home), "PATH": os.defpath}}
    run("chmod", "-R", "a-w", venv)
    try:
        job = ["compare", "engel", "log(foodexp) ~ log(income)", "--out", "out"]
        run(*AS_A_USER, venv / "bin/bayesdens", *job, **at_home)
        run(*AS_A_USER, venv / "bin/python", "spawned.py", **at_home)
        assert not list(venv.rglob("bayesdens/**/*.nbi"))
    finally:
        run("chmod", "-R", "u+w", venv)
        shutil.rmtree(venv)
    assert list(home.rglob("*.nbi")), "the kernels are cached in the user's folder"
    assert pd.read_csv(home / "out/comparison.csv")["probability"].sum() == pytest.approx(1)
    assert (home / "out/report.html").stat().st_size > 10_000
