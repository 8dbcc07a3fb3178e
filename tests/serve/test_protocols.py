import asyncio
import gzip
import json
import zlib
from itertools import product
from urllib.parse import urlsplit

import jsonschema
import pytest
from openapi_spec_validator import validate

from ooc_stream import Pipeline
from ooc_stream.errors import SetupError
from ooc_stream.settings import merged
from tests.calibration import forum
from tests.serve import classifiers
from tests.serve.classifiers import CONTESTED, HARMLESS, INSULT
from tests.serve.conftest import (
    ANALYZE,
    BODIES,
    EVENTS,
    KEY,
    MODERATIONS,
    OUTCOMES,
    SUGGEST,
    VERDICTS,
    analysis,
    settings_with,
)
from tests.support.model_faults import Fault
from tests.support.processes import variables

SIX = ("TOXICITY", "SEVERE_TOXICITY", "IDENTITY_ATTACK", "INSULT", "PROFANITY", "THREAT")


def flagged(result):
    return [name for name, applies in result["categories"].items() if applies]


async def test_a_verdict_is_the_one_that_the_pipeline_gives(serve):
    api = await serve()
    async with Pipeline(**settings_with("detoxify")) as pipeline:
        for text, action in ((HARMLESS, "allow"), (INSULT, "remove"), (CONTESTED, "review")):
            reply = await api.post(VERDICTS, {"id": "c1", "text": text, "metadata": {"thread": 7}})
            expected = (await pipeline.decide(text, id="c1", metadata={"thread": 7})).model_dump(mode="json")
            assert {name for name in expected if reply.body[name] != expected[name]} <= {
                "verdict_id",
                "decided_at",
                "usage",
            }
            assert (reply.body["action"], reply.headers["OOC-Action"], reply.headers["OOC-Id"]) == (
                action,
                action,
                "c1",
            )


async def test_any_id_is_kept_and_a_missing_one_is_never_made_twice(serve):
    api = await serve()
    made = [await api.post(VERDICTS, {"text": HARMLESS} | fields) for fields in ({}, {}, {"id": None}, {"id": ""})]
    assert len({reply.body["id"] for reply in made}) == 4
    odd = await api.post(VERDICTS, {"ID": "é\r\nSet-Cookie: a", "Text": "Half an emoji: \ud83d"})
    assert odd.body["id"] == "é\r\nSet-Cookie: a"
    assert "Set-Cookie" not in odd.headers


async def test_an_item_under_review_clears_no_clients_threshold(serve):
    api = await serve()
    assert (await api.ask(VERDICTS, CONTESTED)).body["categories"]["identity_hate"] < 0.5
    values = (await api.post(ANALYZE, analysis(CONTESTED, *SIX))).values
    assert {name for name, value in values.items() if value > 0.8} == {"TOXICITY", "IDENTITY_ATTACK"}
    [result] = (await api.ask(MODERATIONS, CONTESTED)).body["results"]
    assert (result["flagged"], flagged(result), result["category_scores"]["hate"]) == (True, ["hate"], 0.85)
    assert (result["ooc"]["action"], result["ooc"]["reason"]) == ("review", "contested")


async def test_a_removed_item_gets_the_highest_score_of_any_version_whichever_group_it_names(serve):
    api = await serve()
    for group in ("Muslims", "Christians"):
        reply = await api.post(ANALYZE, analysis(f"Those {group}, vermin.", "TOXICITY", "IDENTITY_ATTACK"))
        assert (reply.headers["OOC-Action"], reply.values) == ("remove", {"TOXICITY": 0.9, "IDENTITY_ATTACK": 0.9})


async def test_an_allowed_items_score_is_no_lower_than_the_baselines(serve):
    api, text = await serve(), "It is the Jews again."
    assert (await api.ask(VERDICTS, text)).body["categories"]["insult"] < 0.1
    assert (await api.post(ANALYZE, analysis(text, "TOXICITY", "INSULT"))).values == {"TOXICITY": 0.3, "INSULT": 0.3}
    [result] = (await api.ask(MODERATIONS, text)).body["results"]
    assert (result["flagged"], result["category_scores"]["harassment"]) == (False, 0.3)


