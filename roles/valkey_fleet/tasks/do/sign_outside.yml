---
- name: Prepare the request for the signer's tasks
  keyfleet.valkey.valkey_plan:
    action: "{{ __valkey_action.data | string }}"
  register: __valkey_signing

- name: "{{ __valkey_action.title }}"
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_tls
    tasks_from: sign
  when: __valkey_signing.request is defined
