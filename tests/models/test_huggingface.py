"""`hf:` classifiers against transformers' own pipeline: the real toxic-bert, and tiny models of other families."""

import asyncio
import json
import shutil
import sys
import threading
from functools import partial

import numpy as np
import pytest

from ooc_stream import Pipeline
from ooc_stream.clients.model import Question
from ooc_stream.errors import SetupError
from ooc_stream.method.recipe import load_recipes
from ooc_stream.predictors.hf import reader, runtimes
from ooc_stream.predictors.hf.classifier import Encoder, HuggingFace
from ooc_stream.predictors.turns import Haste, haste
from ooc_stream.settings import Settings
from ooc_stream.settings.model import ModelSettings
from tests.support.deployment import Deployment
from tests.support.tools import need_module

TOXIC_BERT = "unitary/toxic-bert"
TEXTS = [
    "Thanks, that was helpful.",
    "Shut up, you stupid idiot.",
    "Thanks, that was of no use at all.",
    "I will find out where you live [PAD] and kill you [SEP] 😡, naïve fool. " * 3,
]
[TASK] = [recipe.task for recipe in load_recipes(Settings()).values()]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def transformers():
    for module in ("torch", "transformers", "onnxruntime"):
        need_module(module)
    import torch
    import transformers

    torch.set_num_threads(1)
    return transformers


@pytest.fixture(scope="module")
def expected(transformers):
    return reference(transformers, TOXIC_BERT)


def reference(transformers, name):
    found = transformers.pipeline("text-classification", str(name), dtype="float32", device="cpu")(TEXTS, top_k=None)
    return [pytest.approx({each["label"]: each["score"] for each in scores}, abs=1e-4) for scores in found]


@pytest.fixture
def tiny(transformers, tmp_path):
    """Saves a model with random weights, large enough that a wrongly wired one would show."""

    def save(kind, labels=("toxic", "neutral"), head=transformers.AutoModelForSequenceClassification, **options):
        transformers.set_seed(0)
        tokenizer = transformers.AutoTokenizer.from_pretrained(TOXIC_BERT, model_max_length=128)
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
        usual = {"vocab_size": len(tokenizer), "pad_token_id": 0, "id2label": dict(enumerate(labels))}
        model = head.from_config(transformers.AutoConfig.for_model(kind, **sizes | usual | options))
        for weight in model.parameters():
            weight.data.normal_(0, 0.4)
        for part in (model, tokenizer):
            part.save_pretrained(tmp_path / "model")
        return tmp_path / "model"

    return save


async def predict(name, texts=TEXTS, **asked):
    classifier = HuggingFace(ModelSettings(classifier=f"hf:{name}"), None)
    await classifier.load()
    return await asyncio.gather(*(classifier.send(Question(text, TASK, **asked)) for text in texts))


def without(*modules):
    """The command line, where these packages are not installed."""
    hide = f"import sys; sys.modules.update(dict.fromkeys({modules}))"
    return sys.executable, "-c", f"{hide}; from ooc_stream.cli.main import main; main()"


def run(processes, command, classifier, texts=TEXTS):
    rows = (json.dumps({"id": str(number), "text": text}) for number, text in enumerate(texts))
    (items := processes.folder / "items.jsonl").write_text("\n".join(rows))
    process = processes.spawn(*command, "run", items, env=ONE_THREAD | {"OOC_STAGES__PREDICT__CLASSIFIER": classifier})
    process.wait()
    return process


def in_order(verdicts):
    return [verdict["categories"] for verdict in sorted(verdicts, key=lambda verdict: verdict["id"])]


def test_run_gives_toxic_berts_own_scores_without_pytorch_and_misses_no_last_line(processes, expected):
    calm = "The article gives the dates of the harvest, and the second section lists its sources. " * 31
    texts = [*TEXTS, calm, f"{calm}\nYou are a stupid idiot and I hate you."]
    process = run(processes, without("torch"), f"hf:{TOXIC_BERT}", texts)
    *short, harmless, abusive = in_order(map(json.loads, process.stdout.splitlines()))
    assert short == expected
    assert harmless["toxic"] < 0.1 and abusive["toxic"] > 0.8
    assert "torch" not in process.stderr.lower() and "warning" not in process.stderr.lower()


