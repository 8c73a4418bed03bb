---
# Runs the user's valkey_tls_sign_tasks. It is here because the variables that those tasks use are this role's.
- name: Forget any earlier answer
  ansible.builtin.set_fact:
    valkey_tls_signed: ""

# Before ansible-core 2.19, the file can import others only if its name comes from a loop.
- name: Run the signer's tasks
  ansible.builtin.include_tasks: "{{ __valkey_sign_file }}"
  loop: "{{ [__valkey_signing.tasks] if __valkey_signing.tasks is defined else [] }}"
  loop_control:
    loop_var: __valkey_sign_file
  vars:
    valkey_tls_request: "{{ __valkey_signing.request }}"

- name: Refuse to go on without a certificate
  ansible.builtin.fail:
    msg: "{{ __valkey_signing.tasks }} returned no certificate. It must set the fact valkey_tls_signed to PEM text."
  when: valkey_tls_signed is not string or valkey_tls_signed == ''
