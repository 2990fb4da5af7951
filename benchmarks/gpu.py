"""Multi30k on a GPU, with and without CUDA graphs, beside a Marian model of the same size in transformers.

python benchmarks/gpu.py [--device cuda] [--seconds 20]

Marian trains on the same tokens and batch size, in bfloat16 with fused AdamW and batches sorted by length. Its weights
stay all but random, so it is made to write as many tokens for each batch as seqloom's longest output there.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import torch
from harness import RUNS, multi30k, multi30k_flags, print_table, scores, verdict
from harness import seqloom as command
from transformers import MarianConfig, MarianMTModel

import seqloom
from seqloom.codecs.vocabulary import END, PAD, START
from seqloom.data.batches import Pairs, Sequences, cut
from seqloom.kernels.hardware import reference_kernels

BATCHES = 250, 1000  # sentences that Marian decodes together; the faster counts


def seconds(work: Callable[[], object], device: str) -> float:
    """Of the second of two runs."""
    for _ in range(2):
        began = time.perf_counter()
        work()
        torch.get_device_module(device).synchronize()
    return time.perf_counter() - began


def marian(model: seqloom.Model, test: list[str], device: str, steps: int) -> list[float]:
    """Target tokens a second in training, and sentences a second at beam 5."""
    s, codec = model.settings, model.codec
    sizes = {"layers": None, "attention_heads": s["heads"], "ffn_dim": s["feed_forward"]}
    shape = {
        f"{side}_{name}": size or s[f"{side}_layers"] for side in ("encoder", "decoder") for name, size in sizes.items()
    }
    marks = {"pad_token_id": PAD, "eos_token_id": END, "forced_eos_token_id": END, "decoder_start_token_id": START}
    config = MarianConfig(vocab_size=codec.vocabulary.size, d_model=s["width"], dropout=s["dropout"], **shape, **marks)
    peer = MarianMTModel(config).to(device)
    optimizer = torch.optim.AdamW(peer.parameters(), 1e-4, fused=True)

    def sources(texts: list[str]) -> Sequences:
        return Sequences.of(each.ids for each in codec.encode_sources([(text,) for text in texts]))

    def tensor(side: Sequences) -> torch.Tensor:
        return torch.from_numpy(side.padded()[0]).to(device)

    german, english = (path.read_text(encoding="utf-8").splitlines() for path in multi30k("train"))
    pairs = Pairs(sources(german), Sequences.of(each.ids for each in codec.encode_targets(english)))
    runs = cut(np.argsort(pairs.sizes), pairs.sizes, s["batch_tokens"])
    batches = [[*map(tensor, pairs.take(run)[:2])] for run in runs[:: -(-len(runs) // steps)]]

    def train() -> None:
        for source, target in batches:
            with torch.autocast(device, torch.bfloat16):
                loss = peer(source, source != PAD, labels=target.masked_fill(target == PAD, -100)).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    training = sum(int((target != PAD).sum()) for _, target in batches) / seconds(train, device)
    inputs, outputs = sources(test), [p.output for p in model.predict(test)]
    lengths = np.array([len(each.ids) for each in codec.encode_targets(outputs)])
    peer.eval().bfloat16()

    def decode(batch: int) -> None:
        for group in np.array_split(np.argsort(inputs.lengths), -(-len(test) // batch)):
            ids, most = tensor(inputs.take(group)), int(lengths[group].max())
            peer.generate(ids, attention_mask=ids != PAD, num_beams=5, min_new_tokens=most - 1, max_new_tokens=most)

    return [training, len(test) / min(seconds(partial(decode, batch), device) for batch in BATCHES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=20, help="for each training command")
    parser.add_argument("--sentences", type=int, default=1000, help="to decode; a twentieth as many steps are timed")
    options = parser.parse_args()
    device, folder, rows = options.device, RUNS / "gpu", []
    test = multi30k("test")[0].read_text(encoding="utf-8").splitlines()[: options.sentences]
    for name, graphs in (("seqloom", False), ("seqloom, graphs", True)):
        os.environ["SEQLOOM_KERNELS"] = "graphs" if graphs else "reference"
        for budget in (("--steps", 1), ("--minutes", options.seconds / 60)):  # the first compiles the search
            command("train", *multi30k_flags(), *budget, "--device", device, "--out", folder, "--overwrite")
        bleu = scores(folder, *multi30k("test"), "--metric", "bleu", "--device", device)["bleu"]
        with reference_kernels(graphs):
            model = seqloom.load(folder, device=device)
            decoding = len(test) / seconds(lambda model=model: model.predict(test), device)
        rows.append([name, bleu, median(record["tokens_per_second"] for record in model.log), decoding])
    peer = marian(model, test, device, max(1, options.sentences // 20))
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else device}, torch {torch.__version__}.")
    shown = [
        [name, f"{bleu:.1f}", *(f"{v:,.0f} ({v / p:.1f}x)" for v, p in zip(speeds, peer, strict=True))]
        for name, bleu, *speeds in rows
    ]
    head = ["System", f"BLEU after {options.seconds:g} s", "Training tokens/s", "Sentences/s, beam 5"]
    print_table(head, [*shown, ["Marian", "", *(f"{value:,.0f}" for value in peer)]])
    verdict("38 BLEU", max(row[1] for row in rows) >= 38)
    verdict("3x Marian", any(row[2] >= 3 * peer[0] and row[3] >= 3 * peer[1] for row in rows))


if __name__ == "__main__":
    main()
