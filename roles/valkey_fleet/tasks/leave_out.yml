---
# In a file of its own, since Ansible announces a meta task once for every host, even where it is skipped.
- name: End the play for an absent host
  ansible.builtin.meta: end_host
