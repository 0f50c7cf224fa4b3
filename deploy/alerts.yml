# Prometheus alert rules for keybell's metrics port. Name this file under rule_files.
groups:
  - name: keybell
    rules:
      - alert: KeybellTimersLate
        # Keys that fell due during downtime count as late, so a restart alone must not set it off.
        expr: histogram_quantile(0.99, rate(keybell_expiry_lateness_seconds_bucket[2m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of timers fire more than 100 ms late

      - alert: KeybellFeedStalled
        expr: keybell_feed_oldest_age_seconds > 300 and on (job, instance) keybell_is_primary == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The feed {{ $labels.stream }} holds an entry that nobody has handled for five minutes

      - alert: KeybellFeedDroppedEntries
        expr: increase(keybell_feed_dropped_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: The feed {{ $labels.stream }} lost entries before they were handled

      - alert: KeybellListenerCutOff
        expr: increase(keybell_listeners_cut_off_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A listener fell too far behind, and has missed expiry events

      - alert: KeybellCannotStore
        expr: keybell_aof_write_ok * keybell_aof_rewrite_ok * keybell_snapshot_ok == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The append-only file or a snapshot cannot be written

      - alert: KeybellMemoryNearlyFull
        expr: keybell_memory_used_bytes / (keybell_memory_limit_bytes > 0) > 0.9 unless keybell_evicted_keys_total > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Memory is over 90% of maxmemory, where writes may be refused

      - alert: KeybellReplicaCutOff
        expr: keybell_primary_link_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A replica is not following its primary
