# Prometheus alerts for Picket. They assume that one installation's servers,
# standbys included, are scraped at /metrics under the job "picket".
groups:
  - name: picket
    rules:
      - alert: PicketPartialContainment
        expr: picket_partial_holds > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: A hold has not reached every receiver, so a stopped worker may still be writing.
          description: Run `picket status` to see which receiver, or the witness, has not acknowledged, or which gate is still draining.

      - alert: PicketSealed
        expr: picket_sealed == 1
        labels: {severity: critical}
        annotations:
          summary: The ledger cannot show that it is current, and hands out no grants.
          description: Run `picket status` for the cause. Check the witness before `picket admit`.

      - alert: PicketNoActiveServer
        expr: absent(picket_active{job="picket"} == 1)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No server has the ledger, so no hold can be placed and no lease ends.
          description: Open grants keep working at targets. `picket target seal URL` closes one without a server.

      - alert: PicketWitnessDown
        expr: picket_witness_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The witness is out of reach, so no grant opens and new holds are partial.
          description: Run `picket status` for the witness's error.

      - alert: PicketDiskFull
        expr: max_over_time(picket_disk_full[5m]) == 1
        labels: {severity: critical}
        annotations:
          summary: The ledger's disk is full, so grants and document writes are refused, and holds are using the last room.
          description: Free some space. The server is ready again by itself; in a data folder it needs 32 MiB.

      - alert: PicketBlockedScopes
        expr: picket_blocked_scopes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An unknown effect, a permit or a target keeps scopes closed.
          description: Run `picket status`, then resolve the effect or permit, or repair the target.

      - alert: PicketOldPermit
        expr: picket_oldest_permit_age_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: A call through a gate began over 15 minutes ago and is not settled, so a hold there would be partial.
          description: Run `picket permit list`. If its gate has crashed, check the service and run `picket permit resolve`.

      - alert: PicketUnknownPermit
        expr: picket_unknown_permits > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A gate cannot tell whether a call is over. Its scope will not pass on until someone says.
          description: Run `picket permit list --state unknown`, check the service, and run `picket permit resolve`.

      - alert: PicketNotificationFailing
        expr: picket_notifications_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A notification's endpoint takes no messages, so nobody may be told what needs a person.
          description: Run `picket notify list` to see which, and why. Its messages are kept.

      - alert: PicketTargetDown
        expr: picket_targets_down > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A target is unreachable, obstructed, sealed or missing; a hold there would be partial.
          description: Run `picket status` to see which.
