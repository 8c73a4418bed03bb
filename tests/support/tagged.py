"""Every class of action and call that the controller's code defines."""

import importlib

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.parsing import Tagged
from tools.collection import ROOT

PACKAGE = "ansible_collections.keyfleet.valkey.plugins.plugin_utils"


def tagged_classes():
    top = ROOT / "plugins/plugin_utils"
    for path in top.glob("*/**/*.py"):
        importlib.import_module(".".join([PACKAGE, *path.relative_to(top).with_suffix("").parts]))
    return sorted(set(_below(Tagged)), key=lambda cls: (cls.__module__, cls.__name__))


def _below(base):
    for cls in base.__subclasses__():
        yield from (cls, *_below(cls))
