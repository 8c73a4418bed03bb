---
# An answer overrides the inventory. So no question names a path, a secret or a host outside the fleet, and none gives
# consent to lose data or to replace the store.
__keyfleet_questions:
  step:
    variable: valkey_step
    question_name: Step
    question_description: status changes nothing. Then add, switch and remove, in this order; abort goes back.
    type: multiplechoice
    choices: [status, add, switch, remove, abort, all]
    default: status
    required: true
  user:
    variable: valkey_acl_username
    question_name: User
    type: text
    min: 1
    max: 128
    required: true
  optional_user:
    variable: valkey_acl_username
    question_name: User
    type: text
    min: 0
    max: 128
    required: false
  member:
    variable: valkey_member
    question_name: Hosts
    question_description: Members of the fleet, separated by commas.
    type: text
    min: 1
    max: 1024
    required: true
  successor:
    variable: valkey_successor
    question_name: Replicas that are to take over
    type: text
    min: 0
    max: 1024
    required: false
  serial:
    variable: valkey_client_serial
    question_name: Serial number of the certificate
    question_description: In hexadecimal, as the audit lists it.
    type: text
    min: 1
    max: 128
    required: true
  disconnect:
    variable: valkey_acl_disconnect
    question_name: Close connections that may have logged in with the old password?
    type: multiplechoice
    choices: ["no", "yes"]
    default: "no"
    required: false
  tls_disconnect:
    variable: valkey_tls_disconnect
    question_name: Cut off clients that have not moved?
    type: multiplechoice
    choices: ["no", "yes"]
    default: "no"
    required: false
  firewall_disconnect:
    variable: valkey_firewall_disconnect
    question_name: Cut off connected clients that the firewall does not admit?
    type: multiplechoice
    choices: ["no", "yes"]
    default: "no"
    required: false
  timeout:
    variable: valkey_fleet_timeout
    question_name: Seconds to wait for each node
    type: integer
    min: 1
    max: 86400
    required: false
  fail_on:
    variable: valkey_audit_fail_on
    question_name: Fail on
    type: multiplechoice
    choices: [error, warning, never]
    required: false
  warn_days:
    variable: valkey_audit_warn_days
    question_name: Warn this many days before a certificate expires
    type: integer
    min: 1
    max: 3650
    required: false
  sample_seconds:
    variable: valkey_access_sample_seconds
    question_name: Seconds to watch the traffic
    question_description: Watching slows the servers. With 0 or no answer, no rules are proposed.
    type: integer
    min: 0
    max: 3600
    required: false
  backup:
    variable: valkey_backup_from
    question_name: Name of the backup
    question_description: The name of its directory, without a path.
    type: text
    min: 1
    max: 128
    required: true
  request:
    variable: valkey_client_csr
    question_name: Certificate signing request
    question_description: The PEM text of the request. Never paste the key, since AWX keeps every answer.
    type: textarea
    min: 1
    max: 8192
    required: true
  hours:
    variable: valkey_client_hours
    question_name: Hours of validity
    type: integer
    min: 1
    max: 8760
    required: false
  login_hours:
    variable: valkey_client_hours
    question_name: Hours of validity
    type: integer
    min: 1
    max: "{{ keyfleet_login_max_hours | int }}"
    default: 1
    required: true
