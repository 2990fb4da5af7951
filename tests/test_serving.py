import asyncio
import base64
import json
import signal
import socket
import subprocess
import sys
import threading

import httpx
import pytest
import toy_media
from fastapi.testclient import TestClient
from toy import COMMAND, run

import seqloom
from seqloom import SeqloomError
from seqloom.codecs.media.items import Item
from seqloom.inference.decoding import DEFAULTS
from seqloom.serving.app import create_app
from seqloom.serving.batching import Batcher, Overloaded
from seqloom.serving.requests import Predicting

FIXTURES = __file__.replace("test_serving.py", "fixtures/format-1/")


def client_of(model, **options):
    return TestClient(create_app(model, **options), "http://localhost")


@pytest.fixture(scope="module")
def client(model):
    with client_of(model) as client:
        yield client


@pytest.mark.parametrize(
    "options",
    [{}, {"nbest": 2, "beam": 3}, {"count": 2, "seed": 4}, {"glossary": {"abc": "H"}, "lexicon": {"fed": "x"}}],
    ids=str,
)
def test_it_gives_the_librarys_answers(client, model, options):
    inputs = ["abc", "", "a" * 2000, "<b>ß", "fed"] * 30
    answer = client.post("/predict", json={"inputs": inputs, **options}).json()
    assert answer == {"predictions": [p.as_json() for p in model.predict(inputs, **options)]}


def test_a_request_has_every_decoding_option():
    assert Predicting.model_fields.keys() ^ DEFAULTS.keys() == {"inputs", "batch_size"}


def test_unseeded_samples_differ(client):
    body = {"inputs": ["abc"], "count": 20, "temperature": 3}
    assert client.post("/predict", json=body).json() != client.post("/predict", json=body).json()


def test_the_other_routes(client, model):
    scores = client.post("/score", json={"inputs": ["abc", "fed"], "outputs": ["C B A", "A"]}).json()["scores"]
    assert scores == [each.as_json() for each in model.score([("abc", "C B A"), ("fed", "A")])]
    assert client.post("/score", json={"inputs": ["abc"], "outputs": []}).status_code == 422
    assert client.post("/explain", json={"inputs": ["abc"]}).json() == model.explain("abc").as_json()
    assert client.post("/predict", json={"inputs": []}).json() == {"predictions": []}
    assert client.get("/health").json() == {"status": "ok"}
    assert {"/predict", "/score", "/health"} <= client.get("/openapi.json").json()["paths"].keys()
    assert "length_penalty" in client.get("/docs").text


def test_a_request_overrides_the_defaults(model):
    with client_of(model, lexicon={"abc": "known"}) as client:
        bodies = {"inputs": ["abc"]}, {"inputs": ["abc"], "lexicon": None}
        outputs = [client.post("/predict", json=body).json()["predictions"][0]["output"] for body in bodies]
    assert outputs == ["known", "C B A"]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"{", 422, "Invalid JSON"),
        (b'{"inputs": ["\\ud800"]}', 422, "Invalid JSON"),
        (b"[" * 100_000, 422, "Invalid JSON"),
        ({}, 422, "inputs"),
        ({"inputs": "abc"}, 422, "inputs"),
        ({"inputs": [1]}, 422, "inputs.0"),
        ({"inputs": ["a"], "bean": 2}, 422, "bean"),
        ({"inputs": ["a"], "beam": 51}, 422, "50"),
        ({"inputs": ["a"], "beam": 0}, 422, "beam"),
        ({"inputs": ["a"], "beam": 2, "sample": True}, 422, "do not go together"),
        ({"inputs": ["a"], "prefix": "ß"}, 422, "cannot write"),
        ({"inputs": ["a"], "mbr": "own.py:measure"}, 422, "mbr"),
        ({"inputs": ["a"], "glossary": "terms.tsv"}, 422, "glossary"),
        ({"inputs": ["a"] * 1001}, 413, "1,000 inputs"),
        ({"inputs": ["a"] * 1000, "beam": 50}, 413, "hypotheses"),
        ({"inputs": ["a" * 9000]}, 413, "8,192 characters"),
        ({"inputs": ["a" * 3_000_000]}, 413, "2 MiB"),
        (iter([b" " * 1_000_000] * 3), 413, "2 MiB"),
    ],
    ids=lambda value: str(value)[:30] if not hasattr(value, "__next__") else "chunks",
)
def test_refusals(client, body, status, message):
    answer = client.post("/predict", **{"json" if isinstance(body, dict) else "content": body})
    assert (answer.status_code, message in answer.json()["detail"]) == (status, True), answer.text


