"""The measurements. Each trial starts its own emulators, and returns a few named figures."""

import atexit
import contextlib
import functools
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

from harness import TestCase
from harness.case import BUILD, make_folder
from harness.process import Process, give_to_user, process_status
from row import Figures, Trial

START_UPS = 10
IDLE_S = 0.5
MAPPED_BYTES = 1 << 20
MPIRUN = "mpirun -n 8 --oversubscribe --bind-to none"
MPI_OVER_TCP = "--mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo"
MPI_OVER_VERBS = ("--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self "
                  "-x UCX_TLS=rc_verbs,ud_verbs,self")


@contextlib.contextmanager
def pinned(cores):
    """What is started meanwhile runs on that many cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def figures_of(process):
    """From the lines `name = number`, which qperf and the benchmark's own programs print."""
    return {name: float(value)
            for name, value in re.findall(r"(?m)^ *(\w+) += +(-?[\d.]+)", process.out)}


def perftest_columns(process: Process) -> list[float]:
    return [float(word) for word in re.search(r"(?m)^ *\d+ +\d+ .*", process.out)[0].split()]


@functools.cache
def programs_of(build: Path) -> Path:
    """A copy of that build's softhca, beside this build's programs, which any user can run."""
    folder = make_folder()
    atexit.register(shutil.rmtree, folder)
    for part in "bin", "lib/softhca":
        shutil.copytree(build / part, folder / part)
    shutil.copytree(BUILD / "tests/bench/bin", folder / "bin", dirs_exist_ok=True)
    for path in folder.rglob("*"):
        give_to_user(path)
    return folder / "bin"


class Trials(TestCase):
    """The tests' harness gives a trial a network of its own, and runs nothing as root."""

    @classmethod
    def measure(cls, build: Path, trial: Trial) -> Figures:
        """Any trial takes the option `cores`."""
        trials = cls()
        options = dict(trial.options)
        with contextlib.ExitStack() as cleanups, pinned(options.pop("cores", 2)):
            trials.addCleanup = cleanups.callback
            trials.setUp()
            trials.environment["PATH"] = f"{programs_of(build)}:{trials.environment['PATH']}"
            return trial.function(trials, *trial.arguments, **options)

    def _client_of_pair(self, sides, server, client, apart=False):
        """Both are in one session, as in a script, or `apart`, as in two terminals."""
        port = self.host.free_port()
        first = sides[0].start(server.format(port=port), start_new_session=apart)
        first.wait_for(lambda: self.host.is_listening(port), "the listening port")
        second = sides[1].start(client.format(port=port), start_new_session=apart).finish()
        first.finish()
        return second

    def qperf(self, test):
        server = "qperf --listen_port {port}"
        client = f"{server} 127.0.0.1 --time 1 --unify_units --precision 6 {test} quit"
        return figures_of(self._client_of_pair([self.host] * 2, server, client))

    def tcp_bandwidth(self, size):
        bytes_per_s = self.qperf(f"--msg_size {size} tcp_bw")["bw"]
        return {"gbps": bytes_per_s * 8e-9, "mmps": bytes_per_s / size / 1e6}

    def tcp_latency(self):
        return {"us": self.qperf("tcp_lat")["latency"] / 1000}

    def _sides(self, path, options):
        if path == "veth":
            return [host.emulator(f"--address {host.address} {options}")
                    for host in self.two_hosts()]
        return self.one_emulator(options) if path == "local" else self.two_emulators(options)

    def start_spinners(self, count):
        """In the benchmark's session: Linux shares the CPUs between sessions first."""
        for _ in range(count):
            self.host.start(["sh", "-c", "while :; do :; done"], start_new_session=False)

    def exchange(self, count, spinners=0):
        self.start_spinners(spinners)
        return figures_of(self.host.emulator().run("bench_costs exchange", count,
                                                   start_new_session=False))

    def _file_in_memory(self):
        fd, name = tempfile.mkstemp(prefix="hca-bench-", dir="/dev/shm")
        self.addCleanup(os.unlink, name)
        os.ftruncate(fd, MAPPED_BYTES)
        os.close(fd)
        give_to_user(name)
        return name

    def perftest(self, path, command, options="", apart=False, mapped=False):
        """The numbers in its line of results. Each side's buffer can be a `mapped` file."""
        sides = self._sides(path, options)
        near, far = (command + " -F -p {port}" +
                     (f" --mmap={self._file_in_memory()}" if mapped else "") for _ in sides)
        client = self._client_of_pair(sides, near, f"{far} {sides[0].address}", apart)
        return perftest_columns(client)

    def bandwidth(self, path, command, **options):
        columns = self.perftest(path, command + " --report_gbits --noPeak", **options)
        return {"gbps": columns[3], "mmps": columns[4]}

    def latency(self, path, command, spinners=0, **options):
        self.start_spinners(spinners)
        columns = self.perftest(path, command, **options)
        return {"median": columns[4], "mean": columns[5], "p99": columns[7]}

    def floors(self):
        return figures_of(self.host.run("bench_floors"))

    def allreduce_over_tcp(self):
        return figures_of(self.host.run(MPIRUN, MPI_OVER_TCP, "bench_allreduce"))

    def allreduce(self):
        return figures_of(self.host.emulator().run(MPIRUN, MPI_OVER_VERBS, "bench_allreduce"))

    def costs(self, job, amount, options=""):
        return figures_of(self.host.emulator(options).run("bench_costs", job, amount))

    def idle(self):
        """With its UDP port open, and a program that has made a QP and waits for a peer."""
        def cpu_ms():
            return sum(int(path.read_text().split()[0]) / 1e6
                       for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))

        pid = self.host.serve("--wire udp").pid
        self.host.emulator("--wire udp").listen("ibv_rc_pingpong -g 0 -p {port}")
        time.sleep(IDLE_S / 10)
        before_ms = cpu_ms()
        time.sleep(IDLE_S)
        return {"cpu": (cpu_ms() - before_ms) / IDLE_S,
                "mib": int(process_status(pid)["VmRSS"].split()[0]) / 1024}

    def start_up(self):
        """A shell takes the time, so that the harness's own is left out. It counts whole ms."""
        for name in "XDG_RUNTIME_DIR", "TMPDIR":
            self.environment.pop(name, None)
        runs = "softhca run --isolated -- true; " * START_UPS
        script = f"TIMEFORMAT='s = %3R'; {{ time {{ {runs} }} }} 2>&1"
        return {"ms": figures_of(self.host.run(["bash", "-ec", script]))["s"] * 1000 / START_UPS}