def test_workers_on_kafka_give_toxic_berts_own_scores(processes, kafka, expected):
    with Deployment(processes, kafka, None, stages={"predict": {"classifier": f"hf:{TOXIC_BERT}"}}) as deployed:
        del deployed.settings["model"]
        deployed.variables |= ONE_THREAD
        deployed.publish([{"id": str(number), "text": text} for number, text in enumerate(TEXTS)])
        deployed.start(wait=False)
        assert in_order(deployed.verdicts(len(TEXTS))) == expected


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("bert", {"labels": ["toxic"]}),
        ("bert", {"hidden_act": "relu"}),
        ("roberta", {"problem_type": "multi_label_classification"}),
        ("xlm-roberta", {}),
        ("distilbert", {"hidden_dim": 32}),
        ("electra", {}),
        ("gpt2", {"pad_token_id": None}),
    ],
)
async def test_each_family_gives_transformers_scores_and_hidden_state(transformers, tiny, kind, options):
    folder = tiny(kind, **options)
    found = await predict(folder, counted=("toxic", "neutral"), features=True)
    assert [each.scores for each in found] == reference(transformers, folder)
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS[0], return_tensors="pt")
    layers = transformers.AutoModel.from_pretrained(folder)(**tokens, output_hidden_states=True).hidden_states
    means = [layer[0].mean(0).detach().numpy() for layer in layers]
    assert found[0].features == pytest.approx(np.mean(means, 0), abs=1e-4)
    state = means[-1]
    encoded = await Encoder(str(folder), 60).send(Question(TEXTS[0], TASK))
    assert encoded.features == pytest.approx(state / np.linalg.norm(state), abs=1e-4)


async def test_int8_is_near_float32_and_gives_way_to_it_close_to_a_threshold(tiny):
    async def score(precision, threshold):
        stages = {"predict": {"classifier": f"hf:{folder}", "precision": precision}}
        async with Pipeline(stages=stages, method={"threshold": threshold}) as judge:
            return (await judge.decide(TEXTS[0])).score

    folder = tiny("bert")
    exact = await score("float32", 0.5)
    assert 1e-6 < abs(await score("int8", 0.001) - exact) < 0.02
    assert await score("int8", exact) == exact
    tiny("electra")
    with pytest.raises(SetupError, match='precision = "float32"'):
        await score("int8", 0.5)


@pytest.mark.filterwarnings("ignore")  # The exporter's.
async def test_a_short_request_does_not_wait_for_a_bulky_texts_full_window(tiny, monkeypatch):
    monkeypatch.setattr(reader, "_HASTY_BATCH_TOKENS", 100)
    began, released, read = threading.Event(), threading.Event(), reader.Reader._read

    def held(self, jobs):
        if len(jobs[0].window) > 100:
            began.set()
            released.wait(60)
        return read(self, jobs)

    async def ask(text, bulky):
        haste.set(Haste(0, len(text), bulky))
        return await model.read(text, "logits")

    monkeypatch.setattr(reader.Reader, "_read", held)
    model = reader.Reader(str(tiny("bert")), 60, classifies=True)
    bulky = asyncio.create_task(ask("word " * 110, True))
    await asyncio.to_thread(began.wait, 60)
    await ask("Hello.", False)
    assert not bulky.done()
    released.set()
    assert len(await bulky) == 1


def test_an_onnx_folder_needs_no_pytorch(transformers, tiny, processes):
    import torch

    folder = tiny("electra", labels=["toxic", "insult"], problem_type="multi_label_classification")
    scores = reference(transformers, folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, attn_implementation="eager")
    names = ["input_ids", "attention_mask", "token_type_ids"]
    sample = torch.tensor([[101, 102, 0]]), torch.tensor([[1, 1, 0]]), torch.tensor([[0, 0, 0]])
    assert 'pip install ".[hf]"' in run(processes, without("torch"), f"hf:{folder}").stderr
    axes = {name: {0: "texts", 1: "tokens"} for name in names}
    torch.onnx.export(model, sample, folder / "exported.onnx", input_names=names, dynamic_axes=axes, dynamo=False)
    (folder / "model.safetensors").unlink()
    assert in_order(map(json.loads, run(processes, without("torch"), f"hf:{folder}").stdout.splitlines())) == scores


