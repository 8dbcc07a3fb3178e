"""The settings in `OOC_SECTION__KEY` variables."""

import json
import re
from typing import Any

from anyascii import anyascii
from pydantic_settings import EnvSettingsSource, SettingsError

from ooc_stream.errors import SetupError


class _Variables(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
        return json.loads(value) if value[0] in "[{" else [part.strip() for part in value.split(",")]


def from_environment(settings: type[Any], file: dict[str, Any]) -> dict[str, Any]:
    """`file` is the table that the variables go on top of."""
    variables = _Variables(settings, env_prefix="OOC_", env_nested_delimiter="__", env_ignore_empty=True)
    # Other names that start alike are not ours: Kubernetes sets OOC_PORT for a service named ooc.
    ours = (name for name in variables.env_vars if name in ("ooc_task", "ooc_tasks") or "__" in name)
    variables.env_vars = {name.replace("s_proxy", "s-proxy"): variables.env_vars[name] for name in ours}
    # A misspelt section is kept, to be refused as it would be in a file.
    sections = {name[4:].partition("__")[0]: None for name in variables.env_vars if name.startswith("ooc_")}
    try:
        return dict(_spelt_as_in(file, sections | variables()))
    except SettingsError:
        raise SetupError("an OOC_ variable starts like JSON but is not valid JSON") from None


def _spelt_as_in(file: Any, given: Any) -> Any:
    """A variable's name has no case, accent or space, so `TOKENS__ZOE_LEE` must find the file's entry "Zoë Lee"."""
    if not (isinstance(file, dict) and isinstance(given, dict)):
        return given
    respelt = {}
    for key, value in given.items():
        alike = [own for own in file if _plain(own) == _plain(key)]
        if len(alike) > 1:
            raise SetupError(f"an OOC_ variable could mean {alike[0]!r} or {alike[1]!r}; rename one in the file")
        own = alike[0] if alike else key
        respelt[own] = _spelt_as_in(file.get(own), value)
    return respelt


def _plain(key: str) -> str:
    return re.sub(r"[\W_]+", "", anyascii(key).lower())
