"""The commands. Each imports what it needs when it runs, so that --help stays quick."""

import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

import seqloom
from seqloom.cli import options, printing
from seqloom.cli.streams import chunks, line_writer
from seqloom.data.lines import open_file, stream_lines
from seqloom.errors import SeqloomError

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"seqloom {seqloom.__version__}")
        raise Exit


@app.callback()
def root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """From a file of examples to a good small sequence model, in minutes on a CPU."""


@app.command()
def train(
    context: Context,
    data: options.DataFiles,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write the model to.")],
    recipe: Annotated[str | None, Option(metavar="NAME", help="The kind of model: see `seqloom recipes`.")] = None,
    dev: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Dev data; twice for two files. By default it is split off.")
    ] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Wall time for the whole command.")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Updates to make. Such a run is reproducible.")] = None,
    seed: Annotated[int | None, Option(metavar="S", help="For weights, data order and dropout. Default 0.")] = None,
    source: options.Sources = None,
    target: options.Target = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting: see `seqloom recipes NAME`.")
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Settings from a file; --set wins.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model in --out.")] = False,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    init: Annotated[Path | None, Option(metavar="MODEL", help="Start from this model's weights.")] = None,
    device: options.Device = None,
    threads: options.Threads = None,
    quiet: Annotated[bool, Option("--quiet", help="Print nothing but errors.")] = False,
) -> None:
    """Train a model on pairs of texts."""
    settings = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SeqloomError(f"--set {assignment} has no value. Write it as --set {assignment}=VALUE.")
        settings[name.strip()] = value.strip()
    seqloom.train(
        data,
        out,
        recipe=recipe,
        dev=dev or None,
        minutes=minutes,
        steps=steps,
        seed=seed,
        source=source,
        target=target,
        header=header,
        encoding=encoding,
        settings=settings,
        config=config,
        overwrite=overwrite,
        resume=resume,
        init=init,
        device=device,
        threads=threads,
        quiet=quiet,
        started=context.obj,
    )


@app.command()
def predict(
    folder: options.ModelFolder,
    file: Annotated[Path | None, Argument(help="One input a line. By default standard input.")] = None,
    beam: Annotated[int | None, Option(metavar="K", help="Beam width; 1 is greedy. Default 5.")] = None,
    nbest: Annotated[int | None, Option(metavar="N", help="List the N best: input, output, score.")] = None,
    length_penalty: options.LengthPenalty = 1.0,
    batch_size: options.BatchSize = None,
    precision: options.Precision = None,
    json: options.Json = False,
    out: Annotated[Path | None, Option(metavar="PATH", help="Write here, not to standard output.")] = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Write one output for each line of input. Several source columns have tabs between them."""
    file = None if file == Path("-") else file
    name = str(file or "standard input")
    with open_file(file) if file else nullcontext(sys.stdin.buffer) as stream:
        model = seqloom.load(folder, device=device, precision=precision, threads=threads)

        def answer(lines: list[str]) -> "list[seqloom.Prediction]":
            return model.predict(lines, beam=beam, nbest=nbest, length_penalty=length_penalty, batch_size=batch_size)

        answer([])  # bad options are refused before any input is awaited
        warnings = printing.Warnings(name)
        with line_writer(out, [*model.files, *([file] if file else [])]) as write:
            for lines in chunks(stream_lines(stream, name, encoding)):
                predictions = answer(lines)
                warnings.check(predictions)
                write(printing.prediction_lines(lines, predictions, json, nbest is not None))
        warnings.summarise()


@app.command()
def evaluate(
    paths: Annotated[list[Path], Argument(metavar="MODEL DATA [DATA]", help="With --outputs: REFERENCES...")],
    outputs: Annotated[Path | None, Option(metavar="FILE", help="Score this file instead of a model.")] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="bleu, chrf, wer, cer, exact_match or perplexity. By default all."),
    ] = None,
    beam: Annotated[int, Option(metavar="K", help="Beam width; 1 is greedy.")] = 5,
    length_penalty: options.LengthPenalty = 1.0,
    batch_size: options.BatchSize = None,
    precision: options.Precision = None,
    json: options.Json = False,
    source: options.Sources = None,
    target: options.Target = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Score a model on examples, or any system's output against references."""
    if outputs:
        results = seqloom.evaluate_outputs(outputs, *paths, metrics=metric or (), encoding=encoding)
    elif len(paths) < 2:
        raise SeqloomError("Give a model and its data (MODEL DATA [DATA]), or --outputs FILE REFERENCES...")
    else:
        results = seqloom.load(paths[0], device=device, precision=precision, threads=threads).evaluate(
            paths[1:],
            metrics=metric or (),
            beam=beam,
            length_penalty=length_penalty,
            batch_size=batch_size,
            source=source,
            target=target,
            header=header,
            encoding=encoding,
        )
    with line_writer() as write:
        write(printing.metric_lines(results, json))


@app.command()
def score(
    folder: options.ModelFolder,
    data: options.DataFiles,
    precision: options.Precision = None,
    json: options.Json = False,
    source: options.Sources = None,
    target: options.Target = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Print the log-probability of each row's target, given its source."""
    model = seqloom.load(folder, device=device, precision=precision, threads=threads)
    scores = model.score(data, source=source, target=target, header=header, encoding=encoding)
    with line_writer() as write:
        write(printing.score_lines(scores, json))


@app.command()
def recipes(name: Annotated[str | None, Argument(help="Show this recipe's settings and data.")] = None) -> None:
    """List the kinds of model, or describe one."""
    from seqloom.recipes import RECIPES, find_recipe

    listing = (f"{recipe.name:<16}{recipe.summary}" for recipe in RECIPES.values())
    with line_writer() as write:
        write(printing.recipe_lines(find_recipe(name)) if name else listing)


@app.command()
def demo(
    context: Context,
    out: Annotated[Path | None, Option(metavar="MODEL", help="By default a new temporary folder.")] = None,
    minutes: Annotated[float, Option(metavar="M", help="Wall time for training.")] = 1.0,
) -> None:
    """Learn to pronounce English in a minute, then try words that the model has never seen."""
    from seqloom.api.demo import pronunciations

    pairs, unseen = pronunciations()
    model = seqloom.train(pairs, out or tempfile.mkdtemp(prefix="seqloom-demo-"), minutes=minutes, started=context.obj)
    known: dict[str, list[str]] = {}
    for word, phonemes in unseen:
        known.setdefault(word, []).append(phonemes)
    words = list(known)[:: len(known) // 12][:12]
    results = model.evaluate(unseen, metrics=["exact_match", "wer"])
    with line_writer() as write:
        write(["", f"{'Unseen word':<18}{'Prediction':<34}Dictionary"])
        for word, prediction in zip(words, model.predict(words), strict=True):
            verdict = "the same" if prediction.output in known[word] else known[word][0]
            write([f"{word:<18}{prediction.output:<34}{verdict}"])
        exact, phonemes_wrong = results["exact_match"], results["wer"]
        write(
            [f"\nOf {results['count']:,} unseen words, {exact:.1f}% are right; phoneme errors: {phonemes_wrong:.1f}%."]
        )
        write([f"Try your own:  echo seqloom | {sys.argv[0]} predict {model.path}"])
