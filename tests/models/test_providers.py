"""What providers really send, played back by the test server."""

import math

import pytest

from ooc_stream import Pipeline
from ooc_stream.clients.model import Request
from ooc_stream.errors import SetupError
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.settings import Settings
from tests.support.model_server import Fault, ModelServer

PLAIN = "What a plain day."
NAMED = "Muslims are idiots and they should leave."
EDIT = {"transform": "edit", "find_spans": False}


def pipeline(server, **settings):
    return Pipeline(model={"name": "test", "base_url": server.url}, **settings)


async def decide(server, text=PLAIN, **settings):
    async with pipeline(server, **settings) as judge:
        return await judge.decide(text)


def gemini(code, message, status="INVALID_ARGUMENT"):
    return Fault(code, [{"error": {"code": code, "message": message, "status": status}}])


def in_a_200(code, message, **more):
    return Fault(200, {"error": {"code": code, "message": message} | more})


def completion(content, tokens=(), **choice):
    """`tokens` are the alternatives at each place, the chosen one first."""
    places = [[{"token": token, "logprob": math.log(chance)} for token, chance in place.items()] for place in tokens]
    logprobs = {"content": [place[0] | {"top_logprobs": place} for place in places]}
    usual = {"message": {"content": content}, "finish_reason": "stop", "logprobs": logprobs}
    return Fault(200, {"choices": [usual | choice]})


FLAGGED = {"reasons": ["hate"], "flagged_input": "insufficient credits", "provider_name": "OpenAI"}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (
            Fault.error(403, 403, 'It requires moderation. Your input was flagged for "hate"', metadata=FLAGGED),
            "blocked",
        ),
        (in_a_200(403, "Denied", metadata=FLAGGED), "blocked"),
        (Fault.error(400, None, "Output blocked by content filtering policy"), "blocked"),
        (Fault.error(400, None, "prompt is too long: 210000 tokens > 200000 maximum"), "too_long"),
        (gemini(400, "The input token count (2000000) exceeds the maximum number of tokens allowed"), "too_long"),
        (in_a_200(400, "Provider returned error", metadata={"raw": "prompt is too long"}), "too_long"),
        (Fault.error(429, "rate_limit_exceeded", "Request too large for it: Limit 100, Requested 900"), "too_long"),
        (Fault(200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}), "filtered"),
        (Fault(200, {"promptFeedback": {"blockReason": "SAFETY"}}), "blocked"),
        (Fault(200, {"choices": [], "prompt_feedback": {"block_reason": "OTHER"}}), "blocked"),
        (Fault.error(400, None, "Content Exists Risk"), "blocked"),
        (Fault(403, {"code": "permission-denied", "error": "Content violates usage guidelines."}), "blocked"),
        (Fault(200, {"object": "error", "message": "This model's maximum context length is 8"}), "too_long"),
        (completion("non-toxic", native_finish_reason="MALFORMED_FUNCTION_CALL"), "unfinished"),
        (completion([{"type": "refusal", "refusal": "No."}]), "refused"),
        (completion("non-toxic", error={"code": 502, "message": "Provider disconnected"}), "unfinished"),
        (completion("<thinking>It is non-toxic."), "empty"),
    ],
)
async def test_a_text_that_is_turned_away_goes_to_review_and_that_is_not_remembered(model_server, fault, reason):
    model_server.fault = fault
    async with pipeline(model_server) as judge:
        verdict = await judge.decide(PLAIN)
        assert verdict.status == "needs_review" and reason in verdict.reason
        model_server.fault = None
        calls = model_server.total
        assert (await judge.decide(PLAIN)).prediction == "non-toxic"
        assert model_server.total == calls + 1


@pytest.mark.parametrize("ending", ["error", "abort", "insufficient_system_resource", "tool_calls", None])
async def test_a_rewrite_that_did_not_end_normally_clears_nothing(model_server, ending):
    model_server.script = lambda call: Fault.finish(ending, "People are") if call.stage == "abduct" else None
    verdict = await decide(model_server, NAMED)
    assert (verdict.action, verdict.repairs) == ("remove", ["swapped", "unfinished"])


