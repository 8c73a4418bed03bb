---
# The survey renders this too, from a sibling role.
__valkey_tls_template: "{{ role_path | dirname }}/valkey_tls/templates/tls.conf.j2"
# The data server's directives, for the files that certificate.yml has just kept.
__valkey_tls_directives: >-
  {{ lookup('ansible.builtin.template', __valkey_tls_template, template_vars={
       'host': __valkey_opening | default(__valkey_declared), 'kind': 'server',
       'files': __valkey_installed.files | default(__valkey_request.files)}) }}
