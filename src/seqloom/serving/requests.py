"""What a request may hold. Nothing in one is ever taken as a path, a URL or the name of a function."""

import json
from typing import Annotated, Any, Literal, TypeVar

from fastapi import HTTPException, Request
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.items import Item

MOST_INPUTS, WIDEST, MOST_TERMS = 1000, 50, 10_000
CHARACTERS_A_TOKEN = 8  # times the model's max_length: the longest input, unless it is cut into sentences

Several = Annotated[int, Field(le=WIDEST)]
Table = Annotated[dict[str, str], Field(max_length=MOST_TERMS)]


class Inputs(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    inputs: list[str | list[Any] | dict[str, Any]] | None = Field(
        None, description="Texts; a list or an object for several columns; a list of turns; or strokes"
    )


class Predicting(Inputs):
    """The options are those of `seqloom predict`."""

    beam: Several | None = None
    nbest: Several | None = None
    length_penalty: float | None = None
    coverage_penalty: float | None = None
    no_repeat: int | None = None
    prefix: str | None = None
    exhaustive: bool | None = None
    sample: bool | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    count: Several | None = None
    seed: int | None = None
    noise: float | None = None
    neatness: float | None = None
    soft: bool | None = None
    mbr: Literal["bleu", "chrf", "edit"] | None = None
    length_scale: float | None = None
    glossary: Table | None = Field(None, description="Source terms and their target terms")
    lexicon: Table | None = Field(None, description="Inputs and their outputs")
    pass_through: bool | None = None
    paragraphs: bool | None = None
    language: str | None = Field(None, max_length=20)


class Scoring(Inputs):
    outputs: list[str | list[Any]] = Field([], validation_alias=AliasChoices("outputs", "targets"))


class Explaining(Inputs):
    target: str | None = Field(None, description="Follow this output, not the model's own")


Body = TypeVar("Body", bound=Inputs)


async def read(request: Request, kind: type[Body]) -> tuple[Body, list[Item]]:
    """The fields of a JSON body or a form, and the form's files."""
    try:
        if not request.headers.get("content-type", "").startswith("multipart/form-data"):
            return kind.model_validate_json(await request.body(), strict=True), []
        fields: dict[str, Any] = {}
        files = []
        async with request.form(max_files=MOST_INPUTS, max_fields=2 * MOST_INPUTS) as form:
            for name, value in form.multi_items():
                if not isinstance(value, str):
                    files.append(Item.of(value.filename or "the upload", content=await value.read()))
                elif name in ("inputs", "outputs", "targets"):
                    fields.setdefault(name, []).append(value)
                else:
                    fields[name] = value
        return kind.model_validate(fields), files
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"][:2])) or 'The body must be like {"inputs": ["..."]}'
        raise HTTPException(422, f"{place:.80}: {problem['msg']}.") from None


def media_of(cells: list[Any] | None, files: list[Item], kind: str) -> list[Item]:
    """Uploads, or strokes as JSON."""
    if files and not cells:
        return files
    if cells is None or files or (cells and kind != "strokes"):
        raise HTTPException(422, f"Upload each {kind} as a file of a multipart form. The server opens no path or URL.")
    return [Item.of("[]", content=(cell if isinstance(cell, str) else json.dumps(cell)).encode()) for cell in cells]


def inputs_of(body: Inputs, files: list[Item], codec: Codec, longest: float) -> list[Any]:
    """Inputs for `Model.answer`, within the limits. `longest` is in tokens."""
    inputs: list[Any] | None = body.inputs
    if codec.reads or (codec.kinds == ("nothing", "image") and (files or any(inputs or ()))):
        inputs = media_of(inputs, files, codec.kinds[0] if codec.reads else "image")
    elif files:
        raise HTTPException(422, 'This model reads text. Send it as {"inputs": ["..."]}.')
    elif inputs is None and codec.source_count:
        raise HTTPException(422, 'inputs: a list is required, as in {"inputs": ["..."]}.')
    inputs = [""] if inputs is None else inputs
    if len(inputs) > MOST_INPUTS:
        raise HTTPException(413, f"A request has at most {MOST_INPUTS:,} inputs, not {len(inputs):,}. Split it.")
    for number, each in enumerate(inputs):
        if not isinstance(each, Item) and len(str(each)) > (most := CHARACTERS_A_TOKEN * longest):
            raise HTTPException(413, f"inputs.{number} has over {most:,} characters. Split it, or set paragraphs.")
    return inputs
