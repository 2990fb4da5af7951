"""Target tokens a second in training, beside Eole on the same architecture, vocabulary and batch."""

import json
from statistics import median

from harness import multi30k_flags, print_table, repeated

from versus.arena import HOME, Arena
from versus.ceilings import ceiling
from versus.translators import Eole, Plan

COMMON = {"subwords": 8000, "batch": 2048, "dropout": 0.1, "steps": 16}
PLANS = {
    "Transformer 128": Plan(128, 3, 2, 512, **COMMON),
    "Transformer 256": Plan(256, 3, 3, 1024, **COMMON),
    "Attention LSTM 256": Plan(256, 2, 2, 0, **COMMON),
}
ROUNDS = 3  # the sides take turns, and the median of each counts


def ours(plan: Plan, arena: Arena, optimizer: str) -> tuple[float, float]:
    """Tokens a second in the better of two stretches, and the share of the ceiling that their products make up."""
    from seqloom.recipes import find_recipe

    names = "width", "encoder_layers", "decoder_layers", "subwords", "dropout"
    settings = {name: getattr(plan, name) for name in names} | {"batch_tokens": 2 * plan.batch, "optimizer": optimizer}
    if plan.feed_forward:
        settings |= {"feed_forward": plan.feed_forward, "heads": plan.heads, "positions": "sinusoidal"}
    recipe, folder = find_recipe("transformer" if plan.feed_forward else "attention-rnn"), HOME / "throughput"
    flags = "--recipe", recipe.name, *repeated("--set", [f"{name}={value}" for name, value in settings.items()])
    arena.seqloom("train", *multi30k_flags(), *flags, "--steps", 50, "--out", folder, "--overwrite")
    stretches = map(json.loads, (folder / "log.jsonl").read_text(encoding="utf-8").splitlines())
    speed = max(stretch["tokens_per_second"] for stretch in stretches)
    outputs = len(json.loads((folder / "vocabulary.json").read_text(encoding="utf-8"))["outputs"])
    weights = sum(recipe.weights(recipe.parse(settings))) + plan.width * outputs  # the two sides are equally long
    return speed, 3 * weights * speed / ceiling(arena)["int8"]


def main(arenas: list[Arena]) -> None:
    rows = []
    for arena in arenas:
        for name, plan in PLANS.items():
            turns = [(Eole(plan, arena).tokens_per_second(), *ours(plan, arena, "adamw")) for _ in range(ROUNDS)]
            (theirs, adamw, share), (muon, _) = map(median, zip(*turns, strict=True)), ours(plan, arena, "muon")
            rows.append(
                [arena, name, f"{adamw:,}", f"{theirs:,.0f}", f"{adamw / theirs:.2f}", f"{share:.0%}", f"{muon:,}"]
            )
    print_table(["On", "Model and width", "seqloom", "Eole", "Ratio", "Of the ceiling", "seqloom with Muon"], rows)
