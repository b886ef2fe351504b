"""Separate hosts made of namespaces, on a network that leads nowhere else.

A host has its own address, name, processes and disk, and sees only this machine's programs. Its first process waits on
a pipe from the tests, so the kernel removes all of it, links and mounts too, however the tests end.
"""

import contextlib
import itertools
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.doc_pages import ROOT
from support.namespaces import works

HOME = "/home/user"
_KINDS = ("--net", "--mount", "--uts", "--ipc", "--pid")
_SYSTEM = "/usr /bin /sbin /lib /lib64 /dev/null /dev/zero /dev/random /dev/urandom".split()  # noqa: SIM905
_SETTINGS = ("alternatives", "group", "ld.so.cache", "passwd", "protocols", "services")
_PATH = os.pathsep.join([str(Path(sys.executable).parent), "/usr/sbin:/usr/bin:/sbin:/bin"])
_WAIT = "echo ready; read"  # As a host's first process, bash also collects the orphans.


def require(*programs):
    if missing := [program for program in ("ip", "nsenter", *programs) if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)} on the PATH")
    link = "ip link add switch type bridge && ip link add name port type veth peer name eth0"
    if not works("unshare", *_KINDS, "--fork", "--mount-proc", "sh", "-c", link):
        pytest.skip("needs to make namespaces and links, as root can on Linux")


class Network:
    """Use it as a context. With `shared`, every host mounts that folder as /shared."""

    def __init__(self, folder, names, shared=None):
        self.shared = shared
        self.addresses = {name: f"10.77.0.{number}" for number, name in enumerate(names, 1)}
        self.hosts = {name: Host(self, name, folder / name) for name in names}

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._switch = stack.enter_context(_hold(["--net"], "ip link add switch up type bridge"))
            for host in self.hosts.values():
                stack.callback(shutil.rmtree, host.disk)
                stack.callback(host.kill)
                host.boot()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        with self._stack:
            strayed = [host.name for host in self.hosts.values() if host.is_on and host.unroutable_attempts()]
        assert not strayed, f"These hosts tried an address beyond their network: {strayed}"

    def ip(self, arguments):
        subprocess.run(["nsenter", "--target", str(self._switch.pid), "--net", "ip", *arguments.split()], check=True)


