"""examples/spread.sh over ssh, between two network namespaces that have no other link."""

import bz2
import os
import shlex
import shutil
import subprocess

import pytest
from commands import BZIP2, TEXT, TIMEOUT
from launch import SOURCE, cpu_only

pytestmark = cpu_only

SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
PROGRAMS = ["parallel", "ssh", "ssh-keygen", "dropbear", "dropbearkey", "ip", "unshare", "nsenter"]
SERVER_ADDRESS = "192.0.2.2"

# The end of the PID namespace's first process also ends the server.
ENTER_NAMESPACES = shlex.split(
    "unshare --map-user=1000 --map-group=1000 --keep-caps --net --mount --mount-proc "
    "--pid --kill-child sh -ec"
)
CREATE_LINK = "ip link add client type veth peer name server"
RUN_WITH_SERVER = f"""
mount --bind passwd /etc/passwd
{CREATE_LINK}
ip address add 192.0.2.1/24 dev client
ip link set client up
touch server-namespace
unshare --net=server-namespace true
ip link set server netns "$PWD/server-namespace"
nsenter --net=server-namespace sh -ec '
  ip address add {SERVER_ADDRESS}/24 dev server
  ip link set server up
  dropbear -s -r host-key -P server.pid -p {SERVER_ADDRESS}:22'
"$@"
"""


@pytest.fixture
def run_with_server(tmp_path):
    """Runs a command in the client's namespace. The user `tester` has `tmp_path` as its home."""
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=SEARCH_PATH)]:
        pytest.skip(f"not installed: {', '.join(missing)}")
    env = os.environ | {"PATH": f"{tmp_path}/bin:{SEARCH_PATH}", "HOME": str(tmp_path)}

    def run_command(*arguments, check=True):
        return subprocess.run(
            arguments, cwd=tmp_path, env=env, capture_output=True, timeout=TIMEOUT, check=check
        )

    probe = run_command(*ENTER_NAMESPACES, CREATE_LINK, check=False)
    if probe.returncode != 0:
        pytest.skip(f"cannot create linked network namespaces: {probe.stderr.decode().strip()}")

    (tmp_path / ".ssh").mkdir(0o700)
    (tmp_path / "passwd").write_text(f"tester:x:1000:1000::{tmp_path}:/bin/sh\n")
    run_command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "client-key")
    (tmp_path / "client-key.pub").rename(tmp_path / ".ssh/authorized_keys")
    description = run_command("dropbearkey", "-t", "ed25519", "-f", "host-key").stdout.decode()
    (host_key,) = (line for line in description.splitlines() if line.startswith("ssh-ed25519"))
    (tmp_path / "known-hosts").write_text(f"{SERVER_ADDRESS} {host_key}\n")
    (tmp_path / "ssh-config").write_text(
        f"IdentityFile {tmp_path}/client-key\nIdentityAgent none\nBatchMode yes\n"
        f"UserKnownHostsFile {tmp_path}/known-hosts\n"
    )
    return lambda *arguments: run_command(
        *ENTER_NAMESPACES, RUN_WITH_SERVER, "sh", *arguments, check=False
    )


def run_spread(run_with_server, directory, worker_script):
    """Runs two workers in each namespace. `worker_script` precedes each one's gpf-bzip2."""
    wrapper = directory / "bin/gpf-bzip2"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\n{worker_script}\nexec {shlex.quote(str(BZIP2.command))} "$@"\n')
    wrapper.chmod(0o755)
    (directory / "input").write_bytes(TEXT * 4)
    logins = f":,ssh -F {directory}/ssh-config {SERVER_ADDRESS}"
    return run_with_server(
        SOURCE / "examples/spread.sh", "input", "2", "--sshlogin", logins, "--env", "PATH"
    )


def test_each_host_runs_one_worker_on_each_gpu(run_with_server, tmp_path):
    record_worker = f'echo "$(readlink /proc/self/ns/net) $*" >>{tmp_path}/workers'
    result = run_spread(run_with_server, tmp_path, record_worker)
    assert result.returncode == 0, result.stderr.decode()
    assert bz2.decompress(result.stdout) == TEXT * 4
    workers = {
        tuple(line.split(" ", 1)) for line in (tmp_path / "workers").read_text().splitlines()
    }
    namespaces = {namespace for namespace, _ in workers}
    assert len(namespaces) == 2
    assert workers == {(name, f"--device {index}") for name in namespaces for index in (0, 1)}


def test_remote_failure_is_an_error(run_with_server, tmp_path):
    fail_on_server = "if ip link show server >/dev/null 2>&1; then set -- --backend=invalid; fi"
    result = run_spread(run_with_server, tmp_path, fail_on_server)
    assert result.returncode != 0 and b"This job failed" in result.stderr
