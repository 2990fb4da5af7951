"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A folder that `seqloom train` wrote.")]
DataFiles = Annotated[
    list[Path], Argument(metavar="DATA [DATA]", help="A TSV, CSV or JSON Lines table, or two line-aligned files.")
]
Sources = Annotated[
    list[str] | None, Option("--source", metavar="COL", help="A source column, by name or number from 1. Repeatable.")
]
Target = Annotated[str | None, Option(metavar="COL", help="The target column, by name or number from 1.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.", show_default=False)
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The files' encoding, if it is not UTF-8.")]
Device = Annotated[str | None, Option(metavar="D", help="cpu, cuda or cuda:N. By default a GPU if there is one.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads. By default one for each core.")]
Precision = Annotated[str | None, Option(metavar="P", help="int8, bfloat16 or float32. By default the fastest.")]
LengthPenalty = Annotated[float, Option(metavar="A", help="Rank outputs by log-probability / length^A.")]
BatchSize = Annotated[int | None, Option(metavar="N", help="The most inputs to decode together.")]
Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