class Host:
    def __init__(self, network, name, disk):
        self.name, self.address, self.disk = name, network.addresses[name], disk
        self.environment = {
            "PATH": _PATH,
            "HOME": HOME,
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(Path(__file__).with_name("host_site")),
            "PYTHONPYCACHEPREFIX": sys.pycache_prefix or "",
            "PYTHONUNBUFFERED": "1",
            "OMP_NUM_THREADS": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
            "RAY_worker_niceness": "0",  # or any busy process would starve the workers
        }
        self._network, self._holder, self._link = network, None, None
        self._commands, self._numbers = [], itertools.count()

    @property
    def is_on(self):
        return self._holder is not None

    def path(self, inside):
        """Where the tests find one of the host's files. A relative path is in its home."""
        return self.disk / Path(HOME, inside).relative_to("/")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(text)

    def boot(self):
        mounts = {path: path for path in _programs()}
        mounts |= {"/shared": self._network.shared} if self._network.shared else {}
        self._install(mounts)
        script = [shlex.join(["mount", "--bind", str(source), f".{path}"]) for path, source in mounts.items()]
        disk = shlex.quote(str(self.disk))
        self._holder = _hold(
            [*_KINDS, "--fork", "--kill-child"],
            f"mount --bind {disk} {disk}; cd {disk}",
            *script,
            "mount -t proc proc proc; mount -t sysfs -o ro sysfs sys; mount -t tmpfs shm dev/shm",
            f"pivot_root . mnt; umount --lazy /mnt; hostname {self.name}",
        )
        (self._first,) = psutil.Process(self._holder.pid).children()
        self._link = f"{self.name}-{next(self._numbers)}"  # The last boot's may outlive it for a moment.
        self._network.ip(
            f"link add name {self._link} up master switch type veth peer name eth0 netns {self._first.pid}"
        )
        # With a fixed hardware address, the others know it again after a boot.
        hardware = f"02:00:00:00:00:{int(self.address.rpartition('.')[2]):02x}"
        self.run(
            f"ip link set lo up; ip link set eth0 address {hardware} up; ip address add {self.address}/24 dev eth0"
        )

    def kill(self):
        """As a power cut does: nobody is told."""
        if not self.is_on:
            return
        try:
            self.cut_off()
        finally:
            self._holder.communicate()
            self._holder = None
            while self._commands:
                self._commands.pop().process.wait()

    def cut_off(self):
        self._network.ip(f"link set dev {self._link} nomaster")

    def reconnect(self):
        self._network.ip(f"link set dev {self._link} master switch")

    def start(self, script):
        """Begin a shell command in the host's home."""
        enter = ["nsenter", "--target", str(self._first.pid), *_KINDS, "bash", "-ec", f"cd; {script}"]
        log = self.path(f"/var/log/command-{next(self._numbers)}")
        self._commands.append(Command(f"{self.name}$ {script}", enter, self.environment, log))
        return self._commands[-1]

    def run(self, script, status=0):
        return self.start(script).finish(status)

    def processes(self, words):
        """The host's own that have these words in their command line."""
        own, found = os.readlink(f"/proc/{self._first.pid}/ns/pid"), []
        for process in psutil.process_iter():
            with contextlib.suppress(OSError, psutil.Error):
                if os.readlink(f"/proc/{process.pid}/ns/pid") == own and words in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def unroutable_attempts(self):
        names, counts = Path(f"/proc/{self._first.pid}/net/snmp").read_text().splitlines()[:2]
        return int(counts.split()[names.split().index("OutNoRoutes")])

    def _install(self, mounts):
        for folder in (HOME, "/tmp", "/var/log", "/run", "/mnt", "/proc", "/sys", "/dev/shm"):
            self.path(folder).mkdir(parents=True, exist_ok=True)
        for path, source in mounts.items():
            self.path(path).mkdir(parents=True, exist_ok=True) if Path(source).is_dir() else self.write(path, "")
        names = {"localhost": "127.0.0.1", **self._network.addresses}
        self.write("/etc/hosts", "".join(f"{address} {name}\n" for name, address in names.items()))
        self.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
        self.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
        # With this file in its home, Ray's dashboard does not ask cloud metadata services about the host.
        self.write("ray_bootstrap_config.yaml", "{}")


class Command:
    def __init__(self, title, words, environment, log):
        self._title, self._log = title, log
        with log.open("w") as output:  # Daemons would keep a pipe open.
            self.process = subprocess.Popen(
                words, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    @property
    def output(self):
        return self._log.read_text()

    def require_running(self):
        assert self.process.poll() is None, f"{self._title}\nended early:\n{self.output}"

    def finish(self, status=0):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(600)
        assert self.process.returncode == status, f"{self._title}\nstatus {self.process.returncode}:\n{self.output}"
        return self.output


def _hold(namespaces, *script):
    """A process in new namespaces, which runs the script and lasts until its input is closed."""
    command = ["unshare", *namespaces, "bash", "-ec", "\n".join([*script, _WAIT])]
    holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    if holder.stdout.readline() != "ready\n":
        holder.communicate()
        raise RuntimeError(f"These namespaces could not be set up: {command}")
    return holder


def _programs():
    python = [sys.prefix, sys.base_prefix, *sys.path, sys.pycache_prefix, ROOT, shutil.which("weed")]
    paths = {Path(path).absolute() for path in (*_SYSTEM, *(f"/etc/{name}" for name in _SETTINGS), *python) if path}
    return sorted(path for path in paths if path.exists() and not paths.intersection(path.parents))
