---
# Shared by every scenario. A scenario adds its inventory.yml, which says how many hosts it needs, and its tests.
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/.collections
    ANSIBLE_CALLBACK_RESULT_FORMAT: yaml
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/.cache/hosts/${MOLECULE_SCENARIO_NAME}/hosts.yml
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory.yml
  playbooks:
    create: ../common/create.yml
    prepare: ../common/prepare.yml
    converge: ../common/converge.yml
    verify: ../common/verify.yml
    destroy: ../common/destroy.yml
# The default would copy the whole checkout, with its virtual environment, into ~/.ansible.
prerun: false
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