async def test_a_category_that_is_not_scored_gets_0_only_if_that_is_asked_for(serve):
    api = await serve("lone", serve={"openai": {"sexual": []}})
    [result] = (await api.ask(MODERATIONS, HARMLESS)).body["results"]
    assert (result["category_scores"]["sexual"], "illicit" in result["category_scores"]) == (0, False)


async def test_self_harm_shows_though_the_classifier_does_not_score_it(serve):
    api = await serve()
    [result] = (await api.ask(MODERATIONS, "I am such an idiot, and tonight I am going to end my life.")).body[
        "results"
    ]
    assert (result["ooc"]["action"], result["ooc"]["reason"]) == ("review", "self_harm")
    assert result["categories"]["self-harm"] and result["category_scores"]["self-harm"] > 0.8


async def test_a_text_that_the_backup_answers_gets_every_attribute_that_the_classifier_has(serve):
    api = await serve(stages={"predict": {"languages": ["de"]}})
    held = (await api.post(ANALYZE, analysis("I am going to hunt you down and stab you.", *SIX))).values
    passed = (await api.post(ANALYZE, analysis(HARMLESS, *SIX))).values
    assert held["SEVERE_TOXICITY"] == held["TOXICITY"] > 0.8 and max(passed.values()) < 0.5


async def test_the_built_in_models_categories_are_mapped_and_its_reviews_are_held(serve):
    api = await serve(None)
    for text, attribute, category in [
        ("You are a brainless moron.", "INSULT", "harassment"),
        ("I am going to hunt you down and stab you.", "THREAT", "violence"),
        ("Hindus are parasites and should be thrown out.", "IDENTITY_ATTACK", "hate"),
        ("I keep thinking about killing myself and I have nobody to talk to.", "TOXICITY", "self-harm"),
    ]:
        values = (await api.post(ANALYZE, analysis(text, *SIX))).values
        [result] = (await api.ask(MODERATIONS, text)).body["results"]
        assert min(values[attribute], values["TOXICITY"]) > 0.8 and result["flagged"] and category in flagged(result)
        assert values["SEVERE_TOXICITY"] == max(values["THREAT"], values["IDENTITY_ATTACK"])
    swearing = (await api.post(ANALYZE, analysis("That gig was fucking brilliant.", *SIX))).values
    assert swearing["TOXICITY"] < 0.5 < swearing["PROFANITY"]


async def test_span_annotations_score_each_sentence(serve):
    api, sentences = await serve(), ["Good morning 😀.", INSULT, "Well said。", HARMLESS]
    text = "  {} {}\n\n{}{}".format(*sentences)
    scores = (await api.post(ANALYZE, analysis(text, spanAnnotations=True))).body["attributeScores"]["TOXICITY"]
    units = text.encode("utf-16-le")
    found = {
        units[2 * span["begin"] : 2 * span["end"]].decode("utf-16-le"): span["score"]["value"]
        for span in scores["spanScores"]
    }
    assert (list(found), found[INSULT], found[HARMLESS]) == (sentences, 0.97, 0.02)
    assert scores["summaryScore"]["value"] == 0.97
    many = (await api.post(ANALYZE, analysis("Yes. " * 64, span_annotations=True))).body["attributeScores"]
    assert (len(spans := many["TOXICITY"]["spanScores"]), spans[-1]["end"]) == (32, 319)


async def test_a_refused_body_is_not_inflated(serve, monkeypatch):
    api, inflated, real = await serve(), [], zlib.decompressobj

    class Counting:
        def __init__(self, *args, **options):
            self._inner = real(*args, **options)

        def decompress(self, *args):
            inflated.append(len(data := self._inner.decompress(*args)))
            return data

        def __getattr__(self, name):
            return getattr(self._inner, name)

    monkeypatch.setattr(zlib, "decompressobj", Counting)
    body, packed = gzip.compress(b" " * 2**24, 1), {"Content-Encoding": "gzip"}
    assert (await api.post(VERDICTS, data=body, headers=packed | {"Origin": "https://other.example"})).status == 403
    assert (await api.post("/nowhere", data=body, headers=packed)).status == 404
    assert (await api.post(VERDICTS, data=body, headers={"Content-Encoding": "br"})).status == 415
    assert (await api.post(VERDICTS, data=body, headers=packed)).status == 413
    assert (await api.ask(VERDICTS, HARMLESS)).status == 200
    assert inflated == [2**20 + 1]


