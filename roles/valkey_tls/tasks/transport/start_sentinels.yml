---
- name: Start the Sentinels
  ansible.builtin.systemd_service:
    name: "{{ __valkey_survey.results[1].service.name }}"
    state: started
    no_block: true
  become: true
  when: inventory_hostname in __valkey_action.hosts
