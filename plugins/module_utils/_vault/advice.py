"""What to change when Vault refuses."""

from __future__ import annotations

NEEDS_COMMON_NAME = "common_name field is required"

# By words in Vault's reply. The first match counts.
_ADVICE = (
    (("is sealed", "not initialized"), "Unseal Vault, then run again."),
    (("invalid role or secret", "invalid role id", "invalid secret id"), "Check role_id, and get a new secret_id."),
    (("unknown role",), "Name one of the mount's roles, or create this one."),
    (("no handler for route", "unsupported path"), "Check mount and namespace: no PKI engine is there."),
    (("no default issuer", "could not fetch the ca"), "Give the mount a CA."),
    (("requires keys of type", "requires a minimum of"), "Set key_type=any on the role, or use its type of key."),
    (
        ("beyond the expiration of the ca",),
        "Ask for a shorter lifetime, renew Vault's CA, or set leaf_not_after_behavior=truncate on its issuer.",
    ),
    (("ip subject alternative names",), "Set allow_ip_sans=true on the role."),
    (("uri subject alternative names",), "Add the URI to the role's allowed_uri_sans."),
    (
        ("common name",),
        "Add it to the role's allowed_domains, with allow_bare_domains=true. Unless it is a login, setting "
        "require_cn=false is better.",
    ),
    (
        ("not allowed by this role",),
        "Add it to the role's allowed_domains, with allow_bare_domains or allow_subdomains, or leave the name out.",
    ),
)


def advise(path: str, reply: str) -> str:
    reply = reply.lower()
    for signs, advice in _ADVICE:
        if any(sign in reply for sign in signs):
            return advice
    if "permission denied" not in reply:
        return "Fix that, then run again."
    if path.startswith("auth/") and path.endswith("/login"):
        return "Check approle_mount and namespace, and that failed logins have not locked the AppRole."
    return f'Check that the token is still valid, and that its policy grants "update" on "{path}".'
