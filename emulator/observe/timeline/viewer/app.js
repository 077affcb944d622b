/*
 * The page. All that the reader has chosen is in `state`, and so in the address after its '#':
 *
 *     row=12  show=qp:0x12|pid:4711|node:node2  verbs=0
 *     lanes=host|process  find=TEXT  topology=0|1
 */

function filterFor({ show, verbs }) {
  const [, kind, value] = /^(\w+):(.*)$/s.exec(show) ?? [],
    number = Number(value);
  const touches = test => row =>
    (row.end ? test(row.end) : kind !== "node" || !row.node || row.node === value) ||
    (row.to !== undefined && test(row.to));
  const isChosen =
    kind === "qp"
      ? row => row.qps.includes(number) || !row.end
      : kind === "pid"
        ? touches(end => end.pid === number)
        : kind === "node"
          ? touches(end => end.node === value)
          : () => true;
  return row =>
    isChosen(row) &&
    (verbs !== "0" || row.failure || (row.kind !== "verb" && row.kind !== "state"));
}

class App {
  constructor(record) {
    this.record = record;
    this.fabric = new Fabric(record.cabling);
    this.rows = makeRows(record.lines, this.fabric);
    linkRequests(this.rows);
    this.ends = new Ends(this.rows);
    findTroubles(this.rows);

    const choose = row => this.choose(row),
      hasHosts = record.cabling.hosts.length > 1;
    const busyHosts = new Set([...this.ends.known.values()].map(end => end.node).filter(Boolean));
    this.defaults = {
      row: "",
      show: "",
      verbs: "1",
      find: "",
      lanes: busyHosts.size > 1 ? "host" : "process",
      topology: hasHosts ? "1" : "0",
    };
    this.state = {};
    this.details = new Details(record, this.rows, choose);
    this.topology = new Topology(this.fabric, this.ends);
    this.overview = new Overview(choose);
    this.diagram = new Diagram({
      glossary: record.glossary,
      marksOf: row => this.marksOf(row),
      onChoose: choose,
      onDraw: (first, rowCount) => this.overview.showWindow(first, rowCount),
    });
    $("gaps").textContent = describeGaps(record);
    $("lane-choice").hidden = busyHosts.size < 2;
    this.listFilters(hasHosts);
    this.listen();
    this.followAddress();
    this.diagram.main.focus();
  }

  listFilters(hasHosts) {
    const ends = [...this.ends.known.values()],
      nodes = new Set(ends.map(end => end.node));
    const processes = new Map(
      ends.filter(end => end.pid).map(end => [end.pid, nameOfEnd({ ...end, isSplit: false })]),
    );
    const groups = {
      Hosts: this.record.cabling.hosts
        .filter(node => hasHosts && nodes.has(node))
        .map(node => new Option(node, "node:" + node)),
      Processes: [...processes].map(([pid, name]) => new Option(name, "pid:" + pid)),
      QPs: [...this.ends.qps.keys()].map(qp => new Option("QP " + hex(qp), "qp:" + hex(qp))),
    };
    for (const [title, options] of Object.entries(groups)) {
      const group = Object.assign(element("optgroup"), { label: title });
      for (const option of options) group.append(option);
      if (options.length) $("filter").append(group);
    }
  }

  listen() {
    $("filter").onchange = () => this.go({ show: $("filter").value });
    $("setup").onchange = () => this.go({ verbs: $("setup").checked ? "1" : "0" });
    $("lane-unit").onchange = () => this.go({ lanes: $("lane-unit").value });
    $("search").oninput = () => this.go({ find: $("search").value }, "replaceState");
    $("next-match").onclick = () => this.stepThroughMatches(1);
    $("previous-match").onclick = () => this.stepThroughMatches(-1);
    $("next").onclick = () => this.stepThroughTroubles(1);
    $("previous").onclick = () => this.stepThroughTroubles(-1);
    $("show-fabric").onclick = () => this.go({ topology: this.state.topology === "1" ? "0" : "1" });
    $("help").onclick = () => this.go({ row: "" });
    window.onpopstate = () => this.followAddress();
    window.onresize = () => {
      this.diagram.fit();
      this.overview.show(this.shown, this.stops, this.matches);
      this.diagram.draw();
    };
    document.onkeydown = event => {
      const action =
        !event.ctrlKey && !event.metaKey && !event.altKey && this.keysFor(event)[event.key];
      if (!action) return;
      event.preventDefault();
      action();
    };
  }

  keysFor({ target, shiftKey }) {
    if (target === $("search"))
      return {
        Enter: () => this.stepThroughMatches(shiftKey ? -1 : 1),
        Escape: () => this.diagram.main.focus(),
      };
    if (target.tagName === "SELECT") return {};
    const page = this.diagram.rowsInView;
    return {
      ArrowDown: () => this.move(1),
      ArrowUp: () => this.move(-1),
      PageDown: () => this.move(page),
      PageUp: () => this.move(-page),
      Home: () => this.move(-Infinity),
      End: () => this.move(Infinity),
      n: $("next").onclick,
      p: $("previous").onclick,
      t: $("show-fabric").onclick,
      Escape: $("help").onclick,
      "/": () => {
        $("search").focus();
        $("search").select();
      },
    };
  }

  followAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    this.apply(
      Object.fromEntries(
        Object.entries(this.defaults).map(([name, usual]) => [name, given.get(name) ?? usual]),
      ),
    );
  }

  /* Small steps replace the latest entry of the history, so that Back undoes a whole jump. */
  go(changes, method = "pushState") {
    const state = { ...this.state, ...changes };
    const address =
      "#" +
      new URLSearchParams(
        Object.entries(state).filter(([name, value]) => value !== this.defaults[name]),
      );
    this.apply(state);
    if (address !== (location.hash || "#")) history[method](null, "", address);
  }

  apply(state) {
    const before = this.state,
      changed = name => state[name] !== before[name];
    const isRefiltered = changed("show") || changed("verbs");
    this.state = state;
    if (isRefiltered || changed("lanes")) this.filter();
    if (isRefiltered || changed("find")) {
      this.matches = searchRows(this.shown, state.find, this.record.glossary);
      this.overview.show(this.shown, this.stops, this.matches);
    }
    this.chosen = /^\d+$/.test(state.row) ? this.rows[state.row] : undefined;
    const isShown = this.chosen !== undefined && holds(this.shown, this.chosen);
    if (changed("row") && isShown) this.diagram.reveal(this.chosen);
    if (changed("row") || isRefiltered) this.details.show(this.chosen, isShown);
    this.topology.show(state.topology === "1", this.chosen);
    this.showControls();
    this.diagram.draw();
  }

  /* The chosen row, or else the first in view, stays where it is on the screen. */
  filter() {
    const diagram = this.diagram,
      anchor = this.chosen && diagram.isInView(this.chosen) ? this.chosen : diagram.topRow;
    const offsetPx = anchor && diagram.offsetOf(anchor);
    this.shown = this.rows.filter(filterFor(this.state));
    this.stops = stopsAmong(this.shown);
    $("empty").textContent = this.shown.length
      ? ""
      : this.rows.length
        ? "No row passes this filter."
        : "Nothing was recorded: no program used an RDMA device while this emulator ran. Start the " +
          "program under the same softhca run, or with the same --fabric.";
    diagram.show(this.shown, new Lanes(this.shown, this.state.lanes, this.fabric));
    if (anchor) diagram.putAt(anchor, offsetPx);
  }

  showControls() {
    const { show, verbs, lanes, find, topology } = this.state,
      chosen = this.chosen;
    $("filter").value = show;
    $("setup").checked = verbs !== "0";
    $("lane-unit").value = lanes;
    if ($("search").value !== find) $("search").value = find;
    $("show-fabric").ariaPressed = topology === "1";
    $("summary").textContent =
      (this.shown.length < this.rows.length ? count(this.shown.length) + " of " : "") +
      plural(this.rows.length, "row");
    this.diagram.main.setAttribute("aria-activedescendant", chosen ? "row-" + chosen.index : "");

    const position = (rows, thing, things) =>
      !rows.length
        ? `No ${thing}`
        : chosen && holds(rows, chosen)
          ? `${capital(thing)} ${count(placeOf(rows, chosen.index) + 1)} of ${count(rows.length)}`
          : plural(rows.length, thing, things);
    this.say("troubles", position(this.stops, "trouble", "troubles"));
    this.say("matches", find.trim() ? position(this.matches, "match", "matches") : "");
  }

  say(id, text, isAnswer = false) {
    $(id).replaceChildren(element("span", isAnswer ? "answer" : "", text));
  }

  marksOf(row) {
    return [
      row === this.chosen && "selected",
      this.chosen && isRelated(row, this.chosen) && "related",
      holds(this.matches, row) && "found",
    ].filter(Boolean);
  }

  /* A link may lead to a row that the filter hides. */
  choose(row, method) {
    const filter = holds(this.shown, row)
      ? {}
      : filterFor({ ...this.state, verbs: "1" })(row)
        ? { verbs: "1" }
        : { show: "", verbs: "1" };
    this.go({ ...filter, row: String(row.index) }, method);
    this.diagram.reveal(row);
    if (document.activeElement === document.body) this.diagram.main.focus();
  }

  move(distance) {
    if (!this.shown.length) return;
    const from = this.chosen ?? this.diagram.topRow,
      isBetween = !this.chosen || !holds(this.shown, from);
    const place = placeOf(this.shown, from.index) + distance - (isBetween && distance > 0);
    this.choose(this.shown[Math.max(0, Math.min(place, this.shown.length - 1))], "replaceState");
  }

  stepThrough(rows, direction, id, thing) {
    const from = this.chosen?.index ?? (direction > 0 ? -1 : this.rows.length);
    const row = direction > 0 ? rows[placeOf(rows, from + 1)] : rows[placeOf(rows, from) - 1];
    const among = this.shown.length < this.rows.length ? " is shown" : "";
    if (row) this.choose(row);
    else
      this.say(
        id,
        `No ${!rows.length ? "" : direction > 0 ? "later " : "earlier "}${thing}${among}`,
        true,
      );
  }

  stepThroughTroubles(direction) {
    this.stepThrough(this.stops, direction, "troubles", "trouble");
  }

  /* A search that has reached the end goes round. */
  stepThroughMatches(direction) {
    const [first, last] =
      direction > 0
        ? [this.matches[0], this.matches.at(-1)]
        : [this.matches.at(-1), this.matches[0]];
    if (!this.state.find.trim()) this.say("matches", "Type what to find", true);
    else if (last && this.chosen && (this.chosen.index - last.index) * direction >= 0)
      this.choose(first);
    else this.stepThrough(this.matches, direction, "matches", "match");
  }
}

document.addEventListener("DOMContentLoaded", () => new App(readRecord()));
