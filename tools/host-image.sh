#!/bin/sh
# Turns a Debian or Ubuntu root file system into a test host: systemd, SSH, and a user with sudo. Valkey is not
# installed. Test hosts have no route out, so the packages that the roles install wait in a local repository.
set -eu
export DEBIAN_FRONTEND=noninteractive

apt-get update
apt-get install -y --no-install-recommends \
    apt-utils dbus openssh-server python3 python3-apt sudo systemd systemd-sysv
apt-get clean
apt-get install -y --no-install-recommends --download-only \
    age libfaketime nftables prometheus-redis-exporter python3-cryptography python3-redis \
    redis-sentinel redis-server valkey-sentinel valkey-server

mkdir -p /srv/packages
mv /var/cache/apt/archives/*.deb /srv/packages/
(cd /srv/packages && apt-ftparchive packages . >Packages)
rm -rf /etc/apt/sources.list.d/* /var/lib/apt/lists/* /usr/sbin/policy-rc.d
echo 'deb [trusted=yes] file:/srv/packages ./' >/etc/apt/sources.list

# Ansible sends each module as source in a zip file, and compiling that is half of what a task costs on a host.
site=/usr/lib/python3/dist-packages
echo 'import keep_bytecode' >$site/keep_bytecode.pth
cat >$site/keep_bytecode.py <<'END'
import _imp, marshal, os, zipimport

def compile_once(name, source, compile_source=zipimport._compile_source):
    path = f"/var/tmp/bytecode-{os.geteuid()}-{_imp.source_hash(0, source).hex()}"
    if not os.path.exists(path):
        with open(f"{path}.{os.getpid()}", "wb") as file:
            marshal.dump(compile_source(name, source), file)
        os.rename(file.name, path)
    with open(path, "rb") as file:
        code = marshal.loads(file.read())
    _imp._fix_co_filename(code, name)
    return code

zipimport._compile_source = compile_once
END

useradd --create-home --shell /bin/bash --password '*' deploy
echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy
# The keys are mounted from the controller, so they belong to whoever runs the tests.
printf 'AuthorizedKeysFile /etc/ssh/test-keys/%%u\nStrictModes no\nPasswordAuthentication no\n' \
    >/etc/ssh/sshd_config.d/test.conf
systemctl enable ssh
# Left empty, each container makes its own at boot.
: >/etc/machine-id
rm -f /var/lib/dbus/machine-id
systemctl mask systemd-firstboot.service getty.target apt-daily.timer apt-daily-upgrade.timer
