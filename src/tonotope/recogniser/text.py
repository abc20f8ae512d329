"""Transcripts as words, and the alignment of two of them."""

import re
import unicodedata
from collections.abc import Sequence

# These are written without spaces, so their characters count as words.
_UNSPACED_LANGUAGES = frozenset({"zh", "yue", "ja", "th", "lo", "my", "km", "bo"})
_OUTER_APOSTROPHE = re.compile(r"(?<!\w)'|'(?!\w)")


def plain_text(text: str) -> str:
    """In lower case, with single spaces, and with no punctuation but the apostrophes inside words."""
    lower = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    kept = "".join(sign if sign == "'" or unicodedata.category(sign)[0] in "LMN" else " " for sign in lower)
    return " ".join(_OUTER_APOSTROPHE.sub(" ", kept).split())


def split_words(text: str, language: str = "en") -> list[str]:
    words = plain_text(text).replace("'", "").split()
    return list("".join(words)) if language in _UNSPACED_LANGUAGES else words


def count_hits(true: Sequence[str], heard: Sequence[str]) -> int:
    """The words that match in the alignment with the fewest edits, and among those with the most matches."""
    # Each cell holds (edits, minus the hits) for a beginning of `true` and one of `heard`.
    above = [(inserted, 0) for inserted in range(len(heard) + 1)]
    for deleted, word in enumerate(true, 1):
        row = [(deleted, 0)]
        for (edits, misses), upper, other in zip(above, above[1:], heard, strict=False):
            gap = min(upper, row[-1])
            row.append(min((edits + (word != other), misses - (word == other)), (gap[0] + 1, gap[1])))
        above = row
    return -above[-1][1]
