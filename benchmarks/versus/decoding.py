"""Decoding, beside CTranslate2 on the same weights."""

import json
import shutil
import sys
from itertools import product
from pathlib import Path

from harness import multi30k, multi30k_flags, print_table, train_each

from versus import pieces
from versus.arena import HOME, Arena, lines_of, program
from versus.ceilings import ceiling

SIZES = {128: (2, 2), 256: (3, 3), 512: (3, 5)}  # for each width, decoder layers and minutes of training
ROUNDS = 5  # the two take turns, and the median of each counts: a shared machine has fast spells and slow ones


def time_decoder(engine: str, model: Path, inputs: Path, arena: Arena, trials: list[dict]) -> list[dict]:
    python = sys.executable if engine == "seqloom" else program("python")
    job = {"engine": engine, "model": str(model), "inputs": str(inputs), "cores": arena.cores, "trials": trials}
    # -P keeps this folder off the path, where `decoding` and `pieces` could hide other modules.
    ran = arena.run(python, "-P", Path(__file__).with_name("stopwatch.py"), json.dumps(job))
    return json.loads(ran.output.splitlines()[-1])


def transformer(width: int) -> Path:
    """Without rotary positions, which would cost CTranslate2 an extra layer."""
    layers, minutes = SIZES[width]
    shape = f"width={width} encoder_layers=3 decoder_layers={layers} feed_forward={4 * width} positions=sinusoidal"
    system = f"transformer {shape} subwords=8000 validations=1"
    return train_each(HOME, {system: ("--minutes", minutes)}, *multi30k_flags())[0]


def multiplications(model: Path, outputs: list[str]) -> int:
    """That greedy search needs for the test set, if it writes these outputs."""
    from seqloom.recipes import find_recipe
    from seqloom.storage.folder import Saved

    saved = Saved.open(model)
    recipe, codec = find_recipe(saved.manifest.recipe), saved.codec
    settings = recipe.parse(saved.manifest.settings)
    reading, writing = recipe.weights(settings)
    read = sum(len(each.ids) for each in codec.encode_sources([(line,) for line in lines_of(multi30k("test")[0])]))
    written = sum(len(each.ids) for each in codec.encode_targets(outputs))
    return read * reading + written * (writing + settings.width * codec.vocabulary.output_size)


def tuned(exported: Path, arena: Arena, beam: int, count: int, limits: dict) -> dict:
    """CTranslate2's fastest batch size on the dev set. On several cores, a batch for each beats sharing one."""
    trials = [{"beam": beam, "batch": size // beam, "workers": arena.cores, "limits": limits} for size in (40, 80, 160)]
    results = time_decoder("ctranslate2", exported, multi30k("dev")[0], arena, [t | {"count": count} for t in trials])
    return max(zip(results, trials, strict=True), key=lambda pair: pair[0]["speed"])[1]


def median_run(results: list[dict]) -> dict:
    return sorted(results, key=lambda result: result["speed"])[len(results) // 2]


def race(width: int, arena: Arena) -> list[list[object]]:
    model, exported, test = transformer(width), HOME / "exported", multi30k("test")[0]
    shutil.rmtree(exported, ignore_errors=True)
    arena.seqloom("export", model, "--format", "ctranslate2", "--out", exported)
    limits = json.loads((model / "model.json").read_text(encoding="utf-8"))["limits"]
    trials = [tuned(exported, arena, beam, 200_000 * arena.cores // width // (1 + beam), limits) for beam in (1, 5)]
    if arena.cores == 1:
        trials += [{"beam": beam, "singly": True, "count": 40_000 // width, "limits": limits} for beam in (1, 5)]
    runs: dict[str, list[list[dict]]] = {"seqloom": [], "ctranslate2": []}
    for _, (engine, folder) in product(range(ROUNDS), zip(runs, (model, exported), strict=True)):
        runs[engine].append(time_decoder(engine, folder, test, arena, trials))
    rows = []
    for number, trial in enumerate(trials):
        ours, theirs = (median_run([run[number] for run in each]) for each in runs.values())
        how = "one at a time" if "singly" in trial else f"batched ({trial['batch']})"
        speeds = [f"{ours['speed']:,.0f}", f"{theirs['speed']:,.0f}", f"{ours['speed'] / theirs['speed']:.2f}"]
        bleu = share = ""
        if "singly" not in trial:
            bleu = " / ".join(f"{pieces.bleu(each['outputs'], 'test'):.1f}" for each in (ours, theirs))
        if "singly" not in trial and trial["beam"] == 1:
            needed = multiplications(model, ours["outputs"]) / len(ours["outputs"])
            share = f"{ours['speed'] * needed / ceiling(arena)['int8']:.0%}"
        rows.append([arena, width, trial["beam"], how, *speeds, bleu, share])
    return rows


def main(arenas: list[Arena]) -> None:
    rows = [row for arena in arenas for width in SIZES for row in race(width, arena)]
    head = ["On", "Width", "Beam", "How (its batch)", "seqloom", "CTranslate2", "Ratio", "BLEU", "Of the ceiling"]
    print_table(head, rows)
