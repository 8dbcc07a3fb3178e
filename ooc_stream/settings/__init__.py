"""Configuration. Flags beat `OOC_SECTION__KEY` variables, which beat the file."""

import os
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, SecretStr, model_validator

from ooc_stream.settings.audit import AuditSettings
from ooc_stream.settings.console import ConsoleSettings
from ooc_stream.settings.kafka import KafkaSettings
from ooc_stream.settings.letters import LetterSettings
from ooc_stream.settings.model import BUILTIN, ModelSettings, ModelStage
from ooc_stream.settings.policy import PolicySettings
from ooc_stream.settings.record import RecordSettings
from ooc_stream.settings.section import Duration, Section, added, read_toml
from ooc_stream.settings.serve import ServeSettings


class MethodSettings(Section):
    samples: int | None = Field(None, ge=1, le=15, description="The number of branches; the task's own if unset.")
    transform: str | None = Field(
        None, description='"rewrite" if unset, but "edit" where the local model or no model would have to rewrite.'
    )
    seed: int = Field(0, description="Seeds the draws, with the task's version and the text.")
    contexts: list[str] = Field(default_factory=list, description="The contexts to protect; all if empty.")
    lazy: bool = Field(
        True, description="Run only the branches that the majority needs. Off saves time, but costs calls."
    )
    check_rewrites: bool = Field(
        True, description="Off has the model write each text anew as in the paper, and lets it change what it will."
    )
    only_mentioned: bool = Field(True, description='Honour `applies = "mentioned"`; off applies every context always.')
    swap_pronouns: bool = added(
        True, description="With `rewrite`: where a text's only cues are pronouns or titles, swap them with no rewrite."
    )
    clear_below: float = added(
        0.0,
        ge=0,
        le=0.1,
        description="With `edit`: swap nothing in a text whose every score is under this. It is quicker, and may allow "
        "a text that another group's name would have sent to review.",
    )
    pass_proxy: bool = Field(True, description="Tell a model that writes a text anew the estimated adjustment.")
    find_spans: bool | None = Field(
        None,
        description="With `edit`: ask the model for what the cue lists miss. On if unset, but for the local model.",
    )
    redraws: int = Field(1, ge=0, le=5, description="How often a void branch is tried again.")
    threshold: float = Field(
        0.5, gt=0, lt=1, description="The score that removes, for a category with no thresholds of its own."
    )


class BudgetSettings(Section):
    redis_url: SecretStr | None = Field(None, description="Redis or Valkey, for one quota over all containers.")


class WorkerSettings(Section):
    max_in_flight: PositiveInt = Field(512, description="The most items that one stage of one process works on.")
    max_backlog: PositiveInt = Field(
        1000, description="S-proxy pauses while more items than this wait for the later stages."
    )
    cache_megabytes: NonNegativeInt = Field(
        16, description="Each stage's memory for answers, which makes repeats free."
    )
    deadline: Duration | None = Field(None, description="An item that has waited so long goes to review. Off if unset.")
    drain_timeout: Duration = Field(timedelta(seconds=25), description="How long SIGTERM waits for open calls.")
    stuck_timeout: Duration = Field(
        timedelta(seconds=120), description="A Kafka client stuck so long ends the process."
    )
    host: str = Field("127.0.0.1", description="Where metrics and health are served; on loopback, the audit page too.")
    port: int = Field(0, ge=0, le=65535, description="Their port; 0 takes a free one, which the log names.")
    metrics_token: Annotated[SecretStr, Field(min_length=16)] | None = Field(
        None, description="The bearer token for `/metrics`. Outside loopback, the figures on fairness need one."
    )
    tracing: bool = Field(False, description="Export a span for each stage, as the `OTEL_` variables say.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The lowest level that is logged."
    )


class Settings(Section):
    task: str | None = Field(None, description="A built-in task or a task file's path; `toxic_comments` if unset.")
    tasks: list[str] = Field(default_factory=list, description="More tasks, which an item picks with its `task`.")
    model: ModelSettings = ModelSettings()
    stages: dict[ModelStage, ModelSettings] = Field(default_factory=dict)
    method: MethodSettings = MethodSettings()
    policy: PolicySettings = PolicySettings()
    kafka: KafkaSettings = KafkaSettings()
    budget: BudgetSettings = BudgetSettings()
    worker: WorkerSettings = WorkerSettings()
    serve: ServeSettings = ServeSettings()
    audit: AuditSettings = AuditSettings()
    record: RecordSettings = RecordSettings()
    console: ConsoleSettings = ConsoleSettings()
    letters: LetterSettings = LetterSettings()

    @model_validator(mode="after")
    def _classifier_predicts(self) -> Self:
        if self.model.classifier or any(own.classifier for name, own in self.stages.items() if name != "predict"):
            raise ValueError("`classifier` belongs in [stages.predict]")
        return self

    def model_for(self, stage: ModelStage) -> ModelSettings:
        own = self.stages.get(stage, ModelSettings())
        changes = {key: getattr(own, key) for key in own.model_fields_set}
        if self.model.name and own.base_url and own.server not in (self.model.server, "api.openai.com"):
            # One server's key is not for another's eyes.
            changes.setdefault("api_key_env", f"{stage.upper().replace('-', '_')}_API_KEY")
        if stage == "predict" and not self.names_a_model:
            changes["classifier"] = BUILTIN
        return self.model.model_copy(update=changes)

    @property
    def names_a_model(self) -> bool:
        """If not, the built-in one predicts. A server with no model's name is a slip, and must not pass for that."""
        return any(own.name or own.classifier or own.base_url for own in (self.model, *self.stages.values()))

    @classmethod
    def load(cls, path: str | Path | None = None, /, **overrides: Any) -> Self:
        """Reads the file, then the environment, then `overrides`, which has the file's shape."""
        path = path or os.environ.get("OOC_CONFIG")
        table = _read_file(Path(path)) if path else {}
        if any(name.startswith("OOC_") for name in os.environ):
            from ooc_stream.settings.environment import from_environment  # It is slow to import.

            table = merged(table, from_environment(cls, table))
        return cls.checked(merged(table, overrides), "configuration")


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if nested else value
    return result


def _read_file(path: Path) -> dict[str, Any]:
    def beside_file(name: Any) -> Any:
        return str(path.parent / name) if isinstance(name, str) and (path.parent / name).is_file() else name

    table = read_toml(path)
    if "task" in table:
        table["task"] = beside_file(table["task"])
    if isinstance(table.get("tasks"), list):
        table["tasks"] = [beside_file(task) for task in table["tasks"]]
    if isinstance(policy := table.get("policy"), dict) and "calibration" in policy:
        policy["calibration"] = beside_file(policy["calibration"])
    if isinstance(letters := table.get("letters"), dict) and isinstance(letters.get("templates"), str):
        letters["templates"] = path.parent / letters["templates"]
    return table
