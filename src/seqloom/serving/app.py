"""The routes."""

import copy
import json
import math
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from starlette.requests import ClientDisconnect

import seqloom
from seqloom.api.model import Model
from seqloom.errors import SeqloomError
from seqloom.inference.decoding import Decoding
from seqloom.inference.results import Prediction
from seqloom.serving.batching import Batcher, Overloaded
from seqloom.serving.guard import Guard, busy
from seqloom.serving.pages import add_pages, documented
from seqloom.serving.requests import MOST_INPUTS, Explaining, Predicting, Scoring, inputs_of, media_of, read

MOST_WORK, QUEUE = 10_000, 40_000  # hypotheses: in one request, and in all that wait
EXHAUSTIVE, MEDIA = 500, 20  # what such an input counts as, in hypotheses
SENTENCE = 40  # characters of a paragraph that count as one input


def _json(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value, ensure_ascii=False).encode(errors="replace"), status, None, "application/json")


def _as_json(prediction: Prediction) -> dict[str, Any]:
    fields = prediction.as_json()
    if prediction.media:
        fields["media"] = prediction.media.url
        for name in fields.keys() & {"nbest", "samples"}:
            fields[name] = [*map(_as_json, getattr(prediction, name))]
    return fields


def create_app(model: Model, *, token: str | None = None, **defaults: Any) -> FastAPI:
    """An ASGI app for `model`. `defaults` are decoding options, which a request may override."""
    usual, workers, codec = model.decoding(**defaults), model.workers(), model.codec
    defaults |= {"glossary": usual.glossary, "lexicon": usual.lexicon}  # read once
    batcher, model = Batcher(workers.count, workers.prepare, QUEUE), copy.copy(model)
    longest = model.settings["max_length"]
    model.threads //= workers.count  # each of the batcher's workers is one of the model's

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        batcher.close()

    app = FastAPI(title="seqloom", version=seqloom.__version__, docs_url=None, redoc_url=None, lifespan=lifespan)
    app.add_middleware(Guard, token=token)
    for kind in (SeqloomError, ClientDisconnect):
        app.add_exception_handler(kind, lambda _, error: _json({"detail": str(error)}, 422))

    async def queued(key: Any, run: Any, inputs: Sequence[Any], cost: int) -> list[Any]:
        if (cost := cost * (1 if codec.plain else MEDIA)) > MOST_WORK:
            raise HTTPException(413, f"This request would take {cost:,} hypotheses, over {MOST_WORK:,}. Split it.")
        try:
            return await batcher.answer(key, run, inputs, cost)
        except Overloaded:
            raise busy() from None

    @lru_cache(maxsize=16)
    def decoding_for(options: str) -> Decoding:
        return model.decoding(**defaults | json.loads(options))

    @app.post("/predict", openapi_extra=documented(Predicting, {"inputs": ["Ein Hund rennt."], "beam": 5}))
    async def predict(request: Request) -> Response:
        """Answers `{"predictions": [...]}`: for each input, the object that `seqloom predict --json` prints."""
        body, files = await read(request, Predicting)
        if body.prefix and codec.writes:
            raise HTTPException(422, "prefix is for text. To complete a picture, upload it.")
        options = body.model_dump_json(exclude_unset=True, exclude={"inputs"})
        decoding, seeded = decoding_for(options), body.seed is not None or "seed" in defaults
        inputs = inputs_of(body, files, codec, math.inf if decoding.paragraphs else longest)

        def run(inputs: Sequence[Any], first: int) -> list[Prediction]:
            fresh = not seeded and (decoding.sampling or decoding.noise or codec.writes)
            return model.answer(inputs, replace(decoding, seed=secrets.randbits(63)) if fresh else decoding, first)

        count = len(inputs) + (len(str(inputs)) // SENTENCE if decoding.paragraphs else 0)
        cost = count * (EXHAUSTIVE if decoding.exhaustive else decoding.draws * decoding.width)
        return _json({"predictions": [*map(_as_json, await queued(None if seeded else options, run, inputs, cost))]})

    @app.post("/score", openapi_extra=documented(Scoring, {"inputs": ["Ein Hund."], "outputs": ["A dog."]}))
    async def score(request: Request) -> Response:
        """Answers `{"scores": [...]}`: for each pair, the object that `seqloom score --json` prints."""
        body, files = await read(request, Scoring)
        outputs: list[Any] = media_of(body.outputs, files, codec.kinds[1]) if codec.writes else body.outputs
        inputs = (
            inputs_of(body, [] if codec.writes else files, codec, longest)
            if codec.source_count
            else [""] * len(outputs)
        )
        if len(inputs) != len(outputs) or len(inputs) > MOST_INPUTS or not all(isinstance(o, str) for o in outputs):
            raise HTTPException(422, f"Give one text in outputs for each input, and at most {MOST_INPUTS:,}.")

        def run(pairs: Sequence[Any], _: int) -> list[Any]:
            return [each.as_json() for each in model.judge([a for a, _ in pairs], [b for _, b in pairs])]

        return _json({"scores": await queued("score", run, [*zip(inputs, outputs, strict=True)], len(inputs))})

    @app.post("/explain", openapi_extra=documented(Explaining, {"inputs": ["Ein Hund rennt."]}))
    async def explain(request: Request) -> Response:
        """For one input: `source_tokens`, `output_tokens`, and `attention` with a row for each output token."""
        body, files = await read(request, Explaining)
        if len(inputs := inputs_of(body, files, codec, longest)) != 1:
            raise HTTPException(422, "explain takes one input.")
        if codec.writes and body.target is not None:
            raise HTTPException(422, "target is for models that write text. The server opens no path or URL.")
        found = await queued(None, lambda one, _: [model.explain(one[0], target=body.target).as_json()], inputs, 20)
        return _json(found[0])

    @app.get("/model")
    async def about() -> dict[str, Any]:
        """What the model reads and writes, and what it can do."""
        listing = not (usual.sampling or usual.paragraphs or usual.count)
        names = model.columns and model.columns.names
        columns = [names[n] for n in model.columns.sources] if names and model.columns else [""] * codec.source_count
        return {
            "name": model.path.resolve().name,
            "recipe": model.recipe,
            "reads": "turns" if codec.structure.parts == "turns" else codec.kinds[0],
            "writes": codec.kinds[1],
            "columns": columns,
            "abilities": sorted(model.abilities),
            "confidence": model.calibration.measure if model.calibration else None,
            "alternatives": min(usual.width, 5) if {"stepwise", "discrete"} <= model.abilities and listing else 0,
        }

    @app.get("/health")
    async def health() -> dict[str, str]:
        """It answers at once, however long the queue is."""
        return {"status": "ok"}

    add_pages(app)
    return app
