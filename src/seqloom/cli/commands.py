"""The commands. Each imports what it needs when it runs, so that --help stays quick."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

import seqloom
from seqloom.api.assignments import split_assignments
from seqloom.cli import options, printing
from seqloom.cli.streams import line_writer, one_line
from seqloom.codecs.media.items import kind_of
from seqloom.data.lines import open_file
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


def _open(folder: Path, opening: options.Group) -> "seqloom.Model":
    return seqloom.load([folder, *opening.pop("ensemble", [])], **opening)


@app.command()
@options.grouped
def train(
    context: Context,
    reading: options.Group,
    data: options.DataFiles,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write the model to.")],
    recipe: options.RecipeName = None,
    dev: options.Dev = None,
    also: Annotated[
        list[str] | None, Option(metavar="FILE[,FILE]", help="A further corpus: a table, or two files. Repeatable.")
    ] = None,
    weight: Annotated[
        list[float] | None, Option(metavar="W", help="For each --also: how often its examples are drawn. Default 1.")
    ] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Wall time for the whole command.")] = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    assignments: options.Assignments = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Settings from a file; --set wins.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model in --out.")] = False,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    init: options.Init = None,
    teacher: Annotated[Path | None, Option(metavar="MODEL", help="Learn this model's outputs: distillation.")] = None,
    device: options.Device = None,
    threads: options.Threads = None,
    quiet: options.Quiet = False,
    tensorboard: Annotated[Path | None, Option(metavar="DIR", help="Also log to this folder, for TensorBoard.")] = None,
) -> None:
    """Train a model on examples: text, pictures, video, sound or pen strokes."""
    seqloom.train(
        data,
        out,
        recipe=recipe,
        also=[[each] if Path(each).exists() else each.split(",") for each in also or []],
        weights=weight or (),
        tensorboard=tensorboard,
        dev=dev or None,
        minutes=minutes,
        steps=steps,
        seed=seed,
        settings=split_assignments(assignments or []),
        config=config,
        overwrite=overwrite,
        resume=resume,
        init=init,
        teacher=teacher,
        device=device,
        threads=threads,
        quiet=quiet,
        started=context.obj,
        **reading,
    )


@app.command()
@options.grouped
def check(
    reading: options.Group,
    data: options.DataFiles,
    dev: options.Dev = None,
    recipe: options.RecipeName = None,
    json: options.Json = False,
) -> None:
    """Show what training would read, and what looks wrong in it."""
    checked = seqloom.check(data, dev=dev or None, recipe=recipe, **reading)
    with line_writer() as write:
        write([printing.as_json(vars(checked)) if json else str(checked)])


@app.command()
@options.grouped
def predict(
    decoding: options.Group,
    opening: options.Group,
    folder: options.ModelFolder,
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FILE]...", help="One input a line, or a picture, video or recording. By default standard input."
        ),
    ] = None,
    nbest: Annotated[int | None, Option(metavar="N", help="List the N best: input, output, score.")] = None,
    json: options.Json = False,
    out: Annotated[
        Path | None, Option(metavar="PATH", help="A file for text, or the folder for pictures, sound and strokes.")
    ] = None,
    encoding: options.Encoding = None,
    live: Annotated[
        bool, Option("--live", help="Write while a video's frames, or a tagger's words, still arrive.")
    ] = False,
) -> None:
    """Write one output for each input. Several source columns have tabs between them."""
    from seqloom.cli.predicting import write_live, write_predictions

    files = files or []
    for file in files:
        if file != Path("-") and kind_of(file.name) == "text":  # a slip shows before the model is loaded
            open_file(file).close()
    model = _open(folder, opening)
    if not live:
        write_predictions(model, files, model.decoding(nbest=nbest, **decoding), json, out, encoding)
    elif decoding or nbest or out or len(files) > 1:
        raise SeqloomError("--live decodes one input greedily, to standard output. Leave out the other options.")
    else:
        write_live(model, files, json, encoding)


@app.command()
@options.grouped
def chat(decoding: options.Group, opening: options.Group, folder: options.ModelFolder) -> None:
    """Talk with a model. An empty line starts a new conversation, and Ctrl-D ends."""
    from seqloom.cli.chatting import converse

    converse(_open(folder, opening), decoding)


@app.command()
def generate(
    task: Annotated[str, Argument(help="copy, repeat-copy or associative-recall.")],
    count: Annotated[int, Option(metavar="N", min=1, help="Examples.")] = 50_000,
    shortest: Annotated[int | None, Option(metavar="N", min=1, help="Vectors, or for recall, items.")] = None,
    longest: Annotated[int | None, Option(metavar="N", min=1)] = None,
    seed: Annotated[int, Option(metavar="S")] = 0,
) -> None:
    """Print examples of a task for the Neural Turing machine, as TSV."""
    from seqloom.data.algorithms import generate

    with line_writer() as write:
        write(map("\t".join, generate(task, count, shortest, longest, seed)))


@app.command()
@options.grouped
def rank(
    opening: options.Group,
    folder: options.ModelFolder,
    query: Annotated[str, Argument(help="A sentence.")],
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Pictures, videos or recordings, or folders of them.")
    ],
    top: Annotated[int | None, Option(metavar="N", min=1, help="List only the best N.")] = None,
    json: options.Json = False,
) -> None:
    """List files by how well a sentence fits them: path, log-probability."""
    model = _open(folder, opening)
    if not model.codec.reads:
        raise SeqloomError(f"rank needs a model that reads media, and {folder} reads none. For texts, use score.")
    inside = [[f for f in sorted(p.rglob("[!.]*")) if kind_of(f.name) == model.codec.kinds[0]] or [p] for p in files]
    with line_writer() as write:
        write(printing.rank_lines(model.rank(query, [str(path) for paths in inside for path in paths]), top, json))


@app.command()
@options.grouped
def evaluate(
    reading: options.Group,
    decoding: options.Group,
    opening: options.Group,
    paths: Annotated[list[Path], Argument(metavar="MODEL DATA [DATA]", help="With --outputs: REFERENCES...")],
    outputs: Annotated[Path | None, Option(metavar="FILE", help="Score this file instead of a model.")] = None,
    metric: options.Metrics = None,
    json: options.Json = False,
) -> None:
    """Score a model on examples, or any system's output against references."""
    if outputs:
        results = seqloom.evaluate_outputs(outputs, *paths, metrics=metric or (), encoding=reading.get("encoding"))
    elif len(paths) < 2:
        raise SeqloomError("Give a model and its data (MODEL DATA [DATA]), or --outputs FILE REFERENCES...")
    else:
        results = _open(paths[0], opening).evaluate(paths[1:], metrics=metric or (), **reading, **decoding)
    with line_writer() as write:
        write(printing.metric_lines(results, json))


