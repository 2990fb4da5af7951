"""Sound as log-mel frames: to recognise it, and to make it audible again."""

import io
import wave
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from seqloom.codecs.media.containers import read_sound
from seqloom.codecs.media.items import Item, Unreadable
from seqloom.codecs.media.medium import Artifact, Medium, stacked

RANGE = 7 * np.log(10)  # of the log power below the loudest band: 70 dB


@cache
def mel_filters(rate: int, size: int, bands: int) -> np.ndarray:
    """[size / 2 + 1, bands]: triangles that are evenly spaced in mel = log(1 + f / 700), each summing to one."""
    edges = 700 * np.expm1(np.linspace(np.log1p(40 / 700), np.log1p(0.475 * rate / 700), bands + 2))
    hertz = np.fft.rfftfreq(size, 1 / rate)
    filters = np.stack([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(bands)], 1)
    return (filters / filters.sum(0).clip(1e-9)).astype(np.float32)


class Spectrogram(Medium):
    kind = "audio"
    window: ClassVar[float]  # seconds
    hop: ClassVar[float]
    stack: ClassVar[int]  # frames in a row
    rate: int = Field(ge=4000, le=48_000)
    bands: int = Field(ge=4, le=256)

    @property
    def width(self) -> int:
        return self.stack * self.bands

    @property
    def seconds(self) -> float:
        """Of a row."""
        return self.stack * self.hop

    @property
    def about(self) -> str:
        return f"{self.bands} log-mel bands at {self.rate:,} Hz"

    def _shape(self) -> tuple[np.ndarray, int]:
        """The Hann window, centred in a transform of a power of two, and the samples between two frames."""
        length = round(self.window * self.rate)
        spare = (1 << (length - 1).bit_length()) - length
        window = np.pad(np.hanning(length), (spare // 2, spare - spare // 2))
        return window.astype(np.float32), round(self.hop * self.rate)

    def spectra(self, samples: np.ndarray) -> np.ndarray:
        window, hop = self._shape()
        return np.fft.rfft(sliding_window_view(np.pad(samples, len(window) // 2), len(window))[::hop] * window)

    def log_mel(self, content: bytes, most: int) -> np.ndarray:
        """[frames, bands], from -RANGE to 0, whatever the recording's volume."""
        samples = read_sound(content, self.rate, (most - 2) * self.seconds)
        power = np.abs(self.spectra(samples - samples.mean())) ** 2
        logs = np.log(power @ mel_filters(self.rate, len(self._shape()[0]), self.bands) + 1e-20)
        return (logs - logs.max()).clip(-RANGE)


class Hearing(Spectrogram):
    """For recognition. Each band loses its mean over the recording, and with it the microphone's colour."""

    window, hop, stack = 0.025, 0.01, 4

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        logs = self.log_mel(content, most)
        return stacked((logs - logs.mean(0)) / 3, self.stack)


class Voice(Spectrogram):
    """For synthesis. Silence at both ends is cut off, since no text says how long it is."""

    window, hop, stack = 0.04, 0.01, 4
    suffix = ".wav"

    def rows(self, content: bytes, item: Item, most: int, base: np.ndarray | None) -> np.ndarray:
        logs = self.log_mel(content, most)
        if not logs.any():
            raise Unreadable("is silent, so it cannot teach speaking. Leave it out")
        loudness = logs.max(1)
        loud = np.flatnonzero(loudness >= np.clip(np.quantile(loudness, 0.05) + 1.5, -0.7 * RANGE, -0.45 * RANGE))
        return stacked(4 * logs[max(0, loud[0] - 3) : loud[-1] + 4] / RANGE + 2, self.stack)

    def _samples(self, spectra: np.ndarray) -> np.ndarray:
        """The sound whose spectra are nearest to these: overlap and add."""
        window, hop = self._shape()
        places = (hop * np.arange(len(spectra))[:, None] + np.arange(len(window))).ravel()
        sums = np.bincount(places, (np.fft.irfft(spectra) * window).ravel())
        samples = sums / np.bincount(places, np.tile(window**2, len(spectra))).clip(1e-3)
        return samples[len(window) // 2 :][: hop * (len(spectra) - 1)].astype(np.float32)

    def render(self, rows: np.ndarray) -> Artifact:
        """Phases by Griffin and Lim's (1984) iteration, with momentum (Perraudin et al. 2013)."""
        filters = mel_filters(self.rate, len(self._shape()[0]), self.bands)
        wanted = np.exp((rows.reshape(-1, self.bands).clip(-3, 3).astype(np.float32) - 2) * RANGE / 4)
        power = wanted @ filters.T
        for _ in range(12):  # a spectrum that is nowhere negative and has these bands
            power *= (wanted / (power @ filters + 1e-20)) @ filters.T / filters.sum(1).clip(1e-9)
        sizes = power**0.5
        spectra, before = sizes * np.exp(2j * np.pi * np.random.default_rng(0).random(sizes.shape, "f")), 0 * sizes
        for _ in range(32):
            heard = self.spectra(self._samples(spectra))
            ahead, before = heard + 0.95 * (heard - before), heard
            spectra = sizes * ahead / (np.abs(ahead) + 1e-20)
        samples = self._samples(spectra)
        samples *= 0.9 / max(np.abs(samples).max(), 1e-9)
        return Artifact(self.suffix, wav(samples, self.rate), samples)


def wav(samples: np.ndarray, rate: int) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes((samples * 32767).round().astype("<i2").tobytes())
    return file.getvalue()
