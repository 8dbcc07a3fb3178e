"""The letter to a comment's author, which for a removal is its statement of reasons.

Every sentence is a template that one fact of the history calls for, so a letter says nothing that the history does not.
Above all, it names a rule as broken only if whoever decided named it: a model's category is never put in a moderator's
mouth, and a removal for lack of time finds no fault. It holds no comment, score, metadata or moderator's name.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from urllib.parse import quote

from ooc_stream.messages.statement import Statement
from ooc_stream.settings.letters import LetterSettings
from ooc_stream.standing.fold import Standing
from ooc_stream.standing.letters.account import Account, account_of
from ooc_stream.standing.letters.book import BLANK, read_sentences, usual_rules

_UNSPACED = frozenset({"ja", "zh"})
_OPENINGS = {"allow": "allowed", "review": "undecided", "remove": "removed"}


class Letters:
    def __init__(self, settings: LetterSettings) -> None:
        self._settings, self._book = settings, read_sentences(settings)
        usual = usual_rules(self._book)
        self.rules = settings.rules or usual
        """What a moderator chooses from, by key."""
        self.languages = list(self._book)
        # Decisions from before the team wrote its rules keep their reasons.
        self._citable = usual | self.rules

    def rule_for(self, categories: Collection[str]) -> str | None:
        """The first rule that covers any of a model's categories."""
        return next((key for key, rule in self.rules.items() if set(rule.categories) & set(categories)), None)

    def name_of(self, rule: str | None, language: str | None = None) -> str | None:
        """None for a rule that the configuration no longer has."""
        if rule not in self._citable:
            return None
        name = self._citable[rule].name
        if isinstance(name, str):
            return name
        return name.get(language or "") or name.get(self._settings.language) or next(iter(name.values()))

    def about(
        self,
        standing: Standing,
        item: str,
        appeal_until: float | None,
        steps: Sequence[Standing] = (),
        language: str | None = None,
    ) -> Statement:
        return self.write(account_of(standing, item, appeal_until, steps), language)

    def write(self, account: Account, language: str | None = None) -> Statement:
        """In the comment's language, unless another is asked for."""
        settings, removed = self._settings, _opening(account) == "removed"
        language = (language or account.language or "").partition("-")[0].lower()
        language = language if language in self._book else settings.language
        rule = account.rule if account.by == "person" else self.rule_for(account.categories)
        name = self.name_of(rule, language) if removed else None
        rule_url = (self._citable[rule].url if rule and name else None) or settings.rules_url
        appeal_url = settings.appeal_url and settings.appeal_url.replace("{id}", quote(account.id, safe=""))
        paragraphs = [
            (_decision(account), account.written_at, None),
            (_ground(account, bool(name), bool(rule_url)) if removed else (), None, rule_url),
            (_detection(account), None, None),
            (_decider(account), account.decided_at, None),
            (_appeal(account, bool(appeal_url)), account.appeal_until, appeal_url),
            (["redress"] * removed, None, None),
            (["support"] * (account.reason == "self_harm"), None, None),
        ]
        sentences, says, texts = self._book[language], list[str](), list[str]()
        for keys, at, url in paragraphs:
            own = [key for key in keys if sentences[key]]
            blanks = {"date": _moment(at or 0).strftime(sentences["date"]), "url": url or "", "rule": name or ""}
            texts.append(_filled((" " * (language not in _UNSPACED)).join(sentences[key] for key in own), blanks))
            says += own
        found, can_appeal = "rule" in says, _can_appeal(account)
        return Statement(
            language=language,
            text="\n\n".join(filter(None, texts)),
            says=says,
            rule=rule if found else None,
            rule_name=name if found else None,
            rule_url=rule_url if removed else None,
            automated_detection=_machine(account) not in ("machine_passed", "machine_failed"),
            automated_decision=account.by != "person",
            reported=account.reported,
            appeal_url=appeal_url if can_appeal else None,
            appeal_until=_moment(account.appeal_until) if can_appeal and account.appeal_until else None,
        )


def _opening(account: Account) -> str:
    return "undecided" if account.by == "edit" else _OPENINGS[account.action]


def _decision(account: Account) -> Iterator[str]:
    opening = _opening(account)
    yield opening if account.written_at or opening == "undecided" else f"{opening}_undated"
    if account.edited_since:
        yield "earlier_text"
    elif opening != "allowed":
        yield "scope" if opening == "removed" else "waiting"


def _ground(account: Account, named: bool, linked: bool) -> Iterator[str]:
    if named:
        yield "rule_suspected" if account.by == "deadline" else "rule"
    yield "ground"
    if linked:
        yield "rule_link"


def _detection(account: Account) -> Iterator[str]:
    if account.reported:
        yield "reported"
    elif account.by != "person" and account.action == "remove":
        # A moderator in the site's own tools may have acted on a report that never came here.
        yield "own_initiative"
    if account.written_at:
        yield _machine(account)
    if account.same_for_all_groups and account.model_action and not account.reason:
        yield "same_for_all_groups"


def _machine(account: Account) -> str:
    if account.model_action in ("allow", "remove"):
        return "machine_passed" if account.model_action == "allow" else "machine_flagged"
    by_reason = {None: "unsure", "tie": "unsure", "contested": "contested", "self_harm": "care"}
    return f"machine_{by_reason.get(account.reason, 'failed') if account.model_action else 'failed'}"


def _decider(account: Account) -> Iterator[str]:
    if account.by == "edit":
        yield "held_edit"
    elif account.action != "review":
        yield "by_model" if account.by == "model" else f"{_opening(account)}_by_{account.by}"
        if {account.replaces, account.action} == {"allow", "remove"}:
            yield "replaces_removal" if account.action == "allow" else "replaces_allowance"


def _appeal(account: Account, linked: bool) -> Iterator[str]:
    """The link comes last, since it has a line to itself."""
    if account.appeal:
        yield f"appeal_{account.appeal}"
    if _can_appeal(account):
        if account.appeal_until:
            yield "appeal_until"
        yield "appeal_link" if linked else "appeal_reply"


def _can_appeal(account: Account) -> bool:
    return _opening(account) == "removed" and account.appeal not in ("open", "upheld")


def _filled(template: str, blanks: dict[str, str]) -> str:
    return BLANK.sub(lambda blank: blanks[blank[1]], template)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
