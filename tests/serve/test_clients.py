"""Others' clients, unchanged but for the address, against one `ooc-stream serve` that has a key."""

import json
import re
import socket
import urllib.request
from urllib.parse import urlsplit

import openai
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError

from tests.serve.classifiers import CONTESTED, HARMLESS, INSULT
from tests.serve.conftest import KEY, analysis, settings_with
from tests.support.processes import ROOT, Processes, variables
from tests.support.tools import need, unavailable

DIRECT = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("serve")) as processes:
        own = settings_with("detoxify", serve={"api_keys": f"another-key-of-the-tests,{KEY}"})
        process = processes.start("serve", env=variables(**own, worker={"log_level": "debug"}))
        process.url = process.wait_for("started")["url"]
        yield process


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name, value in DIRECT.items():
        monkeypatch.setenv(name, value)


def test_openais_python_sdk(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY) as client:
        results = client.moderations.create(model="omni-moderation-latest", input=[HARMLESS, INSULT, CONTESTED]).results
        [parts] = client.moderations.create(
            input=[{"type": "text", "text": each} for each in (HARMLESS, INSULT)]
        ).results
        with pytest.raises(openai.BadRequestError, match="Only text"):
            client.moderations.create(input=[{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}])
        with pytest.raises(openai.AuthenticationError) as refused:
            client.with_options(api_key="wrong").moderations.create(input=HARMLESS)
    flags = [(each.flagged, each.categories.harassment, each.categories.hate) for each in [*results, parts]]
    assert flags == [(False, False, False), (True, True, False), (True, False, True), (True, True, False)]
    assert results[1].category_scores.harassment == 0.97
    assert results[1].category_scores.sexual is None
    assert refused.value.code == "invalid_api_key"


def test_openais_node_sdk(server, processes):
    if not (folder := ROOT / "tests/support/openai").joinpath("node_modules").exists():
        unavailable("run `npm install --prefix tests/support/openai`")
    env = {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": KEY}
    node = processes.spawn(need("node"), folder / "moderate.js", HARMLESS, INSULT, CONTESTED, env=env)
    assert node.wait() == 0, node.stderr
    printed = json.loads(node.stdout)
    assert [result["flagged"] for result in printed["answer"]["results"]] == [False, True, True]
    assert printed["empty"] == ["BadRequestError", "invalid_request"]
    assert printed["stranger"] == ["AuthenticationError", "invalid_api_key"]


def test_litellms_moderation_guardrail(server, processes):
    if not (python := ROOT / ".tools/litellm/bin/python").exists():
        unavailable("install tests/support/litellm/requirements.txt in a virtual environment at .tools/litellm")
    script, env = ROOT / "tests/support/litellm/guard.py", {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    guard = processes.spawn(python, script, f"{server.url}/v1", KEY, HARMLESS, INSULT, CONTESTED, env=env)
    assert guard.wait() == 0, guard.stderr
    printed = [json.loads(line) for line in guard.stdout.splitlines()]
    assert printed == [{"blocked": None}, {"blocked": ["harassment"]}, {"blocked": ["hate"]}]


def test_googles_python_client(server):
    address = f"{server.url}/$discovery/rest?version=v1alpha1"
    with discovery.build(
        "commentanalyzer", "v1alpha1", developerKey=KEY, discoveryServiceUrl=address, static_discovery=False
    ) as client:
        comments = client.comments()
        answer = comments.analyze(body=analysis(INSULT, "TOXICITY", "THREAT", clientToken="mine")).execute()
        scores = {"TOXICITY": {"summaryScore": {"value": 0}}}
        suggestion = {"comment": {"text": INSULT}, "attributeScores": scores, "clientToken": "again"}
        assert comments.suggestscore(body=suggestion).execute() == {"clientToken": "again"}
        with pytest.raises(HttpError, match="COMMENT_EMPTY") as refused:
            comments.analyze(body=analysis("")).execute()
        batch, answers = client.new_batch_http_request(), []
        for text in (HARMLESS, "", INSULT + " Ça suffit 😠", *[CONTESTED] * 200):
            batch.add(comments.analyze(body=analysis(text)), lambda _, *given: answers.append(given))
        batch.add(comments.suggestscore(body=suggestion), lambda _, *given: answers.append(given))
        batch.execute()
    assert (answers.pop(1)[1].status_code, answers.pop()) == (400, ({"clientToken": "again"}, None))
    values = [body["attributeScores"]["TOXICITY"]["summaryScore"]["value"] for body, _ in answers]
    assert values == [0.02, 0.97, *[0.85] * 200]
    assert answer["attributeScores"]["TOXICITY"]["summaryScore"] == {"value": 0.97, "type": "PROBABILITY"}
    assert answer["attributeScores"]["THREAT"]["summaryScore"]["value"] == 0.001
    assert (answer["clientToken"], refused.value.status_code) == ("mine", 400)


def test_each_part_of_a_batch_needs_a_key(server):
    def send(*keys):
        head = "--b\nContent-Type: application/http\n\nPOST /v1alpha1/comments:analyze?key={} HTTP/1.1\n\n"
        body = "".join(f"{head.format(key)}{json.dumps(analysis(INSULT))}\n" for key in keys) + "--b--"
        kind = {"Content-Type": "multipart/mixed; boundary=b"}
        with urllib.request.urlopen(urllib.request.Request(f"{server.url}/batch", body.encode(), kind)) as reply:
            return re.findall(r"HTTP/1.1 (\d+)", reply.read().decode())

    assert send(KEY, "wrong", "") == ["200", "400", "403"]
    for keys in (["wrong", KEY], []):
        with pytest.raises(urllib.error.HTTPError, match="400") as refused:
            send(*keys)
        refused.value.close()


def test_requests_as_coral_sends_them(server):
    """As in `services/perspective/perspective.ts` and `phases/toxic.ts` of https://github.com/coralproject/talk."""

    def send(operation, body):
        url = f"{server.url}/v1alpha1/comments:{operation}?key={KEY}"
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.load(reply)

    def withheld(text):
        scores = send("analyze", analysis(text, doNotStore=True, languages=["en"]))["attributeScores"]
        return scores["TOXICITY"]["summaryScore"]["value"] > 0.8

    assert [withheld(text) for text in (HARMLESS, INSULT, CONTESTED)] == [False, True, True]
    feedback = {
        "comment": {"text": INSULT},
        "context": {"entries": [{"text": json.dumps({"url": "https://news.example/a", "Coral_comment_id": "c1"})}]},
        "attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}},
        "languages": ["en"],
        "communityId": "Coral:https://news.example",
        "clientToken": "comment:c1",
    }
    assert send("suggestscore", feedback) == {"clientToken": "comment:c1"}


def test_neither_a_key_nor_a_text_reaches_the_log_even_from_a_broken_request(server):
    body = json.dumps(analysis("This will explode."))
    for request in (
        f"POST /v1alpha1/comments:analyze?key={KEY} HTTP/9.9 x\r\n\r\n",
        f"POST /nowhere?key={KEY} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {KEY}\x00\r\n\r\n",
        f"POST /v1alpha1/comments:analyze?key={KEY} HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n{body}",
    ):
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=60) as connection:
            connection.sendall(request.encode())
            assert connection.recv(12)[-3:] in (b"400", b"502")
    assert server.events("dead_letter")
    assert not [secret for secret in (KEY, "explode", "idiot") if secret in server.stderr + server.stdout]
