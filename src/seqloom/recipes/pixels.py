"""Pictures, pixel by pixel: `pixel-rnn` and `pixel-grid`."""

from dataclasses import replace

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.pixels import Pixels
from seqloom.data.limits import Limits
from seqloom.models.decoders.raster import Flat, GridLstm, Raster, Shape
from seqloom.models.encoders.recurrent import RecurrentEncoder
from seqloom.models.heads.choice import ChoiceHead
from seqloom.models.layers import Embedding
from seqloom.models.network import Network
from seqloom.recipes.recipe import Recipe, ladder
from seqloom.training.methods import Methods
from seqloom.training.settings import chosen, setting


class PixelSettings(Methods):
    absent = ("dropout",)
    max_length: int = setting(16_384, "The most tokens in a label, and values in a picture", ge=2, le=16_384)
    side: int = chosen("Pixels along a picture's longer side; at most 32 unless it is set", fixed=True, ge=1, le=127)
    shades: int = chosen("Of each channel: 2 for black and white data, and otherwise 256", fixed=True, ge=2, le=256)
    reach: int = setting(0, "Distance within which written pixels are direct inputs", fixed=True, ge=0, le=16)

    def stack(self, shape: Shape) -> Flat | GridLstm:
        return Flat(self.width, self.decoder_layers)


class GridSettings(PixelSettings):
    reach: int = setting(4, "Distance within which written pixels are direct inputs", fixed=True, ge=0, le=16)

    def stack(self, shape: Shape) -> Flat | GridLstm:
        return GridLstm(self.width, self.decoder_layers, shape.line)


def assemble(s: PixelSettings, codec: Codec) -> Network:
    pixels = codec.writes
    assert isinstance(pixels, Pixels)
    shape = Shape(pixels.down, pixels.across, pixels.channels, pixels.shades)
    embedding = Embedding(codec.vocabulary.size, s.width, 0)
    encoder = RecurrentEncoder(embedding, "lstm", s.encoder_layers, 0, read=False)
    return Network(encoder, Raster(shape, s.width, s.reach, s.stack(shape)), ChoiceHead(s.width, shape.levels))


PIXEL_RNN = Recipe(
    name="pixel-rnn",
    summary="An LSTM that writes a picture as one flat sentence of pixels.",
    settings=PixelSettings,
    assemble=assemble,
    sizes=ladder((64, 1, 1), (64, 1, 2), (96, 1, 2), (128, 1, 2), (256, 1, 3), (512, 1, 3)),
    weights=lambda s: (8 * s.width**2, (8 * s.decoder_layers + 2) * s.width**2),
    data="Pictures in a folder, an IDX file or a column of paths, and perhaps their labels",
    sources=("text", "nothing"),
    target="image",
    limits=lambda pairs, most: Limits(most, 0, int(pairs.targets.lengths[0])),
    abilities=frozenset({"stepwise", "conditioned", "discrete"}),
)
PIXEL_GRID = replace(
    PIXEL_RNN,
    name="pixel-grid",
    summary="A grid LSTM that writes pixels, with state passing rightward, downward and through depth.",
    settings=GridSettings,
    sizes=ladder((32, 1, 1), (32, 1, 2), (32, 1, 3), (48, 1, 3), (64, 1, 4), (128, 1, 6)),
    weights=lambda s: (8 * s.width**2, (36 * s.decoder_layers + 4) * s.width**2),
    variants=[{"reach": 0}],
)
