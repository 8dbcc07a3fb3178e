# For `promtool test rules`. Each rule has a series that must fire it, beside one that must not.
rule_files: [../../docker/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: a service is down only when no replica answers
    interval: 1m
    input_series:
      - { series: 'ooc_in_flight_items{stage="s-proxy"}', values: 0x20 }
      - { series: 'ooc_in_flight_items{stage="abduct", instance="a"}', values: 1x20 }
      - { series: 'ooc_in_flight_items{stage="abduct", instance="b"}', values: 1x5 stale }
      - { series: 'ooc_in_flight_items{stage="act"}', values: 1x5 stale }
      - { series: 'ooc_in_flight_items{stage="predict"}', values: 1x20 }
      - { series: 'ooc_in_flight_items{stage="vote"}', values: 1x20 }
      - { series: 'ooc_audit_undelivered_alerts{receiver="topic"}', values: 0x5 stale }
    alert_rule_test:
      - { eval_time: 5m, alertname: OocServiceDown, exp_alerts: [] }
      - eval_time: 10m
        alertname: OocServiceDown
        exp_alerts:
          - exp_labels: { severity: critical, stage: act }
            exp_annotations: { summary: No replica of act answers. }
          - exp_labels: { severity: critical, stage: auditor }
            exp_annotations: { summary: No replica of auditor answers. }

  - name: an outage fires, and intake that waits for later stages does not
    interval: 1m
    input_series:
      - { series: 'ooc_paused{stage="act", cause="endpoint"}', values: 1x20 }
      - { series: 'ooc_paused{stage="s-proxy", cause="backlog"}', values: 1x20 }
      - { series: 'ooc_oldest_item_age_seconds{stage="act"}', values: 0+60x20 }
      - { series: 'ooc_oldest_item_age_seconds{stage="vote"}', values: 2x20 }
      - { series: 'ooc_lag_items{stage="act"}', values: 500x20 }
      - { series: 'ooc_stage_seconds_count{stage="act"}', values: 7x20 }
      - { series: 'ooc_lag_items{stage="abduct"}', values: 500x20 }
      - { series: 'ooc_stage_seconds_count{stage="abduct"}', values: 0+9x20 }
      - { series: 'ooc_lag_items{stage="vote"}', values: 0x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: OocStagePaused
        exp_alerts:
          - exp_labels: { severity: critical, stage: act, cause: endpoint }
            exp_annotations: { summary: "act waits for its endpoint. Its log and `ooc-stream check` say why." }
      - eval_time: 20m
        alertname: OocItemsLate
        exp_alerts:
          - exp_labels: { severity: warning, stage: act }
            exp_annotations: { summary: act works on items that are over ten minutes old. }
      - eval_time: 20m
        alertname: OocNoProgress
        exp_alerts:
          - exp_labels: { severity: critical, stage: act }
            exp_annotations: { summary: "Items wait for act, and it finishes none." }

  - name: the very first dead letter fires, and an old one does not
    interval: 1m
    input_series:
      - { series: 'ooc_dead_letters_total{stage="act"}', values: _x25 1x5 }
      - { series: 'ooc_dead_letters_total{stage="vote"}', values: 3x30 }
    alert_rule_test:
      - eval_time: 30m
        alertname: OocDeadLetters
        exp_alerts:
          - exp_labels: { severity: warning, stage: act }
            exp_annotations: { summary: "act gave up on some items. Mend the cause, then run `ooc-stream replay`." }

  - name: high shares fire, and low shares or a trickle do not
    interval: 1m
    input_series:
      - { series: 'ooc_verdicts_total{task="broken", status="needs_review", action="review"}', values: 0+4x30 }
      - { series: 'ooc_verdicts_total{task="broken", status="decided", action="review"}', values: 0+26x30 }
      - { series: 'ooc_verdicts_total{task="broken", status="decided", action="allow"}', values: 0+70x30 }
      - { series: 'ooc_verdicts_total{task="sound", status="needs_review", action="review"}', values: 0+1x30 }
      - { series: 'ooc_verdicts_total{task="sound", status="decided", action="remove"}', values: 0+99x30 }
      - { series: 'ooc_verdicts_total{task="quiet", status="needs_review", action="review"}', values: 0+1x30 }
      - { series: 'ooc_calls_total{stage="act", outcome="throttled"}', values: 0+30x30 }
      - { series: 'ooc_calls_total{stage="act", outcome="ok"}', values: 0+70x30 }
      - { series: 'ooc_calls_total{stage="predict", outcome="failed"}', values: 0+1x30 }
      - { series: 'ooc_calls_total{stage="predict", outcome="ok"}', values: 0+99x30 }
      - { series: 'ooc_stage_seconds_count{stage="act"}', values: 0+10x60 }
      - { series: 'ooc_repairs_total{kind="swapped"}', values: 0+3x30 90+2x29 }
    alert_rule_test:
      - eval_time: 30m
        alertname: OocRewritesFailing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Many rewrites lose the abuse or fail, so word swaps take their place. `ooc-stream check` says why.
      - { eval_time: 60m, alertname: OocRewritesFailing, exp_alerts: [] }
      - eval_time: 30m
        alertname: OocManyNeedReview
        exp_alerts:
          - exp_labels: { severity: warning, task: broken }
            exp_annotations: { summary: Over a tenth of the verdicts for broken need review. }
      - eval_time: 30m
        alertname: OocCallsRefused
        exp_alerts:
          - exp_labels: { severity: warning, stage: act }
            exp_annotations: { summary: Over a tenth of the calls of act are throttled or fail. Check the quota settings. }

  - name: an auditor that falls behind, gets no labels or cannot deliver fires
    interval: 1m
    input_series:
      - { series: ooc_audit_read_to_timestamp_seconds, values: 0+60x24 1500x30 }
      - { series: 'ooc_audit_state{task="idle", state="stale"}', values: 1x55 }
      - { series: 'ooc_audit_state{task="busy", state="stale"}', values: 0x55 }
      - { series: 'ooc_audit_state{task="busy", state="ok"}', values: 1x55 }
      - { series: 'ooc_audit_undelivered_alerts{receiver="slack"}', values: 2x55 }
      - { series: 'ooc_audit_undelivered_alerts{receiver="webhook"}', values: 0x55 }
    alert_rule_test:
      - { eval_time: 30m, alertname: OocAuditorBehind, exp_alerts: [] }
      - eval_time: 50m
        alertname: OocAuditorBehind
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: The auditor is over 15 minutes behind its topics. }
      - eval_time: 50m
        alertname: OocAuditStale
        exp_alerts:
          - exp_labels: { severity: warning, task: idle }
            exp_annotations: { summary: "No new labelled items have come for idle, so its figures are old." }
      - eval_time: 50m
        alertname: OocAlertsUndelivered
        exp_alerts:
          - exp_labels: { severity: critical, receiver: slack }
            exp_annotations: { summary: The auditor cannot deliver its alerts to slack. }

  - name: items near their retention, and text that stays
    interval: 1m
    input_series:
      - { series: 'ooc_items_retention_used_ratio{instance="a"}', values: 0.4x9 0.6x10 }
      - { series: 'ooc_trim_failing{stage="act"}', values: 1x20 }
      - { series: 'ooc_trim_failing{stage="vote"}', values: 0x15 1x5 }
    alert_rule_test:
      - { eval_time: 9m, alertname: OocItemsNearExpiry, exp_alerts: [] }
      - eval_time: 20m
        alertname: OocItemsNearExpiry
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Unjudged items are past half of their topic's retention. Start more workers, or raise retention.ms.
      - eval_time: 20m
        alertname: OocTextNotDeleted
        exp_alerts:
          - exp_labels: { severity: warning, stage: act }
            exp_annotations: { summary: "act cannot delete the text that it is done with. `ooc-stream check` says why." }

  - name: a record that falls behind, and decisions that wait
    interval: 1m
    input_series:
      - { series: 'ooc_record_read_to_timestamp_seconds{deployment="ooc"}', values: 0x30 }
      - { series: 'ooc_decision_delay_seconds{deployment="ooc"}', values: 0+60x30 }
    alert_rule_test:
      - { eval_time: 15m, alertname: OocRecordBehind, exp_alerts: [] }
      - { eval_time: 2m, alertname: OocDecisionsUnsent, exp_alerts: [] }
      - eval_time: 25m
        alertname: OocRecordBehind
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The record is over 15 minutes behind, so moderators miss new comments. Read the recorder's log.
      - eval_time: 5m
        alertname: OocDecisionsUnsent
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: Moderators' decisions are saved but do not reach Kafka. Read the recorder's log. }

  - name: outcomes that a webhook does not accept
    interval: 1m
    input_series:
      - { series: 'ooc_outcome_delay_seconds{deployment="ooc",receiver="webhook 1"}', values: 0+60x10 }
      - { series: 'ooc_outcome_delay_seconds{deployment="ooc",receiver="topic"}', values: 0x10 }
    alert_rule_test:
      - { eval_time: 2m, alertname: OocOutcomesUndelivered, exp_alerts: [] }
      - eval_time: 5m
        alertname: OocOutcomesUndelivered
        exp_alerts:
          - exp_labels: { severity: critical, receiver: webhook 1 }
            exp_annotations:
              summary: Outcomes do not reach your site, so it may show what was removed. Read the recorder's log.

  - name: verdicts of the API that are not recorded
    interval: 1m
    input_series:
      - { series: 'ooc_api_lost_verdicts_total{cause="full"}', values: 0x10 3x10 }
      - { series: 'ooc_api_lost_verdicts_total{cause="refused"}', values: 0x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: OocApiVerdictsLost, exp_alerts: [] }
      - eval_time: 13m
        alertname: OocApiVerdictsLost
        exp_alerts:
          - exp_labels: { severity: warning, cause: full }
            exp_annotations:
              summary: serve could not record some verdicts, and refuses such requests. Check its disk and the brokers.

  - name: the API's predictor stays stuck
    interval: 1m
    input_series:
      - { series: ooc_api_predictor_stuck, values: 0 1 0 0 1 1 1 }
    alert_rule_test:
      - { eval_time: 3m, alertname: OocApiPredictorStuck, exp_alerts: [] }
      - eval_time: 6m
        alertname: OocApiPredictorStuck
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "The predictor of serve does not answer, so requests fail. Read its log." }
