import subprocess
import sys

import pytest
import toy
from toy import TINY, run

import seqloom
from seqloom import SeqloomError
from seqloom.exporting import onnx
from seqloom.exporting.checking import TOLERANCE


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx") / "out"
    seqloom.load(model.path, precision="float32").export(folder, format="onnx")
    return folder


@pytest.mark.parametrize(
    "options",
    [
        {"beam": 1},
        {"nbest": 3},
        {"count": 3, "top_p": 0.9, "seed": 1},
        {"prefix": "A", "no_repeat": 2},
        {"glossary": {"abc": "H H"}},
        {"exhaustive": True, "length_penalty": 0},
    ],
    ids=lambda options: next(iter(options)),
)
def test_it_answers_as_the_original_does(model, exported, options):
    inputs = ["abc", "", "hgfedc", "aß", "b", "a" * 2000]
    ours, theirs = (
        seqloom.load(path, precision="float32").predict(inputs, **options) for path in (model.path, exported)
    )
    for a, b in zip(ours, theirs, strict=True):
        assert (a.output, a.error, a.unknown, a.finished) == (b.output, b.error, b.unknown, b.finished)
        assert [p.output for p in a.nbest + a.samples] == [p.output for p in b.nbest + b.samples]
        assert (a.score, a.confidence) == pytest.approx((b.score, b.confidence), abs=1e-3)


def test_it_evaluates_as_the_original_does(model, exported, pairs):
    ours, theirs = (seqloom.load(path, precision="float32").evaluate(pairs[:30]) for path in (model.path, exported))
    assert (theirs["exact_match"], theirs["perplexity"]) == pytest.approx(
        (ours["exact_match"], ours["perplexity"]), 1e-4
    )


def test_it_runs_without_torch(model, exported):
    script = "import sys; sys.modules['torch'] = None; from seqloom.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "predict", exported], input=b"abc\n", capture_output=True)
    assert done.stdout.decode().strip() == model.predict(["abc"])[0].output, done.stderr


def test_it_holds_no_path_of_this_machine(exported):
    assert not any(
        sys.prefix.encode() in content or b"seqloom/" in content for content in toy.contents(exported).values()
    )


def test_what_needs_the_original_says_so(model, exported, table, tmp_path):
    opened = seqloom.load(exported)
    for attempt in (
        lambda: opened.explain("abc"),
        lambda: opened.export(tmp_path / "again", format="onnx"),
        lambda: seqloom.load([exported, model.path]),
        lambda: seqloom.train(table, tmp_path / "tuned", init=exported, steps=1, quiet=True),
    ):
        with pytest.raises(SeqloomError, match="is an ONNX export"):
            attempt()
    with pytest.raises(SeqloomError, match="exported"):
        opened.predict(["abc"], noise=1)


@pytest.mark.parametrize(
    "settings",
    [{"cell": "lstm", "attention": "location", "copying": True}, {"cell": "gru", "query": "previous"}],
    ids=["lstm", "gru"],
)
def test_recurrent_models_pass_their_check(settings):
    network = toy.build("attention-rnn", decoder_layers=1, **settings)[0].eval()
    engine = onnx.OnnxEngine(onnx.convert(network, toy.letters(20), 200), 0, False, 1)
    pairs = toy.random_pairs([3, 150, 9, 2], [20, 4, 1, 6])
    wanted = network.log_likelihood(pairs.batch(toy.CPU)).tolist()
    assert engine.log_likelihood(pairs) == pytest.approx(wanted, abs=20 * TOLERANCE)


def test_a_wrong_export_leaves_nothing(model, exported, tmp_path, monkeypatch):
    monkeypatch.setattr(
        onnx, "_graphs", lambda _: [(exported / name).read_bytes() for name in ("start.onnx", "step.onnx")]
    )
    changed = seqloom.load(model.path)
    changed.network.weights()["decoder.norm.gain"].mul_(1.1)
    with pytest.raises(SeqloomError, match="scores differ"):
        changed.export(tmp_path / "out", format="onnx")
    assert not [*tmp_path.iterdir()]


def test_other_kinds_are_refused(table, tmp_path):
    seqloom.train(table, tmp_path / "nat", recipe="nat", steps=1, settings=TINY, quiet=True)
    assert (
        "another kind" in run("export", tmp_path / "nat", "--format", "onnx", "--out", tmp_path / "o", status=2).stderr
    )
