"""Joining an encoder and a stepwise decoder to the head that the settings ask for."""

from torch import nn

from seqloom.codecs.vocabulary import Vocabulary
from seqloom.models.attention.focus import Covering, Global
from seqloom.models.attention.matches import Bilinear
from seqloom.models.attention.readers import Reader
from seqloom.models.decoders.pointer import Pointer
from seqloom.models.heads.copy import CopyHead
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.interfaces import Decoder
from seqloom.models.layers import Embedding
from seqloom.models.network import Network
from seqloom.training.methods import Methods


def join(s: Methods, vocabulary: Vocabulary, embedding: Embedding, encoder: nn.Module, decoder: Decoder) -> Network:
    head = SoftmaxHead(embedding, vocabulary.output_size)
    if not s.copying:
        return Network(encoder, decoder, head)
    focus = (Covering if s.coverage else Global)(Bilinear(s.width))
    return Network(encoder, Pointer(decoder, embedding, Reader(focus, s.width, s.dropout)), CopyHead(head))
