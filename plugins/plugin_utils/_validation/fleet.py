"""The checks that operations make before they change a server. Pure."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils._errors import KeyfleetError
from .._model.fleet import Fleet
from .._model.plan import Role
from .._wording import refuse
from .adoption import refuse_adoption
from .first_contact import describe_unmanaged
from .nodes import refuse_collisions, refuse_half_restored, refuse_new_data_paths, refuse_nodes
from .topology import refuse_topology
from .witnesses import require_declared_witnesses, require_only_sentinels


def require_readable_store(fleet: Fleet) -> None:
    if failure := fleet.store_failure:
        raise KeyfleetError(failure)


def require_manageable(fleet: Fleet, roles: Collection[Role]) -> None:
    """Refuse servers that could not be inspected, or that are not the collection's to change."""
    require_readable_store(fleet)
    refuse((node.name, str(each.state.problem)) for node, each in fleet.instances() if each.state.busy)
    if any(node.spec.unmanaged for node in fleet.nodes):
        raise KeyfleetError("\n".join(describe_unmanaged(fleet.nodes)))
    require_only_sentinels(fleet)
    require_declared_witnesses(fleet)
    refuse(refuse_half_restored(fleet))
    refuse(refuse_collisions(fleet))
    refuse(refuse_adoption(fleet, roles))


def require_sound_specs(fleet: Fleet, roles: Collection[Role], predictions: bool = True) -> None:
    """Refuse what these roles could not apply, and what would harm a node's data or links.

    ``predictions`` from before the store's last change say nothing, and can be left out.
    """
    refuse(refuse_nodes(fleet, roles, predictions))
    refuse(refuse_topology(fleet))
    refuse(refuse_new_data_paths(fleet))
