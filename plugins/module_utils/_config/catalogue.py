"""The directives of Valkey 8.0 to 9.1, by the kind of value that they take.

The server has the last word on what exists: a directive that is missing here works wherever a server can be asked.
"""

from __future__ import annotations


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BOOLEAN = _words("""
    activedefrag activerehashing always-show-logo aof-disable-auto-gc aof-load-truncated aof-rewrite-incremental-fsync
    aof-timestamp-enabled aof-use-rdb-preamble appendonly cluster-allow-pubsubshard-when-down
    cluster-allow-reads-when-down cluster-allow-replica-migration cluster-enabled cluster-replica-no-failover
    cluster-require-full-coverage cluster-slot-stats-enabled crash-log-enabled crash-memcheck-enabled daemonize
    disable-thp dual-channel-replication-enabled dynamic-hz enable-debug-assert extended-redis-compatibility
    hide-user-data-from-log import-mode io-threads-always-active io-threads-do-reads jemalloc-bg-thread latency-tracking
    lazyfree-lazy-eviction lazyfree-lazy-expire lazyfree-lazy-server-del lazyfree-lazy-user-del lazyfree-lazy-user-flush
    lua-enable-insecure-api mptcp no-appendfsync-on-rewrite protected-mode rdb-del-sync-files rdb-save-incremental-fsync
    rdbchecksum rdbcompression repl-disable-tcp-nodelay repl-diskless-sync repl-mptcp replica-announced
    replica-ignore-disk-write-errors replica-ignore-maxmemory replica-lazy-flush replica-read-only
    replica-serve-stale-data set-proc-title stop-writes-on-bgsave-error syslog-enabled tls-cluster
    tls-prefer-server-ciphers tls-replication tls-session-caching use-exit-on-panic
""")

INTEGER = _words("""
    acllog-max-len active-defrag-cycle-max active-defrag-cycle-min active-defrag-cycle-us active-defrag-max-scan-fields
    active-defrag-threshold-lower active-defrag-threshold-upper active-expire-effort auto-aof-rewrite-percentage
    busy-reply-threshold cluster-announce-bus-port cluster-announce-client-port cluster-announce-client-tls-port
    cluster-announce-port cluster-announce-tls-port cluster-blacklist-ttl cluster-databases
    cluster-manual-failover-timeout cluster-message-gossip-perc cluster-migration-barrier cluster-node-timeout
    cluster-ping-interval cluster-port cluster-replica-validity-factor cluster-slot-migration-log-max-len
    commandlog-large-reply-max-len commandlog-large-request-max-len commandlog-reply-larger-than
    commandlog-request-larger-than databases events-per-io-thread hash-max-listpack-entries hz io-threads key-load-delay
    latency-monitor-threshold lfu-decay-time lfu-log-factor list-compress-depth list-max-listpack-size
    loading-process-events-interval-bytes max-new-connections-per-cycle max-new-tls-connections-per-cycle maxclients
    maxmemory-eviction-tenacity maxmemory-samples min-io-threads-avoid-copy-reply min-replicas-max-lag
    min-replicas-to-write min-string-size-avoid-copy-reply min-string-size-avoid-copy-reply-threaded port
    prefetch-batch-max-size rdb-key-save-delay rdma-completion-vector rdma-port rdma-rx-size repl-backlog-ttl
    repl-diskless-sync-delay repl-diskless-sync-max-replicas repl-ping-replica-period repl-timeout replica-announce-port
    replica-priority set-max-intset-entries set-max-listpack-entries set-max-listpack-value shutdown-timeout
    slowlog-log-slower-than slowlog-max-len socket-mark-id stream-node-max-entries tcp-backlog tcp-keepalive timeout
    tls-auto-reload-interval tls-port tls-session-cache-size tls-session-cache-timeout tracking-table-max-keys
    watchdog-period zset-max-listpack-entries
""")

MEMORY = _words("""
    active-defrag-ignore-bytes auto-aof-rewrite-min-size client-query-buffer-limit cluster-link-sendbuf-limit
    hash-max-listpack-value hll-sparse-max-bytes maxmemory maxmemory-clients proto-max-bulk-len repl-backlog-size
    slot-migration-max-failover-repl-bytes stream-node-max-bytes zset-max-listpack-value
""")

TEXT = _words("""
    aclfile aof-rewrite-cpulist appenddirname appendfilename availability-zone bgsave-cpulist bind-source-addr
    bio-cpulist cluster-announce-client-ipv4 cluster-announce-client-ipv6 cluster-announce-hostname
    cluster-announce-human-nodename cluster-announce-ip cluster-config-file dbfilename debug-context dir hash-seed
    ignore-warnings locale-collate logfile notify-keyspace-events pidfile primaryauth primaryuser proc-title-template
    replica-announce-ip requirepass server-cpulist syslog-ident tls-ca-cert-dir tls-ca-cert-file tls-cert-file
    tls-ciphers tls-ciphersuites tls-client-cert-file tls-client-key-file tls-client-key-file-pass tls-dh-params-file
    tls-key-file tls-key-file-pass tls-protocols unixsocket unixsocketgroup
""")

SEVERAL_WORDS = _words("""
    bind client-output-buffer-limit latency-tracking-info-percentiles oom-score-adj-values rdma-bind save
    shutdown-on-sigint shutdown-on-sigterm
""")
"""Directives whose line takes several arguments. Every other value is a single one, spaces included."""

CHOICES = {
    "acl-pubsub-default": _words("allchannels resetchannels"),
    "appendfsync": _words("always everysec no"),
    "cluster-config-save-behavior": _words("best-effort sync"),
    "cluster-preferred-endpoint-type": _words("hostname ip unknown-endpoint"),
    "enable-debug-command": _words("local no yes"),
    "enable-module-command": _words("local no yes"),
    "enable-protected-configs": _words("local no yes"),
    "log-format": _words("json legacy logfmt"),
    "log-timestamp-format": _words("iso8601 legacy milliseconds"),
    "loglevel": _words("debug nothing notice verbose warning"),
    "maxmemory-policy": _words(
        "allkeys-lfu allkeys-lru allkeys-random noeviction volatile-lfu volatile-lru volatile-random volatile-ttl"
    ),
    "oom-score-adj": _words("absolute no relative yes"),
    "propagation-error-behavior": _words("ignore panic panic-on-replicas"),
    "rdb-version-check": _words("relaxed strict"),
    "rdbcompression": _words("no yes"),
    "repl-diskless-load": _words("disabled flush-before-load on-empty-db swapdb"),
    "sanitize-dump-payload": _words("clients no yes"),
    "shutdown-on-sigint": _words("default failover force nosave now safe save"),
    "shutdown-on-sigterm": _words("default failover force nosave now safe save"),
    "supervised": _words("auto no systemd upstart"),
    "syslog-facility": _words("local0 local1 local2 local3 local4 local5 local6 local7 user"),
    "tls-auth-clients": _words("no optional yes"),
    "tls-auth-clients-user": _words("cn off uri"),
}

IGNORED = {
    "list-max-ziplist-entries": "Remove it; list-max-listpack-size has taken its place.",
    "list-max-ziplist-value": "Remove it; list-max-listpack-size has taken its place.",
    "lua-replicate-commands": "Remove it.",
}
"""Directives that every version accepts in its file and ignores, and what to do about them."""

IGNORED_BY_SOME = _words("dynamic-hz events-per-io-thread io-threads-do-reads")
"""The same, for the versions whose CONFIG GET lacks them."""

KNOWN = BOOLEAN | INTEGER | MEMORY | TEXT | SEVERAL_WORDS | frozenset(CHOICES) | {"unixsocketperm"}
