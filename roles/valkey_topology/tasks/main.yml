---
- name: Apply this role alone
  vars:
    __valkey_only: [topology]
  block:
    - name: Declare, survey and judge
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        rolespec_validate: false
        public: true

    - name: Apply
      ansible.builtin.import_tasks: apply.yml

    - name: Restart and prove
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: finish
