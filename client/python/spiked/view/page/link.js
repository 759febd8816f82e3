// Calls to the viewer's process. _web.py describes the messages.

const ARRAYS = { uint8: Uint8Array, int16: Int16Array, uint32: Uint32Array, float32: Float32Array };

function decode(buffer) {
  const start = 4 + new DataView(buffer).getUint32(0, true);
  return JSON.parse(new TextDecoder().decode(buffer.slice(4, start)), (_, value) =>
    value?.array ? new ARRAYS[value.array](buffer.slice(start + value.start, start + value.end)) : value);
}

export class Link {
  ended = false; // the viewer has closed, and will not be back at this address
  #socket = null;
  #waiting = new Map();
  #calls = 0;

  #connect() {
    return new Promise((resolve, reject) => {
      const socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
      socket.binaryType = "arraybuffer";
      socket.onopen = () => resolve(socket);
      socket.onmessage = (event) => {
        this.ended ||= typeof event.data === "string";
        if (this.ended) return socket.close();
        const reply = decode(event.data), call = this.#waiting.get(reply.id);
        this.#waiting.delete(reply.id);
        if ("error" in reply) call.reject(new Error(reply.error));
        else call.resolve(reply.result);
      };
      socket.onclose = () => {
        const error = new Error(this.ended ? "The viewer has been closed."
          : "The viewer cannot be reached. Trying again.");
        for (const call of [{ reject }, ...this.#waiting.values()]) call.reject(error);
        this.#waiting.clear();
        if (this.ended) (this.#socket = Promise.reject(error)).catch(() => {});
        else this.#socket = null;
      };
    });
  }

  async call(name, values = {}) {
    const socket = await (this.#socket ??= this.#connect()), id = ++this.#calls;
    socket.send(JSON.stringify({ id, name, arguments: values }));
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }
}