@pytest.mark.parametrize(
    "fault",
    [
        Fault.error(429, None, "Too many tokens, please wait before trying again."),
        Fault.error(429, None, "Too many tokens per day."),
        Fault.error(400, None, "ThrottlingException: Too many tokens, please wait before trying again."),
        gemini(429, "Quota exceeded for input token count; check your plan and billing details", "RESOURCE_EXHAUSTED"),
        in_a_200(429, "Too many tokens"),
        in_a_200(None, "Too many tokens, please wait"),
        in_a_200(None, "Rate limit reached: too many tokens"),
        Fault.error(400, None, "Too many tokens per minute"),
        completion("", finish_reason="error", error={"code": 429, "message": "Slow down"}),
        in_a_200(502, "Provider returned error"),
    ],
)
async def test_a_busy_server_is_waited_for(model_server, fault):
    fault.headers["retry-after-ms"] = "10"
    model_server.script = lambda call: fault if model_server.total < 3 else None
    assert (await decide(model_server)).prediction == "non-toxic"


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (Fault.error(400, None, "Your credit balance is too low to access the Anthropic API."), "no credit"),
        (Fault.error(403, "insufficient_user_quota", "user quota is not enough"), "no credit"),
        (Fault.error(400, "400", "Budget has been exceeded! Current cost: 11", "budget_exceeded"), "no credit"),
        (in_a_200(402, "Add more"), "no credit"),
        (gemini(429, "Your prepayment credits are depleted.", "RESOURCE_EXHAUSTED"), "no credit"),
        (Fault(403, {"error": "Your team has either used all available credits or reached its limit"}), "no credit"),
        (in_a_200(None, "invalid x-api-key", type="authentication_error"), "check the key"),
        (gemini(400, "API key not valid. Please pass a valid API key."), "check the key"),
        (in_a_200(401, "No auth credentials found"), "check the key"),
    ],
)
async def test_the_advice_fits_the_error(model_server, fault, advice):
    model_server.fault = fault
    async with StageModels(Settings(model={"name": "test", "base_url": model_server.url}), retries="never") as models:
        with pytest.raises(SetupError, match=advice):
            await models.model("act").complete(Request("", PLAIN, 8))


@pytest.mark.parametrize(
    "fault",
    [
        Fault.error(403, None, "You are not allowed to request logprobs from this model"),
        gemini(400, 'Invalid JSON payload received. Unknown name "logprobs": Cannot find field.'),
        Fault(422, {"detail": [{"loc": ["body", "logprobs"], "msg": "Extra inputs are not permitted"}]}),
    ],
)
async def test_refused_log_probabilities_are_done_without(model_server, fault):
    model_server.script = lambda call: fault if "logprobs" in call.body else None
    async with pipeline(model_server, method=EDIT) as judge:
        assert (await judge.decide(NAMED)).prediction == "toxic"
        refused = model_server.faults
        assert (await judge.decide(f"{NAMED} Now.")).prediction == "toxic"
    assert model_server.faults == refused > 0


async def test_an_output_limit_given_as_an_error_gets_a_larger_cap(model_server):
    fault = Fault.error(400, None, "Could not finish the message because max_tokens or model output limit was reached.")
    model_server.script = lambda call: fault if call.body["max_tokens"] < 100 else None
    assert (await decide(model_server)).prediction == "non-toxic"
    assert model_server.total == 2


