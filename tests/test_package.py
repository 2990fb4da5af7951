import os
import subprocess
import sys
import zipfile
from pathlib import Path

from toy import run

ROOT = Path(__file__).parent.parent


def test_the_built_wheel_runs_outside_the_checkout(tmp_path, model):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site/seqloom/serving/page.js").is_file()
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PYTHONPATH": str(tmp_path / "site"), "SEQLOOM_KERNELS": "reference"},
    }
    place = subprocess.check_output([sys.executable, "-c", "import seqloom; print(seqloom.__file__)"], **options)
    assert Path(place.decode().strip()).is_relative_to(tmp_path)
    assert run("predict", model.path, stdin="abc\n", **options).stdout == model.predict(["abc"])[0].output + "\n"
