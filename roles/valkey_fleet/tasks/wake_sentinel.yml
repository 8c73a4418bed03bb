---
- name: Start the stopped Sentinel
  ansible.builtin.systemd_service:
    name: "{{ __valkey_survey.results[1].service.name }}"
    state: started
    no_block: true
  become: true

- name: Wait until it serves
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: await
  vars:
    __valkey_starting: sentinel

- name: Survey again
  ansible.builtin.import_tasks: survey.yml
