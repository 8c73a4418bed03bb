---
- name: Declare
  ansible.builtin.import_tasks: declare.yml

- name: Make the key under which passwords are compared
  ansible.builtin.set_fact:
    __valkey_digest_key: "{{ lookup('ansible.builtin.password', '/dev/null', length=40) }}"
  run_once: true
  no_log: true

# Whatever fails in here is a finding.
- name: Look
  ignore_unreachable: true
  block:
    - name: Read the store
      ansible.builtin.include_tasks:
        file: "{{ __valkey_reading }}"
        apply:
          ignore_errors: true
      loop: [read_ca.yml, read_secrets.yml]
      loop_control:
        loop_var: __valkey_reading

    - name: Visit the data server and any Sentinel
      keyfleet.valkey.valkey_audit_info:
        digest_key: "{{ __valkey_digest_key }}"
      module_defaults:
        group/keyfleet.valkey.valkey: {}
        keyfleet.valkey.valkey_audit_info: "{{ __valkey_declared | keyfleet.valkey.audit_visit(__valkey_kind) }}"
      become: true
      loop: [server, sentinel]
      loop_control:
        loop_var: __valkey_kind
      register: __valkey_visit
      ignore_errors: true

    - name: Rehearse the declaration where the collection has set the node up
      ansible.builtin.include_tasks:
        file: survey.yml
        apply:
          ignore_errors: true
      when:
        - __valkey_visit.results[0].managed | default(false)
        - __valkey_store.exists is defined and __valkey_secrets.missing is defined

- name: Report
  run_once: true
  block:
    - name: Judge the fleet
      ansible.builtin.set_fact:
        __valkey_audit: >-
          {{ __valkey_fleet_declarations | keyfleet.valkey.audit(
               visits=ansible_play_batch | map('extract', hostvars, '__valkey_visit'),
               surveys=ansible_play_batch | map('extract', hostvars, '__valkey_survey') | map('default', {}),
               members=groups[__valkey_declared.fleet.name],
               store=__valkey_store,
               secrets=__valkey_secrets) }}
      # The reports hold no secret, but would fill the screen at -v.
      no_log: true

    - name: Show the findings
      ansible.builtin.debug:
        msg: "{{ __valkey_audit.table }}"

    - name: Publish the summary
      ansible.builtin.import_tasks: publish.yml
      vars:
        __valkey_result: "{{ __valkey_audit.summary }}"

    # Reports are no change to the fleet, and a check needs them as much as any run.
    - name: Write the reports
      delegate_to: "{{ __valkey_declared.output.host }}"
      check_mode: false
      diff: false
      vars:
        ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.output.become }}"
      block:
        - name: Make the directory
          ansible.builtin.file:
            path: "{{ __valkey_declared.output.audit_path }}"
            state: directory
            mode: u+rwx
          changed_when: false

        - name: Write the files
          ansible.builtin.copy:
            content: "{{ __valkey_audit.files[__valkey_path] }}"
            dest: "{{ __valkey_path }}"
            mode: "{{ '0644' if __valkey_path == __valkey_declared.inputs.metrics_file else '0640' }}"
          loop: "{{ __valkey_audit.files | list }}"
          loop_control:
            loop_var: __valkey_path
          changed_when: false

    - name: Fail at valkey_audit_fail_on
      ansible.builtin.fail:
        msg: "{{ __valkey_audit.table[-2:] | join(' ') }}"
      when: __valkey_audit.summary.failed
