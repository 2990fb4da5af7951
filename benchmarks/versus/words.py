"""Pronunciation and inflection beside Yoyodyne, which gets ten minutes. Each has one core."""

from harness import print_table

from versus.arena import Arena, kept
from versus.racing import time_to
from versus.yoyo import Task, Yoyodyne

FRENCH, FEW, MORE = Task("g2p/fre"), Task("inflection/german", "train-low"), Task("inflection/german", "train-medium")
ENTRANTS = {  # of which the dev set picks one
    FRENCH: [Yoyodyne(FRENCH, "SoftAttentionLSTM", 10, batch=64, dropout=0.2)],
    FEW: [
        Yoyodyne(FEW, "PointerGeneratorLSTM", 10, 96, batch=16, dropout=0.4, epochs_between=20),
        Yoyodyne(FEW, "HardAttentionLSTM", 10, 96, batch=16, epochs_between=20),
    ],
    MORE: [Yoyodyne(MORE, "PointerGeneratorLSTM", 10, dropout=0.4, epochs_between=3)],
}
MINUTES = (0.15, 0.3, 0.6, 2)


def result(peer: Yoyodyne, arena: Arena) -> dict[str, float]:
    return kept(f"Yoyodyne {peer.task} {peer} {arena}", lambda: peer.train(arena))


def main(arenas: list[Arena]) -> None:
    rows, arena = [], arenas[0]._replace(cores=1)
    for task, entrants in ENTRANTS.items():
        peer = max(entrants, key=lambda each: result(each, arena)["dev"])
        best, curve = result(peer, arena), arena.curve(task.flags, MINUTES, [task.file("test")], "exact_match")
        seconds = time_to(best["test"], curve)
        sooner = f"{seconds:.0f} ({best['seconds'] / seconds:.0f}x)" if seconds else "not reached"
        runs = ", ".join(f"{seconds:.0f}: {score:.1f}" for seconds, score in curve)
        rows.append([task, peer.model, f"{best['seconds']:.0f}: {best['test']:.1f}", sooner, runs])
    print_table(
        ["Data", "Yoyodyne's model", "Its best, seconds: % right", "seqloom's seconds to that", "Its runs"], rows
    )
