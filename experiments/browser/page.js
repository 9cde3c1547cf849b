// Shows the server's frames, and sends back moves, keys and orders. All that it is sent stays text.
const $ = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const socket = new WebSocket(location.href.split("#")[0].replace(/^http/, "ws"));
const send = (type, content) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify({ type, ...content }));
let frame = {};
let clicked = []; // the squares of a move that is half made
let answers = [];
let selected = new Set();
let goal = null;

socket.onmessage = ({ data }) => {
  const news = JSON.parse(data);
  if (news.message) $("message").textContent = news.message;
  if (news.frame) show(news.frame);
  if ("paused" in news) $("pause").textContent = news.paused ? "Play" : "Pause";
  if ("paused" in news && frame.mode) $("status").textContent = news.paused ? "The game is paused." : "";
};
socket.onclose = ({ reason }) => {
  $("message").textContent ||= reason || "The connection has ended.";
  document.querySelectorAll("button, select").forEach((control) => (control.disabled = true));
};

function show(next) {
  if (!next.mode || !frame.mode) [selected, goal] = [new Set(), null];
  if (next.seat !== frame.seat) {
    const options = Array.from({ length: next.seats ?? 0 }, (_, seat) => new Option(`Seat ${seat}`, seat));
    $("seat").replaceChildren(...options);
    $("seat").value = next.seat;
  }
  [frame, clicked] = [next, []];
  answers = (frame.questions ?? []).map(({ moves }) => moves[0].number);
  document.title = document.querySelector("h1").textContent = frame.title;
  const played = frame.last ? `Your opponent played ${frame.last.name}. ` : "";
  const score = "score" in frame ? `Your score is ${+frame.score.toFixed(2)}.` : "";
  $("facts").textContent = frame.facts ?? played + score;
  $("status").textContent = frame.status ?? "";
  $("text").textContent = frame.text ?? "";
  $("field").className = frame.mode ?? "";
  if (frame.picture) $("field").firstChild.src = `data:image/png;base64,${frame.picture}`;
  const parts = { board: frame.board, field: frame.picture, text: frame.text, pause: frame.mode, restart: frame.seats };
  Object.assign(parts, { seat: frame.seats > 1, keys: frame.mode === "keys", orders: frame.mode === "orders" });
  for (const [id, isShown] of Object.entries(parts)) $(id).hidden = !isShown;
  showChoices();
  showUnits();
  showMind();
}

function play(choices) {
  $("message").textContent = "";
  send("Move", { turn: frame.turn, choices });
  [frame.questions, clicked, $("status").textContent] = [null, [], "The game goes on."];
  showChoices();
}

// Boards and buttons

const GLYPHS = Object.fromEntries([..."KQRBNPkqrbnp"].map((x, i) => [x, `${String.fromCodePoint(0x2654 + i)}\ufe0e`]));
const begun = (moves) => moves.filter(({ squares }) => clicked.every((square, i) => square === squares[i]));

function clickSquare(square, moves) {
  clicked.push(square);
  if (!begun(moves).length) clicked = [square];
  const left = begun(moves);
  if (left.length === 1 && left[0].squares.length === clicked.length) return play([left[0].number]);
  if (!left.length) clicked = [];
  $("message").textContent = left.length ? "" : "That is not a legal move.";
  showChoices();
}

function showBoard({ cells, squares, style, slant }, moves) {
  const next = new Set(begun(moves).map((move) => move.squares[clicked.length]));
  const cell = (mark, r, c) => {
    const [square, isStone] = [squares[r][c], style !== "chess"];
    const isTop = style !== "drop" || (mark !== "." && (cells[r - 1]?.[c] ?? ".") === ".");
    const marks = {
      [mark]: isStone && mark !== ".",
      legal: next.has(square),
      lowest: mark === "." && cells[r + 1]?.[c] !== ".",
      chosen: clicked.includes(square),
      last: isTop && frame.last?.squares.includes(square),
    };
    const className = Object.keys(marks).filter((name) => marks[name]).join(" ");
    const text = isStone || mark === "." ? "" : GLYPHS[mark];
    return make("button", { className, title: square, onclick: () => moves.length && clickSquare(square, moves) }, text);
  };
  const rows = cells.map((row, r) => make("div", {}, ...row.map((mark, c) => cell(mark, r, c))));
  rows.forEach((row, r) => (row.style.marginLeft = `calc(${(slant * r) / 2} * var(--cell))`));
  $("board").style.setProperty("--cell", `${100 / (cells[0].length + (slant * (cells.length - 1)) / 2)}cqw`);
  $("board").className = style;
  $("board").replaceChildren(...rows);
}

function showChoices() {
  const questions = frame.questions ?? [];
  if (frame.board) showBoard(frame.board, questions[0]?.moves ?? []);
  const groups = questions.map(({ label, moves }, index) => {
    const offered = frame.board ? begun(moves).filter(({ squares }) => squares.length === clicked.length) : moves;
    const choose = (number) => {
      answers[index] = number;
      return questions.length > 1 ? showChoices() : play(answers);
    };
    const buttons = offered.map(({ number, name }) =>
      make("button", { onclick: () => choose(number), ariaPressed: questions.length > 1 && answers[index] === number }, name),
    );
    return make("div", {}, questions.length > 1 ? make("p", { className: "hint" }, label) : "", ...buttons);
  });
  if (questions.length > 1) groups.push(make("p", {}, make("button", { onclick: () => play(answers) }, "Play these")));
  $("questions").replaceChildren(...groups);
}

