"""The applications of valkey_clients, and what keeps one from getting its files. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from ....module_utils._errors import KeyfleetError, did_you_mean
from ..._model.fleet import Fleet
from ..._resources.client_certificates import NO_CLIENT_ROOT, Holder
from ..._resources.delivery import Application, password_for
from ..._wording import name_some


def declared(fleet: Fleet, users: Collection[str] | None = None, within_limit: bool = False) -> list[Application]:
    return [
        Application(host, client)
        for client in fleet.spec.clients
        if users is None or client.user in users
        for host in fleet.inventory.match(client.hosts, within_limit)
    ]


def require_sound(fleet: Fleet) -> None:
    """A group that is empty is no mistake, and a slice of the inventory may lack any host."""
    for client in () if fleet.spec.fleet.partial else fleet.spec.clients:
        for term in fleet.inventory.unmatched(client.hosts):
            hint = did_you_mean(term, fleet.inventory.match("all")) or " Add the hosts, or correct it."
            raise KeyfleetError(f"Nothing was changed. valkey_clients: no host matches '{term}'.{hint}")
    for place, count in Counter(each.place for each in declared(fleet)).items():
        if count > 1:
            raise KeyfleetError(
                f"Nothing was changed. valkey_clients: {count} entries would write {place}. Give each its own path."
            )


def needs_site(application: Application, holder: Holder, fleet: Fleet) -> str | None:
    """Return what site has yet to make for an application."""
    if fleet.store.ca is None:
        return f"There is no CA in {fleet.spec.store.place}. Run site, or correct valkey_fleet_store."
    if application.client.user in fleet.secrets.missing:
        return f"The store has no password for '{application.client.user}' yet. Run site."
    return NO_CLIENT_ROOT if holder.lacks_root(fleet) else None


def obstacle(application: Application, holder: Holder, fleet: Fleet) -> str | None:
    if missing := needs_site(application, holder, fleet):
        return missing
    if holder.signer(fleet) is None:
        return "The variables do not describe the CA that it is to be under. Declare that issuer."
    try:
        password_for(application.user(fleet), fleet, old=False)
    except KeyfleetError as error:
        return str(error)
    return None


def not_restarted(fleet: Fleet, users: Collection[str] | None = None) -> list[str]:
    """Return a warning, for a rotation's summary, of the applications that nothing makes read their new files."""
    places = [each.place for each in declared(fleet, users) if not (each.client.services or each.client.tasks)]
    warning = "has neither services nor tasks. Restart whatever does not read its files at each connection."
    return [f"WARNING: {name_some(places)} {warning}"] if places else []
