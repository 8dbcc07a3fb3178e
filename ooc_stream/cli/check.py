"""`check`: tries the set-up, with a few calls for each stage, and names what is wrong."""

from argparse import Namespace
from collections.abc import Awaitable

from ooc_stream.clients.shared import check_sharing
from ooc_stream.errors import OocError
from ooc_stream.kafka.admin.checking import check_cluster
from ooc_stream.method.recipe import load_recipes
from ooc_stream.method.rewrite.transform import Rewrite
from ooc_stream.method.trial_call import try_rewriter, try_stage
from ooc_stream.predictors.labels import is_about_abuse
from ooc_stream.predictors.stage_models import MODEL_STAGES
from ooc_stream.settings import Settings
from ooc_stream.settings.kafka import KafkaSettings


async def run(args: Namespace, settings: Settings) -> int:
    recipes = load_recipes(settings)
    for recipe in recipes.values():
        protection = "the groups masked" if {*recipe.protected} <= {*recipe.blind} else recipe.method.transform
        print(f"ok    task      {recipe.task.name} {recipe.task.version}, with {protection}")
    passed = [await _report(stage, try_stage(settings, stage, list(recipes.values()))) for stage in MODEL_STAGES]
    rewrites = (recipe for recipe in recipes.values() if isinstance(recipe.transform, Rewrite))
    if all(passed) and (moderating := next((recipe for recipe in rewrites if is_about_abuse(recipe.task)), None)):
        passed.append(await _report("rewriter", try_rewriter(settings, moderating)))
    if url := settings.budget.redis_url:
        passed.append(await _report("budget", check_sharing(url.get_secret_value())))
    passed.append(await _kafka(settings.kafka))
    return int(not all(passed))


async def _report(name: str, trial: Awaitable[str]) -> bool:
    try:
        print(f"ok    {name:<10}{await trial}", flush=True)
    except OocError as error:
        print(f"FAIL  {name:<10}{error}", flush=True)
        return False
    return True


async def _kafka(kafka: KafkaSettings) -> bool:
    try:
        faults, notes = await check_cluster(kafka)
    except OocError as error:
        # `run` and `eval` need no broker, so its absence is a failure only once one is configured.
        faults, notes = ([str(error)], []) if kafka.model_fields_set else ([], [str(error)])
    else:
        if not faults:
            print(f"ok    kafka     {kafka.bootstrap_servers} has every topic, with safe settings")
    for mark, lines in (("FAIL", faults), ("note", notes)):
        for line in lines:
            print(f"{mark}  kafka     {line}")
    return not faults