function showMind() {
  const parts = (frame.mind ?? []).flatMap(({ value, policy }) => [
    make("p", {}, `Its value for itself was ${value.toFixed(2)}.`),
    ...Object.entries(policy).map(([head, chances]) =>
      make("div", { className: "chance", title: head }, ...chances.flatMap(([name, chance]) => [
        make("span", {}, name), make("progress", { value: chance }), make("span", {}, `${Math.round(100 * chance)}%`),
      ])),
    ),
  ]);
  const note = make("p", { className: "hint" }, "They appear after its move, or where they might give a secret away, after the game.");
  $("mind").replaceChildren(...(frame.mind ? [make("h2", {}, "The agent's policy and value"), ...(parts.length ? parts : [note])] : []));
}

// Units

function showUnits() {
  const mark = ({ x, y }, className) => make("i", { className, style: `left: ${100 * x}%; top: ${100 * y}%` });
  const rings = (frame.units ?? []).filter(({ unit }) => selected.has(unit)).map((unit) => mark(unit, "ring"));
  $("marks").replaceChildren(...rings, ...(goal && rings.length ? [mark(goal, "goal")] : []));
}

function place({ clientX, clientY }) {
  const { left, top, width, height } = $("field").getBoundingClientRect();
  const inside = (share) => Math.min(Math.max(share, 0), 1);
  return { x: inside((clientX - left) / width), y: inside((clientY - top) / height) };
}

let from = null;
const span = (to, axis) => [Math.min(from[axis], to[axis]), Math.max(from[axis], to[axis])];
const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
$("field").oncontextmenu = () => !frame.units;
$("field").onpointerdown = (event) => {
  from = frame.units && place(event);
  $("field").setPointerCapture(event.pointerId);
};
$("field").onpointermove = (event) => {
  if (($("box").hidden = !from)) return;
  const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => span(place(event), axis).map((share) => 100 * share));
  $("box").style = `left: ${left}%; top: ${top}%; width: ${right - left}%; height: ${bottom - top}%`;
};
$("field").onpointerup = (event) => {
  if (!from || !frame.units) return;
  const to = place(event);
  const [hit] = frame.units.filter((unit) => apart(unit, to) < 0.03).sort((a, b) => apart(a, to) - apart(b, to));
  const isBoxed = (unit) => ["x", "y"].every((axis) => span(to, axis)[0] <= unit[axis] && unit[axis] <= span(to, axis)[1]);
  if (apart(from, to) > 0.02 || (hit?.own && event.button === 0)) {
    const units = apart(from, to) > 0.02 ? frame.units.filter((unit) => unit.own && isBoxed(unit)) : [hit];
    [selected, goal] = [new Set(units.map(({ unit }) => unit)), null];
  } else if (selected.size) {
    send("Order", { units: [...selected], ...(goal = to), target: hit?.unit });
  }
  [from, $("box").hidden] = [null, true];
  showUnits();
};

// The keyboard, and a gamepad in the standard layout

const REACH = 80;
const KEYS = { KeyX: "A", Space: "A", KeyC: "B", KeyZ: "Z", KeyQ: "L", KeyE: "R", Enter: "START" };
Object.assign(KEYS, { KeyI: "C_UP", KeyJ: "C_LEFT", KeyK: "C_DOWN", KeyL: "C_RIGHT" });
Object.assign(KEYS, { KeyW: "D_UP", KeyA: "D_LEFT", KeyS: "D_DOWN", KeyD: "D_RIGHT" });
const PAD = ["A", "B", "B", "C_UP", "Z", "R", "Z", "Z", "L", "START", "", "", "D_UP", "D_DOWN", "D_LEFT", "D_RIGHT"];
const PRESSES = { KeyP: "pause", Escape: "quit" };
const down = new Set();
let held = "";

function hold() {
  if (frame.mode !== "keys") return void (held = "");
  const pad = [...(navigator.getGamepads?.() ?? [])].find(Boolean) ?? { axes: [0, 0], buttons: [] };
  const buttons = [...[...down].map((code) => KEYS[code]), ...PAD.filter((_, i) => pad.buttons[i]?.pressed)].filter(Boolean);
  const axis = (plus, minus, stick) => Math.round(REACH * (down.has(plus) - down.has(minus) || stick || 0));
  const now = { buttons, x: axis("ArrowRight", "ArrowLeft", pad.axes[0]), y: axis("ArrowUp", "ArrowDown", -pad.axes[1]) };
  if (held !== (held = JSON.stringify(now))) send("Hold", now);
}

onkeydown = (event) => {
  const code = /^[a-z]$/i.test(event.key) ? `Key${event.key.toUpperCase()}` : event.code;
  const name = PRESSES[code] ?? (frame.presses?.includes(code) && code);
  const isOurs = name || (frame.mode === "keys" && (code in KEYS || code.startsWith("Arrow")));
  if (!frame.mode || !isOurs || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (name) return void (event.repeat || send("Press", { name }));
  down.add(code);
  hold();
};
onkeyup = (event) => {
  if (down.delete(event.code) | down.delete(`Key${event.key.toUpperCase()}`)) event.preventDefault();
  hold();
};
onblur = () => hold(down.clear());
setInterval(hold, 25);

$("pause").onclick = () => send("Press", { name: "pause" });
$("restart").onclick = $("seat").onchange = ({ target }) => {
  [$("message").textContent, selected] = ["", new Set()];
  send("Restart", { seat: +$("seat").value });
  target.blur();
};
