"""Every kind of finding. The ids are public: alerts and waivers name them, so one never changes its meaning."""

from __future__ import annotations

from dataclasses import dataclass

SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Kind:
    """``playbook`` fixes it where the collection manages the node, and elsewhere unless the finding has a command."""

    severity: str
    title: str
    advice: str
    playbook: str = "site"


CATALOGUE = {
    "node-unreachable": Kind(
        "error", "A host could not be audited", "Fix its connection, or list it in valkey_fleet_absent.", "audit"
    ),
    "node-skipped": Kind("note", "A host was left out", "Audit the whole fleet when it is all there.", "audit"),
    "config-unreadable": Kind(
        "error", "The configuration cannot be read", "Fix the file, or name it in valkey_server_config_file.", "audit"
    ),
    "server-stopped": Kind("error", "A server is not running", "Start it. Its log says why it stopped."),
    "login-refused": Kind(
        "error",
        "The audit cannot log in",
        "Name an administrator in valkey_server_login_user and valkey_server_login_password.",
        "audit",
    ),
    "server-busy": Kind("error", "A server is too busy to be audited", "Audit it again when it answers.", "audit"),
    "server-loading": Kind("warning", "A server is still loading its data", "Let it finish.", "audit"),
    "writes-refused": Kind("error", "A server refuses writes", "Remove the cause, and audit again.", "audit"),
    "clients-near-limit": Kind(
        "warning", "A server is near maxclients", "Raise the limit, or have clients keep fewer connections.", "audit"
    ),
    "primaries-uneven": Kind(
        "warning", "A cluster's primaries are not spread", "Promote replicas on other machines.", "rebalance"
    ),
    "member-stale": Kind(
        "warning", "Members still list one that is gone", "Have them forget it, or bring it back.", "remove_node"
    ),
    "store-missing": Kind(
        "error",
        "The store is missing",
        "Restore it, or correct valkey_fleet_store; rotate_ca replaces one that is lost for good.",
        "audit",
    ),
    "store-unreadable": Kind("error", "The store cannot be read", "Fix that, or restore the store.", "audit"),
    "store-ca-untrusted": Kind(
        "error", "The store is another fleet's", "Set valkey_fleet_store to this fleet's store, or restore it.", "audit"
    ),
    "drift": Kind("warning", "A node is not as declared", "Run site; --check --diff shows the details."),
    "backup-old": Kind("warning", "There is no recent backup", "Make one, and see why none was made.", "backup"),
    "restart-pending": Kind("warning", "A restart is pending", "Restart, one node at a time.", "restart"),
    "upgrade-pending": Kind(
        "warning", "An installed or declared version is not running", "Upgrade, one node at a time.", "upgrade"
    ),
    "versions-differ": Kind(
        "warning", "A fleet is half upgraded", "Declare one version for all hosts, and finish the upgrade.", "upgrade"
    ),
    "settings-unsaved": Kind(
        "warning", "Security settings differ from the file", "Make file and server agree, or a restart changes them."
    ),
    "plaintext-port": Kind(
        "error", "A port takes plaintext", "Move the clients and links to TLS, then close it, as enable_tls does."
    ),
    "bus-unrestricted": Kind(
        "warning",
        "Nothing is seen to restrict the cluster bus",
        "Unless another firewall admits only the members to it, set valkey_firewall_enabled in the inventory.",
    ),
    "client-certificate-optional": Kind(
        "warning", "Clients need no certificate", "Give every client a certificate, then require one."
    ),
    "key-readable": Kind(
        "error", "A private key is open to every account", "Close the file, and replace a key that may have been read."
    ),
    "passwords-readable": Kind(
        "error", "Passwords are open to every account", "Close the file, and rotate passwords that may have been read."
    ),
    "tls-files-broken": Kind(
        "error", "The TLS files would not load", "Fix them before the server next starts; loading them proves it."
    ),
    "certificate-not-loaded": Kind(
        "warning", "The served certificate is not the file's", "Check the file, then have the server load it."
    ),
    "certificate-expired": Kind(
        "error", "A certificate is not valid now", "Renew the file, then have the server load it."
    ),
    "certificate-expiring": Kind(
        "warning", "A certificate expires soon", "Renew the file, then have the server load it."
    ),
    "client-certificate-expiring": Kind(
        "warning", "A client's certificate expires soon", "Issue it again if it is still in use.", "issue_client"
    ),
    "ca-expired": Kind("error", "A CA is not valid now", "Move the fleet and its clients to a new CA.", "rotate_ca"),
    "ca-expiring": Kind("warning", "A CA expires soon", "Move the fleet and its clients to a new CA.", "rotate_ca"),
    "ca-rotation-open": Kind("warning", "A CA rotation is unfinished", "Finish it, or abort it.", "rotate_ca"),
    "ca-differs": Kind("warning", "Nodes are under different CAs", "Give all nodes certificates under one CA."),
    "trust-one-way": Kind(
        "error", "Trust goes one way only", "Add the others' CAs to the trusted ones, then load them."
    ),
    "trust-broad": Kind(
        "warning", "A node trusts a whole bundle of CAs", "Trust only the fleet's and its clients' CAs."
    ),
    "address-not-in-certificate": Kind(
        "error",
        "An announced address is not in the certificate",
        "Add it to the certificate (valkey_tls_sans), then load that.",
    ),
    "link-plaintext": Kind(
        "error", "A link is not encrypted", "Open the TLS ports, then move the links to them, as enable_tls does."
    ),
    "link-down": Kind("error", "A link is down", "Fix the cause; the log of the node that dials has more."),
    "link-fragile": Kind(
        "error", "A link is up, but would fail at its next reconnect", "Fix the cause before anything restarts."
    ),
    "default-open": Kind(
        "error", "The user default needs no password", "Give each client and link a user of its own, then lock default."
    ),
    "default-narrowed-aof": Kind(
        "error", "A restart can lose data", "Leave default all rights, and lock it by switching it off."
    ),
    "revoked-login-works": Kind("error", "A revoked login still works", "Take it away, and close its connections."),
    "revoked-certificate-works": Kind(
        "error", "A revoked certificate is still accepted", "Give the node the revocation, and have it load that."
    ),
    "user-nopass": Kind("error", "A user accepts any password", "Give it a password, or switch it off."),
    "user-can-escalate": Kind(
        "warning", "A user can take over the server", "Take those rights away, or declare the user with allow_admin."
    ),
    "user-can-migrate": Kind("warning", "A user can borrow a MIGRATE connection", "Take MIGRATE away from it."),
    "user-undeclared": Kind("warning", "A user is not declared", "Declare it in valkey_acl_users, or delete it."),
    "user-unsaved": Kind("warning", "A restart would change a user", "Save the users, or load them from the file."),
    "users-file-broken": Kind(
        "error", "The saved users would not load", "Save the users before the server next starts."
    ),
    "users-differ": Kind(
        "error", "Users differ between linked nodes", "Valkey does not replicate users: give every node the same."
    ),
    "password-old": Kind("warning", "A generated password is past its maximum age", "Rotate it.", "rotate_password"),
    "overlap-open": Kind(
        "warning", "A user has several passwords", "Remove the old one once its clients have moved.", "rotate_password"
    ),
}
