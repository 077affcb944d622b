"""What a full timeline costs the browser: the CPU time of its main thread."""

from typing import Callable

from harness.browser import Browser
from row import Figures, Row, trial
from trials import Trials

LOSSY_WRITES = "ib_write_bw -F -q 4 -m 1024 -s 16384 -n 1200 -t 8 -p {port}"


def browse(trials: Trials) -> Figures:
    trials.need("ib_write_bw")
    emulator = trials.host.emulator("--fabric drawn --timeline page.html --seed 1 --fault drop=1%")
    trials.run_pair((emulator.hold(), emulator), LOSSY_WRITES)
    assert "holds the first 100000" in emulator.holder.finish().err
    browser = Browser(trials)

    def milliseconds(action: Callable[..., None], argument: str) -> float:
        before_s = browser.cpu_s()
        action(argument)
        return (browser.cpu_s() - before_s) * 1e3

    figures = {"open": milliseconds(browser.open, (trials.folder / "page.html").as_uri()),
               "next": milliseconds(browser.press, "n")}
    browser.press("/")
    figures["search"] = milliseconds(browser.type, "lost")
    said = " ".join(browser.texts("[role=status]"))
    assert "Trouble 1 of" in said and "Match 1 of" in said, f"the keys had no effect: {said!r}"
    return figures


BROWSING = trial(browse)
ROWS = [
    Row("timeline of 100,000 events: opening", "ms", BROWSING.figure("open"), most=2000),
    Row("timeline of 100,000 events: next trouble", "ms", BROWSING.figure("next"), most=100),
    Row("timeline of 100,000 events: search", "ms", BROWSING.figure("search"), most=300),
]
