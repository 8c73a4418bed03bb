---
- name: Check the request
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    # issue_client would take other text for a file in the job, and without any it would make a key that vanishes.
    - name: Refuse anything but the text of one request
      ansible.builtin.fail:
        msg: >-
          valkey_client_csr is not the PEM text of one certificate request. Paste the request, from its BEGIN line to
          its END line, and nothing else. If you pasted a key, AWX has kept it: make a new one.
      vars:
        __keyfleet_pem: '\s*-----BEGIN ((?:NEW )?CERTIFICATE REQUEST)-----[A-Za-z0-9+/=\s]+-----END \1-----\s*\Z'
      run_once: true
      when: valkey_client_csr | default('') | string is not match(__keyfleet_pem)
