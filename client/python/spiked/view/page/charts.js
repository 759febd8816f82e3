// The raster and the traces, over one axis of time.

import { $, blank, duration, figure, fitted, GREY, neuronName, neuronRemark } from "./common.js";

const MARGIN = 128; // for labels, in pixels
const LANE = 36; // the height of a trace
const SHADE = "#0f141e";

// Calls `visit` with the start and end of each run of set bits in one row.
function eachRun({ raster, columns }, row, visit) {
  const bits = raster.subarray(row * columns / 8);
  for (let column = 0, start = -1; column <= columns; column++) {
    const fired = column < columns && (bits[column >> 3] >> (column & 7)) & 1;
    if (fired && start < 0) start = column;
    if (fired || start < 0) continue;
    visit(start / columns, column / columns);
    start = -1;
  }
}

function drawSpikes(pen, activity, row, width, top, height) {
  const span = width - MARGIN;
  eachRun(activity, row, (start, end) => pen.fillRect(MARGIN + start * span, top, Math.max((end - start) * span, 1.5), height));
}

// Steps that the viewer did not see stay black.
function shadeSeen(pen, { spans }, width, top, height) {
  pen.fillStyle = SHADE;
  for (const [start, end] of spans) pen.fillRect(MARGIN + start * (width - MARGIN), top, (end - start) * (width - MARGIN), height);
}

function label(pen, text, colour, y) {
  Object.assign(pen, { fillStyle: colour, textAlign: "right" });
  pen.fillText(fitted(pen, text, MARGIN - 8), MARGIN - 8, y);
}

// Each group's top, and the height of its rows. Even a small group has room for its label.
function bands(groups, height) {
  const rows = groups.reduce((sum, group) => sum + group.rows, 0) || 1, least = Math.min(11, height / groups.length);
  let top = 0;
  return groups.map((group) => {
    const own = least + (height - least * groups.length) * group.rows / rows;
    top += own;
    return { top: top - own, height: own - 2, pitch: (own - 2) / group.rows };
  });
}

function drawRaster(scene, colours, activity) {
  const { pen, width, height } = blank($("raster"));
  let row = 0;
  bands(scene.groups, height).forEach((band, k) => {
    shadeSeen(pen, activity, width, band.top, band.height);
    label(pen, scene.groups[k].label, colours[k], band.top + band.height / 2);
    for (let own = 0; own < scene.groups[k].rows; own++)
      drawSpikes(pen, activity, row++, width, band.top + own * band.pitch, Math.max(0.85 * band.pitch, 1.4));
  });
}

// The neuron whose row is at this height in the raster.
export function rasterNeuron(scene, activity, y) {
  let first = 0;
  for (const [k, band] of bands(scene.groups, $("raster").clientHeight).entries()) {
    if (y >= band.top && y < band.top + band.height) return activity.rows[first + Math.floor((y - band.top) / band.pitch)];
    first += scene.groups[k].rows;
  }
}

function drawTraces(colours, activity, unit) {
  const { traced, trace_times: times, trace_values: values } = activity;
  $("traced").hidden = !traced.length;
  if (!traced.length) return;
  const lane = Math.min(Math.max(LANE, 90 / traced.length), 0.2 * innerHeight / traced.length);
  $("traces").style.height = `${lane * traced.length}px`;
  const { pen, width } = blank($("traces"));
  const isSparse = times.length < Math.min(activity.seen, 1000) / 4;
  $("trace-note").textContent = isSparse ? "few samples: they are dense only while this page runs the network" : "";
  traced.forEach((neuron, k) => {
    const own = Array.from(times, (_, sample) => values[sample * traced.length + k]), top = k * lane;
    const finite = own.filter(Number.isFinite), [low, high] = [Math.min(...finite), Math.max(...finite)];
    const hasRoom = lane >= 26 && finite.length > 0;
    shadeSeen(pen, activity, width, top, lane - 2);
    if (hasRoom) label(pen, `${figure(low)}${high > low ? ` to ${figure(high)}` : ""} ${unit}`, GREY, top + lane / 2 + 6);
    label(pen, `${neuronName(neuron)} ${neuronRemark(neuron)}`, colours[neuron.group], top + lane / 2 - 7 * hasRoom);
    pen.strokeStyle = colours[neuron.group];
    pen.beginPath();
    own.forEach((value, sample) => {
      const x = MARGIN + times[sample] * (width - MARGIN);
      const y = top + lane - 4 - (lane - 11) * (high > low ? (value - low) / (high - low) : 0.5);
      if (isSparse) pen.fillRect(x - 1.5, y - 1.5, 3, 3);
      else pen.lineTo(x, y);
    });
    pen.stroke();
    pen.fillStyle = "#fff";
    drawSpikes(pen, activity, activity.rows.length + k, width, top, 5);
  });
}

function drawAxis(ms) {
  const { pen, width } = blank($("axis"));
  const ticks = /^3/.test(figure(ms)) ? 3 : 5;
  pen.fillStyle = GREY;
  for (let k = 0; k <= ticks; k++) {
    const x = MARGIN + k / ticks * (width - MARGIN - 1);
    pen.fillRect(x, 0, 1, 3);
    pen.textAlign = k === ticks ? "right" : "center";
    pen.fillText(k === ticks ? "latest" : `−${duration(ms * (1 - k / ticks))}`, x, 12);
  }
}

export function drawCharts(scene, colours, activity, unit) {
  drawRaster(scene, colours, activity);
  drawTraces(colours, activity, unit);
  drawAxis(activity.length * scene.dt_ms);
}
