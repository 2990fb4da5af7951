"""The parts that follow from the data and the settings alike in every recipe: the way in, and the head."""

from torch import nn

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.images import Cells, Pretrained
from seqloom.codecs.media.video import Film
from seqloom.models.attention.focus import Covering, Global
from seqloom.models.attention.matches import Bilinear
from seqloom.models.attention.readers import Reader
from seqloom.models.decoders.pointer import Pointer
from seqloom.models.fronts import Features, FilmCnn, PictureCnn, Signal
from seqloom.models.heads.copy import CopyHead
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.heads.speller import Speller
from seqloom.models.interfaces import Decoder
from seqloom.models.layers import Embedding, Inlet
from seqloom.models.network import Network
from seqloom.training.methods import Methods


def inlet(s: Methods, codec: Codec, embedding: Embedding, causal: bool = False) -> Inlet:
    """What turns the source's rows into vectors. A `causal` one sees no later row."""
    medium = codec.reads
    if isinstance(medium, Pretrained):
        return Features(medium.width, medium.features, s.width, s.dropout)
    if isinstance(medium, Cells):
        return PictureCnn(medium.down, medium.across, medium.channels, s.width, s.dropout)
    if isinstance(medium, Film):
        return FilmCnn(medium.down, medium.across, medium.channels, s.width, s.dropout, causal)
    return Signal(medium.width, s.width, s.dropout, causal) if medium else embedding


def inlet_weights(codec: Codec, width: int) -> int:
    """Roughly how many weights a row of the source passes through in its inlet."""
    medium = codec.reads
    if isinstance(medium, Cells | Film):
        return 1000 * medium.width // medium.channels
    return (medium.width + 6 * width * (not isinstance(medium, Pretrained))) * width if medium else 0


def join(
    s: Methods, codec: Codec, embedding: Embedding, encoder: nn.Module, decoder: Decoder, causal: bool = False
) -> Network:
    head = SoftmaxHead(embedding, codec.vocabulary.output_size)
    if not s.copying:
        return Network(encoder, decoder, head, Speller(head, s.ctc, causal) if s.ctc else None)
    focus = (Covering if s.coverage else Global)(Bilinear(s.width))
    return Network(encoder, Pointer(decoder, embedding, Reader(focus, s.width, s.dropout)), CopyHead(head))
