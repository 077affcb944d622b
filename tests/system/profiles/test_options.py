"""--profile with the other options, and what a wrong GID is told."""

import re

from harness import TestCase
from launch import cm

PORT = "/sys/class/infiniband/softhca0/ports/1"
TABLE = (r"softhca0 has \[0\] fe80::\S+ \(RoCE v1\), \[1\] fe80::\S+ \(RoCE v2\), "
         r"\[2\] 127\S+ \(RoCE v1\), \[3\] 127\S+ \(RoCE v2\)\. Use sgid_index ")


class Options(TestCase):
    def max_sges(self, options):
        shown = self.host.run("softhca run --isolated", options, "-- ibv_devinfo -v").out
        return [int(value) for value in re.findall(r"max_sge:\s+(\d+)", shown)]

    def refusal(self, options):
        return self.host.run("softhca run", options, "-- true", status=125).err

    def test_each_device_has_its_own_and_the_last_repeats(self):
        self.assertEqual(self.max_sges("--profile ConnectX,rxe"), [30, 32])
        self.assertEqual(self.max_sges("--profile default --profile connectx --devices 3"),
                         [32, 30, 30])

    def test_a_limit_applies_on_top_in_either_order(self):
        self.assertEqual(self.max_sges("--limit max_sge=31 --profile connectx,rxe"), [30, 31])
        self.assertEqual(self.max_sges("--profile connectx --limit max_sge=4"), [4])

    def test_mistakes_are_named(self):
        self.assertIn("at most 30", self.refusal("--limit max_sge=31 --profile connectx"))
        self.assertIn("2 profiles for 1 device", self.refusal("--profile rxe,rxe --devices 1"))
        self.assertRegex(self.refusal("--profile conectx"), "'conectx'.*No such file.*connectx")
        self.assertIn("Is a directory", self.refusal("--profile ."))
        self.assertIn("too large", self.refusal("--profile /dev/zero"))

    def test_it_is_part_of_the_shape(self):
        plain = self.host.emulator().hold()
        self.assertEqual(self.host.emulator("--profile default").folder(), plain.folder())
        self.assertNotEqual(self.host.emulator("--profile rxe").folder(), plain.folder())
        named = self.host.emulator("--fabric f --profile rxe --limit max_qp=9").hold()
        self.assertEqual(self.host.emulator("--fabric f --profile rxe").folder(), named.folder())
        self.assertIn("a different --profile", self.refusal("--fabric f --profile connectx"))

    def test_a_list_matches_whether_or_not_its_last_profile_is_repeated(self):
        named = self.host.emulator("--fabric f --devices 3 --profile rxe,connectx").hold()
        repeated = self.host.emulator("--fabric f --profile rxe,connectx,connectx")
        self.assertEqual(repeated.folder(), named.folder())
        for other in "rxe", "rxe,rxe", "rxe,connectx,rxe":
            self.assertIn("a different --profile", self.refusal(f"--fabric f --profile {other}"))


class Gids(TestCase):
    def filled_slots(self, emulator):
        found = emulator.run(["sh", "-c", f"cd {PORT}/gid_attrs/types; grep -s . *"], status=None)
        return found.out.replace("RoCE ", "").split()

    def test_gid_change_moves_the_address_and_then_moves_it_back(self):
        emulator = self.host.emulator("--profile connectx").hold()
        before = self.filled_slots(emulator)
        self.host.run("softhca inject --profile connectx gid-change")
        self.assertEqual(self.filled_slots(emulator), ["0:IB/v1", "1:v2", "4:IB/v1", "5:v2"])
        self.run_pair((emulator,) * 2, "ibv_rc_pingpong -n 5 -g 5 -p {port}")
        self.run_pair((emulator,) * 2, "ibv_rc_pingpong -n 5 -g 1 -p {port}")
        cm.rping((emulator,) * 2)
        self.host.run("softhca inject --profile connectx gid-change")
        self.assertEqual(self.filled_slots(emulator), before)
        self.assertEqual(before, ["0:IB/v1", "1:v2", "2:IB/v1", "3:v2"])

    def errors_of_pingpong(self, sides, servers_index, clients_index):
        command = "ibv_rc_pingpong -n 5 -p {port} -g "
        server, port = sides[0].listen(command + servers_index)
        client = sides[1].start(command.format(port=port) + clients_index, sides[0].address)
        client.finish(status=1)
        server.terminate()
        return " ".join((server.stop().err + client.err).split())

    def test_another_family_is_told_the_table(self):
        self.allow_findings("bad-modify")
        errors = self.errors_of_pingpong(self.one_emulator("--profile connectx"), "0", "3")
        self.assertRegex(errors, f"sgid_index 0 is fe80:.*{TABLE}3")

    def test_another_version_is_told_the_table(self):
        self.allow_findings("peer-mismatch")
        for sides in self.one_emulator, self.two_emulators:
            errors = self.errors_of_pingpong(sides("--profile connectx"), "3", "2")
            self.assertRegex(errors, f"sgid_index 2 is RoCE v1.*{TABLE}3")

    def test_a_capture_shows_roce_v1(self):
        self.need("tshark")
        options = "--fabric f --profile connectx"
        emulator = self.host.serve(f"{options} --pcap v1.pcap")
        self.run_pair(self.one_emulator(options), "ibv_rc_pingpong -n 5 -g 0 -p {port}")
        emulator.terminate()
        emulator.finish()
        shown = self.host.run("tshark -r v1.pcap -T fields -e eth.type -e infiniband.grh.sgid",
                              "-e infiniband.bth.p_key").out
        self.assertEqual(set(shown.splitlines()), {"0x8915\tfe80::253:48ff:7f00:1\t65535"})
