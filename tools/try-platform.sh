#!/bin/sh
# Runs site on another distribution, in a Docker container that is its own controller. It needs the internet.
# Usage: tools/try-platform.sh IMAGE [REFUSAL]    With REFUSAL, site must fail with that text and install no Valkey.
# A container shares this machine's kernel, so this shows nothing about SELinux.
set -eu
image=$1 refusal=${2-}

case $image in
*ubuntu*) python=python3 prepare='apt-get update && apt-get install -y dbus python3-apt python3-venv sudo systemd' ;;
*) python=python3.12 prepare='dnf install -y python3.12 sudo systemd' ;;
esac
built=$(docker build --quiet - <<END
FROM $image
ENV DEBIAN_FRONTEND=noninteractive
RUN $prepare && $python -m venv /opt/ansible && /opt/ansible/bin/pip install ansible-core
END
)
container=$(docker run --detach --privileged --cgroupns=private --tmpfs=/run --tmpfs=/run/lock \
    --volume="$PWD:/usr/share/ansible/collections/ansible_collections/keyfleet/valkey:ro" \
    "$built" /usr/lib/systemd/systemd)
trap 'docker rm --force "$container"' EXIT

inside() { docker exec --env=LC_ALL=C.UTF-8 --workdir=/srv "$container" "$@"; }
site() { inside /opt/ansible/bin/ansible-playbook -i hosts.yml keyfleet.valkey.site 2>&1; }

docker exec --interactive "$container" tee /srv/hosts.yml <<'END'
valkey:
  hosts:
    first:
    second: {valkey_server_instance: second, valkey_tls_port: 6380}
  vars:
    ansible_connection: local
    ansible_python_interpreter: /usr/bin/python3
    valkey_server_address: 127.0.0.1
END
inside timeout 60 sh -c 'until systemctl is-active multi-user.target; do sleep 1; done'

if [ -n "$refusal" ]; then
    site | tee /dev/stderr | grep --fixed-strings "$refusal" >/dev/null
    inside test ! -e /usr/bin/valkey-server
    exit
fi
site
[ "$(site | tee /dev/stderr | grep --count 'changed=0 .*failed=0')" = 2 ]
[ "$(inside sudo keyfleet-cli ping)" = PONG ]
[ "$(inside sudo keyfleet-cli --instance second ping)" = PONG ]
