---
# valkey_clients has no default here, as its name lacks the role's prefix. Unset, it is an empty list.
valkey_client_drain_seconds: 30
