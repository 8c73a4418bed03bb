---
# What apply.yml can be told. Give your own values with -e @FILE.

# Objects that AWX has already. The first three are required.
keyfleet_organization:
keyfleet_project:
keyfleet_inventory:
keyfleet_execution_environment:
keyfleet_credentials: []

# The fleet's group.
keyfleet_fleet: valkey
# Starts the name of every template, workflow and schedule. Each fleet of an organisation needs its own.
keyfleet_name_prefix: "{{ keyfleet_fleet }}"
# Whether to move templates of these names here from another inventory or group. Give it for one run, with -e.
keyfleet_take_over: false
# Variables for single templates, such as {audit: {valkey_output_host: reports1, valkey_output_dir: /srv/audit}}.
# One that a survey asks for becomes that question's default.
keyfleet_template_vars: {}

# An approval that nobody gives within this time fails. With 0, it waits for ever.
keyfleet_approval_hours: 168

# Into how many jobs AWX slices a renewal.
keyfleet_renew_slices: 1
keyfleet_renew_rrule: DTSTART:20260101T030000Z RRULE:FREQ=DAILY;INTERVAL=1
keyfleet_audit_rrule: DTSTART:20260101T050000Z RRULE:FREQ=DAILY;INTERVAL=1
keyfleet_clients_rrule: DTSTART:20260101T040000Z RRULE:FREQ=DAILY;INTERVAL=1
# It does nothing until the inventory sets valkey_acl_max_password_days.
keyfleet_rotate_due_rrule: DTSTART:20260101T020000Z RRULE:FREQ=DAILY;INTERVAL=1

# A person logs in as this prefix followed by their name in AWX.
keyfleet_login_prefix: ""
# Another name for each name in AWX. If it has entries, nobody else gets a certificate.
keyfleet_login_names: {}
keyfleet_login_max_hours: 12
