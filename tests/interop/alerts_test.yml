# For `promtool test rules`: of each two servers or feeds, only the one in trouble sets off its alert.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'keybell_expiry_lateness_seconds_bucket{instance="late", le="0.1"}', values: 0+90x20 }
      - { series: 'keybell_expiry_lateness_seconds_bucket{instance="late", le="1"}', values: 0+100x20 }
      - { series: 'keybell_expiry_lateness_seconds_bucket{instance="late", le="+Inf"}', values: 0+100x20 }
      - { series: 'keybell_expiry_lateness_seconds_bucket{instance="restarted", le="0.1"}', values: 0+100x20 }
      - { series: 'keybell_expiry_lateness_seconds_bucket{instance="restarted", le="1"}', values: 0+100x20 }
      - { series: 'keybell_expiry_lateness_seconds_bucket{instance="restarted", le="+Inf"}', values: 0+100x7 9800+100x12 }
      - { series: 'keybell_is_primary{instance="a"}', values: 1+0x20 }
      - { series: 'keybell_feed_oldest_age_seconds{instance="a", stream="stalled"}', values: 0+60x20 }
      - { series: 'keybell_feed_oldest_age_seconds{instance="a", stream="busy"}', values: 2+0x20 }
    alert_rule_test:
      - eval_time: 9m
        alertname: KeybellTimersLate
        exp_alerts:
          - exp_labels: { severity: warning, instance: late }
            exp_annotations: { summary: Over 1% of timers fire more than 100 ms late }
      - eval_time: 9m
        alertname: KeybellFeedStalled
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, stream: stalled }
            exp_annotations: { summary: The feed stalled holds an entry that nobody has handled for five minutes }
