---
- name: Apply this role alone
  vars:
    __valkey_only: [topology]
  block:
    - name: Declare, survey, judge, apply and prove
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: converge
        public: true
