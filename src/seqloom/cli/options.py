"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Group = dict[str, Any]
ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A model's folder, or its Hugging Face Hub name.")]
DataFiles = Annotated[
    list[Path],
    Argument(
        metavar="DATA [DATA]",
        help="A table (TSV, CSV, JSON, xlsx, Parquet, TMX), two line-aligned files, or a collection of pictures.",
    ),
]
Sources = Annotated[
    list[str] | None,
    Option("--source", metavar="COL", help="A source column, by name or number from 1; or none. Repeatable."),
]
Target = Annotated[str | None, Option(metavar="COL", help="The target column, by name or number from 1.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.", show_default=False)
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The files' encoding, if it is not UTF-8 or UTF-16.")]
Device = Annotated[str | None, Option(metavar="D", help="cpu, cuda or cuda:N. By default a GPU if there is one.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads. By default one for each core.")]
Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
Dev = Annotated[
    list[Path] | None, Option(metavar="FILE", help="Dev data; twice for two files. By default it is split off.")
]
Steps = Annotated[int | None, Option(metavar="N", help="Updates to make. Such a run is reproducible.")]
Seed = Annotated[int | None, Option(metavar="S", help="For weights, data order and dropout. Default 0.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting: see `seqloom recipes NAME`.")
]
Metrics = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="bleu, chrf, wer, cer, exact_match, bleu_1 to bleu_4, meteor, rouge_l, cider, accuracy, macro_f1, "
        "confusion, perplexity, nll or bits_per_value. By default the usual ones for the model.",
    ),
]
Init = Annotated[Path | None, Option(metavar="MODEL", help="Start from this model's weights.")]
Match = Annotated[str | None, Option(metavar="FILE.py:NAME", help="Your own match function, if the model has one.")]
RecipeName = Annotated[str | None, Option(metavar="NAME", help="The kind of model: see `seqloom recipes`.")]
Quiet = Annotated[bool, Option("--quiet", help="Print nothing but errors.")]


def _value(kind: type, metavar: str, about: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=about)]


def _switch(flag: str, about: str) -> Any:
    return Annotated[bool | None, Option(flag, help=about)]


GROUPS: dict[str, dict[str, Any]] = {
    "reading": {"source": Sources, "target": Target, "header": Header, "encoding": Encoding},
    "opening": {
        "ensemble": Annotated[list[Path] | None, Option(metavar="MODEL", help="Average with this model. Repeatable.")],
        "match": Match,
        "backbone": _value(str, "FOLDER", "Where the model's image backbone is now, if it has moved."),
        "precision": _value(str, "P", "int8, bfloat16 or float32. By default the fastest."),
        "device": Device,
        "threads": Threads,
    },
    "decoding": {
        "beam": _value(int, "K", "Beam width; 1 is greedy. Default 5."),
        "length_penalty": _value(float, "A", "Rank outputs by log-probability / length^A. Default 1."),
        "coverage_penalty": _value(float, "B", "Rank lower the outputs that leave part of the input unread."),
        "no_repeat": _value(int, "N", "Never write the same N tokens in a row twice."),
        "prefix": _value(str, "TEXT", "Start every output with this; for a picture, name one to complete."),
        "exhaustive": _switch("--exhaustive", "Find the best output for certain, if the space is small."),
        "sample": _switch("--sample", "Draw outputs at random."),
        "temperature": _value(float, "T", "Sample: below 1 is safer, above 1 is wilder."),
        "top_k": _value(int, "K", "Sample among the K most probable tokens."),
        "top_p": _value(float, "P", "Sample among the fewest tokens that have probability P together."),
        "count": _value(int, "N", "Draw N outputs for each input."),
        "seed": _value(int, "S", "Make random draws repeatable."),
        "noise": _value(float, "SIGMA", "Add Gaussian noise to the decoder's inputs."),
        "neatness": _value(float, "B", "For handwriting: 0 is as varied as the data, and more is neater. Default 1."),
        "soft": _switch("--soft", "Feed the decoder its whole distribution, not the chosen token."),
        "mbr": _value(str, "MEASURE", "Pick the output most like the others: bleu, chrf, edit or FILE.py:NAME."),
        "length_scale": _value(float, "X", "For nat models: make outputs X times as long."),
        "glossary": _value(Path, "FILE", "A table of terms: where the first is in the input, write the second."),
        "pass_through": _switch("--pass-through", "Keep the input's numbers, links and {placeholders} as they are."),
        "lexicon": _value(Path, "FILE", "A table of inputs and their outputs, which is asked before the model."),
        "paragraphs": _switch("--paragraphs", "Cut each input into sentences, and join their outputs."),
        "language": _value(str, "CODE", "Of those paragraphs, such as de. Default en."),
        "batch_size": _value(int, "N", "The most inputs to decode together."),
    },
}


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Spell out each parameter that is named after one of `GROUPS`. The command gets its given options as a dict."""
    parameters = inspect.signature(command).parameters
    groups = {name: GROUPS[name] for name in parameters if name in GROUPS}

    @functools.wraps(command)
    def gathering(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = {option: value for option in group if (value := values.pop(option)) is not None}
        command(**values)

    spelled = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for p, parameter in parameters.items() if p not in groups]
    for group in groups.values():
        spelled += [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=a) for name, a in group.items()]
    gathering.__signature__ = inspect.Signature(spelled)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in spelled}
    return gathering
