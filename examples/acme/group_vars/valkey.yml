---
valkey_tls_issuer: csr
valkey_tls_sign_tasks: tasks/sign.yml
valkey_tls_chain: root.crt

acme_directory: https://ca.example.com/acme/acme/directory
# The CA of that address, unless the controller trusts it already.
acme_ca_cert: "{{ inventory_dir }}/root.crt"
# PEM text, from: openssl ecparam -name prime256v1 -genkey -noout
acme_account_key: "{{ vault_acme_account_key }}"
acme_terms_agreed: true
acme_webroot: /var/www/html
