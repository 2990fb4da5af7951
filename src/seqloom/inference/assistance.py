"""What stands between a user's inputs and the model: paragraphs are cut up, then the lexicon and glossary apply."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from seqloom.codecs.codec import Source
from seqloom.inference.decoding import Decoding
from seqloom.inference.paragraphs import joined, sentences_of
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Prediction
from seqloom.inference.terms import with_terms
from seqloom.kernels.threads import Threads


def _looked_up(outputs: Sequence[str], decoding: Decoding) -> Prediction:
    entries = tuple(Prediction(output, None, True, confidence=1.0, looked_up=True) for output in outputs)
    samples = entries[:1] * (decoding.count or 0) * (not decoding.mbr)
    return replace(entries[0], nbest=entries[: decoding.nbest or 0], samples=samples)


def _sentences(
    predictor: Predictor, sources: Sequence[Source], decoding: Decoding, workers: Threads, first: int
) -> list[Prediction]:
    known = [decoding.lexicon and decoding.lexicon.find(source) for source in sources]
    rest = [("",) * len(source) if outputs else source for source, outputs in zip(sources, known, strict=True)]
    if decoding.glossary or decoding.pass_through:
        found = with_terms(predictor, rest, decoding, workers, first)
    else:
        found = predictor.predict(rest, decoding, workers, first)
    return [_looked_up(outputs, decoding) if outputs else each for outputs, each in zip(known, found, strict=True)]


def assisted(
    predictor: Predictor, sources: Sequence[Source], decoding: Decoding, workers: Threads, first: int = 0
) -> list[Prediction]:
    if not decoding.paragraphs:
        return _sentences(predictor, sources, decoding, workers, first)
    cut = [sentences_of(source[0], decoding.language) for source in sources]
    flat = [(each, *source[1:]) for source, lines in zip(sources, cut, strict=True) for line in lines for each in line]
    found = iter(_sentences(predictor, flat, decoding, workers, first))
    return [joined([list(islice(found, len(line))) for line in lines]) for lines in cut]
