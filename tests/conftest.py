import os
from pathlib import Path

import pytest
from hypothesis import settings
from toy import TINY, reversal, write_rows
from toy_media import save_backbone

import seqloom
from seqloom.cli.main import tune_memory

tune_memory()
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=int(os.environ.get("SEQLOOM_FUZZ") or 60), database=None
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """These two go first, or on a fresh machine both workers would compile the same kernels."""
    items.sort(key=lambda item: item.path.name not in ("test_kernels.py", "test_processors.py"))


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEQLOOM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def pairs():
    return reversal(600)


@pytest.fixture(scope="session")
def table(tmp_path_factory, pairs):
    return write_rows(tmp_path_factory.mktemp("data") / "pairs.tsv", pairs)


@pytest.fixture(scope="session")
def model(tmp_path_factory, table):
    """Trained to reverse words. Tests must not change its folder."""
    folder = tmp_path_factory.mktemp("trained") / "model"
    return seqloom.train(table, folder, steps=400, settings=TINY | {"dropout": 0, "batch_tokens": 512}, quiet=True)


@pytest.fixture(scope="session")
def real_data():
    if not Path(os.environ.get("SEQLOOM_DATA") or "missing").is_dir():
        pytest.skip("SEQLOOM_DATA does not name the folder of public data sets")
    return Path(os.environ["SEQLOOM_DATA"])
