"""Later versions of Valkey's packages for the test hosts, made from those that they have."""

from tests.support.adoption import on_each

NODES = ["node1", "node2", "node3"]
# Every package gets the suffix, and its scripts restart the service in the bluntest way as well.
REPACK = """
    cd "$(mktemp -d)"
    for name in tools server sentinel; do
        dpkg-deb -R "$(ls -tr /srv/packages/valkey-${{name}}_*.deb | head -1)" $name
        old=$(sed -n 's/^Version: //p' $name/DEBIAN/control)
        sed -i "s/$old/$old{suffix}/" $name/DEBIAN/control
    done
    sed -i 's/^exit 0$/systemctl restart valkey-server valkey-sentinel/' server/DEBIAN/postinst
    {change}
    for name in tools server sentinel; do dpkg-deb -Znone -b $name /srv/packages >/dev/null; done
    cd /srv/packages; apt-ftparchive packages . >Packages; echo "$old{suffix}"
"""


def offer(fleet, suffix, change=""):
    """Put the hosts' own packages into their repository under a higher version, and return that."""
    (version,) = set(on_each(NODES, lambda node: fleet.shell(node, REPACK.format(suffix=suffix, change=change))))
    return version


def installed(fleet):
    query = "dpkg-query -W -f '${Version}\\n' valkey-server valkey-sentinel valkey-tools"
    return {version for node in NODES for version in fleet.shell(node, query).split()}
