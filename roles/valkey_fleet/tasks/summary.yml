---
- name: Summary
  ansible.builtin.debug:
    msg: "{{ __valkey_result.summary }}"
  changed_when: ansible_check_mode and __valkey_predicts | default(false)
  run_once: true

- name: Publish
  ansible.builtin.import_tasks: publish.yml