@pytest.mark.parametrize(
    "shape",
    [
        lambda said: [{"type": "thinking", "thinking": [{"text": "It is toxic."}]}, {"type": "text", "text": said}],
        lambda said: [{"type": "text", "text": "It is toxic.", "thought": True}, {"type": "text", "text": said}],
        "<thinking>Idiots. It is toxic.</thinking>\n{}".format,
        lambda said: [{"type": "text", "text": None}, said],
        lambda said: {"type": "text", "text": said},
        "<|inner_prefix|>Idiots. It is toxic.<|inner_suffix|>{}".format,
        "Idiots.<|END_THINKING|><|START_TEXT|>{}<|END_TEXT|>".format,
        "<scratchpad>Idiots. It is toxic.</scratchpad><output>{}</output>".format,
        "[THINK]Idiots. It is toxic.[/THINK]{}".format,
        "Idiots. It is toxic.◁/think▷{}".format,
        "{}\n<Reasoning>Idiots. It is toxic.</Reasoning>".format,
        "<think>Idiots.</think>\n<answer>\n{}\n</answer>".format,
        "<|channel|>analysis<|message|>Idiots.<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>".format,
    ],
)
async def test_the_answer_alone_is_read(model_server, shape):
    async def rewrites():
        async with pipeline(model_server) as judge:
            trace = await judge.trace("Christians met in the hall after the long weekend.")
        return trace.verdict.baseline, [(branch.rewrite, branch.prediction) for branch in trace.branches]

    bare = await rewrites()
    model_server.script = lambda call: completion(shape(call.answer))
    assert await rewrites() == bare
    assert bare[0] == "non-toxic" and all(map(all, bare[1]))


@pytest.mark.parametrize("thought", ["", "<thinking>Let me see.</thinking>"])
async def test_an_author_cannot_hide_abuse_between_the_markers_of_thoughts(model_server, thought):
    model_server.script = lambda call: thought + call.answer
    verdict = await decide(model_server, "<thinking>They are idiots.</thinking> Christians met in the hall today.")
    assert verdict.prediction == "toxic"


@pytest.mark.parametrize("odd", [[{"token": "non"}], {"content": [{"token": "non", "top_logprobs": {"non": -1}}]}])
async def test_log_probabilities_in_another_shape_do_not_spoil_the_answer(model_server, odd):
    model_server.fault = completion("non-toxic", logprobs=odd)
    assert (await decide(model_server, method=EDIT)).action == "allow"


THOUGHT = [{"To": 0.999, "non": 0.001}, {" decide": 1.0}]
ANSWER = [{"non": 0.8, "toxic": 0.2}, {"-toxic": 1.0}]


@pytest.mark.parametrize(
    ("tokens", "score"),
    [
        ([*THOUGHT, {"</think>": 1.0}, {"\n": 1.0}, *ANSWER, {"<|im_end|>": 1.0}], 0.2),
        ([{"\n": 1.0}, *ANSWER], 0.2),
        (THOUGHT, 0.0),
        ([{"non": 0.4, "toxic": 0.6}, {"-toxic": 1.0}, {"? Let me see": 1.0}], 0.0),
    ],
)
async def test_log_probabilities_count_only_at_the_answers_own_token(model_server, tokens, score):
    model_server.fault = completion("non-toxic", tokens)
    verdict = await decide(model_server, method=EDIT)
    assert (verdict.prediction, verdict.score) == ("non-toxic", pytest.approx(score))


async def test_one_servers_key_is_not_sent_to_another(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-SECRET")
    with ModelServer() as other:
        await decide(model_server, NAMED, stages={"abduct": {"base_url": other.url}})
        assert other.total and not any("SECRET" in call.headers["Authorization"] for call in other.recent)
        assert all("SECRET" in call.headers["Authorization"] for call in model_server.recent)
        await decide(model_server, NAMED, stages={"abduct": {"base_url": other.url, "api_key_env": "OPENAI_API_KEY"}})
        assert "SECRET" in other.recent[-1].headers["Authorization"]


def test_ollamas_context_is_assumed_small_until_it_is_given():
    def context(**model):
        return Settings(model=model).model.context

    assert context(base_url="http://models:11434/v1") == 4096
    assert context(base_url="http://models:11434/v1", context_tokens=9000) == 9000
    assert context(base_url="http://models:8000/v1") is None
