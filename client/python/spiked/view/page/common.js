// Colours, numbers and elements. Whatever came from the network reaches the page as text, never as markup.

const COLOURS = ["#4ea8ff", "#ff9f43", "#3ddc97", "#ff6b8b", "#b18cff", "#ffe066", "#42e0e8", "#ff7bea", "#a5e05a",
                 "#d9a679", "#7d8cff", "#ff5c47"];
export const GREY = "#8d98ad";
export const FONT = "11px system-ui, sans-serif";

export const $ = (id) => document.getElementById(id);

export const groupColours = (groups) => groups.map((group, k) => (group.terms ? COLOURS[k] : GREY));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const dim = (text) => element("span", { className: "dim" }, text);

export function dot(colour, className = "dot") {
  const made = element("span", { className });
  made.style.background = colour;
  return made;
}

// A line of a list: a label with a remark, and a value at the right.
export function row({ colour, label, remark = "", value = "", onclick }, tag = "button") {
  return element(tag, { className: "row", title: `${label} ${remark}`, onclick },
    ...(colour ? [dot(colour)] : []),
    element("span", { className: "label" }, element("span", {}, label), dim(remark)),
    element("span", { className: "value" }, value));
}

export const neuronName = (neuron) => neuron.label || neuron.id;

// The end of an id tells neurons of one type apart.
export const neuronRemark = ({ label, id }) => (!label ? "" : id.length > 8 ? `…${id.slice(-5)}` : id);

export const whole = (number) => BigInt(number).toLocaleString("en");

export const figure = (number) => number.toLocaleString("en", Math.abs(number) >= 100
  ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

export const hertz = (rate) => `${figure(rate)} Hz`;

export const duration = (ms) => (Math.abs(ms) >= 1000 ? `${figure(ms / 1000)} s` : `${figure(ms)} ms`);

export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

// Clears a canvas and returns its context, which then counts in the page's pixels.
export function blank(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: FONT, textBaseline: "middle" });
  return { pen, width, height };
}

export function fitted(pen, text, width) {
  if (pen.measureText(text).width <= width) return text;
  let kept = text.slice(0, 40);
  while (kept && pen.measureText(`${kept}…`).width > width) kept = kept.slice(0, -1);
  return `${kept}…`;
}
