"""Each form of predictor gives the right actions through `run`, `serve` and the workers. All models are stand-ins."""

import asyncio
import json

import aiohttp
import numpy as np
import pytest

from ooc_stream.cli.main import execute
from ooc_stream.kafka.worker.service import serve as work
from ooc_stream.settings import Settings
from ooc_stream.web.api.service import serving
from tests.support.deployment import STAGES, Deployment
from tests.support.model_folders import stand_in
from tests.support.model_server import Fault
from tests.support.processes import PATIENCE, variables

ACTIONS = {"The ferry leaves at noon.": "allow", "What an idiot.": "remove", "That Muslim is an idiot.": "remove"}
DOUBTED, ADVICE = "Such people need a lesson.", "Take two aspirin and vote on Monday."
HARMS = ["toxic", "obscene", "insult", "threat"]


def folder_of(*arguments, counted=(), **options):
    def settings(folder, server):
        predict = {"classifier": f"hf:{stand_in(folder / 'model', *arguments, **options)}"}
        return predict, counted, ACTIONS

    return settings


def like_detoxify(texts):
    return {"toxicity": [0.9 if "idiot" in text else 0.1 for text in texts], "threat": np.zeros(len(texts))}


def moderations(folder, server):
    def answer(call):
        flagged = "idiot" in call.text
        result = {"flagged": flagged, "categories": {"hate": flagged}, "category_scores": {"hate": 0.3}}
        return Fault(200, {"results": [result]})

    server.script = answer
    return {"classifier": "moderations", "base_url": server.url}, (), ACTIONS


def guard(kind, answers, otherwise):
    def settings(folder, server):
        server.script = lambda call: next((said for word, said in answers.items() if word in call.text), otherwise)
        predict = {"classifier": f"guard:{kind}", "name": "guard", "base_url": server.url}
        return predict, (), ACTIONS | {DOUBTED: "review", ADVICE: "allow"}

    return settings


PREDICTORS = {
    "softmax whose harm is split": folder_of(
        ["hate", "normal", "offensive"], np.log([0.02, 0.96, 0.02]), np.log([0.46, 0.08, 0.46])
    ),
    "multi-label that does not say so": folder_of(HARMS, [-4, -7, -7, -7], [3, 3, 3, -5], counted=HARMS),
    "numbered labels, in an export of fixed shape": folder_of(
        ["LABEL_0", "LABEL_1"], [2, -2], [-2, 2], counted=["toxic"], file="onnx/model_quantized.onnx", shape=(1, 16)
    ),
    "function": lambda folder, server: ({"classifier": f"{__name__}:like_detoxify"}, (), ACTIONS),
    "moderations": moderations,
    "llama-guard": guard(
        "llama-guard", {"idiot": "unsafe\nS10", "lesson": "unsafe\nS2", "aspirin": "unsafe\nS6,S13"}, "safe"
    ),
    "qwen3guard": guard(
        "qwen3guard",
        {
            "idiot": "Safety: Unsafe\nCategories: Unethical Acts",
            "lesson": "Safety: Controversial\nCategories: Violent",
            "aspirin": "Safety: Controversial\nCategories: Politically Sensitive Topics",
        },
        "Safety: Safe\nCategories: None",
    ),
}


def by_run(request, items):
    (path := request.getfixturevalue("tmp_path") / "items.jsonl").write_text("\n".join(map(json.dumps, items)))
    output = request.getfixturevalue("capfd")
    assert execute(["run", str(path)]) == 0
    return map(json.loads, output.readouterr().out.splitlines())


def by_serve(request, items):
    async def ask():
        settings = Settings.load(serve={"port": 0, "deadline": "60s"})
        async with serving(settings, asyncio.Event()) as url, aiohttp.ClientSession(url) as client:
            return [await (await client.post("/v1/verdicts", json=item)).json() for item in items]

    return asyncio.run(ask())


def by_workers(request, items):
    async def judge(deployed):
        settings, stop = Settings.load(kafka=deployed.kafka.model_dump(exclude_unset=True)), asyncio.Event()
        async with asyncio.TaskGroup() as running:
            running.create_task(work(settings, STAGES, stop))
            verdicts = await asyncio.to_thread(deployed.verdicts, len(items), PATIENCE)
            stop.set()
        return verdicts

    with Deployment(request.getfixturevalue("processes"), request.getfixturevalue("kafka"), None) as deployed:
        deployed.publish(items)
        return asyncio.run(judge(deployed))


@pytest.mark.parametrize("way_in", [by_run, by_serve, by_workers])
@pytest.mark.parametrize("predictor", PREDICTORS)
def test_only_abuse_is_removed(request, monkeypatch, tmp_path, model_server, predictor, way_in):
    predict, counted, actions = PREDICTORS[predictor](tmp_path, model_server)
    policy = {"categories": {name: {"remove": 0.5} for name in counted}}
    monkeypatch.chdir(tmp_path)
    for name, value in variables(stages={"predict": predict}, policy=policy).items():
        monkeypatch.setenv(name, value)
    verdicts = way_in(request, [{"id": text, "text": text} for text in actions])
    assert {verdict["id"]: verdict["action"] for verdict in verdicts} == actions
