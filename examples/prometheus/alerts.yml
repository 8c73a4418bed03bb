---
# Alert rules for prometheus-redis-exporter, scraped as the job "valkey", and for the metrics of the playbook audit.
groups:
  - name: valkey
    rules:
      - alert: ValkeyExporterDown
        expr: up{job="valkey"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
      - alert: ValkeyDown
        expr: redis_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The exporter {{ $labels.instance }} cannot connect or log in. Check the server, the certificates and the password."
      - alert: ValkeyReplicaLinkDown
        expr: redis_master_link_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not replicate from {{ $labels.master_host }}."
      - alert: ValkeySaveFailed
        expr: redis_rdb_last_bgsave_status == 0 or redis_aof_last_write_status == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot save its data, and may refuse writes."
      - alert: ValkeyMemoryNearLimit
        # A server that may evict keys is meant to be full.
        expr: >-
          redis_memory_used_bytes / (redis_memory_max_bytes > 0) > 0.9
          and on (job, instance) redis_instance_info{maxmemory_policy="noeviction"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of maxmemory, and evicts nothing."
      - alert: ValkeyLoginsFailing
        expr: rate(redis_errors_total{err="WRONGPASS"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Logins to {{ $labels.instance }} keep failing. ACL LOG names the user and the client."
      - alert: ValkeyCommandsDenied
        expr: rate(redis_errors_total{err="NOPERM"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps denying commands. ACL LOG names the user and what it lacks."
      - alert: ValkeyClusterDown
        expr: redis_cluster_state == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} says that the cluster is down."
      - alert: ValkeySentinelPrimaryDown
        expr: min by (job, instance, master_name) (redis_sentinel_master_status) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The Sentinel {{ $labels.instance }} finds no working primary of {{ $labels.master_name }}."
      - alert: ValkeySentinelNoQuorum
        expr: min by (job, instance, master_name) (redis_sentinel_master_ckquorum_status) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The Sentinel {{ $labels.instance }} reaches too few others to fail {{ $labels.master_name }} over."

  - name: keyfleet-audit
    rules:
      - alert: ValkeyAuditMissing
        expr: absent(keyfleet_audit_timestamp_seconds)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Prometheus has no metrics of an audit.
      - alert: ValkeyAuditStale
        # For a daily audit.
        expr: time() - keyfleet_audit_timestamp_seconds > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The last audit of {{ $labels.fleet }} was {{ $value | humanizeDuration }} ago."
      - alert: ValkeyAuditError
        expr: keyfleet_audit_finding{severity="error"} == 1
        labels: {severity: critical}
        annotations:
          summary: "The audit of {{ $labels.fleet }} found {{ $labels.id }} {{ $labels.node }}. Its report says what to do."
      - alert: ValkeyAuditWarning
        expr: keyfleet_audit_findings{severity="warning"} > 0
        labels: {severity: warning}
        annotations:
          summary: "The audit of {{ $labels.fleet }} has {{ $value }} warnings."
      - alert: ValkeyNodeNotAudited
        expr: keyfleet_audit_node_audited == 0
        labels: {severity: warning}
        annotations:
          summary: "The audit of {{ $labels.fleet }} did not log in to {{ $labels.node }}."
      - alert: ValkeyCertificateExpiring
        # Client certificates are left to the audit's warning, since some are meant to last only hours.
        expr: keyfleet_audit_certificate_expiry_timestamp_seconds{kind!="client"} - time() < 7 * 86400
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.kind }} certificate {{ $labels.subject }} of {{ $labels.fleet }} ends within a week, or has ended."
