from benchmarks import chaos

NONE = "lost", "doubled", "needs_review", "dead_letters", "outcomes_doubled", "wrong_by_topic", "wrong_by_webhook"


def test_a_short_chaos_run_loses_and_doubles_nothing(tmp_path, own_broker, make_kafka):
    """Replicas that come and go, and items that are published again, have tests of their own in test_delivery.py."""
    faults = ["kill", "outage", "suspend", "webhook", "broker", "stop"]
    found = chaos.run(tmp_path, own_broker, make_kafka(own_broker), 360, faults, 3)
    assert {name: found[name] for name in NONE} == dict.fromkeys(NONE, 0)
    assert (found["audited"], found["recorded"]) == (360, 360) and found["by_a_person"] > len(faults)