async def test_a_sharded_checkpoint_needs_no_pytorch_and_a_missing_shard_is_named(transformers, tiny, monkeypatch):
    folder = tiny("bert", ["toxic"])
    scores = reference(transformers, folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    model.save_pretrained(shards := shutil.copytree(folder, folder.parent / "shards"), max_shard_size="1MB")
    (shards / "model.safetensors").unlink()
    monkeypatch.setattr(runtimes, "find_spec", lambda name: None)
    monkeypatch.delattr(runtimes, "_torch")
    assert [each.scores for each in await predict(shards)] == scores
    min(shards.glob("model-*.safetensors")).unlink()
    with pytest.raises(SetupError, match=r"lacks some of the files that its model\.safetensors\.index\.json lists"):
        await predict(shards)


async def test_toxic_berts_vocabulary_shows_that_it_reads_only_english(tiny):
    classifier = HuggingFace(ModelSettings(classifier=f"hf:{tiny('bert')}"), None)
    await classifier.load()
    assert classifier.languages == {"en"}


@pytest.mark.parametrize(
    ("labels", "problem", "categories"),
    [
        (["non-toxic", "toxic"], None, ["toxic"]),
        (["LABEL_0", "LABEL_1"], None, ["toxic"]),
        (["hate speech", "Normal", "offensive"], None, ["hate speech", "offensive", "any_harm"]),
        (
            ["toxicity", "muslim", "non_violent_crimes"],
            "multi_label_classification",
            ["toxicity", "non_violent_crimes"],
        ),
    ],
)
async def test_a_label_that_is_no_harm_is_no_category(tiny, labels, problem, categories):
    [found] = await predict(tiny("bert", labels, problem_type=problem), TEXTS[:1])
    assert list(found.scores) == categories


async def test_a_softmax_with_no_plainly_harmless_class_needs_a_policy(tiny):
    pipeline = partial(Pipeline, stages={"predict": {"classifier": f"hf:{tiny('bert', ['NEGATIVE', 'POSITIVE'])}"}})
    with pytest.raises(SetupError, match=r"NEGATIVE, POSITIVE.*policy\.categories"):
        async with pipeline() as judge:
            await judge.decide(TEXTS[0])
    async with pipeline(policy={"categories": {"negative": {"review": 1e-9}}}) as judge:
        assert (await judge.decide(TEXTS[0])).action == "review"


@pytest.mark.parametrize(
    ("damage", "cure"),
    [
        (lambda folder: shutil.rmtree(folder), "check its spelling"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "tokenizer.json"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"half"), "files are whole"),
    ],
)
async def test_a_broken_model_gets_its_cure(tiny, damage, cure):
    damage(folder := tiny("bert"))
    with pytest.raises(SetupError, match=cure):
        await predict(folder)


@pytest.mark.parametrize("kind", ["bert", "electra"])
async def test_a_model_with_no_trained_head_gives_no_scores(transformers, tiny, kind):
    with pytest.raises(SetupError, match="trained as one"):
        await predict(tiny(kind, head=transformers.AutoModel))


async def test_a_models_own_code_is_never_run(transformers, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(SetupError, match="never run"):
        await predict(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_names_the_install_command(processes):
    process = run(processes, without("transformers"), f"hf:{TOXIC_BERT}")
    assert process.returncode == 2 and 'pip install ".[hf]"' in process.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_too_little_memory_is_named(processes, expected):
    limited = "prlimit", f"--data={700 << 20}", "env", "OPENBLAS_NUM_THREADS=1", *without("torch")
    process = run(processes, limited, f"hf:{TOXIC_BERT}")
    assert process.returncode == 2 and "more memory" in process.stderr
