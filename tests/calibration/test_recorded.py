"""`calibrate` with no file, on a record that the test fills."""

import json
import time
from datetime import UTC, datetime

from ooc_stream.cli.main import execute
from ooc_stream.messages import Label
from ooc_stream.messages.event import Event
from ooc_stream.records.recording import Arrival
from tests.calibration.forum import RATED, traffic
from tests.support.moderation import arrivals, trace
from tests.support.recorded import recorded


def history(spot_checks):
    """Two days of traffic. Moderators decided 46 flagged comments, half of them on the site, and some spot checks."""
    rows, now, found = traffic(400, abusive=0.1), time.time(), []
    flagged = [row for row in rows[spot_checks:] if int(row["text"].split()[-1]) >= 3000][:46]
    for number, row in enumerate(rows):
        at, sampled = now - 2 * 86_400 * (1 - number / 399), number < spot_checks
        action = "review" if row in flagged else "allow"
        found += arrivals(trace(row["id"], action, text=row["text"], at=at, audit_sample=sampled))
        if sampled or row in flagged[::2]:
            made = {"from_queue": "in_order" if sampled else "worst_first", "labelled_at": datetime.now(UTC)}
            found.append(Arrival(Label(id=row["id"], label=row["label"], **made), now))
        elif row in flagged:
            action = "remove" if row["label"] == "toxic" else "allow"
            found.append(Arrival(Event(id=row["id"], kind="decision", action=action, event_id=row["id"]), now))
    return found


def calibrated(tmp_path, monkeypatch, capfd, spot_checks):
    (config := tmp_path / "ooc.toml").write_text(RATED)
    flags = "--config", str(config), "--out", str(tmp_path / "rule.json"), "--no-cache", "--json"
    with recorded(tmp_path, monkeypatch, ooc=history(spot_checks)):
        assert execute(["calibrate", *flags, "--reviews-per-day", "20"]) == 0
    return json.loads(capfd.readouterr().out)


def test_every_decision_teaches_and_too_few_spot_checks_measure_nothing(tmp_path, monkeypatch, capfd):
    report = calibrated(tmp_path, monkeypatch, capfd, spot_checks=26)
    assert (report["kind"], report["rows"], report["labels"]) == ("thresholds", 72, {"spot_check": 26, "queue": 46})
    assert (report["after"], report["forecast"]["missed"], report["traffic_rows"]) == (None, None, 400)
    assert report["forecast"]["items"] == 200 and report["forecast"]["reviews"] + report["forecast"]["spot_checks"] < 21


def test_only_the_spot_checks_measure(tmp_path, monkeypatch, capfd):
    report = calibrated(tmp_path, monkeypatch, capfd, spot_checks=150)
    abusive = [row for row in traffic(400, abusive=0.1)[:150] if row["label"] == "toxic"]
    caught = sum(int(row["text"].split()[-1]) >= 5000 for row in abusive)
    assert report["rows"] > report["measured_rows"] == 150 and report["before"]["recall"] == caught / len(abusive)
