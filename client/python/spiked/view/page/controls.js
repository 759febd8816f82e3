// What changes the network, and the Python that would do the same.

import { $, count, element, figure, row } from "./common.js";

const SPEEDS = [0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, null];

export class Controls {
  #link; #onError; #status = null; #stimuli = []; #inputs = ""; #speed = "";

  constructor(link, inspector, onError) {
    [this.#link, this.#onError] = [link, onError];
    const speed = () => JSON.parse($("set-speed").value);
    $("run").onclick = () => (this.#isRunning ? this.#act("pause") : this.#act("run", { speed: speed() }));
    $("set-speed").onchange = () => link.call("set_speed", { speed: speed() }).catch((error) => {
      $("set-speed").value = this.#speed;
      onError(error);
    });
    $("kind").onchange = () => { $("amount").value = this.#stimuli[$("kind").selectedIndex]?.amount ?? ""; };
    $("stimulus").onsubmit = (event) => {
      event.preventDefault();
      this.#act("stimulate", { terms: inspector.terms, kind: $("kind").value, amount: $("amount").valueAsNumber });
    };
    $("silence").onclick = () => this.#act("silence", { terms: inspector.terms });
    $("copy").onclick = () => navigator.clipboard.writeText($("python").innerText).catch(onError);
  }

  get #isRunning() { return ["viewer", "clock"].includes(this.#status?.mover); }

  #act(name, values) {
    return this.#link.call(name, values).catch(this.#onError);
  }

  addPython(lines) {
    if (!lines.length) return;
    for (const line of lines) {
      const parts = line.split(/(?<=\()/).flatMap((part) => [part, element("wbr")]); // it may wrap after a bracket
      $("python").append(element("div", { className: line.startsWith("#") ? "dim" : "" }, ...parts));
    }
    $("python").scrollTop = $("python").scrollHeight;
  }

  begin(scene) {
    this.#stimuli = scene.stimuli;
    $("stimulus").hidden = !scene.stimuli.length;
    $("kind").replaceChildren(...scene.stimuli.map(({ kind, unit }) => new Option(`${unit} ${kind}`, kind)));
    $("kind").onchange();
  }

  update(status) {
    this.#status = status;
    document.body.classList.toggle("read-only", !status.controls);
    $("read-only").hidden = status.controls;
    $("run").textContent = this.#isRunning ? "Pause" : "Run";
    $("run").disabled = status.mover === "client";

    const speed = JSON.stringify(status.set_speed && Number(status.set_speed.toPrecision(6)));
    if (speed !== this.#speed) {
      const speeds = [...new Set([...SPEEDS, JSON.parse(speed)])].sort((a, b) => (a ?? Infinity) - (b ?? Infinity));
      $("set-speed").replaceChildren(...speeds.map((each) =>
        new Option(each === null ? "top speed" : each === 1 ? "real time" : `${figure(each)} ×`, JSON.stringify(each))));
      $("set-speed").value = this.#speed = speed;
    }

    if (JSON.stringify(status.inputs) === this.#inputs) return;
    this.#inputs = JSON.stringify(status.inputs);
    $("inputs-section").hidden = !status.inputs.length;
    $("inputs").replaceChildren(...status.inputs.map(({ name, kind, neurons, own }) => {
      const line = row({ label: name, remark: `${kind}, ${count(neurons, "neuron")}` }, "div");
      const onclick = () => this.#act("remove", { name });
      if (own) line.append(element("button", { className: "plain control", title: "Remove", onclick }, "×"));
      return line;
    }));
  }
}
