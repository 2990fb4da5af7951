"""Input past the limits, under a cap on memory; and input of the usual size beside ten times that.

python benchmarks/limits.py

It uses the Multi30k model, and those that captions.py and speech.py have left in runs/. It needs Linux.
"""

import gzip
import os
import resource
import subprocess
import sys
import time
import wave

from harness import RUNS, machine, multi30k, multi30k_model, print_table
from PIL import Image

FOLDER, CAP = RUNS / "limits", 2 << 30


def measured(*arguments: object) -> tuple[str, str]:
    """Seconds and peak memory, and the last thing that it said."""
    command, started = [sys.executable, "-m", "seqloom", *map(str, arguments)], time.monotonic()
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "cwd": FOLDER, "text": True}
    with subprocess.Popen(
        command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)), **options
    ) as process:
        said = process.stderr.read()
        usage = os.wait4(process.pid, 0)[2]
    if "Traceback" in said:
        sys.exit(said)
    return f"{time.monotonic() - started:.1f} s, {usage.ru_maxrss / 1000:,.0f} MB", said.strip().rpartition("\n")[2]


def text(name: str, content: str) -> str:
    (FOLDER / name).write_text(content, encoding="utf-8")
    return name


def sound(seconds: int) -> str:
    with wave.open(str(FOLDER / "sound.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(os.urandom(16_000) * seconds)
    return "sound.wav"


def picture(side: int) -> str:
    Image.new("1", (side, side)).save(FOLDER / "picture.png")
    return "picture.png"


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    translator, hearer, seer = (
        multi30k_model("multi30k", "--minutes", 3),
        RUNS / "speech/an4/speech-to-text",
        RUNS / "captions/transformer",
    )
    with gzip.open(FOLDER / "bomb.tsv.gz", "wb", 1) as file:
        file.writelines(b"a" * 10**6 for _ in range(3000))
    past = {
        "A line of 3 GB, compressed": lambda: measured("check", "bomb.tsv.gz"),
        "A line of 400,000 tokens": lambda: measured("predict", translator, text("in.txt", "a " * 400_000)),
        "JSON nested 100,000 deep": lambda: measured("check", text("deep.jsonl", "[" * 100_000)),
        "A picture of 900 million pixels": lambda: measured("predict", seer, picture(30_000)),
        "Two hours of sound": lambda: measured("predict", hearer, sound(7200)),
    }
    print(f"{machine()}.")
    print_table(["Past a limit", "The whole command", "Message"], [[name, *run()] for name, run in past.items()])
    german, english = (path.read_text(encoding="utf-8").replace("\t", " ").splitlines() for path in multi30k("train"))
    rows = [f"{a}\t{b}\n" for a, b in zip(german, english, strict=True)]
    below = {
        "`check`, 29,000 pairs": lambda n: measured("check", text("pairs.tsv", "".join(rows) * n)),
        "`predict`, 1,000 lines": lambda n: measured(
            "predict", translator, text("in.txt", "\n".join(german[: 1000 * n]))
        ),
        "`predict`, a line of 5 sentences": lambda n: measured(
            "predict", translator, text("in.txt", " ".join(german[: 5 * n]))
        ),
        "`--paragraphs`, a line of 500": lambda n: measured(
            "predict", translator, text("in.txt", " ".join(german[: 500 * n])), "--paragraphs"
        ),
        "A picture of 10 million pixels": lambda n: measured("predict", seer, picture(int((1e7 * n) ** 0.5))),
        "Sound of 4 s": lambda n: measured("predict", hearer, sound(4 * n)),
    }
    print_table(
        ["Below the limits", "As named", "Ten times that"],
        [[name, run(1)[0], run(10)[0]] for name, run in below.items()],
    )


if __name__ == "__main__":
    main()
