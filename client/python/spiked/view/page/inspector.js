// The search, and the selection's annotations and partners.

import { $, count, dim, element, figure, neuronName, neuronRemark, row, whole } from "./common.js";
import { SOURCE_COLOUR, TARGET_COLOUR } from "./scene.js";

export class Inspector {
  terms = null; // of the selection, as _catalogue.py describes them
  first = []; // its first few neurons
  colours = [];
  #link; #scene; #onError;

  constructor(link, scene, onError) {
    [this.#link, this.#scene, this.#onError] = [link, scene, onError];
    $("deselect").onclick = () => this.select(null);
    $("search").oninput = () => this.#search().catch(onError);
    $("search").onkeydown = async (event) => {
      if (event.key !== "Enter") return;
      await this.#search().catch(onError);
      $("found").querySelector("button")?.click();
    };
  }

  async #search() {
    const words = $("search").value, found = await this.#link.call("search", { words });
    if (words !== $("search").value) return;
    $("found").replaceChildren(...found.map((entry) => row({
      label: entry.text, remark: entry.kind, value: whole(entry.count), onclick: () => this.select(entry.terms),
    })));
    if (words.trim() && !found.length) $("found").append(dim("No id, name or annotation matches."));
  }

  neuronRow(neuron, value) {
    const onclick = () => this.select([["neuron", neuron.neuron]]);
    return row({ colour: this.colours[neuron.group], label: neuronName(neuron), remark: neuronRemark(neuron), value, onclick });
  }

  async select(terms) {
    this.terms = terms;
    $("search").value = $("selected-rate").textContent = "";
    $("found").replaceChildren();
    $("selection").hidden = true;
    $("nothing").hidden = Boolean(terms);
    if (!terms) return this.#scene.highlight(null);
    try {
      const chosen = await this.#link.call("select", { terms });
      if (terms !== this.terms) return;
      this.#show(chosen);
      await this.#findPartners(terms, chosen.place, false);
    } catch (error) {
      if (terms === this.terms) this.select(null);
      this.#onError(error);
    }
  }

  #show(chosen) {
    const isOne = chosen.count === 1;
    this.first = chosen.first;
    this.#scene.highlight(chosen.highlight, chosen.count);
    $("selection").hidden = false;
    $("selected").textContent = chosen.title;
    $("selected-facts").textContent = isOne ? `id ${chosen.first[0].id}` : count(chosen.count, "neuron");
    $("trace").textContent = isOne ? "Trace" : `Trace ${this.first.length}`;
    // A value that all of them have leads to every neuron with it. Any other narrows the selection.
    const button = ({ text, count: some, term }) => some === chosen.count
      ? element("button", { title: "Select all with this value", onclick: () => this.select([term]) }, text)
      : element("button", { title: "Keep only these", onclick: () => this.select([...this.terms, term]) }, text, dim(whole(some)));
    $("annotations").replaceChildren(...chosen.annotations.flatMap(({ column, values, more }) => [
      element("dt", {}, column), element("dd", {}, ...values.map(button), more ? dim("…") : ""),
    ]));
  }

  async #findPartners(terms, place, asked) {
    $("partners").replaceChildren(element("p", { className: "dim" }, "Finding partners…"));
    const found = await this.#link.call("partners", { terms, asked }).catch((error) => error);
    if (terms !== this.terms) return;
    if (found instanceof Error) {
      $("partners").replaceChildren(element("p", { className: "dim" }, `No partners: ${found.message}`));
    } else if (!found) {
      const onclick = () => this.#findPartners(terms, place, true);
      $("partners").replaceChildren(element("button", { onclick }, "Find partners"),
        element("p", { className: "dim" }, "The network waits while its edges are read."));
    } else {
      const side = (title, colour, partners) => {
        const heading = element("h2", {}, title, dim(found.unit));
        heading.style.color = colour;
        return [heading, ...partners.map((partner) => this.neuronRow(partner, figure(partner.weight))), partners.length ? "" : dim("None")];
      };
      $("partners").replaceChildren(...side("Strongest sources", SOURCE_COLOUR, found.sources),
        ...side("Strongest targets", TARGET_COLOUR, found.targets));
      this.#scene.link({ ...found, place });
    }
  }
}