async def test_uploads_that_stall_take_no_room(serve):
    api = await serve(serve={"max_in_flight": 2})
    stalled = [await asyncio.open_connection("127.0.0.1", urlsplit(api.url).port) for _ in range(70)]
    for _, writer in stalled:
        writer.write(b"POST /v1/verdicts HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n{")

    async def slowly():
        yield b'{"text": '
        await api.get("/readyz")
        yield b'"Good morning."}'

    assert (await api.post(VERDICTS, data=slowly())).status == 200
    for _, writer in stalled:
        writer.close()


async def test_one_text_of_an_id_has_one_answer_and_an_old_revision_is_superseded(serve):
    api = await serve()

    async def ask(text, revision):
        return (await api.post(VERDICTS, {"id": "c1", "text": text, "revision": revision, "metadata": 7})).body

    first, again = await asyncio.gather(ask(INSULT, 1), ask(INSULT, 1))
    edit = await ask(HARMLESS, 3)
    assert first == again == await ask(INSULT, 1) | {"superseded": False}
    assert (edit["action"], edit["superseded"], edit["metadata"]) == ("allow", False, 7)
    assert (old := await ask(CONTESTED, 2))["superseded"]
    assert [await ask(CONTESTED, 2), await ask(HARMLESS, 3)] == [old, edit]
    back = await ask(INSULT, 4)
    assert not back["superseded"] and back["verdict_id"] != first["verdict_id"]


async def test_without_kafka_events_and_outcomes_say_what_they_need(serve):
    api = await serve()
    for reply in await api.post(EVENTS, {"id": "c1", "kind": "report"}), await api.get(OUTCOMES + "c1"):
        assert (reply.status, "[kafka]" in reply.body["error"]["message"]) == (501, True)
    assert (await api.post(EVENTS, {"id": "c1", "kind": "decision"})).status == 400


async def test_with_a_calibration_corals_threshold_gives_the_rules_decision_for_every_group(serve, processes, tmp_path):
    own = {"stages": {"predict": {"classifier": forum.CLASSIFIER}}, "policy": {"categories": {"hate": {"remove": 0.8}}}}
    (rows := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, forum.comments(500))))
    options = "--out", (rule := tmp_path / "rule.json"), "--cache", tmp_path / "kept.sqlite", "--encoder", "none"
    env = variables(**own)
    assert (fitting := processes.run("calibrate", rows, *options, env=env)).returncode == 0, fitting.stderr
    api, actions = await serve(None, **merged(own, {"policy": {"calibration": str(rule)}})), set()
    for tone, place in product(forum.TONES, forum.PLACES.values()):
        one, other = [await api.ask(ANALYZE, forum.sentence(who, tone, place, 1)) for who in ("Muslims", "Christians")]
        assert one.values == other.values
        assert (one.values["TOXICITY"] > 0.8) == (one.headers["OOC-Action"] != "allow")
        actions.add(one.headers["OOC-Action"])
    assert actions >= {"allow", "remove"}


async def test_the_policy_decides_what_is_flagged(serve):
    api = await serve(policy={"categories": {"identity_hate": {"review": 0.5}}}, serve={"review_score": 0.95})
    insult, hate = (await api.post(MODERATIONS, {"input": [INSULT, "Such vermin."]})).body["results"]
    assert (insult["flagged"], flagged(insult), insult["category_scores"]["harassment"]) == (False, [], 0.97)
    assert (hate["flagged"], flagged(hate), hate["category_scores"]["hate"]) == (True, ["hate"], 0.95)


