"""Kills at each moment of saving, rival runs, and folders from strangers."""

import json
import os
import pathlib
import shutil
import zipfile

import numpy as np
import pytest
import toy_media
from toy import TINY, contents, same_weights, write_rows

import seqloom
from seqloom import SeqloomError
from seqloom.codecs.media import backbone
from seqloom.data.batches import evened
from seqloom.storage import folder, tensors
from seqloom.storage.writer import locked


def test_a_kill_at_any_rename_leaves_a_folder_that_loads_and_resumes(pairs, tmp_path, monkeypatch):
    """The folder is copied before and after every rename of a run that replaces another model."""
    out, moments = tmp_path / "m", []
    seqloom.train(pairs, out, steps=1, settings=TINY | {"target_tokenizer": "subwords"}, quiet=True)
    options = {"steps": 3, "settings": TINY, "quiet": True}

    def watched(move):
        def moving(path, target):
            result = move(path, target)
            moments.append(shutil.copytree(out, tmp_path / str(len(moments))))
            return result

        return moving

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(pathlib.Path, name, watched(getattr(pathlib.Path, name)))
        whole = seqloom.train(pairs, out, overwrite=True, **options)
    assert len(moments) > 8
    for moment in moments:
        assert seqloom.load(moment).codec.target.kind == "symbols"
        assert same_weights(
            seqloom.train(pairs, moment, resume=True, **options).network.weights(), whole.network.weights()
        )
        assert contents(moment).keys() == contents(out).keys()


def test_a_second_run_is_kept_out(model, pairs, tmp_path):
    out = shutil.copytree(model.path, tmp_path / "m")
    with locked(out), pytest.raises(SeqloomError, match="Another run"):
        seqloom.train(pairs, out, steps=1, settings=TINY, overwrite=True, quiet=True)
    assert contents(out) == contents(model.path)


def forged(model, path, change, notes=None):
    """A copy whose manifest is changed, with checksums that agree."""
    shutil.copytree(model.path, path)
    change(fields := json.loads((path / "model.json").read_bytes()))
    (path / "model.json").write_text(json.dumps(fields))
    (path / "weights.safetensors").write_bytes(
        tensors.to_bytes(model.network.weights(), folder._identity(fields), notes)
    )
    return path


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f["settings"].update(reward="own.py:run", objective="reinforce"),
        lambda f: f["settings"].update(width=4096, encoder_layers=48, decoder_layers=48, feed_forward=16_384),
        lambda f: f["settings"].pop("width"),
        lambda f: f["limits"].update(slack=10**12),
        lambda f: f["files"].update({"../other": "0"}),
        lambda f: f.update(recipe="own.py:run"),
        lambda f: f.update(recipe="speech-to-text"),
    ],
    ids=["code", "size", "no width", "limits", "path", "recipe", "other recipe"],
)
def test_a_forged_folder_is_refused_and_runs_nothing(model, tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text("open('ran', 'w')")
    assert seqloom.load(forged(model, tmp_path / "sound", lambda _: None)).predict(["abc"])[0].output == "C B A"
    with pytest.raises(SeqloomError):
        seqloom.load(forged(model, tmp_path / "m", change))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("calibration", [7, ["chrf", [1.0]], ["chrf", ["a"] * 4], ["chrf", [float("nan")] * 4]])
def test_a_forged_calibration_is_refused(model, tmp_path, calibration):
    with pytest.raises(SeqloomError, match="bad calibration"):
        seqloom.load(forged(model, tmp_path / "m", lambda _: None, {"calibration": calibration}))


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
@pytest.mark.parametrize("name", ["model.json", "vocabulary.json", "weights.safetensors", "log.jsonl"])
def test_a_link_out_of_the_folder_is_not_followed(model, tmp_path, name):
    out = shutil.copytree(model.path, tmp_path / "m")
    (out / name).symlink_to((out / name).rename(tmp_path / name))
    with pytest.raises(SeqloomError, match=f"{name} is a link"):
        assert seqloom.load(out).log


def test_a_saved_backbone_name_downloads_nothing(monkeypatch):
    asked = []

    def download(name, local_files_only, **_):
        asked.append(local_files_only)
        raise OSError("not in the cache")

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.raises(SeqloomError, match="not on this machine"):
        backbone.load("someone/something", "0")
    assert asked == [True]


def test_archive_members_are_never_written(tmp_path):
    (data := tmp_path / "data").mkdir()
    with zipfile.ZipFile(data / "all.zip", "w") as archive:
        for name in ("a.wav", "../b.wav"):
            archive.writestr(name, toy_media.item("audio", "ab").content)
    seqloom.train(write_rows(data / "a.tsv", [("a.wav", "x"), ("../b.wav", "y")]), tmp_path / "m", steps=1, quiet=True)
    assert not [*tmp_path.rglob("*.wav")]


def test_one_huge_line_does_not_pad_a_whole_training_batch():
    sizes = np.array([*[10] * 300, 2000, 12])
    runs = evened(np.arange(302), sizes)
    assert sorted(np.concatenate(runs)) == [*range(302)]
    assert sum(len(run) * sizes[run].max() for run in runs) < 2 * sizes.sum()
    assert len(evened(np.arange(300), sizes)) == 1
