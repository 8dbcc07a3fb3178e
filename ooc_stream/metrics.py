"""The stages' Prometheus metrics, in a registry of their own, so that a program that imports us keeps its own."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

OWN = CollectorRegistry()
"""Totals, whose labels name no item, no group and no person."""
FAIRNESS = CollectorRegistry()
"""The auditor's figures, which are not for everyone who can reach a worker."""
_counter, _gauge = partial(Counter, registry=OWN), partial(Gauge, registry=OWN)
_histogram = partial(Histogram, registry=OWN, buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200))

LAG = _gauge("ooc_lag_items", "Unfinished items in this worker's partitions.", ["stage"])
OLDEST = _gauge("ooc_oldest_item_age_seconds", "Since the oldest item in flight was published.", ["stage"])
IN_FLIGHT = _gauge("ooc_in_flight_items", "Items being worked on.", ["stage"])
PAUSED = _gauge(
    "ooc_paused", "1 while the stage waits: for its endpoint, usable answers or backlog.", ["stage", "cause"]
)
RETENTION_USED = _gauge(
    "ooc_items_retention_used_ratio", "The share of the items' retention that the oldest unjudged one has waited."
)
TRIM_FAILING = _gauge("ooc_trim_failing", "1 while the stage cannot delete the text that it is done with.", ["stage"])
SKIPPED = _counter("ooc_skipped_records", "Records in our own topics that could not be read.", ["topic"])
RECORD_READ_TO = _gauge("ooc_record_read_to_timestamp_seconds", "The record is whole up to then.", ["deployment"])
DECISION_DELAY = _gauge("ooc_decision_delay_seconds", "How overdue the oldest unsent decision is.", ["deployment"])
OUTCOME_DELAY = _gauge(
    "ooc_outcome_delay_seconds", "The age of the oldest outcome that a receiver lacks.", ["deployment", "receiver"]
)
QUEUE = _gauge("ooc_queue_items", "Comments that wait for a person, by the reason.", ["deployment", "kind"])
QUEUE_OLDEST = _gauge("ooc_queue_oldest_seconds", "The longest that a comment has waited for review.", ["deployment"])
STAGE_SECONDS = _histogram("ooc_stage_seconds", "An item's time in one stage.", ["stage"])
CALLS = _counter("ooc_calls", "Model calls, by outcome: ok, throttled or failed.", ["stage", "outcome"])
TOKENS = _counter("ooc_tokens", "Tokens, by kind: prompt or completion.", ["stage", "kind"])
COST = _counter("ooc_cost", "At the configured prices.", ["stage"])
VOID_BRANCHES = _counter("ooc_void_branches", "Branches that a stage voided.", ["stage", "reason"])
DEAD_LETTERS = _counter("ooc_dead_letters", "Records that a stage gave up on.", ["stage"])
VERDICTS = _counter("ooc_verdicts", "Verdicts published, by their action.", ["task", "status", "action"])
REMOVALS = _counter("ooc_removals", "Verdicts that remove, for each category that they flag.", ["task", "category"])
REPAIRS = _counter("ooc_repairs", "Verdicts with a rewrite that was repaired, by kind, such as abuse_lost.", ["kind"])
VERDICT_SECONDS = _histogram("ooc_verdict_seconds", "From an item's publication to its verdict.")

API_REQUESTS = _counter("ooc_api_requests", "Requests by their status; 499 if the client left.", ["route", "status"])
API_SECONDS = _histogram(
    "ooc_api_seconds", "To an answer.", ["route"], buckets=(0.002, 0.01, 0.05, 0.1, 0.25, 0.5, 0.8, 2, 10, 30)
)
API_VERDICTS = _counter("ooc_api_verdicts", "Verdicts given over HTTP.", ["action", "unprotected"])
API_TEXTS = _gauge("ooc_api_texts", "The texts that are `inside`, and the present `limit` on them.", ["kind"])
API_STUCK = _gauge("ooc_api_predictor_stuck", "1 while the predictor does not answer even on a short text.")
API_UNRECORDED = _gauge("ooc_api_unrecorded_verdicts", "Verdicts, labels and events that wait on disk for Kafka.")
API_LOST = _counter("ooc_api_lost_verdicts", "Verdicts over HTTP that could not be recorded.", ["cause"])
