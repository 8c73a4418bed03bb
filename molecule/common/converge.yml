---
- name: Secure the fleet
  ansible.builtin.import_playbook: keyfleet.valkey.site
