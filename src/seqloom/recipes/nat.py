"""The non-autoregressive Transformer (Gu et al. 2018)."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from seqloom.codecs.codec import Codec
from seqloom.data.batches import Pairs
from seqloom.data.corpus import Example
from seqloom.data.limits import Limits
from seqloom.models.decoders.transformer import TransformerDecoder
from seqloom.models.encoders.transformer import TransformerEncoder
from seqloom.models.heads.slots import Ctc, PredictedLength, Slots, slots_needed
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.layers import Embedding
from seqloom.models.parallel import ParallelNetwork
from seqloom.recipes.transformer import POINTER, TransformerSettings
from seqloom.training.objectives.glancing import Glancing
from seqloom.training.objectives.likelihood import Objective
from seqloom.training.settings import chosen, setting


class NatSettings(TransformerSettings):
    length: Literal["ctc", "predicted", "end"] = setting("ctc", "How the output's length comes about", fixed=True)
    stretch: float = chosen(
        "Slots for each source token; with length=predicted, a first guess", fixed=True, gt=0, le=999
    )
    glancing: float = setting(0.5, "Labels shown in training, for each wrong slot", ge=0, le=1)

    @property
    def effort(self) -> float:
        return (1 if self.length == "predicted" else 1.6) * (1.25 if self.glancing else 1)

    def make_objective(self, codec: Codec, limits: Limits, examples: Iterable[Example]) -> Objective:
        return Glancing(self.label_smoothing, self.glancing)


def assemble(s: NatSettings, codec: Codec) -> ParallelNetwork:
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    kinds, size = {"ctc": Ctc, "end": Slots}, (s.stretch, 2 * s.max_length)  # enough for any target, under CTC too
    return ParallelNetwork(
        TransformerEncoder(embedding, s.blocks(), s.encoder_layers),
        TransformerDecoder(embedding, s.blocks(), s.decoder_layers, causal=False),
        SoftmaxHead(embedding, codec.vocabulary.output_size),
        kinds[s.length](*size) if s.length in kinds else PredictedLength(*size, s.width),
    )


def adapt(s: NatSettings, pairs: Pairs, codec: Codec) -> dict[str, Any]:
    """Slots for all but freak pairs; and for CTC, room to move words about."""
    needed, sources = slots_needed(pairs.targets, s.length == "ctc"), pairs.sources.lengths
    usual, most = needed.sum() / sources.sum(), np.quantile(needed / sources, 0.999, method="higher")
    stretch = {"predicted": usual, "end": most, "ctc": max(most, 2 * usual)}[s.length]
    return {"stretch": min(999, float(np.ceil(100 * stretch)) / 100)}


def unfit(s: NatSettings, pairs: Pairs) -> np.ndarray:
    slots = pairs.targets.lengths if s.length == "predicted" else np.ceil(s.stretch * pairs.sources.lengths)
    return slots_needed(pairs.targets, s.length == "ctc") > slots


NAT = replace(
    POINTER,
    name="nat",
    summary="A Transformer that writes all positions at once: faster, and best with a --teacher.",
    settings=NatSettings,
    assemble=assemble,
    adapt=adapt,
    unfit=unfit,
    misfit="a target too long for its source's slots. Raise --set stretch, or use --set length=predicted.",
    abilities=frozenset({"parallel", "conditioned", "discrete", "attends", "texts"}),
    variants=[{"length": "predicted"}, {"length": "end", "glancing": 0}],
)
