"""Documentation of the options that every module uses to reach a server."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  login_host:
    description: The server's host name or address. With TLS it must be in the server's certificate.
    type: str
    default: localhost
  login_port:
    description: The server's port.
    type: int
    default: 6379
  login_unix_socket:
    description: The server's unix socket, used instead of O(login_host) and O(login_port).
    type: path
  login_config_file:
    description:
      - The server's configuration file, on the host that runs the task. If nothing listens at O(login_unix_socket),
        or that is not given, the server is reached as this file says, instead of by O(login_host) and O(login_port).
      - The file's own unix socket is tried first, then its TLS port, then its plain port. A server that runs from
        another file is passed over.
      - TLS uses C(operator.crt) and C(operator.key) beside O(login_password_file), or else the server's own files, and
        does not verify the server's certificate.
    type: path
  login_user:
    description: The ACL user to log in as. Without it, a password logs in as C(default).
    type: str
  login_password:
    description: The password. Without it or O(login_password_file), no login is sent.
    type: str
  login_password_file:
    description: A file on the target that holds the password, so that it need not travel. A final newline is ignored.
    type: path
  tls:
    description: Whether to connect with TLS. The default is to do so when O(ca_cert) or O(client_cert) is given.
    type: bool
  ca_cert:
    description: A PEM file on the target with the CAs to trust, beside the system's.
    type: path
  client_cert:
    description: A PEM file on the target with the client certificate.
    type: path
  client_key:
    description: A PEM file on the target with the key of O(client_cert), unless that file holds it too.
    type: path
  validate_certs:
    description: Whether to verify the server's certificate and name.
    type: bool
    default: true
  timeout:
    description: Seconds to wait for the connection and for each reply.
    type: float
    default: 10.0
requirements:
  - Python 3.9 or later
notes:
  - The C(valkey) or the C(redis) Python library is used where it is installed, and a built-in client elsewhere.
  - Set these options once for all modules with C(module_defaults) and C(group/keyfleet.valkey.valkey).
"""
