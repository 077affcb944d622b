"""`softhca status` and `--trace` with stock programs, and records whose file doesn't keep up."""

import json
import os
import pty
import re
import select
import shutil
import signal

from harness import TestCase, wait_until
from harness.process import give_to_user

PING_PONG = "ibv_rc_pingpong -g 0 -p {port}"


class Status(TestCase):
    def status(self, options=""):
        return self.host.run("softhca status", options).out

    def snapshot(self, options=""):
        return json.loads(self.status(f"--json {options}"))

    def waiting_server(self, program=PING_PONG + " -e"):
        self.host.emulator().listen(program)
        return self.snapshot()["processes"][-1]["pid"]

    def on_terminal(self, until, env=None):
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        self.host.start("softhca status --watch", stdout=slave, env=env)
        os.close(slave)
        seen = bytearray()

        def has_come():
            while select.select([master], [], [], 0)[0]:
                seen.extend(os.read(master, 4096))
            return until in seen

        wait_until(has_come, f"{until} on the terminal")
        return bytes(seen)

    def test_it_works_while_the_program_is_stopped(self):
        pid = self.waiting_server()
        os.kill(pid, signal.SIGSTOP)
        self.addCleanup(os.kill, pid, signal.SIGCONT)
        shown = self.status()
        self.assertRegex(shown, r"QP 0x\w+: RC, INIT")
        self.assertIn("receive queue: head 500, tail 0, size 500, full", shown)
        self.assertIn("holds 0 of 501, armed, 0 events not acknowledged", shown)
        self.assertRegex(shown, r"MR 0x\w+: rkey 0x\w+, 4096 bytes")

    def test_a_pid_narrows_it(self):
        self.waiting_server()
        pid = self.waiting_server()
        self.assertEqual(len(self.snapshot()["processes"]), 2)
        [process] = self.snapshot(f"--pid {pid}")["processes"]
        self.assertEqual(process["pid"], pid)

    def test_it_shows_rdma_cm_ids(self):
        self.host.emulator().hold().start("rping -s -a 127.0.0.1 -p 7000")
        wait_until(lambda: "listening, 127.0.0.1:7000" in self.status(), "the listener")

    def test_a_programs_name_stays_text_and_within_80_columns(self):
        name = "\x1b[2J" * 14
        shutil.copy(shutil.which("ibv_rc_pingpong"), self.folder / name)
        self.waiting_server(f"'./{name}' -g 0 -p {{port}}")
        self.assertEqual(self.snapshot()["processes"][0]["program"], name)
        self.assertNotIn("\x1b", self.status())
        self.assertLessEqual(max(map(len, self.status().splitlines())), 80)

    def test_watching_shows_rates_and_honours_no_color(self):
        self.waiting_server()
        self.assertIn(b"\x1b[1msofthca0", self.on_terminal(b"packets/s"))
        self.assertNotRegex(self.on_terminal(b"posts/s", {"NO_COLOR": "1"}), rb"\x1b\[\d*m")

    def test_watching_ends_with_the_emulator(self):
        emulator = self.host.emulator().hold()
        watcher = self.host.start("softhca status --watch").wait_for_output("softhca0")
        emulator.release()
        self.assertIn("The emulator has ended", watcher.finish().out)

    def test_without_an_emulator_it_says_so(self):
        self.assertIn("no such emulator", self.host.run("softhca status", status=125).err)

    def test_a_timeout_prints_it(self):
        self.waiting_server()
        run = self.host.emulator("--timeout 0.1").run("sleep 600", status=124)
        self.assertIn("waiting for:   the program to move it to RTR", run.err)


class Records(TestCase):
    def record(self, options, program=PING_PONG + " -n 2 -e"):
        """Returns what the last run printed."""
        emulator = self.host.emulator(f"--fabric recorded {options}").hold()
        self.run_pair((emulator, emulator), program)
        return emulator.holder.finish().err

    def kinds_at(self, level):
        self.record(f"--trace trace {level}")
        return {line[33:43].strip() for line in (self.folder / "trace").read_text().splitlines()}

    def test_levels_keep_the_hot_path_out(self):
        control = {"verb", "state"}
        requests = control | {"post", "match", "completion", "event"}
        self.assertEqual(self.kinds_at("--trace-level control"), control)
        self.assertEqual(self.kinds_at(""), requests)
        self.assertEqual(self.kinds_at("--trace-level packets"), requests | {"packet"})

    def test_a_trace_ties_a_loss_and_its_retry_to_the_wr_id(self):
        trace = self.record("--trace - --trace-level packets "
                            "--fault drop=100%,opcode=send_first,nth=1")
        self.assertRegex(trace, r"(?s)post +wr_id 2: SEND, 4096 bytes"
                                r".*packet +wr_id 2: SEND_FIRST PSN (\d+)"
                                r".*drop +wr_id 2: SEND_FIRST PSN \1, 1024 bytes: an injected fault"
                                r".*packet +wr_id 2: NAK \(sequence error\) PSN \1"
                                r".*retry +wr_id 2: goes back to PSN \1"
                                r".*completion wr_id 2: send on CQ \d+: IBV_WC_SUCCESS")

    def test_a_full_disk_is_reported_for_each_record(self):
        said = self.record("--pcap /dev/full --trace /dev/full --timeline /dev/full")
        for option in "--pcap", "--trace", "--timeline":
            self.assertRegex(said, f"{option} /dev/full is incomplete: [1-9].*No space left")

    def test_a_reader_that_is_stuck_stalls_nothing_and_is_reported(self):
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        give_to_user(pipe)
        self.addCleanup(os.close, os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))
        said = self.record("--pcap pipe", PING_PONG + " -s 1048576 -n 40")
        losses = re.search(r"(\d+) packets were left out and (\d+) bytes", said)
        packets, unwritten = losses.groups()
        self.assertGreater(int(packets), 0)
        self.assertGreater(int(unwritten), 60 << 20)
