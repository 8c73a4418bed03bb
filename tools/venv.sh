#!/bin/sh
# Brings .venv in line with requirements-dev.txt. Set PYTHON to choose the interpreter of a new one.
set -eu
cd "$(dirname "$0")/.."
installed=.venv/installed.txt

find_python() {
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        if "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null; then
            return
        fi
    done
    echo "The pinned ansible-core needs Python 3.11 to 3.13. Install one, or name it: make PYTHON=/path/to/python" >&2
    exit 1
}

if [ -x .venv/bin/python ] && cmp -s requirements-dev.txt "$installed"; then
    exit
fi
# An install that was interrupted is continued. Changed pins start afresh, so that no dropped package stays behind.
if [ -e "$installed" ] || ! .venv/bin/python -c 'import pip' 2>/dev/null; then
    find_python
    if ! "$python" -c 'import ensurepip, venv' 2>/dev/null; then
        echo "$python cannot make a virtual environment. On Debian and Ubuntu, install python3-venv." >&2
        exit 1
    fi
    "$python" -m venv --clear .venv
fi
echo "Installing requirements-dev.txt into .venv"
.venv/bin/python -m pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
cp requirements-dev.txt "$installed"
