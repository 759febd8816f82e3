// The 3D view: its camera, the pointer, and the labels and lines that lie over the neurons.

import { blank, fitted, neuronName } from "./common.js";
import { DISTANCE, Points, UNITS } from "./points.js";

const REACH = 9; // of a click, in pixels
const LAYER_RADIUS = 1.13; // of the stacked discs, whose labels lie beyond it
const MOST_RINGED = 100;
export const SOURCE_COLOUR = "#7fd4ff", TARGET_COLOUR = "#ffd27f";

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Scene {
  #overlay; #points = null; #camera; #data = null; #colours = []; #levels; #marks;
  #lit = 0; #extent = [1, 1]; #links = null; #queued = false;
  failure = "";

  // `onPick` gets the number of the point that was clicked, or null.
  constructor(canvas, overlay, onPick) {
    this.#overlay = overlay;
    try {
      this.#points = new Points(canvas);
    } catch (error) {
      this.failure = error.message;
    }
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault()); // which lets it come back
    canvas.addEventListener("webglcontextrestored", () => {
      this.#points = new Points(canvas);
      this.#upload();
    });
    new ResizeObserver(() => this.redraw()).observe(overlay);
    this.#followPointer(onPick);
  }

  #followPointer(onPick) {
    const overlay = this.#overlay;
    let travelled = 0;
    overlay.onpointerdown = (event) => {
      travelled = 0;
      overlay.setPointerCapture(event.pointerId);
    };
    overlay.onpointermove = (event) => {
      if (!this.#data || !overlay.hasPointerCapture(event.pointerId)) return;
      const camera = this.#camera, [dx, dy] = [event.movementX, event.movementY];
      travelled += Math.hypot(dx, dy);
      if (event.shiftKey || event.buttons > 1) camera.shift = [camera.shift[0] + dx, camera.shift[1] + dy];
      else Object.assign(camera, { yaw: camera.yaw + dx / 200, pitch: clamp(camera.pitch + dy / 200, -1.57, 1.57) });
      this.redraw();
    };
    overlay.onclick = (event) => this.#data && travelled < 4 && onPick(this.#nearest(event.offsetX, event.offsetY));
    overlay.oncontextmenu = (event) => event.preventDefault();
    overlay.ondblclick = () => this.#data && this.#resetCamera();
    overlay.onwheel = (event) => {
      event.preventDefault();
      if (!this.#data) return;
      const camera = this.#camera, zoom = clamp(camera.zoom * Math.exp(-event.deltaY / 600), 0.3, 60);
      const pointer = [event.offsetX - overlay.clientWidth / 2, event.offsetY - overlay.clientHeight / 2];
      camera.shift = pointer.map((at, k) => at + (camera.shift[k] - at) * zoom / camera.zoom);
      camera.zoom = zoom;
      this.redraw();
    };
  }

  #resetCamera() {
    const layers = this.#data.layers.length;
    this.#camera = { yaw: 0, pitch: layers > 1 ? 0.06 : layers ? 0.7 : 0, zoom: 1, shift: [0, 0] };
    const project = this.#projection(1, [0, 0]), positions = this.#data.points;
    const seen = Array.from({ length: Math.min(this.#levels.length, 5000) }, (_, k) => {
      const at = 3 * Math.floor(k * this.#levels.length / Math.min(this.#levels.length, 5000));
      return project(positions[at] / UNITS, positions[at + 1] / UNITS, positions[at + 2] / UNITS);
    });
    this.#extent = [0, 1].map((axis) => {
      const reaches = Float32Array.from(seen, (place) => Math.abs(place[axis])).sort();
      return Math.max(reaches[Math.floor(0.998 * reaches.length)] ?? 0, 0.2);
    });
    this.redraw();
  }

  #upload() {
    if (!this.#data) return;
    this.#points?.setNeurons(this.#data.points, this.#data.codes, this.#colours);
    this.#points?.setLevels(this.#levels);
    this.#points?.setSelected(this.#marks);
    this.redraw();
  }

  show(data, colours, keepsCamera) {
    [this.#data, this.#colours, this.#links, this.#lit] = [data, colours, null, 0];
    [this.#levels, this.#marks] = [new Uint8Array(data.codes.length), new Uint8Array(data.codes.length)];
    if (!keepsCamera) this.#resetCamera();
    this.#upload();
  }

  // Four bits for each point.
  light(glow) {
    let total = 0;
    for (let k = 0; k < this.#levels.length; k++) total += this.#levels[k] = (glow[k >> 1] >> 4 * (k & 1)) & 15;
    this.#lit = total / 15;
    this.#points?.setLevels(this.#levels);
    this.redraw();
  }

  // A bit for each point, of `size` neurons in all; or null.
  highlight(bits, size) {
    const mark = size <= MOST_RINGED ? 2 : 1;
    for (let k = 0; k < this.#marks.length; k++) this.#marks[k] = bits ? mark * ((bits[k >> 3] >> (k & 7)) & 1) : 0;
    this.#points?.setSelected(this.#marks);
    this.link(null);
  }

  // The selection's `place`, and its `sources` and `targets`; or null.
  link(links) {
    this.#links = links;
    this.redraw();
  }

  get #turn() {
    const { yaw, pitch } = this.#camera;
    const [cy, sy, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
    return [[cy, 0, -sy], [-sp * sy, cp, -sp * cy], [cp * sy, sp, cp * cy]];
  }

  get #scale() {
    const { clientWidth, clientHeight } = this.#overlay;
    const across = this.#data.layers.length > 1 ? 0.33 * clientWidth / LAYER_RADIUS : 0.46 * clientWidth / this.#extent[0];
    return this.#camera.zoom * Math.min(across, 0.43 * clientHeight / this.#extent[1]);
  }

  // As in the vertex shader.
  #projection(scale, [left, top]) {
    const [[a, b, c], [d, e, f], [g, h, i]] = this.#turn;
    return (x, y, z) => {
      const zoom = scale * DISTANCE / Math.max(DISTANCE + g * x + h * y + i * z, 0.5);
      return [left + zoom * (a * x + b * y + c * z), top + zoom * (d * x + e * y + f * z)];
    };
  }

  get #toScreen() {
    const [dx, dy] = this.#camera.shift;
    return this.#projection(this.#scale, [this.#overlay.clientWidth / 2 + dx, this.#overlay.clientHeight / 2 + dy]);
  }

  // Among many neurons under the pointer, the user means the bright one.
  #nearest(x, y) {
    const project = this.#toScreen, positions = this.#data.points;
    let best = null, least = Infinity;
    for (let k = 0; k < this.#levels.length; k++) {
      const [px, py] = project(positions[3 * k] / UNITS, positions[3 * k + 1] / UNITS, positions[3 * k + 2] / UNITS);
      const distance = Math.hypot(px - x, py - y), cost = distance - 0.6 * this.#levels[k];
      if (distance <= REACH && cost < least) [best, least] = [k, cost];
    }
    return best;
  }

  redraw() {
    if (this.#queued || !this.#data) return;
    this.#queued = true;
    requestAnimationFrame(() => {
      this.#queued = false;
      this.#draw();
    });
  }

  #draw() {
    const scale = this.#scale, area = 3 * scale * scale * this.#extent[0] * this.#extent[1];
    // Dots are sized by the room that each has, so that ten neurons and a hundred thousand both read well.
    const room = Math.sqrt(area / (this.#levels.length + 1)), lightRoom = Math.sqrt(area / (this.#lit + 1));
    const restSize = clamp(0.5 * room, 1.5, 7);
    this.#points?.draw({
      turn: this.#turn, scale, shift: this.#camera.shift, restSize,
      restOpacity: clamp(0.03 + 0.06 * room, 0.07, 0.4),
      lightSize: Math.max(clamp(0.33 * lightRoom, 1.4, 3.2), Math.min(1.5 * restSize, 0.2 * lightRoom, 6)),
      lightStrength: clamp(lightRoom / 12, 0.2, 1),
    });
    const { pen } = blank(this.#overlay);
    this.#drawLayers(pen, scale);
    if (this.#links?.place) this.#drawLinks(pen);
  }

  #drawLayers(pen, scale) {
    const { layers, groups } = this.#data, project = this.#toScreen;
    if (layers.length < 2 || Math.abs(this.#camera.pitch) > 1.1) return;
    pen.font = pen.font.replace("11px", "13px");
    layers.forEach((y, k) => {
      const [left, top] = project(0, y, 0);
      pen.fillStyle = this.#colours[k];
      pen.fillText(fitted(pen, groups[k].label, 160), left + LAYER_RADIUS * scale + 12, top);
    });
  }

  #drawLinks(pen) {
    const project = this.#toScreen, middle = project(...this.#links.place), labelled = [];
    pen.font = pen.font.replace("13px", "11px");
    for (const [partners, colour] of [[this.#links.sources, SOURCE_COLOUR], [this.#links.targets, TARGET_COLOUR]]) {
      for (const partner of partners.filter(({ place }) => place)) {
        const [x, y] = project(...partner.place);
        Object.assign(pen, { strokeStyle: colour, fillStyle: colour, globalAlpha: 0.75 });
        pen.lineWidth = 0.6 + 1.2 * Math.abs(partner.weight / partners[0].weight);
        pen.setLineDash(partner.weight < 0 ? [4, 3] : []);
        pen.beginPath();
        pen.moveTo(...middle);
        pen.lineTo(x, y);
        pen.stroke();
        pen.globalAlpha = 1;
        pen.fillRect(x - 2, y - 2, 4, 4);
        const text = fitted(pen, neuronName(partner), 90), width = pen.measureText(text).width;
        const left = x < middle[0] ? x - 6 - width : x + 6;
        if (labelled.some(([l, r, top]) => left < r && l < left + width && Math.abs(top - y) < 13)) continue;
        labelled.push([left, left + width, y]);
        pen.setLineDash([]);
        Object.assign(pen, { strokeStyle: "#07090e", lineWidth: 3, lineJoin: "round" });
        pen.strokeText(text, left, y);
        pen.fillText(text, left, y);
      }
    }
  }
}
