"""The part of AWX's API that apply.yml reads, on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PLATFORM, OTHER = 1, 2
"""The organisations' ids."""


class Api:
    """Platform has the inventories Production and Staging, and the ``credentials``. Other has some of those names."""

    def __init__(self, credentials=()):
        self.objects = {
            "organizations": [{"id": PLATFORM, "name": "Platform"}, {"id": OTHER, "name": "Other"}],
            "inventories": [*_owned(OTHER, 10, ["Production"]), *_owned(PLATFORM, 11, ["Production", "Staging"])],
            "credentials": [*_owned(OTHER, 20, credentials), *_owned(PLATFORM, 30, credentials)],
            "job_templates": [],
        }

    def keep(self, templates):
        """Store what awx.awx.job_template was given, for the organisation Platform."""
        kept = {each["name"]: each for each in self.objects["job_templates"]}
        for each in templates:
            (inventory,) = (one for one in self.objects["inventories"] if one["id"] == int(each["inventory"]))
            kept[each["name"]] = {
                "id": kept.get(each["name"], {"id": 100 + len(kept)})["id"],
                "name": each["name"],
                "organization": PLATFORM,
                "inventory": inventory["id"],
                "summary_fields": {"inventory": inventory},
                "extra_vars": json.dumps(each["extra_vars"]),
            }
        self.objects["job_templates"] = list(kept.values())

    def get(self, path, filters):
        endpoint, _, named = unquote(path).removeprefix("/api/v2/").strip("/").partition("/")
        if named:
            name, organization = named.split("++")
            (owner,) = self.get("organizations", {"name": organization})["results"]
            return self.get(endpoint, {"name": name, "organization": str(owner["id"])})["results"][0]
        results = [each for each in self.objects[endpoint] if _matches(each, filters)]
        return {"count": len(results), "next": None, "results": results}

    @contextlib.contextmanager
    def serving(self):
        """Yield the environment with which awx.awx finds it."""
        get = self.get

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                body = json.dumps(get(url.path, dict(parse_qsl(url.query)))).encode()
                self.send_response(200)
                self.end_headers()
                self.wfile.write(body)

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield {"CONTROLLER_HOST": f"http://127.0.0.1:{server.server_port}", "CONTROLLER_OAUTH_TOKEN": "canary"}
            finally:
                server.shutdown()


def _owned(organization, first_id, names):
    return [{"id": number, "name": name, "organization": organization} for number, name in enumerate(names, first_id)]


def _matches(entry, filters):
    def passes(key):
        field, _, how = key.removeprefix("or__").partition("__")
        return str(entry[field]).startswith(filters[key]) if how == "startswith" else str(entry[field]) == filters[key]

    either = [key for key in filters if key.startswith("or__")]
    return all(map(passes, filters.keys() - either)) and (not either or any(map(passes, either)))
