---
- name: Fit the declaration to what was found
  ansible.builtin.set_fact:
    __valkey_declared: "{{ __valkey_declared | keyfleet.valkey.as_found(__valkey_survey.results) }}"
  no_log: true

- name: Visit with that
  ansible.builtin.include_tasks: visit.yml
  when: __valkey_unrehearsed is not defined
