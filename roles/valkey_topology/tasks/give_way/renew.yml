---
# A running Sentinel overwrites its file, so the file is edited between a stop and a start.
- name: Stop the Sentinel
  ansible.builtin.systemd_service:
    name: "{{ __valkey_before.service.name }}"
    state: stopped

- name: Write its directives
  ansible.builtin.import_tasks: ../sentinel_file.yml
  vars:
    __valkey_owner: "{{ __valkey_host }}"
