---
namespace: keyfleet
name: valkey
version: 0.2.0
readme: README.md
authors:
  - The keyfleet.valkey maintainers
description: Mutual TLS under one CA and least-privilege ACL users for Valkey on VMs and bare metal.
license:
  - GPL-3.0-or-later
tags: [database, security, linux, valkey, tls, acl]
dependencies: {}
# Galaxy requires this key. It is a placeholder until the project has a public home.
repository: https://example.invalid/keyfleet/valkey
# The build does not read .gitignore. A pattern that ends in a slash matches nothing.
build_ignore:
  - ".*"
  - "*/.*"
  - "*.key"
  - "*.pem"
  - "*.crt"
  - "*.tar.gz"
  - "*ca.json"
  - "*secrets.json"
  - "*venv*"
  - env
  - "*/env"
  - Makefile
  - molecule
  - pyproject.toml
  - requirements-dev.txt
  - tests
  - tools
