---
- name: Set what waited for the links
  ansible.builtin.import_tasks: set_up.yml

- name: Survey again
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: again
