---
# The data server's directives, for the files that certificate.yml has just kept.
__valkey_tls_directives: >-
  {{ __valkey_opening | default(__valkey_declared) | keyfleet.valkey.tls_directives(
       'server', __valkey_installed.files | default(__valkey_request.files)) }}
__valkey_tls_settings: "{{ __valkey_fleet_instance.settings | combine(__valkey_fleet_todo.settings.until_started) }}"
