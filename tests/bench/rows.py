"""The rows for two programs: floors, bandwidth, latency, and what objects cost."""

from harness.network import why_no_namespaces
from row import Row, reference, trial
from trials import Trials

MIB = 1 << 20
PATHS = "local", "udp"
LATENCY_TESTS = "ib_send_lat", "ib_write_lat"
HEADLINE_TARGETS = {"local": 2, "udp": 0.7}


def floors():
    figure = reference(Trials.floors).figure
    yield Row("floor: local copy", "Gb/s", figure("local"))
    for mtu in 4096, 1024:
        yield Row(f"floor: udp copy, MTU {mtu}", "Gb/s", figure(f"udp{mtu}"))
    yield Row("floor: process_vm_writev, 8 bytes", "us", figure("write"))
    yield Row("floor: yield to another process", "us", figure("switch"))
    yield Row("floor: udp send and receive, 8 bytes", "us", figure("datagram"))


def bandwidths():
    tcp = reference(Trials.tcp_bandwidth, 65536).figure("gbps")
    targets = {("local", 4096): 1.0, ("local", 1024): 0.8, ("udp", 4096): 0.4, ("udp", 1024): 0.3}
    for (path, mtu), least in targets.items():
        count = 20000 if path == "local" else 10000
        for program in "ib_write_bw", "ib_send_bw", "ib_read_bw":
            run = trial(Trials.bandwidth, path, f"{program} -s 65536 -m {mtu} -n {count}")
            is_headline = (program, mtu) == ("ib_write_bw", 4096)
            yield Row(f"{path} {program}, MTU {mtu}", "Gb/s", run.figure("gbps"), tcp,
                      HEADLINE_TARGETS[path] if is_headline else least, headline=is_headline)
    command = "ib_write_bw -s 65536 -m 4096 -n 20000"
    yield Row("local ib_write_bw, against the copy floor", "Gb/s",
              trial(Trials.bandwidth, "local", command).figure("gbps"),
              reference(Trials.floors).figure("local"), 0.9, headline=True)
    yield Row("local ib_write_bw --mmap, in /dev/shm", "Gb/s",
              trial(Trials.bandwidth, "local", command, mapped=True).figure("gbps"), tcp, 5,
              headline=True)
    if not why_no_namespaces():
        run = trial(Trials.bandwidth, "veth", "ib_write_bw -s 65536 -m 1024 -n 4000")
        yield Row("two hosts on a veth: ib_write_bw, MTU 1024", "Gb/s", run.figure("gbps"), tcp)


def latency(path, program, **options):
    return trial(Trials.latency, path, f"{program} -n 10000", **options)


def latencies():
    tcp = reference(Trials.tcp_latency).figure("us")
    targets = {"local": {"median": 0.5, "p99": 3}, "udp": {"median": 1.5, "p99": 6}}
    for path in PATHS:
        for program in LATENCY_TESTS:
            for name, most in targets[path].items():
                yield Row(f"{path} {program}, {name}", "us", latency(path, program).figure(name),
                          tcp, most=most, headline=name == "median")


def message_rates():
    def rate(path, **options):
        command = f"ib_write_bw -s 64 -n {1000000 if path == 'local' else 500000}"
        return trial(Trials.bandwidth, path, command, **options).figure("mmps")

    tcp = reference(Trials.tcp_bandwidth, 64).figure("mmps")
    yield Row("udp ib_write_bw -s 64", "M/s", rate("udp"), tcp, least=0.5)
    yield Row("local ib_write_bw -s 64", "M/s", rate("local"), tcp, least=1.5)
    yield Row("--check warn against off, -s 64", "M/s", rate("local"),
              rate("local", options="--check off"), least=0.95)


def crowds():
    for path in PATHS:
        for program in LATENCY_TESTS:
            yield Row(f"one core: {path} {program}, median", "us",
                      latency(path, program, cores=1).figure("median"), most=100)
    for path in PATHS:
        for name in "median", "p99":
            yield Row(f"two terminals: {path} ib_write_lat, {name}", "us",
                      latency(path, "ib_write_lat", apart=True).figure(name))
    yield Row("MPI all-reduce, 8 ranks, against TCP", "us", trial(Trials.allreduce).figure("us"),
              reference(Trials.allreduce_over_tcp).figure("us"), most=3)


def busy_neighbours():
    """Means, because what a crowd does is to make a few messages wait very long."""
    quiet, crowded = (trial(Trials.exchange, 20000, spinners).figure("mean") for spinners in (0, 2))
    yield Row("beside two spinners: one WRITE at a time", "us", crowded, quiet, most=5,
              headline=True)
    for path in PATHS:
        for program in LATENCY_TESTS:
            # A build that only yields would take minutes.
            crowded = latency(path, program, spinners=2)._replace(is_compared=False)
            yield Row(f"beside two spinners: {path} {program}, mean", "us",
                      crowded.figure("mean"), latency(path, program).figure("mean"), most=5)


def costs():
    qps = trial(Trials.costs, "qps", 10000).figure
    yield Row("cost: WRITE beside 10,000 idle QPs", "us", qps("crowded_us"), qps("alone_us"),
              most=1.1)
    yield Row("cost: memory of an idle QP", "KiB", qps("kib_each"), most=16)
    yield Row("cost: fds and mappings of 10,000 QPs", "", qps("handles"), most=100)
    for name, job, amount in (("1,000 QPs", "qps", 1000), ("3,000 MRs", "mrs", 3000),
                              ("a 16 MiB WRITE", "message", 16 * MIB)):
        few, many = (trial(Trials.costs, job, times * amount).figure for times in (1, 10))
        yield Row(f"cost: 10 x {name}, time", "ms", many("ms"), few("ms"), most=12)
        yield Row(f"cost: 10 x {name}, memory", "KiB", many("kib"), few("kib"), most=12)
    for path, options in ("local", ""), ("udp", "--wire udp"):
        bulk = trial(Trials.costs, "bulk", 128 * MIB, options).figure
        yield Row(f"cost: {path} slowest WRITE during 128 MiB", "us", bulk("longest_us"),
                  bulk("bulk_us"), most=0.1)
    region = trial(Trials.costs, "region", 1024 * MIB).figure
    yield Row("cost: registering 1 GiB, time", "ms", region("ms"))
    yield Row("cost: registering 1 GiB, memory", "KiB", region("kib"), most=1024)
    yield Row("idle emulator, memory", "MiB", trial(Trials.idle).figure("mib"), most=10)
    yield Row("idle emulator, CPU", "ms/s", trial(Trials.idle).figure("cpu"), most=0)
    yield Row("softhca run --isolated -- true", "ms", trial(Trials.start_up).figure("ms"), most=30,
              headline=True)


ROWS = [*floors(), *bandwidths(), *latencies(), *message_rates(), *crowds(),
        *busy_neighbours(), *costs()]
