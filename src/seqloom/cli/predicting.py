"""`seqloom predict`: from files and streams to lines."""

import sys
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path

from seqloom.api.model import Model
from seqloom.cli import printing
from seqloom.cli.streams import CHUNK_LINES, chunks, line_writer, one_line
from seqloom.codecs.media.items import kind_of
from seqloom.data.lines import stream_file, stream_lines
from seqloom.errors import SeqloomError
from seqloom.inference.decoding import Decoding
from seqloom.inference.predictor import MEDIA_AT_ONCE

STANDARD_INPUT = Path("-")


def _inputs(
    model: Model, files: list[Path], encoding: str | None, counted: bool = False
) -> Iterator[tuple[str | None, Path | None, Iterator[str]]]:
    """Runs of inputs, each with the name of the file that lists them and the folder that their paths start from."""
    if not files and not model.codec.source_count:
        prompted = model.codec.plain and not counted and not sys.stdin.isatty()
        lines = stream_lines(sys.stdin.buffer, "standard input", encoding) if prompted else iter(())
        yield "standard input" if prompted else None, None, chain([next(lines, "")], lines)
        return
    takes_files = model.codec.reads or model.codec.kinds == ("nothing", "image")
    for media, group in groupby(files or [STANDARD_INPUT], lambda file: takes_files and kind_of(file.name) != "text"):
        if media:
            yield None, None, map(str, list(group))
            continue
        for file in group:
            if file == STANDARD_INPUT:
                yield "standard input", file.parent, stream_lines(sys.stdin.buffer, "standard input", encoding)
            else:
                yield str(file), file.parent, stream_file(file, encoding)


def write_predictions(
    model: Model, files: list[Path], how: Decoding, json: bool, out: Path | None, encoding: str | None
) -> None:
    """A model that writes media saves them in the folder `out`, and its outputs are their paths."""
    if model.codec.writes and out is None:
        raise SeqloomError(f"This model writes {model.codec.writes.suffix} files. Name a folder for them with --out.")
    folder = model.folder(out) if model.codec.writes and out else None
    listed, done, failed = bool(how.nbest or (how.count and not how.mbr)), 0, False
    at_once = MEDIA_AT_ONCE if model.codec.reads or folder else CHUNK_LINES
    most = max(1, min(at_once, (at_once if folder else 50_000) // how.candidates))
    tables = [table.path for table in (how.glossary, how.lexicon) if table]
    with line_writer(None if folder else out, [*model.files, *files, *tables]) as write:
        for name, start, inputs in _inputs(model, files, encoding, bool(how.count)):
            warnings = printing.Warnings(name)
            for lines in chunks(inputs, most):
                predictions = model.answer(lines, how, done, start)
                predictions, done = [*map(folder.save, predictions)] if folder else predictions, done + len(lines)
                warnings.check(predictions)
                failed = failed or (name is None and any(prediction.error for prediction in predictions))
                write(printing.prediction_lines(lines if model.codec.source_count else None, predictions, json, listed))
            warnings.summarise()
    if failed:
        raise SystemExit(2)


def write_live(model: Model, files: list[Path], json: bool, encoding: str | None) -> None:
    """For video, one line that grows, or with `json` a line for each piece. For words, a line for each line."""
    with line_writer() as write:
        if model.codec.reads:
            piped = files in ([], [STANDARD_INPUT])
            for piece in model.live(sys.stdin.buffer.raw if piped else files[0]):  # type: ignore[union-attr]
                print(printing.as_json(piece._asdict()) + "\n" if json else one_line(piece.text), end="", flush=True)
            write([] if json else [""])
            return
        stream = model.stream()
        for _, _, lines in _inputs(model, files, encoding):
            for line in lines:
                words = [*filter(None, model.codec.structure.cut(line))]
                stream = stream if words else model.stream()  # a blank line ends a sequence
                tags = model.codec.target.separator.join(map(stream, words))
                write([printing.as_json({"output": tags}) if json else tags])
