---
# A Sentinel's file is edited between a stop and a start, and a run may have ended there. It holds no data.
- name: Start a Sentinel that was left stopped
  ansible.builtin.include_tasks: wake_sentinel.yml
  vars:
    __valkey_seen: "{{ __valkey_survey.results[1] }}"
  when:
    - __valkey_survey.results | length > 1
    - __valkey_seen.record is not none and __valkey_seen.service.enabled and not __valkey_seen.running
    # Between these stages enable_tls stops all Sentinels on purpose, and starts them itself.
    - __valkey_declared.instances.sentinel.stage not in ['added', 'switched']
