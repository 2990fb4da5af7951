"""Several corpora, fine-tuning, TensorBoard, notebooks and the Hub."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from toy import TINY, flags, reversal, run, same_weights, write_rows

import seqloom
from seqloom import SeqloomError
from seqloom.api.gathering import gather
from seqloom.data import bulk
from seqloom.data.batches import Shuffler
from seqloom.data.corpus import Reading
from seqloom.training.display import Display


def test_examples_are_drawn_by_their_corpus_weight():
    shuffler, counts = Shuffler(np.ones(400, int), 50, 0, [(100, 1), (200, 0.25), (100, 3)]), np.zeros(400)
    while shuffler.epochs < 30:
        np.add.at(counts, shuffler.next(1)[0], 1)
    assert [counts[100:300].mean(), counts[300:].mean()] / counts[:100].mean() == pytest.approx([0.25, 3], rel=0.02)
    assert counts.all()


def test_further_corpora_are_learned_and_named(table, pairs, tmp_path):
    sides = [write_rows(tmp_path / name, [[text] for text in side]) for name, side in (("a", "xy"), ("b", "XY"))]
    long = write_rows(tmp_path / "long.tsv", [("abc", "C B A"), ("a" * 2000, "A")])
    more = "--also", f"{sides[0]},{sides[1]}", "--weight", 50, "--also", long, "--weight", 1
    done = run("train", table, *more, "--out", tmp_path / "m", "--steps", 60, *flags(TINY))
    assert "long.tsv: skipped line 2, longer than" in done.stderr
    assert [p.output for p in seqloom.load(tmp_path / "m").predict(["x", "y"])] == ["X", "Y"]


def test_a_split_dev_set_stays_out_of_every_corpus(pairs):
    material = gather(pairs, None, Reading(), Display(True), [pairs[::-1]])
    assert not {e.key for e in material.dev} & {e.key for e in material.train}
    assert len(material.train) == 2 * (len(pairs) - len(material.dev))


def test_large_and_small_corpora_mix_alike(table, pairs, tmp_path, monkeypatch):
    options = {"also": [reversal(50, 1)], "weights": [4], "dev": pairs[:9], "steps": 5, "settings": TINY, "quiet": True}
    small = seqloom.train(table, tmp_path / "small", **options)
    monkeypatch.setattr(bulk, "LARGE", 1)
    assert same_weights(seqloom.train(table, tmp_path / "large", **options).network.weights(), small.network.weights())
    with pytest.raises(SeqloomError, match=r"weight 4 and is now .* weight 5"):
        seqloom.train(table, tmp_path / "large", resume=True, **options | {"weights": [5]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1]}, "1 --weight for 0"),
        ({"also": [[("a", "b")]], "weights": [0]}, "above 0"),
        ({"also": "a"}, "list"),
    ],
)
def test_wrong_weights_are_refused(pairs, tmp_path, options, message):
    with pytest.raises(SeqloomError, match=message):
        seqloom.train(pairs, tmp_path, quiet=True, **options)


def test_tensorboard_gets_the_log(pairs, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    model = seqloom.train(pairs, tmp_path / "m", steps=30, settings=TINY, tensorboard=tmp_path / "board", quiet=True)
    events = EventAccumulator(str(tmp_path / "board")).Reload()
    assert [event.step for event in events.Scalars("train/loss")] == [*range(1, 31)]
    assert [event.value for event in events.Scalars("dev/cer")] == pytest.approx([r["dev"]["cer"] for r in model.log])


def test_notebooks_show_text_as_text(model):
    assert "dev exact_match" in model._repr_html_()
    predictions = model.predict(["abc", "<b>"], nbest=2, lexicon={"<b>": "<b>"})
    for shown in (predictions, predictions[1], model.explain("<b>abc")):
        assert "&lt;b&gt;" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
    assert predictions[0].nbest[1].output in predictions._repr_html_()


def test_a_hub_name_is_fetched_and_a_slip_in_a_path_is_not(model, tmp_path):
    files, asked, commit = {path.name: path.read_bytes() for path in model.files}, [], "0" * 40

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            listing = {"id": "me/model", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            tree = [{"type": "file", "path": name, "size": len(files[name]), "oid": commit} for name in files]
            body = (
                files.get(self.path.rpartition("/")[2])
                or json.dumps(tree if "/tree/" in self.path else listing).encode()
            )
            self.send_response(200 if "me/model" in self.path else 404)
            for header in (
                ("X-Repo-Commit", commit),
                ("ETag", hashlib.sha1(body).hexdigest()),
                ("Content-Length", len(body)),
            ):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever).start()
        try:
            place = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "home")}
            others = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
            options = {
                "cwd": tmp_path,
                "env": others | place | {"NO_PROXY": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"},
            }
            assert run("predict", "me/model", stdin="abc", **options).stdout == "C B A\n"
            assert "did not give it" in run("predict", "me/other", status=2, **options).stderr
            assert "does not exist" in run("predict", "home/modle", status=2, **options).stderr
        finally:
            hub.shutdown()
    assert not any("modle" in path or "checkpoint" in path for path in asked)


def test_fine_tuning_is_gentle_on_familiar_data_and_bold_on_strange(model, pairs, tmp_path):
    strange = [(word, " ".join(word.upper())) for word, _ in pairs[:100]]
    same, other = (
        seqloom.train(rows, tmp_path / name, init=model.path, steps=30, quiet=True)
        for name, rows in (("same", pairs[:100]), ("other", strange))
    )
    assert 10 * same.settings["learning_rate"] < other.settings["learning_rate"]
    assert same.evaluate(pairs[100:200])["exact_match"] > 95
