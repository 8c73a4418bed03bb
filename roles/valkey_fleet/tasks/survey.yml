---
- name: Visit
  ansible.builtin.import_tasks: visit.yml

- name: Look closer at a server that the collection did not set up
  ansible.builtin.include_tasks: as_found.yml
  when:
    - __valkey_survey.results[0].found is defined
    - __valkey_survey.results[0].running if __valkey_survey.results[0].record is none else 'adopted' in __valkey_survey.results[0].record
    - __valkey_declared != __valkey_declared | keyfleet.valkey.as_found(__valkey_survey.results)
