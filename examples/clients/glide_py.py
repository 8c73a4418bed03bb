"""Count with GLIDE for Python, in any topology but Sentinel: python glide_py.py valkey.json [--forever]"""

import json
import sys
import time
from pathlib import Path

import glide_sync as glide

KEY = "app:{example}:glide"


def connect(path: str) -> "glide.GlideClient | glide.GlideClusterClient":
    fleet = json.loads(Path(path).read_text(encoding="utf-8"))
    if fleet["mode"] == "sentinel":
        sys.exit("GLIDE does not support Sentinel. Use another library.")
    tls = glide.TlsAdvancedConfiguration(
        root_pem_cacerts=Path(fleet["ca_cert"]).read_bytes(),
        client_cert_pem=Path(fleet["client_cert"]).read_bytes(),
        client_key_pem=Path(fleet["client_key"]).read_bytes(),
    )
    login = glide.ServerCredentials(fleet["password"], fleet["username"]) if fleet["password"] else None
    options = {"use_tls": True, "credentials": login, "request_timeout": 5000}
    if fleet["mode"] == "cluster":
        nodes = [glide.NodeAddress(**node) for node in fleet["nodes"]]
        options["advanced_config"] = glide.AdvancedGlideClusterClientConfiguration(5000, tls_config=tls)
        return glide.GlideClusterClient.create(glide.GlideClusterClientConfiguration(nodes, **options))
    options["advanced_config"] = glide.AdvancedGlideClientConfiguration(5000, tls_config=tls)
    return glide.GlideClient.create(glide.GlideClientConfiguration([glide.NodeAddress(**fleet["primary"])], **options))


client = connect(sys.argv[1])
print(client.incr(KEY), flush=True)
while "--forever" in sys.argv:
    time.sleep(0.1)
    try:
        print(client.incr(KEY), flush=True)
    except glide.GlideError as error:
        print(error, file=sys.stderr)
client.close()
