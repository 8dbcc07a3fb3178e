"""One worker process: any of the stages, the auditor and the recorder, on Kafka, until it is told to stop."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack

from ooc_stream.kafka import clients, topics
from ooc_stream.kafka.admin.inspection import require_safe_topics
from ooc_stream.kafka.worker.stages import KafkaStages
from ooc_stream.logs import get_logger
from ooc_stream.method.probes import require_models, require_scores
from ooc_stream.method.recipe import load_recipes
from ooc_stream.predictors.stage_models import MODEL_STAGES, StageModels
from ooc_stream.runtime import health
from ooc_stream.runtime.bus import INPUTS
from ooc_stream.settings import Settings

log = get_logger()


async def serve(settings: Settings, names: Sequence[str], stop: asyncio.Event) -> None:
    """If one part fails, the others are stopped and its error is raised."""
    recipes = load_recipes(settings)
    async with AsyncExitStack() as exits:
        calling = [stage for stage in MODEL_STAGES if stage in names]
        models = await exits.enter_async_context(StageModels(settings, calling, retries="always"))
        require_models(calling, recipes.values(), models)
        await require_scores(settings, recipes.values(), models.classifier)
        admin = await exits.enter_async_context(clients.admin(settings.kafka))
        await topics.require(admin, settings.kafka)
        for note in (await require_safe_topics(admin, settings.kafka)).notes:
            log.warning("topic_settings", note=note)
        stages = KafkaStages([stage for stage in INPUTS if stage in names], settings, recipes, models, admin)
        auditor = None
        if "auditor" in names:
            from ooc_stream.kafka.auditor.service import AuditWorker

            auditor = AuditWorker(settings, {name: each.task for name, each in recipes.items()})
        recorder = None
        if "recorder" in names:
            from ooc_stream.kafka.recorder.service import RecorderService

            recorder = RecorderService(settings, [each.task for each in recipes.values()])

        def readiness() -> dict[str, bool]:
            parts = stages.readiness() | ({"auditor": auditor.ready} if auditor else {})
            # Beside other parts, a record that is out of reach must not hold up their roll-out.
            parts |= {"recorder": recorder.ready or bool(parts)} if recorder else {}
            return {name: ready and not stop.is_set() for name, ready in parts.items()}

        pages = {"/": auditor.page} if auditor else {}
        url = await exits.enter_async_context(health.serving(settings.worker, readiness, pages))
        versions = {name: recipe.task.version for name, recipe in recipes.items()}
        log.info("started", stages=list(readiness()), url=url, tasks=versions)
        async with asyncio.TaskGroup() as running:
            if stages.readiness():
                running.create_task(stages.run(stop))
            if auditor:
                running.create_task(auditor.run(stop))
            if recorder:
                running.create_task(recorder.run(stop))
    log.info("stopped")
