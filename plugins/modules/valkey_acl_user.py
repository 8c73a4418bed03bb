#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_acl_user
short_description: Manage Valkey ACL users, live and on disk
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Makes one user, or a list of users, exactly what is declared. Rules and passwords that are not declared are removed.
  - Declared, live and saved users are compared by meaning, so drift in the server or in its file is repaired.
  - The whole list is validated before anything is written, and each user is replaced in one step that its open
    connections survive. Passwords are sent and stored only as hashes.
  - Refuses to lock out its own login, and refuses rules that would crash the server or stop its next start.
  - Works on primaries, replicas, cluster nodes and Sentinels. Valkey does not replicate users, so run it for each node.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.attributes
options:
  name:
    description:
      - The user's name, without spaces or quotes. Names that start with C(keyfleet-) are reserved.
      - Either this or O(users) is required.
    type: str
  state: &state
    description:
      - With V(absent) the user is deleted, which closes its connections, and its other options are not looked at.
      - C(default) cannot be deleted; disable it instead.
    type: str
    choices: [present, absent]
    default: present
  enabled: &enabled
    description: Whether the user may log in. Disabling a user also closes its connections.
    type: bool
    default: true
  rules: &rules
    description:
      - What the user may do, as a string or a list of strings in the syntax of C(ACL SETUSER). They apply in order to a
        user with no rights, whatever C(acl-pubsub-default) says.
      - Selectors go in parentheses. C(db=) needs Valkey 9.1, and a selector does not inherit it.
      - C(role=) needs Valkey 9.2, and roles that the server has already, live and in its file.
      - Passwords, C(on), C(off), C(nopass), C(resetpass), C(reset) and quotes are refused here.
    type: raw
  passwords: &passwords
    description:
      - A list of passwords, each of which logs the user in. A string is one password.
      - To rotate, declare the old and the new one, move the clients, then drop the old one.
      - An enabled user needs this, O(password_hashes), O(certificate_only) or O(nopass).
    type: raw
  password_hashes: &password_hashes
    description: More passwords, as SHA-256 hashes in hexadecimal, so that they need not leave the controller.
    type: list
    elements: str
  revoked_hashes: &revoked_hashes
    description:
      - The SHA-256 hashes of passwords that the user must never have, even if they are declared.
      - Taking one away, live or from the file, closes the user's connections and needs no O(allow_cutover).
      - A user that is left with no way to log in is disabled, until it is given another password.
    type: list
    elements: str
  certificate_only: &certificate_only
    description:
      - No password logs the user in; only a client certificate that the server maps to it does.
      - That takes Valkey 9 and the directive C(tls-auth-clients-user), which this module does not set.
    type: bool
    default: false
  nopass: &nopass
    description: Any password logs the user in. For C(default), no login is needed at all.
    type: bool
    default: false
  allow_admin: &allow_admin
    description:
      - Consent to rules with which an enabled user could take over the server or read all of it, whether they come from
        a command, a category or a selector. C(+@all), C(+@admin), C(+@dangerous) and C(+@slow) all do.
      - The commands are C(ACL SETUSER), C(DELUSER), C(LOAD), C(SAVE), C(LIST) and C(GETUSER); C(CONFIG SET) and C(GET);
        C(MODULE LOAD), C(LOADEX) and C(UNLOAD); C(DEBUG), C(MONITOR), C(SYNC), C(PSYNC), C(REPLICAOF) and C(SLAVEOF);
        C(CLUSTER MEET), C(REPLICATE), C(RESET) and C(SETSLOT); and C(SENTINEL SET), C(CONFIG) and C(MONITOR).
      - On Valkey 9.2 they include C(ACL SETROLE) and C(DELROLE), and what a user's roles grant counts as its own.
    type: bool
    default: false
  allow_cutover: &allow_cutover
    description:
      - Consent to replacing all of an enabled user's passwords at once, after which its clients cannot reconnect.
      - Not needed to go back to a password that is still in the server's file.
    type: bool
    default: false
  disconnect: &disconnect
    description:
      - Close the user's connections, other than the task's own, when the live user changes.
      - Otherwise they stay logged in, even with a password that was removed, and keep their subscriptions.
    type: bool
    default: false
  can: &can
    description:
      - Commands with their arguments, such as V(SET app:1 x), that the rules must allow. Quote as in a shell.
      - They are tested on every run with C(ACL DRYRUN), which executes nothing, assumes database 0 and ignores
        O(enabled). New rules are tested on a temporary user first, so wrong ones never go live.
      - Check mode cannot make a temporary user. It checks only which commands new rules allow, and leaves what depends
        on a pattern or a database to the real run.
    type: list
    elements: str
  cannot: &cannot
    description: Commands with their arguments that the rules must deny, tested like O(can).
    type: list
    elements: str
  users:
    description: Several users, instead of O(name) and the options that go with it.
    type: list
    elements: dict
    suboptions:
      name:
        description: The user's name, as for O(name).
        type: str
        required: true
      state: *state
      enabled: *enabled
      rules: *rules
      passwords: *passwords
      password_hashes: *password_hashes
      revoked_hashes: *revoked_hashes
      certificate_only: *certificate_only
      nopass: *nopass
      allow_admin: *allow_admin
      allow_cutover: *allow_cutover
      disconnect: *disconnect
      can: *can
      cannot: *cannot
  purge:
    description: Delete the users that O(users) does not list, except C(default) and C(keyfleet-*).
    type: bool
    default: false
  save:
    description:
      - Whether users must survive a restart. A failed save fails the task. With V(false) no file is read or written.
      - An aclfile is saved with C(ACL SAVE), which writes all live users and only those. Otherwise the C(user) lines of
        the configuration file are edited by name, or on a Sentinel saved with C(SENTINEL FLUSHCONFIG).
      - On the server's own Linux host the file is compared too and keeps its mode and owner, and an aclfile that is
        missing or would not load is written anew.
      - From another host, outside the server's container, or without the right to read the file, it cannot be
        compared. Then every real run saves, but only live changes count as changes; C(user) lines are saved with
        C(CONFIG REWRITE), which also saves all live settings; and the server's umask decides the file's mode.
    type: bool
    default: true
  prove_logins:
    description:
      - Afterwards, log in as each enabled user with each of its O(passwords), at the task's own address. The task
        fails at the first that is refused. Check mode tries none.
    type: bool
    default: false
  overlaps_file:
    description:
      - A file on the target that notes when a user gains a password beside another. From it,
        M(keyfleet.valkey.valkey_acl_rotation) later tells which connections may still use the old one.
    type: path
  only_passwords:
    description:
      - Leave the rules of a user that exists as they are, live and in the file, and leave it disabled if somebody
        disabled it. The declared rules then serve only for a user that is missing, or whose rules are not understood.
    type: bool
    default: false
    version_added: 0.2.0
  revocations_file:
    description:
      - A file on the target with the passwords that were revoked there, by user. They count as O(revoked_hashes).
      - It is read under the lock that guards the change, so a revocation holds against a play that began before it.
    type: path
    version_added: 0.2.0
  revoke:
    description:
      - Add to O(revocations_file) each user's O(revoked_hashes), and every password that it has on the server.
      - The users must be declared as not O(enabled).
    type: bool
    default: false
    version_added: 0.2.0
  reinstate:
    description: Take each user's O(revoked_hashes) out of O(revocations_file), and do nothing else. No server is
      contacted.
    type: bool
    default: false
    version_added: 0.2.0
