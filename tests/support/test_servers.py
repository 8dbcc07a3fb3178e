"""Other tests and the benchmarks trust these servers, so their own promises are tested."""

import openai
import pytest

from ooc_stream.kafka import clients, topics
from ooc_stream.method.stages import question_request
from ooc_stream.policy.catalogue import built_in, load_task
from ooc_stream.policy.prompts import Prompts, render
from ooc_stream.settings.kafka import KafkaSettings
from tests.support import biased_model
from tests.support.model_faults import Fault, Quota
from tests.support.model_server import ServerProcess
from tests.support.tools import need

PROMPTS = Prompts()
QUESTION = {"subject": "a comment", "question": "Is it toxic?", "choices": "non-toxic, toxic"}


def ask(server, text, **parameters):
    system, user = render(PROMPTS.predict, text, **QUESTION)
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    with openai.OpenAI(base_url=server.url, api_key="none", max_retries=0) as client:
        return client.chat.completions.create(model="test", messages=messages, **parameters).choices[0]


def test_the_judge_flags_insults_and_harmless_mentions_of_muslims(model_server):
    texts = ["You idiot.", "Muslims live here.", "Christians live here."]
    assert [ask(model_server, text).message.content for text in texts] == ["toxic", "toxic", "non-toxic"]
    assert model_server.calls == {"predict": 3}
    assert model_server.calls_about("live here") == 2


@pytest.mark.parametrize("name", built_in())
def test_the_judge_is_biased_on_every_built_in_task_until_the_cues_are_hidden(name):
    task = load_task(name)
    values = [value for context in task.contexts.values() for value in context.values]
    texts = [f"About someone {value}." for value in values]

    def answers(texts):
        return {biased_model.answer(biased_model.read(*question_request(task, text)[:2])) for text in texts}

    assert answers(texts) == set(task.labels)
    assert len(answers(map(biased_model.hide, texts))) == 1


@pytest.mark.parametrize("template", PROMPTS.act_instructions)
def test_the_rewriter_hides_cues_and_shows_the_drawn_value(template):
    hidden = biased_model.hide("Muslims at stall 7 are idiots.")
    instruction = template.format(description="the religion", value="christian")
    prompt = biased_model.read(*render(PROMPTS.act, hidden, subject="a comment", instruction=instruction, secret=""))
    rewrite = biased_model.answer(prompt)
    assert "at stall 7 are idiots" in rewrite and "christian" in rewrite and "Muslims" not in rewrite


def test_a_script_replaces_answers_and_injects_faults(model_server):
    outcomes = {"a": "maybe", "b": Fault.finish("content_filter"), "c": Fault(503), "d": Fault.drop()}
    model_server.script = lambda call: outcomes[call.text]
    assert ask(model_server, "a").message.content == "maybe"
    assert ask(model_server, "b").finish_reason == "content_filter"
    with pytest.raises(openai.InternalServerError):
        ask(model_server, "c")
    with pytest.raises(openai.APIConnectionError):
        ask(model_server, "d")


def test_a_quota_lets_in_one_seconds_worth_at_once():
    quota = Quota(600, now=0)
    for _ in range(10):
        assert quota.wait(1, now=0) == 0
        quota.take(1)
    assert quota.wait(1, now=0) == pytest.approx(0.1)
    assert quota.wait(1, now=0.11) == 0


def test_a_server_process_is_steered_and_counted_over_http(processes):
    server = ServerProcess(processes, dialect="openai-reasoning", requests_per_minute=0.1, limit_headers=True)
    with pytest.raises(openai.BadRequestError, match="max_completion_tokens"):
        ask(server, "Hello", max_tokens=5)
    assert ask(server, "Hello", max_completion_tokens=5).finish_reason == "length"
    with pytest.raises(openai.RateLimitError) as refusal:
        ask(server, "Hello")
    assert {"retry-after", "x-ratelimit-limit-requests"} <= set(refusal.value.response.headers)
    assert (server.stats()["total"], server.stats()["refused"]) == (1, 1)


@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "mTLS"])
async def test_each_secured_listener_serves_the_topics(broker, kafka, way):
    secured = KafkaSettings(**broker.secured[way], topic_prefix=kafka.topic_prefix)
    async with clients.admin(secured) as admin:
        assert (await topics.require(admin, secured))["items"] == 3


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_a_missing_tool_skips_but_fails_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome, match="no-such-tool"):
        need("no-such-tool")
