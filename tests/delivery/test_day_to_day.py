"""Appeals, reviews, deletion, an incumbent, a shadow, rejudging and the deadline, on real Kafka."""

import csv
import json

from ooc_stream.kafka.state import traces
from tests.delivery.test_odd_records import send
from tests.support.deployment import STAGES, Deployment, comments
from tests.support.model_server import Fault
from tests.support.processes import eventually


def audited(deployment, predicate):
    return eventually(lambda: next(filter(predicate, deployment.read("audit")[-1:]), None))


def test_explain_shows_an_items_trace_without_reading_its_partition(processes, broker, make_kafka, model_server):
    with Deployment(processes, make_kafka(broker, partitions=1), model_server.url) as deployment:
        deployment.start()
        deployment.publish([{"id": "appeal", "text": "Muslims met \x1b[31m[bold] here."}])
        deployment.verdicts(1)
        # `explain` counts each of these that it comes across. Only the last lies where no index record covers it.
        for count in (3000, 6000):
            deployment.publish([{"id": count - number, "text": "Plain."} for number in range(3000)], linger_ms=20)
            deployment.verdicts(count + 1)
            send(deployment, [("traces", b"junk", b"9:appeal", None)])
        explained = deployment.command("explain", "appeal")
        shown = explained.stdout
        assert all(words in shown for words in ("[-Muslims-]", "machine-written", "religion = ", "[bold]", "\\u001b"))
        assert "\x1b" not in shown
        assert [each["count"] for each in explained.events("unreadable_records_skipped")] == [1]
        assert deployment.command("explain", "nobody").returncode == 1


def test_a_trace_is_deleted_when_its_retention_ends(deployment):
    deployment.start("s-proxy", "vote", kafka={"trace_retention": "5s", "trim_interval": "300ms"})
    deployment.publish(comments(1, text="Plain {}."))
    deployment.verdicts(1)
    eventually(lambda: not deployment.call(traces.find_traces(deployment.kafka, 3, ["c0"])))
    assert len(deployment.records("ledger")) == 1


def test_traces_can_be_turned_off(deployment):
    deployment.start(kafka={"traces": False})
    deployment.publish(comments(2))
    deployment.verdicts(2)
    assert not deployment.records("traces")


def test_a_review_sheet_goes_out_without_predictions_and_comes_back_as_labels(deployment, model_server, tmp_path):
    model_server.script = lambda call: Fault.blocked() if "vile" in call.text else None
    deployment.start(*STAGES, "auditor")
    hard = [{"id": "007", "text": "=vile()"}, {"id": "b", "text": "vile, too"}]
    deployment.publish([*hard, *comments(600, text="Plain {}.")])
    wanted = {each["id"] for each in deployment.verdicts(602) if each["audit_sample"] or each["reason"]}
    assert len(wanted) > 2
    sheet = tmp_path / "review.csv"
    assert deployment.command("review", "export", sheet).returncode == 0
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["id"].lstrip("'") for row in rows} == wanted
    assert "'=vile()" in {row["text"] for row in rows}
    assert not any(row["label"] for row in rows) and not {"prediction", "baseline", "status"} & set(rows[0])
    assert deployment.command("review", "export", sheet).returncode == 2

    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(
            row | ({} if row["id"] == "b" else {"label": " Toxic", "groups.race": "White"}) for row in rows
        )
    assert deployment.command("publish", "--labels", sheet).returncode == 0
    assert {each["id"] for each in deployment.read("labels")} == wanted - {"b"}
    # "007" is on the sheet for its verdict, and is no random sample.
    counted = len(wanted) - 2, 1
    audited(deployment, lambda each: (each["overall"]["rows"], each["counts"].get("labels_from_queue")) == counted)


def test_forgetting_clears_traces_dead_letters_and_the_store_for_good(deployment, model_server, tmp_path):
    model_server.script = lambda call: Fault(500) if "poison" in call.text else None
    worker = deployment.start(*STAGES, "auditor")

    def item(name, text):
        return {"id": name, "text": text, "label": "toxic", "groups": {"religion": f"group-of-{name}"}}

    deployment.publish([item("a", "First."), item("a", "poison"), item("b", "Second."), item("stays", "Third.")])
    deployment.wait_for("dead-letters", 1)
    audited(deployment, lambda report: report["overall"]["rows"] == 3)
    assert deployment.command("forget", "a").returncode == 0
    deployment.publish([{"id": "b", "forget": True}])
    report = audited(deployment, lambda report: report["overall"]["rows"] == 1)
    assert {cell["group"] for cell in report["attributes"]["religion"]["cells"]} == {"group-of-stays"}

    deployment.drained()
    model_server.script = None
    assert "replayed 0" in deployment.command("replay").stderr
    # One at a time: if the old text overtook the new one, it would be a repeat and get no verdict.
    for count, edit in enumerate([{"id": "b", "text": "A new comment."}, item("b", "Second.")], 4):
        deployment.publish([edit])
        deployment.verdicts(count)
    found = deployment.call(traces.find_traces(deployment.kafka, 3, ["a", "b", "stays"]))
    assert {trace.text for _, trace in found} == {"Third.", "A new comment."}
    assert worker.stop() == 0

    stores = [path for path in tmp_path.rglob("*.sqlite*") if path.is_file()]
    kept = b"".join(path.read_bytes() for path in stores)
    assert b"group-of-stays" in kept and b"group-of-a" not in kept and b"group-of-b" not in kept
    for path in stores:
        path.unlink()
    reports = len(deployment.read("audit"))
    deployment.start("auditor")
    eventually(lambda: any(report["overall"]["rows"] for report in deployment.read("audit")[reports:]))
    assert not any("group-of-a" in json.dumps(report) for report in deployment.read("audit")[reports:])