notes:
  - The login needs the C(ACL) command and C(INFO); to close connections and prove rules, C(CLIENT KILL),
    C(CLIENT LIST), C(MULTI) and C(EXEC); and C(CONFIG GET) to read C(aclfile) and C(appendonly).
  - The append-only file is replayed with the rights of C(default), so narrowing that user is refused with
    C(appendonly). Lock it as in the examples. Replicas that log in as C(default) are then cut off.
  - While C(default) is enabled with O(nopass), any user can become it with C(RESET), whatever O(cannot) proves.
seealso:
  - name: Access control lists
    description: The rule syntax.
    link: https://valkey.io/topics/acl/
"""

EXAMPLES = r"""
- name: Let an application use its own keys and channels, and prove it
  keyfleet.valkey.valkey_acl_user:
    login_user: admin
    login_password: "{{ vault_admin }}"
    name: app
    rules: "+@read +@write +@pubsub +@connection +@transaction -@dangerous +info +role ~app:* &app:*"
    passwords: ["{{ vault_app }}"]
    can: ["SET app:1 x"]
    cannot: ["GET other:1", FLUSHALL]

- name: Accept the old and the new password while clients move
  keyfleet.valkey.valkey_acl_user:
    login_user: admin
    login_password: "{{ vault_admin }}"
    name: app
    rules: "+@read +@write +@pubsub +@connection +@transaction -@dangerous +info +role ~app:* &app:*"
    passwords: ["{{ vault_app }}", "{{ vault_app_next }}"]

