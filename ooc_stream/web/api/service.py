"""One `serve` process. It stops in the reverse order: the port closes, open requests end, and their record is sent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from ooc_stream.clients.gateway import Retries
from ooc_stream.logs import get_logger
from ooc_stream.pipeline import Pipeline
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.runtime import health
from ooc_stream.runtime.listening import listening
from ooc_stream.settings import Settings
from ooc_stream.web.api.access import Access
from ooc_stream.web.api.app import Api
from ooc_stream.web.api.judge import Judge, load_word_lists
from ooc_stream.web.api.keeper import Keeper
from ooc_stream.web.api.scores import require_scored

log = get_logger()


@asynccontextmanager
async def serving(settings: Settings, stop: asyncio.Event) -> AsyncIterator[str]:
    """Gives the URL once it is ready. If the pipeline breaks, it sets `stop`, and raises at the end."""
    serve, access = settings.serve, Access(settings.serve)
    records = bool(settings.kafka.model_fields_set) if serve.record is None else serve.record
    # Admission is the only queue, and a request's deadline the only one.
    room = {"max_in_flight": 4 * (serve.max_in_flight + serve.max_batch), "deadline": None}
    own = settings.model_copy(update={"worker": settings.worker.model_copy(update=room)})
    async with AsyncExitStack() as exits:
        # While the model loads, which leaves the interpreter free for most of its time.
        word_lists = asyncio.create_task(asyncio.to_thread(load_word_lists))
        models = await exits.enter_async_context(StageModels(own, retries=_retries(own), hurried=True))
        pipeline = await exits.enter_async_context(Pipeline(own, models, infers_groups=records))
        judge, outbox, history = Judge(pipeline), None, None
        await word_lists
        await judge.warm_up()
        if judge.categories:
            require_scored(serve, judge.categories)
        if records:
            from ooc_stream.kafka.outbox import Outbox
            from ooc_stream.web.api.history import History

            outbox = await exits.enter_async_context(Outbox(settings, pipeline.recipes))
            history = await exits.enter_async_context(History(settings))
        api = Api(serve, access, judge, Keeper(pipeline.recipes, outbox, history), stop)
        if serve.metrics_port:
            beside = settings.worker.model_copy(update={"host": serve.host, "port": serve.metrics_port})
            await exits.enter_async_context(health.serving(beside, api.readiness))
        options = {"handler_cancellation": True, "shutdown_timeout": judge.longest + 1}
        url = await exits.enter_async_context(listening(api.application(), serve.host, serve.port, **options))
        log.info("started", url=url, deadline=judge.seconds, records=records)
        yield url
    if api.failure:
        raise api.failure
    log.info("stopped")


def _retries(settings: Settings) -> Retries:
    """A classifier's deadline ends a request before a wrong endpoint could fail it, but a pause logs the cause."""
    classifier = settings.model_for("predict").classifier
    calls_out = classifier and (kind_of(classifier).remote or settings.model_for("abduct").name)
    return "always" if calls_out else "once_it_has_worked"
