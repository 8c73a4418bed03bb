---
# ansible-builder build --file awx/execution-environment.yml --tag valkey-ee
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core~=2.19.0
  ansible_runner:
    package_pip: ansible-runner~=2.4
  galaxy: project/collections/requirements.yml
  system:
    - openssh-clients [platform:rpm]
additional_build_steps:
  prepend_galaxy:
    - RUN $PKGMGR install -y git-core
