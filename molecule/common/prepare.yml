---
- name: Give some hosts another client library, or none
  hosts: valkey
  gather_facts: false
  tasks:
    - name: Keep apt from offering python3-redis
      ansible.builtin.copy:
        dest: /etc/apt/preferences.d/no-client-library
        content: "Package: python3-redis\nPin: version *\nPin-Priority: -1\n"
        mode: "0644"
      become: true
      when: without_client_library | default(false)

    # These hosts have Valkey 9.1 mounted at /opt/valkey. Debian has no package of its Python client.
    - name: Copy the valkey library from the controller
      when: not valkey_server_install | default(true)
      block:
        - name: Pack the library
          ansible.builtin.command:
            argv:
              - "{{ ansible_playbook_python }}"
              - -c
              - >-
                import shutil, sys, valkey;
                shutil.make_archive(sys.argv[1], "tar", valkey.__path__[0] + "/..", "valkey")
              - "{{ inventory_dir }}/{{ inventory_hostname }}"
          delegate_to: localhost
          changed_when: true

        - name: Unpack it
          ansible.builtin.unarchive:
            src: "{{ inventory_dir }}/{{ inventory_hostname }}.tar"
            dest: /usr/lib/python3/dist-packages
          become: true
