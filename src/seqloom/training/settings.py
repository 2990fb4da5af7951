"""The settings that every recipe has. Where a default is None, the data and the budget decide."""

from collections.abc import Collection
from typing import Any, ClassVar, Literal, NamedTuple, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from seqloom.errors import unknown
from seqloom.functions import is_custom

TokenizerKind = Literal["auto", "characters", "symbols", "subwords", "words", "labels"]


class Traits(NamedTuple):
    fixed: bool = False  # it shapes the weights or the vocabulary, so it cannot change under --init
    needs: tuple[str, ...] = ()  # abilities of the recipe
    reads: tuple[str, ...] = ()  # if any, it is only for these kinds of source
    given: str = ""  # it has an effect only if this other setting is changed, or with "=", has one of those values
    functions: tuple[str, ...] = ()  # if any, it takes one of these names or a user's function


def setting(default: Any, about: str, **options: Any) -> Any:
    """`options` are `Traits`, and pydantic's bounds."""
    traits = Traits(**{name: options.pop(name) for name in Traits._fields if name in options})
    return Field(default, description=about, json_schema_extra=traits._asdict(), **options)


def chosen(about: str, **options: Any) -> Any:
    """A setting that is None only until the recipe has chosen it."""
    return setting(None, about, **options)


def function(default: str | None, about: str, names: Collection[str], **options: Any) -> Any:
    return setting(default, about, functions=tuple(names), **options)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)
    absent: ClassVar[tuple[str, ...]] = ()  # inherited settings of parts that a recipe does not have

    source_tokenizer: TokenizerKind = setting("auto", "How to cut the source columns", reads=("text",), fixed=True)
    target_tokenizer: TokenizerKind = setting("auto", "How to cut the target", needs=("texts",), fixed=True)
    subwords: int = chosen("The most subword pieces to learn", fixed=True, ge=0, le=250_000)
    max_length: int = setting(1024, "The most tokens in a source or a target", ge=2, le=16_384)
    width: int = chosen("Size of each token's vector", fixed=True, ge=2, le=4096, multiple_of=2)
    encoder_layers: int = chosen("Layers in the encoder", fixed=True, ge=1, le=48)
    decoder_layers: int = chosen("Layers in the decoder", fixed=True, ge=1, le=48)
    dropout: float = chosen("Chance of dropping a value in training", ge=0, lt=1)
    label_smoothing: float = setting(
        0.1, "Share of each label spread over the vocabulary", needs=("texts",), ge=0, lt=1
    )
    batch_tokens: int = chosen("Tokens in a batch, source and target together", ge=1, le=1_000_000)
    optimizer: Literal["muon", "adamw"] = setting("muon", "For the hidden matrices; the rest always use AdamW")
    learning_rate: float = chosen("The peak learning rate", gt=0)
    momentum: float = setting(0.95, "Muon's, which AdamW's follow; less in a short run on text", ge=0.5, lt=1)
    warmup_steps: int = setting(30, "Steps over which the rate rises; fewer in a short run on text", ge=0)
    decay_share: float = setting(0.7, "Share of the budget over which the rate falls to zero", gt=0, le=1)
    weight_decay: float = setting(0.15, "Decay of the matrices, times the rate, at each step", ge=0)
    clip_norm: float = setting(1.0, "The longest gradient; longer ones are shortened", gt=0)
    precision: Literal["auto", "float32", "bfloat16", "int8"] = setting("auto", "Of the products in training")
    metric: Literal[
        "auto",
        "bleu",
        "chrf",
        "wer",
        "cer",
        "exact_match",
        "bleu_4",
        "cider",
        "accuracy",
        "macro_f1",
        "perplexity",
        "nll",
        "last",
    ] = setting("auto", "The dev score that picks the model to keep; or keep the last")
    validations: int = setting(10, "How many times to validate, at most", ge=1)

    @classmethod
    def traits(cls, name: str) -> Traits:
        fields: Any = cls.model_fields[name].json_schema_extra
        return Traits(**fields)

    @classmethod
    def choices(cls, name: str) -> list[str]:
        named = cls.traits(name).functions
        return [*named, "FILE.py:NAME"] if named else list(get_args(cls.model_fields[name].annotation))

    def changed(self, name: str) -> bool:
        return bool(getattr(self, name) != type(self).model_fields[name].default)

    @model_validator(mode="after")
    def functions_are_known(self) -> Self:
        for name, value in self:
            known = self.traits(name).functions
            if known and value is not None and not (isinstance(value, str) and (value in known or is_custom(value))):
                raise unknown(name, str(value), self.choices(name))
        return self

    def missing_for(self, name: str) -> str | None:
        """What else would have to be set for this setting to have an effect, if anything."""
        given = self.traits(name).given
        other, _, values = given.partition("=")
        if not given:
            return None
        value = getattr(self, other)
        if values:
            return None if value in values.split(",") else given.replace(",", " or ")
        on = self.changed(other) if isinstance(value, str) else value
        return None if on else f"another {other} than {str(value).lower()}"
