"""Decoding the models that CTranslate2 cannot run, on one core. The peers' models have the same sizes."""

from pathlib import Path

from harness import multi30k, multi30k_flags, print_table, train_each

from versus import words
from versus.arena import HOME, Arena, kept, lines_of, write_lines
from versus.decoding import time_decoder
from versus.translators import Eole, Plan

LSTM = Plan(128, 2, 2, 0, batch=1024, steps=700, rate=0.004)


def speeds(model: Path, inputs: Path, arena: Arena, beams: tuple[int, ...]) -> list[float]:
    trials = [{"beam": beam, "repeats": 2} for beam in beams]
    return [each["speed"] for each in time_decoder("seqloom", model, inputs, arena, trials)]


def against_eole(arena: Arena) -> list[list[object]]:
    system = "attention-rnn width=128 encoder_layers=2 decoder_layers=2 subwords=4000"
    (model,), peer = train_each(HOME, {system: ("--minutes", 0.6)}, *multi30k_flags()), Eole(LSTM, arena)
    kept(f"Eole {LSTM} {arena}", lambda: peer.train().seconds)
    theirs = [1000 / min(peer.translate("test", beam, batch)[1] for batch in (64, 256)) for beam in (1, 5)]
    both = zip((1, 5), speeds(model, multi30k("test")[0], arena, (1, 5)), theirs, strict=True)
    return [["Attention LSTM, Multi30k", beam, ours, "Eole", other] for beam, ours, other in both]


def against_yoyodyne(arena: Arena) -> list[list[object]]:
    """It reports no time, so its speed is from the difference between a long and a short input."""
    task, peer = words.MORE, words.ENTRANTS[words.MORE][0]
    words.result(peer, arena)
    system = "attention-rnn copying=true width=128 encoder_layers=1 decoder_layers=1"
    (model,), rows = train_each(HOME, {system: ("--minutes", 0.3)}, *task.flags), lines_of(task.file("test"))
    results = []
    for beam, batch, count in ((1, 256, 10_000), (5, 1, 150)):  # its beam search takes one input at a time
        files = (write_lines(HOME / "inputs.tsv", (rows * 10)[:size]) for size in (batch, batch + count))
        short, long = (peer.predict(file, arena, batch, beam)[1].seconds for file in files)
        results.append(
            [
                "Copying LSTM, inflection",
                beam,
                *speeds(model, task.file("test"), arena, (beam,)),
                "Yoyodyne",
                count / (long - short),
            ]
        )
    return results


def main(arenas: list[Arena]) -> None:
    arena = arenas[0]._replace(cores=1)
    rows = [
        [name, beam, f"{a:,.0f}", f"{peer}: {b:,.0f}", f"{a / b:.1f}"]
        for name, beam, a, peer, b in against_eole(arena) + against_yoyodyne(arena)
    ]
    print_table(["Model", "Beam", "seqloom, outputs/s", "Peer", "Ratio"], rows)
