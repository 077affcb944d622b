"""Network namespaces, and mounts that are a test's own.

The test process holds the privileges: root's, or those of a user namespace in which it keeps its
own uid. The programs that it starts have none, because they lose them at exec.
"""

import contextlib
import ctypes
import functools
import os
import subprocess
from pathlib import Path

from .process import words

CLONE_NEWNS = 0x00020000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
MNT_DETACH = 2
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
PR_SET_CHILD_SUBREAPER = 36
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_RAISE = 2
CAP_NET_ADMIN = 12
CAPABILITY_VERSION_3 = 0x20080522
SEARCH_PATH = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name, *arguments):
    if getattr(_libc, name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _prctl(*arguments):
    _call("prctl", *map(ctypes.c_ulong, (*arguments, 0, 0, 0, 0)[:5]))


def adopt_orphans():
    """An emulator that outlives its run then becomes this process's child, and can be found."""
    _prctl(PR_SET_CHILD_SUBREAPER, 1)


def _leave_the_host_network():
    uid, gid = os.geteuid(), os.getegid()
    if uid:
        _call("unshare", CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    _call("unshare", CLONE_NEWNET)


@functools.cache
def why_no_namespaces():
    """None if they can be made. A child tries first, since an attempt can't be taken back."""
    child = os.fork()
    if not child:
        try:
            _leave_the_host_network()
        except OSError as error:
            os._exit(error.errno)
        os._exit(0)
    error = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if error:
        return f"this user can't make a network namespace: {os.strerror(error)}"
    _leave_the_host_network()
    return None


def mount_tmpfs(path, options):
    """Only this process and those that it starts from now on see it."""
    _call("unshare", CLONE_NEWNS)
    _call("mount", None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None)
    _call("mount", b"tmpfs", bytes(path), b"tmpfs", ctypes.c_ulong(0), options.encode())


def unmount(path):
    _call("umount2", bytes(path), MNT_DETACH)


def _keep_net_admin_across_exec():
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    sets = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable; low words, then high
    _call("capget", header, sets)
    sets[2] |= 1 << CAP_NET_ADMIN
    _call("capset", header, sets)
    _prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_ADMIN)


class Namespace:
    """A new network with only a loopback interface. The test process moves into it."""

    def __init__(self):
        _call("unshare", CLONE_NEWNET)
        self.fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.configure("ip link set lo up")

    def close(self):
        os.close(self.fd)

    @contextlib.contextmanager
    def entered(self):
        """Sockets and processes that are made meanwhile belong to this namespace."""
        with open("/proc/thread-self/ns/net") as before:
            _call("setns", self.fd, CLONE_NEWNET)
            try:
                yield
            finally:
                _call("setns", before.fileno(), CLONE_NEWNET)

    def configure(self, *command, pass_fds=()):
        """Runs ip, ethtool, nft or the like with the right to change this network."""
        with self.entered():
            result = subprocess.run(words(*command), preexec_fn=_keep_net_admin_across_exec,
                                    env={"PATH": SEARCH_PATH}, pass_fds=pass_fds, text=True,
                                    capture_output=True)
        if result.returncode:
            raise AssertionError(f"{result.args}: {result.stderr}")
        return result.stdout

    def link_to(self, peer, interface):
        """A veth pair whose ends both have the name `interface`."""
        self.configure(f"ip link add name {interface} type veth peer name {interface}",
                       f"netns /proc/self/fd/{peer.fd}", pass_fds=[peer.fd])
        for end in self, peer:
            end.configure(f"ip link set {interface} up")
