---
- name: Stop unless every node has come this far
  ansible.builtin.fail:
    msg: >-
      {{ __valkey_missed | join(', ') }} did not take part, so the rotation stops here. Run the same command when the
      whole fleet answers, or list dead hosts in valkey_fleet_absent.
  vars:
    __valkey_missed: "{{ __valkey_step.hosts | difference(ansible_play_hosts) }}"
  run_once: true
  when: __valkey_missed | length > 0
