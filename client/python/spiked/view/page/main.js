// Asks for one frame after another, and shows each. A page that is slow or hidden just asks less often.

import { drawCharts, rasterNeuron } from "./charts.js";
import { $, count, dim, dot, duration, figure, groupColours, hertz, row, whole } from "./common.js";
import { Controls } from "./controls.js";
import { Inspector } from "./inspector.js";
import { Link } from "./link.js";
import { Scene } from "./scene.js";

const FRAME_MS = 50, RETRY_MS = 250, HIDDEN_MS = 1000, PATIENCE_MS = 5000;
const LIST_MS = 1000; // a list that changed with every frame could not be read or clicked
const MODELS = { tick: "tick model", exp_lif: "exp_lif model", description: "description" };
const MOVERS = { viewer: "running", clock: "on its clock", "paused clock": "clock paused", client: "run by a client" };

const link = new Link();
const view = new Scene($("scene"), $("overlay"), pick);
const inspector = new Inspector(link, view, complain);
const controls = new Controls(link, inspector, complain);
let scene = null, activity = null, status = null, colours = [], listedAt = 0;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function notify(text) {
  Object.assign($("notice"), { textContent: text, hidden: !text, title: "Click to dismiss" });
}

function complain(error) {
  notify(error.message);
}

function showTrouble(text) {
  if (text === $("trouble").textContent) return;
  Object.assign($("trouble"), { textContent: text, hidden: !text });
  document.body.classList.toggle("stale", Boolean(text));
}

function pick(point) {
  if (point === null) return;
  link.call("neuron_at", { point }).then(({ neuron }) => inspector.select([["neuron", neuron]]), complain);
}

function trace(neurons) {
  link.call("trace", { neurons: neurons.map(({ neuron }) => neuron), variable: $("variable").value }).catch(complain);
}

function showScene(next) {
  const isSame = scene?.network === next.network;
  [scene, activity, colours] = [next, null, groupColours(next.groups)];
  document.title = `${scene.name} – spiked`;
  $("name").textContent = scene.name;
  $("facts").textContent = `${count(scene.neurons, "neuron")} · ${MODELS[scene.model]} · steps of ${duration(scene.dt_ms)}`;
  $("column").replaceChildren(...scene.columns.map((column) => new Option(column || "group", column)));
  $("column").value = scene.column;
  $("groups").replaceChildren(...scene.groups.map(({ label, terms, size }, k) => {
    const line = row({ colour: colours[k], label, remark: whole(size), onclick: () => inspector.select(terms) });
    line.disabled = !terms;
    line.append(dot(colours[k], "bar"));
    return line;
  }));
  const drawn = scene.codes.length, rows = scene.groups.reduce((sum, group) => sum + group.rows, 0);
  $("hint").textContent = view.failure || "Drag to turn · shift-drag to move · scroll to zoom · double-click to reset"
    + (drawn < scene.neurons ? ` · ${whole(drawn)} of the neurons are drawn` : "");
  $("raster-note").textContent = rows < scene.neurons ? `of ${rows} neurons, chosen among those that fire` : "of every neuron";
  view.show(scene, colours, isSame && !scene.layers.length);
  $("python").replaceChildren();
  inspector.colours = colours;
  inspector.select(isSame ? inspector.terms : null);
  if (isSame) return;
  status = null;
  controls.begin(scene);
  $("variable").replaceChildren(...scene.variables.map((name) => new Option(name, name)));
  $("trace").hidden = !scene.variables.length;
}

function showStatus(next) {
  if (JSON.stringify(next) === JSON.stringify(status)) return;
  if (next.failure && next.failure !== status?.failure) notify(next.failure);
  if (next.variable !== status?.variable) $("variable").value = next.variable;
  status = next;
  const isMoving = ["viewer", "clock", "client"].includes(status.mover) || status.speed > 0;
  const seconds = Number(status.step) * scene.dt_ms / 1000;
  $("time").textContent = `${seconds.toLocaleString("en", { minimumFractionDigits: 3 })} s`;
  $("step").textContent = whole(status.step);
  $("speed").textContent = isMoving ? `${figure(Number(status.speed.toPrecision(2)))} × real time` : "paused";
  $("mover").textContent = MOVERS[status.mover] ?? (isMoving ? "speed" : "nothing runs it");
  controls.update(status);
}

function showActivity(terms) {
  const highest = Math.max(...activity.rates) || 1, seen = duration(activity.seen * scene.dt_ms);
  [...$("groups").children].forEach((line, k) => {
    line.querySelector(".value").textContent = activity.seen ? hertz(activity.rates[k]) : "–";
    line.querySelector(".bar").style.transform = `scaleX(${activity.rates[k] / highest})`;
  });
  $("counted").textContent = activity.seen
    ? `${count(activity.active, "neuron")} fired in ${activity.spans.length > 1 ? "samples of " : ""}${seen}, up to step ${whole(activity.end)}.`
    : "The network has not run since this page began to watch it.";
  if (terms && terms === inspector.terms) $("selected-rate").textContent = activity.seen ? hertz(activity.selected_rate) : "";
  view.light(activity.glow);
  drawCharts(scene, colours, activity, status.unit);
}

function showMostActive() {
  const list = $("most-active"), neurons = activity.most_active;
  const isAimedAt = list.matches(":hover") && status.mover !== "nothing";
  if (list.shown === neurons || isAimedAt || performance.now() < listedAt + LIST_MS) return;
  [list.shown, listedAt] = [neurons, performance.now()];
  list.replaceChildren(...neurons.map((neuron) => inspector.neuronRow(neuron, hertz(neuron.rate))), neurons.length ? "" : dim("None"));
}

async function showFrame() {
  const terms = inspector.terms, column = scene && $("column").value;
  const patience = setTimeout(showTrouble, PATIENCE_MS, "Waiting for the daemon to answer.");
  const frame = await link.call("frame", { column, window_ms: Number($("window").value), terms })
    .finally(() => clearTimeout(patience));
  if (frame.events.length) notify(frame.events.join(" "));
  if (frame.trouble) throw new Error(frame.trouble);
  showTrouble("");
  if (frame.scene) showScene(frame.scene);
  else controls.addPython(frame.python);
  showStatus(frame.status);
  if (frame.activity) {
    activity = frame.activity;
    showActivity(terms);
    await Promise.race([new Promise(requestAnimationFrame), sleep(HIDDEN_MS)]); // until it is drawn
  }
  if (activity) showMostActive();
}

$("notice").onclick = () => notify("");
$("trace").onclick = () => trace([...(activity?.traced ?? []), ...inspector.first]);
$("variable").onchange = () => trace(activity?.traced ?? []);
$("clear-traces").onclick = () => trace([]);
$("raster").onclick = (event) => {
  const neuron = activity && rasterNeuron(scene, activity, event.offsetY);
  if (Number.isInteger(neuron)) inspector.select([["neuron", neuron]]);
};
onresize = () => activity && drawCharts(scene, colours, activity, status.unit);

while (!link.ended) {
  const rest = sleep(document.hidden ? HIDDEN_MS : FRAME_MS);
  try {
    await showFrame();
  } catch (error) {
    showTrouble(error.message);
    await sleep(RETRY_MS);
  }
  await rest;
}
showTrouble("The viewer has been closed.");
