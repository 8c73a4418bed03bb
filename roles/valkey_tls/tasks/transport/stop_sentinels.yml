---
- name: Stop the Sentinels
  ansible.builtin.systemd_service:
    name: "{{ __valkey_survey.results[1].service.name }}"
    state: stopped
  become: true
  when: inventory_hostname in __valkey_action.hosts
