"""Making an output contain given terms: a glossary's, and text that must pass through untouched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from seqloom.codecs.codec import Codec, Source
from seqloom.codecs.tokenizers import LETTER
from seqloom.codecs.vocabulary import UNKNOWN
from seqloom.inference.decoding import Decoding
from seqloom.inference.lookups import Term, composed
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Prediction
from seqloom.kernels.threads import Threads
from seqloom.search.placing import Phrase

MOST_TOKENS = 60  # of an input's terms that the search takes on
JOINT = "[.,:/-]"  # between the parts of a number
PLACEHOLDER = r"\{\{[^{}]*\}\}|\$?\{[^{}]*\}"
VERBATIM = re.compile(
    r"""(?:https?://|www\.)[^\s<>"„“”«»。，]*[\w/=#]"""
    r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    rf"|(?:{PLACEHOLDER}|(?<![A-Za-z\d])\d)(?:{JOINT}?(?:{PLACEHOLDER}|\d))*"  # as in {day}/{month}
)
STAND_INS = [str(number) for number in (*range(3, 10), *range(12, 100))]
NUMBER = re.compile(rf"\d+(?:{JOINT}\d+)*")
DIGIT_BEFORE, DIGIT_AFTER = re.compile(rf"\d{JOINT}?$"), re.compile(rf"{JOINT}?\d")


def _edge(character: str) -> bool:
    return bool(LETTER.match(character))


def _pattern(term: str) -> str:
    """It matches the term as whole words; or with a capital, at the start."""
    before, after = f"(?<!{LETTER.pattern})" * _edge(term[0]), f"(?!{LETTER.pattern})" * _edge(term[-1])
    if NUMBER.fullmatch(term):
        before, after = rf"(?<!\d)(?<!\d{JOINT})", f"(?!{DIGIT_AFTER.pattern})"
    return f"{before}(?:{re.escape(term)}|^{re.escape(_capital(term))}){after}"


def _capital(term: str) -> str:
    return term[0].upper() + term[1:] if term.islower() else term


@dataclass
class Plan:
    """One input as the model gets it, and what its output needs."""

    source: Source
    wanted: list[str] = field(default_factory=list)
    hidden: dict[str, str] = field(default_factory=dict)  # the terms behind the stand-ins among those

    def missing(self, output: str) -> list[str]:
        text, lacking = composed(output), []
        for term, count in Counter(self.wanted).items():
            lacking += [term] * (count - len(re.findall(_pattern(term), text)))
        return lacking

    def finish(self, prediction: Prediction) -> Prediction:
        if prediction.error or not self.wanted:
            return prediction
        unplaced = tuple(self.hidden.get(term, term) for term in self.missing(prediction.output))
        output = NUMBER.sub(lambda number: self.hidden.get(number[0], number[0]), prediction.output)
        return replace(prediction, output=output, unplaced=unplaced, nbest=tuple(map(self.finish, prediction.nbest)))


def _tokens(codec: Codec, text: str) -> tuple[int, ...]:
    """Empty if the model cannot write it."""
    ids = next(codec.encode_targets([text])).ids[:-1]
    return () if UNKNOWN in ids else tuple(ids)


def _terms(text: str, decoding: Decoding) -> Iterator[tuple[Term, bool]]:
    """In order, each with whether the model must not see it. The glossary does not reach into a link or placeholder."""
    found = [(term, False) for term in decoding.glossary.find(text)] if decoding.glossary else []
    if decoding.pass_through:
        found += [(Term(*m.span(), m[0]), not m[0].isdecimal() or len(m[0]) > 2) for m in VERBATIM.finditer(text)]
    reached = 0
    for term, hide in sorted(found, key=lambda each: (each[0].start, -each[0].end)):
        if term.start >= reached:
            reached = term.end
            yield term, hide


def _plan(source: Source, codec: Codec, decoding: Decoding) -> Plan:
    """What the model cannot spell, or should not read, goes through it as a number: most models have learned to carry
    those over, and the rest are made to.
    """
    text, plan, shown, reached = composed(source[0]), Plan(source), "", 0
    terms = list(_terms(text, decoding))
    taken = set(NUMBER.findall(" ".join([text, *(term.target for term, _ in terms)]))) if terms else set()
    spare = (number for number in STAND_INS if number not in taken and _tokens(codec, number))
    for (start, end, target), hide in terms:
        if (hide or not _tokens(codec, target)) and (number := next(spare, None)):
            shown += text[reached:start]  # a space keeps the number from running into a neighbouring one
            shown += " " * bool(DIGIT_BEFORE.search(shown[-2:])) + number + " " * bool(DIGIT_AFTER.match(text, end))
            plan.hidden[number], target, reached = unicodedata.normalize(codec.form, target), number, end
        plan.wanted.append(target)
    plan.source = (shown + text[reached:], *source[1:])
    return plan


def _phrases(terms: Sequence[str], codec: Codec, capital: bool) -> list[Phrase]:
    """A term that is part of a longer one needs its own place too. Without subwords, a word starts with a space."""
    phrases, left = [], MOST_TOKENS
    for term in terms:
        space = " " * (_edge(term[0]) and not codec.target.separator and " " in codec.vocabulary.output_ids)
        spaced = bool(codec.target.separator) or " " in codec.vocabulary.output_ids
        tokens, opening = _tokens(codec, space + term), _tokens(codec, _capital(term) if capital else term)
        if tokens and len(tokens) <= left:
            phrases.append(Phrase(tokens, opening or _tokens(codec, term), spaced and _edge(term[-1])))
            left -= len(tokens)
    return phrases


def with_terms(
    predictor: Predictor, sources: Sequence[Source], decoding: Decoding, workers: Threads, first: int
) -> list[Prediction]:
    """The usual search comes first. Only outputs that lack a term are searched for again."""
    codec = predictor.codec
    plans = [_plan(source, codec, decoding) for source in sources]
    found = predictor.predict([plan.source for plan in plans], decoding, workers, first)
    again = {
        n: phrases
        for n, (plan, each) in enumerate(zip(plans, found, strict=True))
        if not each.error
        and any(plan.missing(other.output) for other in each.nbest or [each])
        and (phrases := _phrases(plan.wanted, codec, each.output[:1].isupper()))
    }
    if again:
        inputs, how = [plans[n].source for n in again], decoding.for_inputs(list(again))
        for n, placed in zip(again, predictor.predict(inputs, how, workers, phrases=[*again.values()]), strict=True):
            if placed.finished:
                found[n] = replace(placed, nbest=tuple(each for each in placed.nbest if each.finished))
    return [plan.finish(each) for plan, each in zip(plans, found, strict=True)]
