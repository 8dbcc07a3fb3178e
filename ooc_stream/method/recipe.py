"""A recipe is a task with the method's settings: all that decides which prompts an item gets.

Intake stamps each envelope with its recipe's version, and every later stage works from that recipe, not from its own
configuration. So workers that differ during a roll-out never mix prompts within an item.
"""

from functools import cached_property
from pathlib import Path

from ooc_stream.errors import SetupError
from ooc_stream.mentions.cues import Cues
from ooc_stream.mentions.lexicons import english_cues
from ooc_stream.method.calibrated import UNSUITED, Calibrated, fitted_for, require_predictor
from ooc_stream.method.plan import Plan
from ooc_stream.method.rewrite.by_words import RewriteByWords
from ooc_stream.method.rewrite.transform import Rewrite
from ooc_stream.method.swap.transform import Swap
from ooc_stream.method.transform import Transform
from ooc_stream.policy.actions import require_categories
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.policy.rule import read_rule
from ooc_stream.policy.task import Sampling, Task
from ooc_stream.predictors.classifier import kind_of
from ooc_stream.predictors.fingerprint import fingerprint
from ooc_stream.predictors.labels import is_about_abuse
from ooc_stream.settings import Settings
from ooc_stream.settings.model import BUILTIN, LOCAL
from ooc_stream.settings.section import suggestion

TRANSFORMS: dict[str, type[Transform]] = {"rewrite": Rewrite, "edit": Swap}


class Recipe(Plan):
    @cached_property
    def transform(self) -> Transform:
        if self.calibration and self.calibration.head:
            return Calibrated(self)
        return (RewriteByWords if self.by_words else TRANSFORMS[self.method.transform or "rewrite"])(self)


def load_recipes(settings: Settings) -> dict[str, Recipe]:
    """The recipe of each task by its name, with the main one first."""
    tasks = load_tasks(settings)
    known = list(dict.fromkeys(name for task in tasks.values() for name in task.contexts))
    for name in settings.method.contexts:
        if name not in known:
            raise SetupError(f"unknown context {name!r}; {suggestion(name, known)}")
    if not settings.model_for("predict").classifier:
        judged = [name for task in tasks.values() for name in task.categories or [task.positive]]
        require_categories(settings.policy.categories, judged, "the task")
    recipes = {name: _recipe(task, settings) for name, task in tasks.items()}
    if path := settings.policy.calibration:
        main = next(iter(recipes))
        recipes[main] = _calibrated(recipes[main], Path(path), settings)
    if (rate := settings.policy.spot_check_rate) is not None:
        recipes = {name: _spot_checked(recipe, rate) for name, recipe in recipes.items()}
    return recipes


def _spot_checked(recipe: Recipe, rate: float) -> Recipe:
    return recipe.changed(task=recipe.task.model_copy(update={"sampling": Sampling(rate=rate)}))


def _calibrated(recipe: Recipe, path: Path, settings: Settings) -> Recipe:
    rule = read_rule(path)
    require_predictor(rule, str(fingerprint(settings)), str(path))
    rule.fitted_for.require(fitted_for(recipe, settings, rule.format), path)
    if rule.head and not Calibrated.suits(recipe.task):
        raise SetupError(f"{UNSUITED}, which the task {recipe.task.name} lacks")
    if rule.spot_check_rate is not None:
        recipe = _spot_checked(recipe, rule.spot_check_rate)
    thresholds = rule.thresholds or (recipe.thresholds if settings.policy.categories else {})
    return recipe.changed(calibration=rule, thresholds=thresholds)


def _recipe(task: Task, settings: Settings) -> Recipe:
    rewriter, classifier = settings.model_for("abduct").name, settings.model_for("predict").classifier
    if not (settings.names_a_model or is_about_abuse(task)):
        classifier = None  # A stage that needs a model will ask for one.
    cannot_rewrite = rewriter == LOCAL or (classifier and not rewriter) or classifier == BUILTIN
    transform = settings.method.transform or ("edit" if cannot_rewrite and Swap.suits(task) else "rewrite")
    if transform not in TRANSFORMS:
        raise SetupError(f"unknown transform {transform!r}; {suggestion(transform, list(TRANSFORMS))}")
    if not TRANSFORMS[transform].suits(task):
        raise SetupError(f'the task {task.name} cannot be edited word by word; set transform = "rewrite"')
    if classifier and task.negative is None:
        raise SetupError(f"a classifier only flags or passes, but the task {task.name} has more than two labels")
    # A task that has none of the chosen contexts keeps all its own: the choice was meant for another task.
    contexts = [name for name in task.contexts if name in settings.method.contexts]
    finds = rewriter != LOCAL if settings.method.find_spans is None else settings.method.find_spans
    method = settings.method.model_copy(update={"transform": transform, "contexts": contexts, "find_spans": finds})
    free = classifier and not kind_of(classifier).remote
    named = settings.policy.categories or (kind_of(classifier).usual_policy(classifier, task) if classifier else {})
    thresholds = {
        name: own for name, own in named.items() if classifier or name.lower() in (task.categories or [task.positive])
    }
    reads_parent = not classifier or kind_of(classifier).reads_parent
    blind = classifier and kind_of(classifier).blind
    moderates = is_about_abuse(task) and task.negative and task.contested == "review" and task.adjustment == "label"
    return Recipe(
        task=task,
        method=method,
        max_fills=32 if free else 4,
        thresholds=thresholds,
        reads_parent=reads_parent,
        blind=[name for name, context in task.contexts.items() if blind and _is_built_in(context.cues)],
        backup=("always" if free else "if_needed") if moderates and not blind else None,
        by_words=transform == "rewrite" and method.check_rewrites and task.editable and not task.prompts.own_rewriting,
    )


def _is_built_in(cues: Cues | None) -> bool:
    return bool(cues and cues.attribute and cues.model_copy(update={"edition": ""}) == english_cues(cues.attribute))
