---
- name: Publish the result, for AWX and ansible-runner
  ansible.builtin.set_stats:
    aggregate: false
    data:
      valkey_result: "{{ {'fleet': __valkey_declared.fleet.name, 'step': none} | combine(__valkey_result) }}"
  run_once: true
