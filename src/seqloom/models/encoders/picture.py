"""The encoder of the classic captioning models, which leave the work to the CNN."""

from torch import nn

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import Layout, gather, on
from seqloom.models.fronts import Features
from seqloom.models.interfaces import Memory
from seqloom.models.layers import Inlet, Norm


class PictureEncoder(nn.Module):
    """A vector for each region, and their mean as the summary.

    A backbone's first row is its vector for the whole picture, which joins the summary. Unless some attention
    will `read` the regions, that row is all that is used.
    """

    def __init__(self, front: Inlet, read: bool) -> None:
        super().__init__()
        self.front, self.norm, self.read = front, Norm(front.width), read

    def forward(self, source: Tokens) -> Memory:
        layout, pretrained = source.layout, isinstance(self.front, Features)
        firsts = layout.offsets[:-1]
        if pretrained and not self.read:
            assert source.frames is not None
            source = Tokens(
                gather(source.ids, firsts), Layout.singles(len(layout)), None, gather(source.frames, firsts)
            )
        x, layout = self.front(source), source.layout
        values = self.norm(x if pretrained else x.relu())  # without it, a mean would forget what stands where
        summary = layout.sum(values) / on(values, layout.lengths[:, None])
        return Memory(values, layout, (summary + gather(values, layout.offsets[:-1])) / 2 if pretrained else summary)
