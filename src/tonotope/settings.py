"""The base of all validated settings."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tonotope.errors import TonotopeError, explain_invalid


class Settings(BaseModel):
    """Immutable. An unknown key or a bad value raises `error_type`, with the key and the value."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    error_type: ClassVar[type[TonotopeError]] = TonotopeError

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise self.error_type(explain_invalid(error)) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with other values."""
        return type(self)(**{key: getattr(self, key) for key in type(self).model_fields} | changes)
