"""Which samples train, validate and test."""

from typing import Annotated

from pydantic import Field, StrictInt

from rcx.component import Settings

Share = Annotated[StrictInt, Field(ge=0)] | Annotated[float, Field(ge=0, le=1, strict=True)]


class Split(Settings):
    """A float is a fraction, rounded down; an integer is a count."""

    train: Share | None = Field(
        None, description="Training samples: 0.8, or all that the test set leaves."
    )
    validation: Share = Field(0.2, description="The part of `train` that serves choices.")
    test: Share | None = Field(None, description="Test samples: by default the rest.")