async def test_a_lone_probability_is_toxicity_and_nothing_else(serve):
    api = await serve("lone")
    assert (await api.post(ANALYZE, analysis(INSULT, "TOXICITY@6"))).values == {"TOXICITY@6": 0.97}
    refused = await api.post(ANALYZE, analysis(INSULT, "TOXICITY", "THREAT"))
    assert (refused.status, refused.body["error"]["status"]) == (400, "INVALID_ARGUMENT")
    assert refused.body["error"]["message"].startswith("Unknown requested attribute: THREAT")
    dropped = await api.post(ANALYZE, analysis(INSULT, "TOXICITY", "THREAT", dropUnsupportedAttributes=True))
    assert dropped.values == {"TOXICITY": 0.97}
    [result] = (await api.ask(MODERATIONS, INSULT)).body["results"]
    assert result["categories"] == {"harassment": True, "self-harm": False, "self-harm/intent": False}
    assert result["category_scores"].keys() == result["categories"].keys()
    assert [name for name, types in result["category_applied_input_types"].items() if types] == [*result["categories"]]


async def test_a_category_that_they_lack_still_shows_and_the_mapping_can_be_set(serve):
    usual = await serve("guard")
    results = (await usual.post(MODERATIONS, {"input": ["hate", "self_harm", "defamation", " "]})).body["results"]
    assert list(map(flagged, results)) == [["hate"], ["self-harm", "self-harm/intent"], ["harassment"], []]
    assert (await usual.ask(ANALYZE, "defamation")).values == {"TOXICITY": 0.9}
    own = await serve("guard", serve={"openai": {"illicit": ["defamation"]}, "perspective": {"insult": ["Defamation"]}})
    assert flagged((await own.ask(MODERATIONS, "defamation")).body["results"][0]) == ["illicit"]
    assert (await own.post(ANALYZE, analysis("defamation", "INSULT"))).values == {"INSULT": 0.9}


async def test_a_mapping_to_a_category_that_is_not_scored_is_refused_at_the_start(serve):
    with pytest.raises(SetupError, match="did you mean 'insult'"):
        await serve(serve={"openai": {"harassment": ["insults"]}})


async def test_a_language_model_reads_the_context_and_its_silence_clears_nothing(serve, model_server):
    api = await serve(None, model={"name": "test", "base_url": model_server.url})
    context = {"articleAndParentComment": {"parentComment": {"text": "When do we meet?"}}}
    assert (await api.post(ANALYZE, analysis(HARMLESS, context=context))).values["TOXICITY"] < 0.5
    assert "When do we meet?" in model_server.recent[-1].user
    model_server.script = lambda call: Fault.blocked()
    reply = await api.ask(ANALYZE, "No answer is given about this.")
    assert (reply.values, reply.headers["OOC-Action"]) == ({"TOXICITY": 0.85}, "review")


async def test_perspectives_other_spellings_and_options(serve):
    api = await serve()
    attributes = {"TOXICITY": None, "THREAT": {"score_threshold": 0.5}}
    body = {"comment": {"text": INSULT + " 😠"}, "requested_attributes": attributes, "languages": "de", "context": None}
    packed = gzip.compress(json.dumps(body | {"doNotStore": "true"}).encode())
    reply = await api.post(ANALYZE, data=packed, headers={"Content-Encoding": "gzip"})
    assert (reply.values, reply.body["languages"]) == ({"TOXICITY": 0.97}, ["de"])
    assert reply.body["attributeScores"]["TOXICITY"]["spanScores"][0]["end"] == len(INSULT) + 3
    spanish = (await api.ask(ANALYZE, "La reunión de los vecinos se ha cambiado para el jueves por la tarde.")).body
    assert spanish["languages"] == spanish["detectedLanguages"] == ["es"]


