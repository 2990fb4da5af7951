"""A Transformer's weights, under the names that CTranslate2 gives them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seqloom.codecs.codec import Codec
from seqloom.codecs.vocabulary import FIRST_PIECE
from seqloom.errors import SeqloomError, require
from seqloom.exporting.checking import check_scores, random_pairs
from seqloom.kernels.positions import sinusoids
from seqloom.models.blocks import Sublayer
from seqloom.models.layers import Linear, Norm
from seqloom.models.network import Network
from seqloom.storage.folder import SUBWORDS

CONTROLS = ["<pad>", "<unk>", "<s>", "<sep>", "</s>"]


def token_names(codec: Codec) -> list[str]:
    """SentencePiece's spelling, with U+2581 for a space. A piece whose name is taken goes by its number."""
    names = dict.fromkeys(CONTROLS)
    for number, piece in enumerate(codec.vocabulary.pieces, FIRST_PIECE):
        name = piece.replace(" ", "▁")
        names[f"<piece {number}>" if name in names or "▁" in piece else name] = None
    return list(names)


def _norm(spec: Any, norm: Norm) -> None:
    spec.gamma, spec.beta = norm.gain.numpy(force=True), norm.shift.numpy(force=True)


def _sublayer(spec: Any, sublayer: Sublayer, silent: bool) -> None:
    """A branch's layers are in CTranslate2's order. A `silent` one adds nothing."""
    _norm(spec.layer_norm, sublayer.norm)
    linears = [module for module in sublayer.branch.children() if isinstance(module, Linear)]
    for target, linear in zip(getattr(spec, "linear", None) or (spec.linear_0, spec.linear_1), linears, strict=True):
        target.weight = linear.weight.numpy(force=True) * np.float32(not silent)
        if linear.bias is not None:
            target.bias = linear.bias.numpy(force=True)


def _stack(spec: Any, stack: Any, parts: dict[str, Sequence[Sublayer]], longest: int) -> None:
    """CTranslate2 adds sinusoids only if the first layer has no rotation, so a rotary stack starts with an idle one."""
    blocks = stack.blocks
    spec.position_encodings.encodings = sinusoids(np.arange(longest + 1), blocks.width, torch.empty(0)).numpy()
    if blocks.pre_norm:
        _norm(spec.layer_norm, stack.norm)
    for depth, layer in enumerate(spec.layer, -blocks.rotary):
        if blocks.rotary and depth >= 0:
            layer.self_attention = type(layer.self_attention)(self_attention=True, rotary_dim=0)  # 0 is the whole head
        for name, sublayers in parts.items():
            _sublayer(getattr(layer, name), sublayers[max(depth, 0)], depth < 0)


def write(network: Network, codec: Codec, longest: int, folder: Path) -> None:
    """Fill the empty `folder`, and check what it holds against the `network`."""
    ctranslate2 = require("ctranslate2", "This export", extra="ctranslate2")
    encoder: Any = network.encoder
    decoder: Any = network.decoder
    blocks, size, names = decoder.blocks, codec.vocabulary.output_size, token_names(codec)
    if not encoder.attentions or (blocks.rotary and not blocks.pre_norm):
        raise SeqloomError(
            "CTranslate2 needs an encoder layer, and cannot run norm=post with rotary positions. "
            "Train with the default norm, or with --set positions=sinusoidal."
        )
    depths = len(encoder.attentions) + blocks.rotary, len(decoder.attentions) + blocks.rotary
    spec = ctranslate2.specs.TransformerSpec.from_config(depths, blocks.heads, pre_norm=blocks.pre_norm)
    _stack(spec.encoder, encoder, {"self_attention": encoder.attentions, "ffn": encoder.feed_forwards}, longest)
    parts = {"self_attention": decoder.attentions, "attention": decoder.readers, "ffn": decoder.feed_forwards}
    _stack(spec.decoder, decoder, parts, longest)
    table = network.embedding.table.numpy(force=True)
    spec.encoder.embeddings[0].weight = table[: len(names)]
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = table[:size]
    spec.register_source_vocabulary(names)
    spec.register_target_vocabulary(names[:size])
    spec.config.add_source_eos, spec.config.layer_norm_epsilon = True, 1e-5
    spec.validate()
    spec.optimize()
    spec.save(str(folder))
    if codec.subwords:
        (folder / SUBWORDS).write_bytes(codec.subwords.model)
    translator = ctranslate2.Translator(str(folder), compute_type="float32", intra_threads=1)
    pairs = random_pairs(codec, np.minimum([1, 7, 40], longest - 1))
    theirs = translator.score_batch(*([[names[i] for i in ids[:-1]] for ids in side.lists()] for side in pairs[:2]))
    check_scores(network, pairs, [sum(result.log_probs) for result in theirs], "ctranslate2")
