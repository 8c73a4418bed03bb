---
# No survey and no judgement: nothing that is wrong elsewhere may delay this.
- name: Declare
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: declare
    public: true

- name: Revoke
  vars:
    __valkey_revocation: "{{ __valkey_fleet_declarations | keyfleet.valkey.judge_revocation }}"
  block:
    - name: Refuse a name that cannot be revoked
      ansible.builtin.fail:
        msg: "{{ __valkey_revocation.errors | join('\n') }}"
      run_once: true
      when: __valkey_revocation.errors | length > 0

    - name: Record the revocation, so that no run restores the passwords
      module_defaults:
        keyfleet.valkey.valkey_secret: "{{ __valkey_declared.store.options.secret }}"
      keyfleet.valkey.valkey_secret:
        name: "{{ __valkey_declared.inputs.username }}"
        revoke: "{{ __valkey_declared.inputs.step != 'abort' }}"
        reinstate: "{{ __valkey_declared.inputs.step == 'abort' }}"
        password_hashes: "{{ __valkey_revocation.hashes }}"
      vars:
        ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
      delegate_to: "{{ __valkey_declared.store.host }}"
      run_once: true
      no_log: true
      register: __valkey_recorded
      ignore_errors: true
      ignore_unreachable: true

- name: Switch the user off and close its connections
  keyfleet.valkey.valkey_acl_user:
    users: "{{ __valkey_declared | keyfleet.valkey.switched_off(__valkey_kind) }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
  loop: "{{ [] if __valkey_declared.inputs.step == 'abort' else __valkey_declared.instances | list }}"
  loop_control:
    loop_var: __valkey_kind
  register: __valkey_revoked
  ignore_errors: true
  ignore_unreachable: true

- name: Say where it holds
  vars:
    __valkey_outcome: >-
      {{ __valkey_declared | keyfleet.valkey.revocation_outcome(
           members=groups[__valkey_declared.fleet.name],
           results=dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, '__valkey_revoked')
                                                 | map('default', {'failed': true}))),
           recorded=__valkey_recorded) }}
  block:
    - name: Sum up
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: summary
      vars:
        __valkey_result:
          playbook: revoke
          summary: "{{ __valkey_outcome.summary }}"

    - name: Fail for what was missed
      ansible.builtin.fail:
        msg: "{{ __valkey_outcome.summary | join(' ') }}"
      run_once: true
      when: not __valkey_outcome.complete
