"""The settings that every recipe has. Where a default is None, the data and the budget decide."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

TokenizerKind = Literal["auto", "characters", "symbols", "subwords"]


def setting(default: Any, about: str, *, fixed: bool = False, **bounds: Any) -> Any:
    """A `fixed` setting shapes the weights or the vocabulary, so it cannot change under --init."""
    return Field(default, description=about, json_schema_extra={"fixed": fixed}, **bounds)


def chosen(about: str, *, fixed: bool = False, **bounds: Any) -> Any:
    """A setting that is None only until the recipe has chosen it."""
    return setting(None, about, fixed=fixed, **bounds)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    source_tokenizer: TokenizerKind = setting("auto", "How to cut the source columns", fixed=True)
    target_tokenizer: TokenizerKind = setting("auto", "How to cut the target", fixed=True)
    subwords: int = chosen("The most subword pieces to learn", fixed=True, ge=0, le=250_000)
    max_length: int = setting(1024, "The most tokens in a source or a target", ge=2, le=16_384)
    width: int = chosen("Size of each token's vector", fixed=True, ge=2, le=4096, multiple_of=2)
    encoder_layers: int = chosen("Layers in the encoder", fixed=True, ge=1, le=48)
    decoder_layers: int = chosen("Layers in the decoder", fixed=True, ge=1, le=48)
    dropout: float = chosen("Chance of dropping a value in training", ge=0, lt=1)
    label_smoothing: float = setting(0.1, "Share of each label spread over the vocabulary", ge=0, lt=1)
    batch_tokens: int = chosen("Tokens in a batch, source and target together", ge=1, le=1_000_000)
    optimizer: Literal["muon", "adamw"] = setting("muon", "For the hidden matrices; the rest always use AdamW")
    learning_rate: float = chosen("The peak learning rate", gt=0)
    warmup_steps: int = setting(30, "Steps over which the rate rises", ge=0)
    decay_share: float = setting(0.7, "Share of the budget over which the rate falls to zero", gt=0, le=1)
    weight_decay: float = setting(0.15, "Decay of the matrices, times the rate, at each step", ge=0)
    clip_norm: float = setting(1.0, "The longest gradient; longer ones are shortened", gt=0)
    precision: Literal["auto", "float32", "bfloat16"] = setting("auto", "Of the products in training")
    metric: Literal["auto", "bleu", "chrf", "wer", "cer", "exact_match", "perplexity"] = setting(
        "auto", "The dev score that picks the model to keep"
    )
    validations: int = setting(10, "How many times to validate, at most", ge=1)
