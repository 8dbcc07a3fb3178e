# These watch the service. The auditor sends its own alerts, about fairness, straight to Alertmanager.
groups:
  - name: ooc-stream
    rules:
      # By the stages' own metrics, since one process may run any of them, and a stopped container has no `up`.
      - alert: OocServiceDown
        expr: >-
          absent(ooc_in_flight_items{stage="s-proxy"})
          or absent(ooc_in_flight_items{stage="abduct"})
          or absent(ooc_in_flight_items{stage="act"})
          or absent(ooc_in_flight_items{stage="predict"})
          or absent(ooc_in_flight_items{stage="vote"})
          or label_replace(absent(ooc_audit_undelivered_alerts), "stage", "auditor", "", "")
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica of {{ $labels.stage }} answers."

      - alert: OocStagePaused
        expr: max by (stage, cause) (ooc_paused{cause!="backlog"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.stage }} waits for its {{ $labels.cause }}. Its log and `ooc-stream check` say why."

      - alert: OocItemsLate
        expr: max by (stage) (ooc_oldest_item_age_seconds) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stage }} works on items that are over ten minutes old."

      - alert: OocItemsNearExpiry
        expr: max(ooc_items_retention_used_ratio) >= 0.5
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Unjudged items are past half of their topic's retention. Start more workers, or raise retention.ms.

      - alert: OocTextNotDeleted
        expr: max by (stage) (ooc_trim_failing) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stage }} cannot delete the text that it is done with. `ooc-stream check` says why."

      - alert: OocNoProgress
        expr: >-
          sum by (stage) (ooc_lag_items) > 0
          unless sum by (stage) (rate(ooc_stage_seconds_count[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Items wait for {{ $labels.stage }}, and it finishes none."

      # A counter appears with its first count, which `increase` alone would miss.
      - alert: OocDeadLetters
        expr: >-
          sum by (stage) (
            (ooc_dead_letters_total unless ooc_dead_letters_total offset 15m) or increase(ooc_dead_letters_total[15m])
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stage }} gave up on some items. Mend the cause, then run `ooc-stream replay`."

      - alert: OocManyNeedReview
        expr: >-
          sum by (task) (rate(ooc_verdicts_total{action="review"}[15m]))
          / sum by (task) (rate(ooc_verdicts_total[15m])) > 0.1
          and sum by (task) (increase(ooc_verdicts_total[15m])) >= 50
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over a tenth of the verdicts for {{ $labels.task }} need review."

      - alert: OocRewritesFailing
        expr: >-
          sum(rate(ooc_repairs_total{kind="swapped"}[15m])) / sum(rate(ooc_stage_seconds_count{stage="act"}[15m])) > 0.25
          and sum(increase(ooc_repairs_total{kind="swapped"}[15m])) >= 20
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Many rewrites lose the abuse or fail, so word swaps take their place. `ooc-stream check` says why.

      - alert: OocCallsRefused
        expr: >-
          sum by (stage) (rate(ooc_calls_total{outcome!="ok"}[10m]))
          / sum by (stage) (rate(ooc_calls_total[10m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over a tenth of the calls of {{ $labels.stage }} are throttled or fail. Check the quota settings."

      - alert: OocAuditorBehind
        expr: time() - max(ooc_audit_read_to_timestamp_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The auditor is over 15 minutes behind its topics.

      - alert: OocAuditStale
        expr: max by (task) (ooc_audit_state{state="stale"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "No new labelled items have come for {{ $labels.task }}, so its figures are old."

      - alert: OocAlertsUndelivered
        expr: max by (receiver) (ooc_audit_undelivered_alerts) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The auditor cannot deliver its alerts to {{ $labels.receiver }}."

      - alert: OocRecordBehind
        expr: time() - max(ooc_record_read_to_timestamp_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The record is over 15 minutes behind, so moderators miss new comments. Read the recorder's log.

      - alert: OocDecisionsUnsent
        expr: max(ooc_decision_delay_seconds) > 120
        labels: { severity: critical }
        annotations:
          summary: Moderators' decisions are saved but do not reach Kafka. Read the recorder's log.

      - alert: OocOutcomesUndelivered
        expr: max by (receiver) (ooc_outcome_delay_seconds) > 120
        labels: { severity: critical }
        annotations:
          summary: Outcomes do not reach your site, so it may show what was removed. Read the recorder's log.

      - alert: OocApiVerdictsLost
        expr: sum by (cause) (increase(ooc_api_lost_verdicts_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: serve could not record some verdicts, and refuses such requests. Check its disk and the brokers.

      - alert: OocApiPredictorStuck
        expr: max(ooc_api_predictor_stuck) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The predictor of serve does not answer, so requests fail. Read its log.
