---
__keyfleet_schedules:
  - {template: renew, rrule: "{{ keyfleet_renew_rrule }}"}
  - {template: audit, rrule: "{{ keyfleet_audit_rrule }}"}
  - {template: clients, rrule: "{{ keyfleet_clients_rrule }}"}
  - {template: rotate_due, rrule: "{{ keyfleet_rotate_due_rrule }}"}
