---
__keyfleet_schedules:
  - {template: renew, rrule: "{{ keyfleet_renew_rrule }}"}
  - {template: audit, rrule: "{{ keyfleet_audit_rrule }}"}
