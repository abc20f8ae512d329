"""The expert's form, from the schemas of the settings themselves. A new key of any part shows up by itself."""

import functools
import re
from typing import Any

from tonotope.devices import DEVICES
from tonotope.maps.loading import PRESET_FOLDER, preset_names
from tonotope.maps.map import ANALYSES
from tonotope.pipeline.chain import Chain
from tonotope.plumbing.settings import Settings
from tonotope.studio.controls import OTHER_CHAIN_KEYS, Controls, model_choices

Field = dict[str, Any]


def describe_form(controls: Controls, chain: Chain) -> list[dict[str, Any]]:
    """Groups of fields in the signal's order. A field's `table` and `key` say where in `Controls` it goes."""
    map = chain.map
    own = [field for field in _fields("chain", chain) if field["key"] not in OTHER_CHAIN_KEYS]
    groups = {
        "Scene": _fields("scene", controls.scene),
        "Strategy": [
            {"table": None, "key": "preset", "choices": preset_names(), "value": controls.preset_in_force},
            {"table": "map", "key": "strategy", "choices": list(ANALYSES), "value": map.strategy},
            *_fields("map", map.selection),
            *(field for field in own if field["key"] != "codec"),
        ],
        "Front end": _fields("map", map.front_end),
        "Analysis": [field for field in _fields("map", map.analysis) if field["key"] != "band_count"],
        "Loudness growth": _fields("map", map.loudness),
        "Fitting": _fields("map", map.fitting),
        "Codec and link": [*(field for field in own if field["key"] == "codec"), *_fields("link", chain.link)],
        "Vocoder": _fields("vocoder", chain.vocoder),
    }
    return [{"title": title, "fields": fields} for title, fields in groups.items()]


def _fields(table: str, settings: Settings) -> list[Field]:
    values = settings.model_dump(mode="json")
    return [field | {"table": table, "value": values[field["key"]]} for field in _schema_fields(type(settings))]


@functools.cache
def _schema_fields(kind: type[Settings]) -> list[Field]:
    known_choices, fields = model_choices() | {"device": list(DEVICES)}, []
    for key, schema in kind.model_json_schema()["properties"].items():
        options = schema.get("anyOf", [schema])
        types = sorted({option.get("type", "object") for option in options})
        fields.append(
            {
                "key": key,
                "types": types,
                "choices": known_choices.get(key, schema.get("enum")),
                "least": options[0].get("minimum", options[0].get("exclusiveMinimum")),
                "most": options[0].get("maximum", options[0].get("exclusiveMaximum")),
                "help": schema.get("description") or _preset_comments().get(key),
            }
        )
    return fields


@functools.cache
def _preset_comments() -> dict[str, str]:
    """The research preset is where a map's keys are explained. Comments on its own values are left out."""
    text = (PRESET_FOLDER / "research.toml").read_text(encoding="utf-8")
    found = re.findall(r"^(?:# )?(\w+) = .*?  # (?:[\d/]+: )?([^;\n]*)", text, re.MULTILINE)
    return {key: comment for key, comment in found if not comment.startswith("or ")}
