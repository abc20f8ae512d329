"""The base of all validated settings."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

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

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_flags_as_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        """pydantic would read `maxima = true` as 1."""
        if isinstance(value, bool) and not isinstance(cls.model_fields[str(info.field_name)].default, bool):
            raise ValueError("it cannot be true or false")
        return value

    def replace(self, **changes: Any) -> Self:
        """A validated copy with other values."""
        return type(self)(**{key: getattr(self, key) for key in type(self).model_fields} | changes)
