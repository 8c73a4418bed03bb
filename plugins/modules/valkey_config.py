#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_config
short_description: Manage a Valkey server's directives, live and in its file
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Brings the running server and its configuration file to the declared directives, and repairs drift in either.
    Directives that are not declared are left alone.
  - Values are compared by meaning, so V(1gb) equals V(1073741824) and C(masterauth) is C(primaryauth).
  - Live changes go in one C(CONFIG SET), which succeeds or fails as a whole. A directive that the server reads only
    at start is stored and reported in RV(pending_restart). The module never restarts the server.
  - The file is edited by key and replaced atomically. Comments, other lines, owner, mode and a symlink are kept.
    C(CONFIG REWRITE) is not used.
  - If TLS files are declared and one has changed at the same path, the server reloads them. A certificate that is out
    of date or does not match its key is refused first.
  - After a reload the module connects to the TLS port with the server's own files. If that worked before and now
    fails, the old directives are set again, the file is left alone and the task fails.
  - A start loads only the data file that C(appendonly) selects. So that directive is stored only once the running
    server has written its append-only file, or, when it is turned off, a snapshot if it takes any. If that fails, so
    does the task, and C(appendonly) stays as it was. C(dir) and C(dbfilename) always wait for a restart.
  - If the server is stopped, only the file is edited. A change of C(appendonly) is then refused if the server would
    ignore its data, or if C(dir) is not an absolute path.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.attributes
options:
  path:
    description: The server's main configuration file. It must exist, and a running server must have started from it.
    type: path
    required: true
  settings:
    description:
      - Directives by name. Any letter case, old names, and underscores for hyphens are accepted.
      - YAML's booleans stand for V(yes), V(no) and V(off). A directive that takes several words, such as C(save) or
        C(bind), also takes a list. C(client-output-buffer-limit) changes only the classes that it names.
      - V(null) removes a directive from the file. The running server keeps its value until it restarts, except
        for C(requirepass), which it forgets at once while the user C(default) keeps its passwords.
      - An obsolete directive that the server accepts and ignores, such as C(list-max-ziplist-entries), is left out
        with a warning.
      - C(user), C(replicaof), C(include), C(loadmodule), C(rename-command), C(sentinel) and an empty C(requirepass)
        are refused.
      - This option is never logged, and secrets such as C(primaryauth) are masked in diffs.
      - At least one of O(settings) and O(content) is required.
    type: dict
  content:
    description:
      - Directives in the syntax of C(valkey.conf), for example from a template. They are merged into the file by key;
        the text does not replace it.
      - O(settings) is merged over it, and the same rules apply.
    type: str
  optional:
    description:
      - Names of declared directives that are left out if the running server lacks them.
      - For a stopped server they are written only if its file has them already.
    type: list
    elements: str
  executable:
    description:
      - The path of C(valkey-server). With it, a throwaway process parses the changed values before they are stored,
        and the whole file if the server is stopped, in check mode too.
      - Without it, a running server still validates every value that it can change live. Other values are checked
        against what Valkey 8.0 to 9.1 take, which misses some ranges and does not tell those versions apart.
    type: path
  wait_timeout:
    description: How many seconds to wait for the server to write its data when C(appendonly) changes.
    type: float
    default: 300.0
    version_added: 0.2.0
notes:
  - Run the module on the server's own host. The login needs C(INFO), C(CONFIG GET) and C(CONFIG SET), also in check
    mode, which tries changed values in a C(CONFIG SET) that is made to fail. Turning C(appendonly) off also needs
    C(BGSAVE), and removing C(requirepass) needs C(ACL GETUSER), C(ACL SETUSER), C(MULTI) and C(EXEC).
  - Check mode cannot foresee what fails only when applied, such as a port in use or a key that the server may not read.
    A file or directory that is missing is a warning there, as an earlier task may create it, and otherwise an error.
  - Included files are read but never written. A value set in one is overridden by a later line in O(path).
  - A running Sentinel is refused, as it cannot change directives. A stopped Sentinel's file can be edited.
  - A directive that the server's command line overrules, such as C(daemonize) under systemd, is stored with a warning
    and is not reported as pending.
  - Each reload is recorded beside O(path), in C(.valkey.conf.tls-loaded) for C(valkey.conf). That file holds no secret;
    deleting it costs at most one reload.
  - Certificates are checked only if the C(cryptography) library is installed and the key is not encrypted.
  - After a change of port or C(requirepass), the next run needs the new login. A unix socket is not affected by ports.
seealso:
  - module: keyfleet.valkey.valkey_acl_user
  - name: Valkey configuration
    description: The file's format and its directives.
    link: https://valkey.io/topics/valkey.conf/
"""

EXAMPLES = r"""
- name: Set memory and persistence
  keyfleet.valkey.valkey_config:
    path: /etc/valkey/valkey.conf
    executable: /usr/bin/valkey-server
    settings:
      maxmemory: 1gb
      maxmemory-policy: allkeys-lru
      appendonly: true
      save: ["3600 1", "300 100"]
      databases: 32
      timeout: null
  register: directives

# Not a handler: the result is worked out afresh, so a run that was interrupted here is finished by the next.
- name: Restart if a directive waits for that
  ansible.builtin.systemd_service:
    name: valkey-server
    state: restarted
  when: directives.restart_required

- name: Replace the plaintext port with TLS, and reload whenever the certificate is renewed
  keyfleet.valkey.valkey_config:
    path: /etc/valkey/valkey.conf
    login_unix_socket: /run/valkey/valkey.sock
    settings:
      port: 0
      tls-port: 6379
      tls-cert-file: /etc/valkey/tls/server.crt
      tls-key-file: /etc/valkey/tls/server.key
      tls-ca-cert-file: /etc/valkey/tls/ca.crt

- name: Apply directives from a template
  keyfleet.valkey.valkey_config:
    path: /etc/valkey/valkey.conf
    login_user: admin
    login_password: "{{ vault_valkey_admin }}"
    content: "{{ lookup('ansible.builtin.template', 'tuning.conf.j2') }}"
"""

RETURN = r"""
running:
  description: Whether the server was running. If not, only the file was looked at.
  returned: success
  type: bool
changed_settings:
  description: The directives that were changed, live or in the file, by their current names and sorted.
  returned: success
  type: list
  elements: str
  sample: [appendonly, maxmemory]
restart_required:
  description: Whether RV(pending_restart) names any directive.
  returned: success
  type: bool
pending_restart:
  description:
    - The declared directives that are in the file and wait for a restart.
    - They are reported on every run until then, without the task being changed.
  returned: success
  type: list
  elements: str
  sample: [databases]
reloaded:
  description: Whether the server was made to read its TLS files, because they or a TLS directive changed.
  returned: success
  type: bool
"""

from ..module_utils._entry import run_module
from ..module_utils._config.task import SPEC, WITHHELD, run


def main() -> None:
    run_module(run, SPEC, withheld=WITHHELD, required_one_of=[("settings", "content")])


if __name__ == "__main__":
    main()
