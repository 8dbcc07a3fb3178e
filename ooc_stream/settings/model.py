"""The `[model]` table, which each `[stages.NAME]` table may override key by key."""

import os
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ooc_stream.settings.section import Duration, Section

ModelStage = Literal["s-proxy", "abduct", "act", "predict"]

LOCAL = "local"
BUILTIN = "builtin"

# Ollama drops the start of a longer prompt, and answers as if it had read all.
_OLLAMA_PORT, _OLLAMA_CONTEXT = ":11434", 4096


class ModelSettings(Section):
    name: str | None = Field(None, description='A language model; "local" runs the embedded one.')
    base_url: str | None = Field(
        None, pattern=r"^https?://", description="An OpenAI-compatible endpoint; `OPENAI_BASE_URL` or OpenAI if unset."
    )
    api_key_env: str = Field(
        "OPENAI_API_KEY",
        description="The variable that holds the key. A stage on another server reads its own, such as `ACT_API_KEY`.",
    )
    requests_per_minute: PositiveFloat | None = Field(
        None, description="Your quota of requests; learned from the server if unset."
    )
    tokens_per_minute: PositiveFloat | None = Field(None, description="The same, for tokens.")
    concurrency: PositiveInt = Field(256, description="The most calls that one process has open to this model.")
    timeout: Duration = Field(
        timedelta(seconds=120), description="The longest that one call, or one batch of a classifier, may take."
    )
    send_temperature: bool = Field(True, description="Turn off for a reasoning model that rejects a temperature.")
    reasoning_effort: str | None = Field(None, description="Sent to a reasoning model, if set.")
    reasoning_tokens: NonNegativeInt = Field(0, description="Added to each call's token cap, for hidden reasoning.")
    token_cap_field: Literal["max_tokens", "max_completion_tokens"] | None = Field(
        None, description="`max_completion_tokens` at OpenAI and Azure, else `max_tokens`, if unset."
    )
    context_tokens: PositiveInt | None = Field(
        None,
        description="The model's context. A longer call is never sent. 4096 if unset at Ollama's port.",
    )
    extra_body: dict[str, Any] = Field(default_factory=dict, description="More fields for each request.")
    input_price: NonNegativeFloat = Field(0, description="The price of a million prompt tokens.")
    output_price: NonNegativeFloat = Field(0, description="The price of a million completion tokens.")
    local_model: str = Field(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct", description='What "local" loads: a Hugging Face name or a folder.'
    )
    classifier: str | None = Field(
        None,
        description='For predict: "builtin", "hf:NAME[@REVISION]", "guard:KIND", "package.module:function" or '
        '"moderations". It is "builtin" if no model is named.',
    )
    languages: list[Annotated[str, Field(pattern="^[a-z]{2}$")]] = Field(
        default_factory=list,
        description='The languages that the classifier reads, such as ["en", "de"]; found from the model if empty.',
    )
    precision: Literal["float32", "int8"] = Field(
        "float32", description='With "hf:": "int8" is quicker on a processor, and its scores are a little off.'
    )
    moderation_categories: list[str] = Field(
        default_factory=list, description='With "moderations": the categories that count; all if empty.'
    )

    @model_validator(mode="after")
    def _int8_is_for_hugging_face(self) -> Self:
        if self.precision == "int8" and not (self.classifier or "").startswith("hf:"):
            raise ValueError('precision = "int8" goes beside classifier = "hf:NAME"; no other predictor has it')
        return self

    @property
    def server(self) -> str:
        return self.url.split("/", 3)[2 if "//" in self.url else 0].lower()

    @property
    def context(self) -> int | None:
        return self.context_tokens or (_OLLAMA_CONTEXT if self.server.endswith(_OLLAMA_PORT) else None)

    @property
    def url(self) -> str:
        return (self.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1").rstrip("/")
