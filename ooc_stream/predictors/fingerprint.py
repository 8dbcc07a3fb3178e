"""What tells one model from another. Verdicts, calibration files and caches all use this one name.

It has three parts, as in `hf:unitary/toxic-bert+1a2b3c4d#2c272885d241`: the model, a digest of the settings that change
its answers, and a digest of its weights. The server's address is no part of it, so a model can move.
"""

import json
import re
from hashlib import sha256
from typing import NamedTuple

from ooc_stream.predictors.hub import parted
from ooc_stream.settings import Settings
from ooc_stream.settings.model import LOCAL, ModelSettings, ModelStage

_BEARING = {"extra_body", "reasoning_effort", "send_temperature", "moderation_categories", "precision"}
_FORM = re.compile(r"(.*?)(?:\+([0-9a-f]{8}))?(?:#([0-9a-f]{12}))?", re.DOTALL)


class Fingerprint(NamedTuple):
    model: str
    settings: str = ""
    """Empty if all are at their defaults."""
    weights: str = ""
    """Empty until the model is loaded, and for a model on a server."""

    def __str__(self) -> str:
        return self.model + (self.settings and f"+{self.settings}") + (self.weights and f"#{self.weights}")

    @classmethod
    def read(cls, name: str) -> "Fingerprint":
        match = _FORM.fullmatch(name)
        assert match is not None
        return cls(*match.groups(""))

    def difference(self, now: "Fingerprint") -> str | None:
        """How this one differs, to follow the words "was made for". Weights count only where both know them."""
        if self.model != now.model:
            return f"the model {self.model!r}, not {now.model!r}"
        if self.settings != now.settings:
            return f"other settings of {self.model!r} (one of name, {', '.join(sorted(_BEARING))})"
        if self.weights and now.weights and self.weights != now.weights:
            return f"other weights of {self.model!r}"
        return None


def fingerprint(settings: Settings, stage: ModelStage = "predict") -> Fingerprint:
    """As far as the settings show it, so without the weights. A loaded model's `name` is the whole of it."""
    own = settings_of(settings, stage)
    bearing = _BEARING | ({"name"} if own.classifier else set())
    chosen = own.model_dump(mode="json", include=bearing, exclude_defaults=True)
    model = own.classifier or (own.local_model if own.name == LOCAL else own.name or "none")
    # A pinned revision shows in the weights. Pinning those in use changes nothing.
    if own.classifier and own.classifier.startswith("hf:"):
        model = f"hf:{parted(model.removeprefix('hf:'))[0]}"
    elif not own.classifier and own.name == LOCAL:
        model = parted(model)[0]
    return Fingerprint(model, sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:8] if chosen else "")


def settings_of(settings: Settings, stage: ModelStage) -> ModelSettings:
    """A classifier shares the language model's server and key, but not its name, quota or other settings."""
    inherited = settings.model_for(stage)
    if not inherited.classifier:
        return inherited
    shared = inherited.model_dump(include={"classifier", "base_url", "api_key_env", "timeout"})
    return settings.stages.get(stage, ModelSettings()).model_copy(update=shared)
