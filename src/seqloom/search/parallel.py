"""Reading an output off slots that were all filled at once.

Each slot offers its best token apart from the end symbol, in `words`, and by what `margins` of log-probability
that token beats the end symbol. `scale` multiplies the output's natural length, as far as the slots allow.
"""

import numpy as np


def _scaled(length: int, scale: float) -> int:
    return max(1, round(length * scale))


def up_to_the_end(words: np.ndarray, margins: np.ndarray, scale: float) -> tuple[list[int], bool]:
    """The words before the first slot that prefers the end symbol, and whether a slot is left for that symbol."""
    length = _scaled(int(np.argmax(np.append(margins, 0) <= 0)), scale)
    return words[:length].tolist(), length < len(words)


def collapsed(words: np.ndarray, margins: np.ndarray, scale: float) -> tuple[list[int], bool]:
    """CTC's reading: slots that prefer the end symbol are blank, and equal neighbours merge.

    To scale it, the margin that a word needs is moved until the length is nearest to the one wanted.
    """
    repeats = words[1:] == words[:-1]

    def starts(bar: np.ndarray | float) -> np.ndarray:
        written = margins >= bar
        written[..., 1:] &= ~(repeats & written[..., :-1])
        return written

    chosen = starts(min(0.0, margins.max()))
    if scale != 1:
        bars = margins[np.argsort(np.abs(margins))]  # a tie goes to the smallest change
        options = starts(bars[:, None])
        chosen = options[np.abs(options.sum(1) - _scaled(int(chosen.sum()), scale)).argmin()]
    return words[chosen].tolist(), True
