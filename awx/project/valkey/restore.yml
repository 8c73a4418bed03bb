---
- name: Check the backup's name
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    # A path would let whoever may launch this job load any other fleet's data.
    - name: Refuse anything but a name
      ansible.builtin.fail:
        msg: valkey_backup_from is not a backup's name. Give the name of its directory, without a path.
      run_once: true
      when: valkey_backup_from | default('') | string is not match('\w[\w.-]*\Z')

- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run restore
  ansible.builtin.import_playbook: keyfleet.valkey.restore
