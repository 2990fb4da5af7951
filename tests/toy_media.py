"""Made-up pictures, video, sound and strokes that each spell a word of the letters a to h."""

import io
import json
from fractions import Fraction

import av
import numpy as np
import torch
from PIL import Image

from seqloom.codecs.media.items import Item
from seqloom.codecs.media.sound import wav

GLYPHS = np.random.default_rng(0).integers(2, size=(8, 4, 4), dtype=np.uint8).repeat(2, 1).repeat(2, 2) * 255


def _numbers(word):
    return [ord(letter) - ord("a") for letter in word]


def encoded(picture, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(file, kind, **options)
    return file.getvalue()


def picture(word):
    """A glyph for each letter, on a line with room for six."""
    line = np.hstack(GLYPHS[_numbers(word)])
    return np.pad(line, ((0, 0), (0, 48 - line.shape[1])))


def bits(word):
    """3 x 6 pixels: each letter's number in binary, as a column."""
    numbers = np.array([*_numbers(word), *[7] * (6 - len(word))])
    return (255 * (numbers >> np.arange(3)[:, None] & 1)).astype(np.uint8)


def tones(word, rate=8000):
    """A pitch for each letter."""
    times = np.arange(round(0.16 * rate)) / rate
    return (
        np.concatenate([np.sin(2 * np.pi * (300 + 350 * n) * times) * np.hanning(len(times)) for n in _numbers(word)])
        / 2
    )


def sound_file(samples, rate, kind, channels=1, coding=None, **options):
    file, layout = io.BytesIO(), "mono" if channels == 1 else "stereo"
    with av.open(file, "w", kind, container_options=options) as container:
        codec = {"wav": "pcm_s16le"}.get(kind, kind)
        stream = container.add_stream(codec, rate, coding or {}, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.tile(samples.astype("f"), (channels, 1)), "fltp", layout)
        frame.rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def video(word, kind="mp4", **options):
    """Each glyph for three frames, then a dark one."""
    file, dark = io.BytesIO(), 0 * GLYPHS[0]
    with av.open(file, "w", kind, options=options) as container:
        stream = container.add_stream("h264", Fraction(10), {"qp": "5", "tune": "zerolatency"}, width=16, height=16)
        for glyph in (each for n in _numbers(word) for each in (*[GLYPHS[n]] * 3, dark)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(glyph.repeat(2, 0).repeat(2, 1), "gray")))
        container.mux(stream.encode(None))
    return file.getvalue()


def strokes(word):
    """A dash for each letter, in its own direction."""
    turns = np.exp(2j * np.pi * np.array(_numbers(word)) / 8)
    dashes = 100 * np.arange(len(word))[:, None] + 10 * np.arange(8) * turns[:, None]
    return np.stack([dashes.real, dashes.imag], 2).round().astype(int).tolist()


def item(kind, word, written=False):
    """The word as a cell of this kind, with its content in memory."""
    if kind == "strokes":
        return json.dumps(strokes(word))
    if kind == "image":
        return Item.of(f"{word}.png", content=encoded(bits(word) if written else picture(word)))
    if kind == "audio":
        return Item.of(f"{word}.wav", content=wav(tones(word), 8000))
    return Item.of(f"{word}.mp4", content=video(word)) if kind == "video" else word


def save_backbone(folder, seed=0):
    """An untrained vision Transformer, as small as one can be."""
    from transformers import ViTConfig, ViTModel

    torch.manual_seed(seed)
    sizes = {"hidden_size": 48, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
    ViTModel(ViTConfig(image_size=48, patch_size=8, initializer_range=0.2, **sizes)).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"size": 48}')
    return str(folder)
