"""Makes the checkout importable as keyfleet.valkey, through links under .collections."""

from __future__ import annotations

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLLECTIONS = ROOT / ".collections"


def link_collection() -> None:
    """Link the parts one by one: a link to the whole checkout would contain itself."""
    home = COLLECTIONS / "ansible_collections" / "keyfleet" / "valkey"
    home.mkdir(parents=True, exist_ok=True)
    for part in ("galaxy.yml", "meta", "playbooks", "plugins", "roles"):
        if not (home / part).is_symlink():
            (home / part).symlink_to(Path("../../../..", part))


if __name__ == "__main__":
    link_collection()