def test_who_may_call(client, model):
    for headers in ({"Host": "site.example"}, {"Origin": "http://site.example"}):
        assert client.post("/predict", json={"inputs": []}, headers=headers).status_code == 403
    with client_of(model, token="sesame") as guarded:
        tried = ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer sesame", "Host": "site.example"})
        assert [guarded.post("/predict", json={"inputs": []}, headers=h).status_code for h in tried] == [401, 401, 200]
        assert [guarded.get(path).status_code for path in ("/health", "/", "/model")] == [200, 200, 401]
    with pytest.raises(SeqloomError, match="needs a token"):
        seqloom.serve(model, host="0.0.0.0")


def test_media_come_only_as_uploads(tmp_path):
    model, sound = seqloom.load(FIXTURES + "speech-to-text"), toy_media.item("audio", "abc").content
    (tmp_path / "a.wav").write_bytes(sound)
    with client_of(model) as client:
        files = [("files", ("a.wav", sound)), ("files", (str(tmp_path / "a.wav"), b"junk"))]
        good, bad = client.post("/predict", files=files, data={"beam": "2"}).json()["predictions"]
        assert good == model.predict([sound], beam=2)[0].as_json()
        assert "is not audio" in bad["error"]
        named = json.dumps({model.columns.names[0] if model.columns.names else "audio": str(tmp_path / "a.wav")})
        assert "is not audio" in model.predict([Item.of(named, content=b"junk")])[0].error
        (score,) = client.post("/score", files=files[:1], data={"outputs": "A B"}).json()["scores"]
        assert score["score"] < 0
        for route, given in (
            ("/predict", str(tmp_path / "a.wav")),
            ("/explain", {"audio": "a.wav"}),
            ("/score", "a.wav"),
        ):
            assert "opens no path" in client.post(route, json={"inputs": [given]}).json()["detail"]


def test_made_media_come_inside_the_answer(tmp_path):
    rows, picture = [(toy_media.item("image", word, written=True),) for word in ("abc", "fed")], tmp_path / "a.png"
    model = seqloom.train(rows, tmp_path / "m", recipe="pixel-rnn", steps=1, quiet=True)
    picture.write_bytes(toy_media.item("image", "abc", written=True).content)
    with client_of(model) as client:
        (made,) = client.post("/predict", json={"seed": 1}).json()["predictions"]
        assert base64.b64decode(made["media"].partition(",")[2]) == model.predict(seed=1)[0].media.content
        for body in ({"prefix": str(picture)}, {"inputs": [str(picture)]}):
            assert client.post("/predict", json=body).status_code == 422
        assert "opens no path" in client.post("/explain", json={"target": str(picture)}).json()["detail"]


def test_waiting_requests_share_a_batch_and_a_bad_one_fails_alone():
    batches, started, go = [], threading.Event(), threading.Event()

    def work(inputs, first):
        started.set()
        go.wait()
        batches.append(inputs)
        return [1 / each for each in inputs]

    async def scenario():
        batcher = Batcher(1, lambda: None, 5)
        tasks = [asyncio.create_task(batcher.answer("a", work, [1], 1))]
        await asyncio.to_thread(started.wait)
        later = ("a", 2), ("b", 4), ("a", 0), ("a", 5), ("a", 8)
        tasks += [asyncio.create_task(batcher.answer(key, work, [n], 1)) for key, n in later]
        await asyncio.sleep(0)
        go.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    results = [type(each) if isinstance(each, Exception) else each for each in asyncio.run(scenario())]
    assert results == [[1], [0.5], [0.25], ZeroDivisionError, [0.2], Overloaded]
    assert batches == [[1], [2, 0, 5], [2], [0], [5], [4]]


def test_a_full_queue_is_a_503(model, monkeypatch):
    monkeypatch.setattr("seqloom.serving.app.QUEUE", 9)
    with client_of(model) as client:
        answers = [client.post("/predict", json={"inputs": ["abc"] * n}) for n in (2, 1, 1)]
    assert [each.status_code for each in answers] == [503, 200, 200]
    assert answers[0].headers["Retry-After"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_shutdown_finishes_what_is_in_flight(model):
    with subprocess.Popen([*COMMAND, "serve", model.path, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = httpx.URL(server.stderr.readline().split()[-1])
            assert "already in use" in run("serve", model.path, "--port", address.port, status=2).stderr
            body = json.dumps({"inputs": ["abc"] * 500}).encode()
            with socket.create_connection((address.host, address.port)) as connection:
                head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
                connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
                assert b"100 Continue" in connection.recv(100)
                server.send_signal(signal.SIGTERM)
                connection.sendall(body)
                assert connection.makefile("rb").read().count(b'"C B A"') == 500
            assert (server.wait(60), server.stderr.read()) == (0, "")
        finally:
            server.kill()
