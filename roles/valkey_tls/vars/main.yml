---
# The survey renders this too, from a sibling role.
__valkey_tls_template: "{{ role_path | dirname }}/valkey_tls/templates/tls.conf.j2"
