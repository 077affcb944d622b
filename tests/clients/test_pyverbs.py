"""rdma-core's own test suite, as the distribution installs it."""

import gzip
import json
import sys
from pathlib import Path

from harness import TestCase

HERE = Path(__file__).parent
INSTALLED = Path("/usr/share/doc/rdma-core/tests")
# Those that need one vendor's hardware, and those that test rdma_cm and not verbs.
LEFT_OUT = ("test_mlx5", "test_efa", "test_cuda", "test_rdmacm")
LEAST_PASSES = 125


class Suite(TestCase):
    def unpack(self):
        self.assertTrue(INSTALLED.is_dir(), f"{INSTALLED} is missing; reinstall python3-pyverbs, "
                                            "with no dpkg path-exclude on /usr/share/doc")
        for path in INSTALLED.glob("*.py*"):
            if not path.name.startswith(LEFT_OUT):
                data = path.read_bytes()
                self.write(f"tests/{path.name.removesuffix('.gz')}",
                           gzip.decompress(data) if path.suffix == ".gz" else data)
        self.write("runner.py", (HERE / "pyverbs_runner.py").read_bytes())

    def check_suite(self, options=""):
        self.unpack()
        self.host.emulator(options).start([sys.executable], "-B runner.py").finish(patience_s=240)
        results = json.loads((self.folder / "results.json").read_text())

        if results["failed"]:
            self.fail("".join(f"\n{name}\n{why}" for name, why in results["failed"].items()))
        # Another release of the suite may not have them all.
        required = (HERE / "pyverbs_must_pass.txt").read_text().split()
        self.assertEqual({name: why for name, why in results["skipped"].items()
                          if name.removeprefix("tests.") in required}, {})
        self.assertGreaterEqual(len(results["passed"]), LEAST_PASSES)

    def test_passes_in_memory(self):
        self.check_suite()

    def test_passes_over_udp(self):
        self.check_suite("--wire udp")
