"""The kinds of test, one to a module."""

from typing import Any

from tonotope.errors import TonotopeError
from tonotope.listening.design import Design
from tonotope.listening.kinds.closed_set import ClosedSet
from tonotope.listening.kinds.digits import Digits
from tonotope.listening.kinds.kind import Kind
from tonotope.listening.kinds.pitch import Pitch
from tonotope.listening.kinds.ripple import Ripple
from tonotope.listening.kinds.sentences import Sentences

KINDS: dict[str, type[Kind[Any]]] = {
    "closed-set": ClosedSet,
    "digits": Digits,
    "sentences": Sentences,
    "ripple": Ripple,
    "pitch": Pitch,
}


def read_design(keys: dict[str, Any]) -> Design:
    test = keys.get("test", Design.model_fields["test"].default)
    if (kind := KINDS.get(str(test).strip().lower())) is None:
        raise TonotopeError(f"test = {test!r:.80}: it must be one of {', '.join(KINDS)}")
    return kind.design_type(**keys)