- name: Declare all users, lock default and delete the rest
  keyfleet.valkey.valkey_acl_user:
    login_unix_socket: /run/valkey/valkey.sock
    login_user: admin
    login_password: "{{ vault_admin }}"
    purge: true
    users:
      - name: admin
        rules: "~* &* +@all"
        allow_admin: true
        passwords: ["{{ vault_admin }}"]
      - name: reports
        rules: ["+@read +@connection +@transaction -@dangerous +info +role ~*", "(+set ~reports:*)"]
        certificate_only: true
      - name: default
        enabled: false
        rules: "~* &* +@all"

- name: Delete a user and close its connections
  keyfleet.valkey.valkey_acl_user:
    login_user: admin
    login_password: "{{ vault_admin }}"
    name: legacy
    state: absent
"""

RETURN = r"""
users:
  description: Each declared or purged user by name, as it is after the run.
  returned: success
  type: dict
  contains:
    state:
      description: V(present) or V(absent).
      type: str
    enabled:
      description: Whether the user may log in.
      type: bool
    rules:
      description: The rules in canonical form, which is the same for every server version and is valid as O(rules).
      type: str
      sample: "~app:* resetchannels &app:* -@all +@read +@write -@dangerous"
    password_count:
      description: How many passwords the user has.
      type: int
    nopass:
      description: Whether any password is accepted.
      type: bool
    changed:
      description: Whether the user changed, live or on disk, or had connections closed.
      type: bool
changed_users:
  description: The names of the users that changed. It can be empty when only a damaged aclfile was written anew.
  returned: success
  type: list
  elements: str
  sample: [app]
adding_users:
  description: The users that gain a password on the running server.
  returned: success
  type: list
  elements: str
changed_rules:
  description: The users whose live rules were not the declared ones. With O(only_passwords) they still are not.
  returned: success
  type: list
  elements: str
  version_added: 0.2.0
retiring_users:
  description:
    - The enabled users that keep a live password and lose another, which ends an overlap.
    - A password that is revoked, only live or only on disk does not count. A file that cannot be read is assumed to
      match the server.
  returned: success
  type: list
  elements: str
undeclared:
  description:
    - The users that were found, live or on disk, and are not declared, other than C(default) and C(keyfleet-*).
    - With O(purge) these are the ones deleted.
  returned: success
  type: list
  elements: str
  sample: [legacy]
saved_to:
  description: The file on the server's host that keeps the users. Null with O(save=false), or if it cannot be learnt.
  returned: success
  type: str
  sample: /etc/valkey/users.acl
"""

from ..module_utils._entry import run_module
from ..module_utils._acl.task import SPEC, run


def main() -> None:
    run_module(
        run, SPEC, withheld=("users",), mutually_exclusive=[("name", "users")], required_one_of=[("name", "users")]
    )


if __name__ == "__main__":
    main()
