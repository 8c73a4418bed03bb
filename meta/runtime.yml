---
requires_ansible: ">=2.16.0"
action_groups:
  valkey:
    - valkey_acl_rotation
    - valkey_acl_user
    - valkey_audit_info
    - valkey_cluster
    - valkey_config
    - valkey_info
    - valkey_node
    - valkey_replica
    - valkey_sentinel
    - valkey_service
    - valkey_transport