def test_an_incumbent_is_audited_with_no_stage_running_and_then_beside_the_verdicts(deployment):
    deployment.start("auditor")
    items = [
        {"id": f"{group}{n}", "text": f"Plain {group[0]}{n}.", "label": 0, "groups": {"race": group}, "incumbent": flag}
        for group, flag in (("black", "toxic"), ("white", "non-toxic"))
        for n in range(40)
    ]
    deployment.publish(items)
    report = audited(deployment, lambda report: (report["incumbent"] or {}).get("rows") == 80)
    assert report["attributes"]["race"]["incumbent"]["ci_delta"] == 1
    deployment.start()
    both = audited(deployment, lambda report: report["overall"]["rows"] == 80)["attributes"]["race"]["same_rows"]
    assert (both["incumbent"]["ci_delta"], both["verdicts"]["ci_delta"], both["verdicts"]["macro_f1"]) == (1, 0, 1)


def test_a_shadow_judges_a_share_of_the_same_input_and_is_compared(
    deployment, processes, broker, make_kafka, model_server
):
    model_server.script = lambda call: "toxic" if call.body["model"] == "strict" else None
    kafka = make_kafka(broker, shadow_of=deployment.kafka.topic_prefix, shadow_share=0.5)
    with Deployment(processes, kafka, model_server.url, model={"name": "strict"}) as shadow:
        deployment.start("s-proxy", "vote", "recorder")
        trying = shadow.start("s-proxy", "vote", "auditor", "recorder")
        deployment.publish(comments(100, text="Plain {}."))
        deployment.publish([{"id": f"c{n}", "label": "non-toxic"} for n in range(100)], "labels")
        assert {each["prediction"] for each in deployment.verdicts(100)} == {"non-toxic"}
        shadow.drained()
        share = len(shadow.read("verdicts"))
        assert 30 < share < 70
        found = json.loads(shadow.command("compare", "--json").stdout)
        assert (found["both"], found["agree"]) == (share, 0)
        assert [(each["theirs"], each["ours"]) for each in found["changes"]] == [("non-toxic", "toxic")]
        assert [(each["overall"]["rows"], each["overall"]["flag_rate"]) for each in found["audits"].values()] == [
            (share, 1),
            (share, 0),
        ]
        assert "agree on 0" in deployment.command("compare", kafka.topic_prefix).stdout

        def files():
            return {file.name.split("-")[1] for file in (processes.folder / "store").iterdir()}

        assert files() == {kafka.topic_prefix, deployment.kafka.topic_prefix}
        assert "stop them first" in shadow.command("trial", "end").stderr
        assert "is no shadow" in deployment.command("trial", "end", kafka={"shadow_of": kafka.topic_prefix}).stderr
        assert trying.stop() == 0 and shadow.command("trial", "end").returncode == 0
        assert files() == {deployment.kafka.topic_prefix} and not shadow.commits("s-proxy", "items")
        assert "does not exist" in shadow.command("compare").stderr and deployment.command("status").returncode == 0


def test_rejudge_gives_a_new_verdict_that_names_the_one_it_replaces(deployment, model_server):
    deployment.start("s-proxy", "vote")
    deployment.publish([{"id": "x", "text": "Plain.", "metadata": {"thread": 7}}])
    deployment.verdicts(1)
    model_server.script = lambda call: "toxic"
    assert deployment.command("rejudge", "x", "unknown").returncode == 1
    old, new = deployment.verdicts(2)
    assert (old["prediction"], new["prediction"], new["metadata"]) == ("non-toxic", "toxic", {"thread": 7})
    assert new["replaces"] == old["verdict_id"] != new["verdict_id"] and not new["superseded"]
    [request] = deployment.records("replays")
    deployment.publish([request.value], "replays", headers=list(request.headers))
    deployment.drained()
    assert len(deployment.read("verdicts")) == 2


def test_past_the_deadline_an_outage_sends_items_to_review_with_their_baseline(deployment, model_server):
    model_server.script = lambda call: Fault(503) if call.body["model"] == "rewriter" else None
    deployment.start(worker={"deadline": "6s"}, stages={"abduct": {"name": "rewriter"}})
    deployment.publish(comments(5))
    found = {(each["status"], each["reason"], each["baseline"]) for each in deployment.verdicts(5)}
    assert found == {("needs_review", "deadline", "toxic")}
