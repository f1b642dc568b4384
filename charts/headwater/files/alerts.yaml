groups:
  - name: headwater
    rules:
      - alert: HeadwaterHasNoLeader
        expr: max by (namespace, job) (headwater_leader) == 0 or absent(headwater_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is reconciling. Run `headwater doctor`.
      - alert: HeadwaterCatalogUnavailable
        expr: sum by (namespace, job) (headwater_objects_not_ready{reason="CatalogUnavailable"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The catalog's database does not answer.
      - alert: HeadwaterObjectsNotReady
        expr: sum by (namespace, job, kind, reason) (headwater_objects_not_ready{reason!~"Suspended|CatalogUnavailable"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Objects are not Ready. `kubectl get headwater -A` says why.
      - alert: HeadwaterSweepHeldBack
        expr: headwater_sweep_held_objects > 0
        labels: {severity: warning}
        annotations:
          summary: Many objects are gone from the cluster, and will be retracted unless they come back.
      - alert: HeadwaterObjectsNotWatched
        expr: headwater_unwatched_objects > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: No operator watches some declared objects, so the catalog may be stale. "Needs attention" lists them.
      - alert: HeadwaterSweepOverdue
        expr: time() - headwater_last_sweep_timestamp_seconds > 3600 and headwater_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No sweep has ended for an hour, so deleted objects may linger in the catalog.
      - alert: HeadwaterQueueBacklog
        expr: headwater_queue_depth > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator is not keeping up.
