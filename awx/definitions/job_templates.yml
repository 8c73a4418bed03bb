---
# Each runs the wrapper of its own name, unless it names another playbook.
__keyfleet_job_templates:
  site:
    description: Bring the fleet to what its inventory declares.
    questions: [disconnect, firewall_disconnect]
    offer_check: true
  renew:
    description: A partial run of site, which renews and repairs but never makes a store or takes a password away.
    playbook: site
    questions: [timeout]
    variables:
      valkey_fleet_partial: true
    slices: "{{ keyfleet_renew_slices }}"
  clients:
    description: Give the applications in valkey_clients their files, and renew their certificates.
    questions: [timeout]
    offer_check: true
  audit:
    description: Report what is insecure, or soon will be. Changes nothing.
    questions: [fail_on, warn_days]
  access:
    description: Show who uses which account and what was denied, and propose rules. Changes nothing.
    questions: [sample_seconds]
  restart:
    description: Restart the fleet, one instance at a time.
    questions: [timeout]
    offer_check: true
  rebalance:
    description: Bring a cluster to its declared shards, with even slots.
    questions: [timeout]
    offer_check: true
  switchover:
    description: Move every primary off some hosts, as before they are patched.
    questions: [member, successor, timeout]
    offer_check: true
  remove_node:
    description: Take hosts out of the fleet for good, alive or dead.
    questions: [member, successor, timeout]
  upgrade:
    description: Move the fleet to the version that its inventory declares, one instance at a time.
    questions: [timeout]
    offer_check: true
  backup:
    description: Write a checked snapshot of each shard to valkey_output_host.
    questions: [timeout]
    offer_check: true
  restore:
    description: Stop the fleet, and start it on a backup. Over keys, that needs valkey_server_allow_data_loss.
    questions: [backup, timeout]
    offer_check: true
  revoke:
    description: Lock a user out and close its connections.
    questions: [user]
  revoke_certificate:
    description: Refuse one client certificate on every node. Its user stays on.
    playbook: revoke
    questions: [serial]
  readmit:
    description: Let a revoked certificate user in again.
    playbook: revoke
    questions: [user]
    variables:
      valkey_step: abort
  rotate_password:
    description: Take one step of a password's rotation.
    questions: [step, optional_user, disconnect]
  rotate_due:
    description: Rotate the generated passwords that are past valkey_acl_max_password_days.
    playbook: rotate_password
    questions: [timeout]
    variables:
      valkey_step: all
      valkey_acl_only_due: true
  rotate_ca:
    description: Take one step of the CA's rotation.
    questions: [step, tls_disconnect]
  enable_tls:
    description: Take one step from plaintext to TLS.
    questions: [step, tls_disconnect]
  issue_client:
    description: Sign a client's request, for any user.
    questions: [request, optional_user, hours]
    simultaneous: true
  my_certificate:
    description: Sign your request, to log in as yourself for some hours.
    questions: [request, login_hours]
    variables:
      keyfleet_login_prefix: "{{ keyfleet_login_prefix }}"
      keyfleet_login_names: "{{ keyfleet_login_names }}"
      keyfleet_login_max_hours: "{{ keyfleet_login_max_hours | int }}"
    simultaneous: true