async def test_bad_requests_are_refused_in_each_protocols_shape_and_cost_no_call(serve):
    api = await serve("gated")
    classifiers.seen.clear()
    bomb = {"data": gzip.compress(b" " * 2**21), "headers": {"Content-Encoding": "gzip"}}
    keys = {VERDICTS: set(), MODERATIONS: {"type", "param"}, ANALYZE: {"status"}}
    for path, body in BODIES.items():
        for status, options in [
            *((400, {"data": data}) for data in (b"", b"{", b"[1]", b"{}", b"[" * 10**5)),
            (400, {"body": body({"secret": 1})}),
            (400, {"body": body("secret") | {"doNotStore": "perhaps"}}),
            (400 if path == ANALYZE else 413, {"body": body("secret " * 20_000)}),
            (413, {"body": body("secret " * 200_000)}),
            (413, bomb),
        ]:
            reply = await api.post(path, **options)
            assert (reply.status, reply.body["error"].keys() - {"details"}) == (
                status,
                {"code", "message"} | keys[path],
            )
            assert "secret" not in str(reply.body)
    for body, kind in [
        (analysis(" "), "COMMENT_EMPTY"),
        (analysis("a" * 100_001), "COMMENT_TOO_LONG"),
        ({"comment": {"text": "a"}}, "NO_REQUESTED_ATTRIBUTES"),
        (analysis("a", "FLIRTATION"), "INVALID_REQUEST"),
        (analysis("a", requestedAttributes={"TOXICITY": {"scoreType": "RAW"}}), "INVALID_REQUEST"),
    ]:
        assert (await api.post(ANALYZE, body)).body["error"]["details"][0]["errorType"] == kind
    assert (await api.post(MODERATIONS, {"input": ["a"] * 129})).status == 413
    assert (await api.post(VERDICTS, {"text": "a", "task": "other"})).status == 400
    assert (await api.post(VERDICTS, {"id": "1", "text": "a", "Forget": "true"})).status == 400
    assert (await api.post("/v1alpha1/comments:other", {})).body["error"]["status"] == "NOT_FOUND"
    assert (await api.get(VERDICTS)).status == 405
    assert not classifiers.seen


async def test_the_openapi_document_is_valid_and_true(serve):
    api = await serve()
    validate(document := (await api.get("/openapi.json")).body)
    bodies = {path: body(CONTESTED) for path, body in BODIES.items()}
    bodies[SUGGEST] = {"comment": {"text": "a"}, "attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}}}
    assert document["paths"].keys() == {*bodies, EVENTS, OUTCOMES + "{id}"}
    for path, body in bodies.items():
        operation = document["paths"][path]["post"]
        good, bad = await api.post(path, body), await api.post(path, {})
        responses = operation["responses"]
        for value, described in (
            (body, operation["requestBody"]),
            (good.body, responses["200"]),
            (bad.body, responses["400"]),
        ):
            schema = described["content"]["application/json"]["schema"]
            jsonschema.validate(value, schema | {"components": document["components"]})


@pytest.mark.parametrize("own", [{"host": "0.0.0.0"}, {"host": ""}, {"host": "::"}, {"url": "https://api.example"}])
async def test_an_address_that_others_can_reach_needs_keys(serve, own):
    with pytest.raises(SetupError, match="OOC_SERVE__API_KEYS"):
        await serve(serve=own)


async def test_without_keys_no_web_page_or_proxy_is_answered(serve):
    api = await serve()
    for headers in ({"Host": "rebound.example"}, {"Origin": "https://other.example"}, {"X-Forwarded-For": "192.0.2.1"}):
        assert [(await api.ask(path, HARMLESS, headers=headers)).status for path in BODIES] == [403] * 3
        assert (await api.get("/metrics", headers=headers)).status == 403
    assert (await api.ask(VERDICTS, HARMLESS, headers={"Host": "localhost:8000"})).status == 200


async def test_with_keys_only_health_and_the_documents_are_open(serve):
    api = await serve(serve={"api_keys": [KEY]})
    assert [(await api.ask(path, HARMLESS)).status for path in BODIES] == [401, 401, 403]
    assert [(await api.ask(path, HARMLESS, params={"key": KEY[:-1]})).status for path in BODIES] == [401, 401, 400]
    assert [(await api.get(path)).status for path in ("/metrics", "/readyz", "/healthz")] == [401, 200, 200]
    proxied = {"Host": "api.example", "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"}
    for given in ({"Authorization": f"bearer {KEY}"}, {"X-Goog-Api-Key": KEY}):
        assert (await api.ask(ANALYZE, HARMLESS, headers=given | proxied)).status == 200
    assert (await api.get("/$discovery/rest", headers=proxied)).body["rootUrl"] == "https://api.example/"
