"""The `[serve]` table."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveInt, SecretStr

from ooc_stream.settings.secret import NOT_PUBLISHED
from ooc_stream.settings.section import Duration, Section

OpenAICategory = Literal[
    "harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent", "self-harm",
    "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors", "violence", "violence/graphic",
]  # fmt: skip


class ServeSettings(Section):
    host: str = Field("127.0.0.1", description="Where `serve` listens. Any address but loopback needs `api_keys`.")
    port: int = Field(8000, ge=0, le=65535, description="Its port; 0 takes a free one.")
    url: str | None = Field(
        None, pattern=r"^https?://\S+$", description="Its address behind a proxy, which the discovery document gives."
    )
    api_keys: list[Annotated[SecretStr, Field(min_length=16), NOT_PUBLISHED]] = Field(
        default_factory=list, description="Keys of 16 characters or more, best given as `OOC_SERVE__API_KEYS`."
    )
    metrics_port: int | None = Field(None, ge=1, le=65535, description="A second port, for metrics without a key.")
    deadline: Duration | None = Field(
        None, description="When a text is left to a person. If unset, 650 ms with a classifier, else 30 s."
    )
    max_batch: PositiveInt = Field(128, description="The most texts in one request.")
    max_in_flight: PositiveInt = Field(256, description="The most texts being judged; fewer if deadlines are missed.")
    review_score: float = Field(
        0.85, ge=0, le=1, description="The least score of an item under review. Keep it above your client's threshold."
    )
    perspective: dict[Annotated[str, AfterValidator(str.upper)], list[str]] = Field(
        default_factory=dict, description="For a Perspective attribute, the categories whose highest score it gets."
    )
    openai: dict[OpenAICategory, list[str]] = Field(
        default_factory=dict, description="The same, for a category of OpenAI's. An empty list gives it 0."
    )
    record: bool | None = Field(None, description="Send verdicts to Kafka. If unset, on when `[kafka]` sets any key.")
    record_megabytes: PositiveInt = Field(1024, description="The disk space for what waits while Kafka is away.")
    vote: bool = Field(True, description="While recording, run the vote stage too. Turn it off if workers run it.")
