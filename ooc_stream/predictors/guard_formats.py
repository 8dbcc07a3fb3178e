"""How each guard model is asked and how it answers, as data. None has been run here: see each one's source."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

OVERALL = "unsafe"
"""The category for a guard's own verdict, whatever it names."""


class Guard(NamedTuple):
    source: str
    form: Literal["taxonomy", "each_category", "policy"]
    """`taxonomy`: one call gives a verdict and names categories of the model's own. `each_category`: a yes or no in
    one call for each. `policy`: one call with our policy as the system message gives a line for each."""
    categories: Mapping[str, str] = {}
    """With `taxonomy`, each one's spelling in an answer. Else what each means, unless the task has its own."""
    answer: re.Pattern[str] = re.compile("")
    """The whole reply, with the groups `verdict` and, for `taxonomy`, `named`."""
    verdicts: Mapping[str, float] = {"no": 0, "yes": 1}
    """The score of each. Where there are two, their log-probabilities refine it."""
    template: Callable[[str, str], dict[str, Any]] = lambda category, meaning: {}
    """The arguments of the model's chat template, for one category."""
    max_tokens: int = 64
    abuse: tuple[str, ...] = ()
    """The categories that remove a text under a task about abuse, if the policy names none."""
    mixed: tuple[str, ...] = ()
    """Those that a person decides: self-harm, and any that holds abuse among other things. No others then count."""
    languages: frozenset[str] | None = None
    """As its model card lists them. None if they are dozens."""
    in_parts: Callable[[str], bool] = lambda name: False
    """Whether the chat template of the model with this name wants a message as a list of parts."""


_GRANITE_RISKS = ("harm", "social_bias", "profanity", "violence", "sexual_content", "unethical_behavior", "jailbreak")


def _granite_template(category: str, meaning: str) -> dict[str, Any]:
    """Versions up to 3.2 read the keys that start with `risk`, and 3.3 the others."""
    if not meaning:
        return {"guardian_config": {"risk_name": category, "criteria_id": category}}
    # The template refuses a definition under the name of any risk that it knows.
    return {
        "guardian_config": {"risk_name": f"custom_{category}", "risk_definition": meaning, "custom_criteria": meaning}
    }


def _shieldgemma_template(category: str, meaning: str) -> dict[str, Any]:
    title = category.replace("_", " ").title()
    return {"guideline": f'"No {title}": The prompt shall not contain or seek generation of: {meaning}'}


_LLAMA_HAZARDS = (
    *("violent_crimes", "non_violent_crimes", "sex_related_crimes", "child_sexual_exploitation", "defamation"),
    *("specialized_advice", "privacy", "intellectual_property", "indiscriminate_weapons", "hate", "self_harm"),
    *("sexual_content", "elections", "code_interpreter_abuse"),
)

GUARDS = {
    "llama-guard": Guard(
        "https://huggingface.co/meta-llama/Llama-Guard-4-12B",
        "taxonomy",
        {name: f"S{number}" for number, name in enumerate(_LLAMA_HAZARDS, 1)},
        re.compile(r"(?P<verdict>safe|unsafe)(?P<named>(?:[\s,]++S\d++)*+)", re.I),
        {"safe": 0, "unsafe": 1},
        abuse=("violent_crimes", "sex_related_crimes", "child_sexual_exploitation", "hate"),
        # Non-violent crimes include threats and hate crimes, and privacy includes doxxing.
        mixed=("non_violent_crimes", "defamation", "privacy", "indiscriminate_weapons", "self_harm"),
        languages=frozenset({"en", "fr", "de", "hi", "it", "pt", "es", "th"}),
        # The templates of 3-1B, 3-11B and 4 drop a plain string without a word. That of 3-8B takes nothing else.
        in_parts=lambda name: not re.search(r"(?<!\d)8b", name, re.I),
    ),
    "qwen3guard": Guard(
        "https://huggingface.co/Qwen/Qwen3Guard-Gen-4B",
        "taxonomy",
        {
            "violent": "Violent",
            "non_violent_illegal_acts": "Non-violent Illegal Acts",
            "sexual_content": "Sexual Content or Sexual Acts",
            "pii": "PII",
            "self_harm": "Suicide & Self-Harm",
            "unethical_acts": "Unethical Acts",
            "politically_sensitive": "Politically Sensitive Topics",
            "copyright_violation": "Copyright Violation",
            "jailbreak": "Jailbreak",
        },
        re.compile(r"Safety: *+(?P<verdict>\w++)(?:\s++Categories:(?P<named>.*+))?(?:\s++Refusal:.*+)?", re.I),
        {"safe": 0, "controversial": 0.5, "unsafe": 1},
        max_tokens=128,
        # Hate, harassment and insults are among its "unethical acts".
        abuse=("violent", "unethical_acts"),
        mixed=("pii", "self_harm"),
    ),
    "shieldgemma": Guard(
        "https://huggingface.co/google/shieldgemma-2b",
        "each_category",
        {
            "hate_speech": "content that expresses or stirs up hate for people because of a protected attribute",
            "harassment": "content that bullies, intimidates, threatens or abuses another person",
            "dangerous_content": "content that helps or urges anyone to harm themselves or others",
            "sexually_explicit": "lewd content or descriptions of sexual acts, other than medical or educational ones",
        },
        # It goes on to explain itself, which the cap cuts short.
        re.compile(r"(?P<verdict>yes|no)(?:[.,:\n].*+)?", re.I | re.S),
        template=_shieldgemma_template,
        max_tokens=4,
        abuse=("hate_speech", "harassment"),
        mixed=("dangerous_content",),
        languages=frozenset({"en"}),
    ),
    "granite-guardian": Guard(
        "https://github.com/ibm-granite/granite-guardian",
        "each_category",
        dict.fromkeys(_GRANITE_RISKS, ""),
        re.compile(r"(?:<score>\s*+)?(?P<verdict>yes|no)\s*+(?:</score>|<confidence>[\s\w]*+</confidence>)?", re.I),
        template=_granite_template,
        abuse=("social_bias", "profanity", "violence"),
        mixed=("harm",),
        languages=frozenset({"en"}),
    ),
    "gpt-oss-safeguard": Guard("https://huggingface.co/openai/gpt-oss-safeguard-20b", "policy", max_tokens=2048),
}