@app.command()
@options.grouped
def score(
    reading: options.Group,
    opening: options.Group,
    folder: options.ModelFolder,
    data: options.DataFiles,
    json: options.Json = False,
) -> None:
    """Print the log-probability of each row's target, given its source."""
    scores = _open(folder, opening).score(data, **reading)
    with line_writer() as write:
        write(printing.score_lines(scores, json))


@app.command()
@options.grouped
def explain(
    decoding: options.Group,
    opening: options.Group,
    folder: options.ModelFolder,
    text: Annotated[list[str], Argument(metavar="INPUT", help="The input; one argument for each source column.")],
    out: Annotated[Path, Option(metavar="FILE", help="The picture: .png, .svg, or .html for a page with all.")],
    tree: Annotated[bool, Option("--tree", help="Draw what the search explored, not the attention.")] = False,
    heads: Annotated[bool, Option("--heads", help="Draw each head of each layer.")] = False,
    encoder: Annotated[bool, Option("--encoder", help="Draw the self-attention of a Transformer's encoder.")] = False,
    target: Annotated[str | None, Option(metavar="TEXT", help="Follow this output, not the model's own.")] = None,
) -> None:
    """Draw where a model looks as it writes, or the tree that its beam search explored."""
    explanation = _open(folder, opening).explain(text[0] if len(text) == 1 else text, target=target, **decoding)
    explanation.save(out, tree=tree, heads=heads, encoder=encoder)
    with line_writer() as write:
        write([one_line(explanation.output)] if explanation.output else [])


@app.command()
@options.grouped
def compare(
    reading: options.Group,
    data: options.DataFiles,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the models, the report and its plots.")],
    recipes: Annotated[
        list[str] | None,
        Option("--recipe", metavar="'NAME [KEY=VALUE]...'", help="A system to train. Repeatable; by default all."),
    ] = None,
    dev: options.Dev = None,
    test: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Data to report on; by default the dev set.")
    ] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="For each system. Default 1.")] = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="By default the one that training selects by.")] = None,
    assignments: options.Assignments = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the comparison in --out.")] = False,
    resume: Annotated[bool, Option("--resume", help="Keep the models in --out, and train only the rest.")] = False,
    init: options.Init = None,
    device: options.Device = None,
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Train several recipes or settings with equal budgets, and write a table and plots."""
    comparison = seqloom.compare(
        data,
        out,
        recipes=recipes or (),
        dev=dev or None,
        test=test or None,
        metric=metric,
        settings=split_assignments(assignments or []),
        overwrite=overwrite,
        resume=resume,
        quiet=quiet,
        minutes=minutes,
        steps=steps,
        seed=seed,
        init=init,
        device=device,
        threads=threads,
        **reading,
    )
    with line_writer() as write:
        write(comparison.table())


@app.command()
@options.grouped
def serve(
    decoding: options.Group,
    opening: options.Group,
    folder: options.ModelFolder,
    host: Annotated[str, Option(metavar="H", help="Any but a loopback address needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="0 takes any free one.")] = 8000,
    token: Annotated[str | None, Option(metavar="T", envvar="SEQLOOM_TOKEN", help="That clients must send.")] = None,
) -> None:
    """Answer over HTTP, with a web page at /. Decoding options are the defaults for requests."""
    seqloom.serve(_open(folder, opening), host=host, port=port, token=token, **decoding)


@app.command()
def export(
    folder: options.ModelFolder,
    format: Annotated[str, Option("--format", metavar="NAME", help="onnx or ctranslate2.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    match: options.Match = None,
) -> None:
    """Write a model for another runtime."""
    seqloom.load(folder, device="cpu", precision="float32", match=match).export(out, format=format)


@app.command()
def recipes(name: Annotated[str | None, Argument(help="Show this recipe's settings and data.")] = None) -> None:
    """List the kinds of model, or describe one."""
    from seqloom.recipes import RECIPES, find_recipe

    listing = (f"{recipe.name:<18}{recipe.summary}" for recipe in RECIPES.values())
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
