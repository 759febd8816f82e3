// Draws the neurons with WebGL: all of them faintly, and then the light of those that fire or are selected.

export const UNITS = 8000; // of a position, to the scene's radius
export const DISTANCE = 5; // of the eye, in radii

const VERTEX = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in float group;
layout(location = 2) in float level;
layout(location = 3) in float selected;
uniform mat3 turn;
uniform vec2 scale, shift;
uniform vec3 colours[13];
uniform float size, faintness;
uniform bool lights;
out vec3 colour;
out float opacity, core;
flat out int ring;

void main() {
  vec3 seen = turn * position / ${UNITS}.0;
  float nearness = ${DISTANCE}.0 / max(${DISTANCE}.0 + seen.z, 0.5), light = level / 15.0;
  gl_Position = vec4(seen.xy * nearness * scale + shift, 0, 1);
  colour = colours[int(group)];
  ring = int(lights && selected > 1.0);
  core = lights ? light * light * faintness : 0.0;
  opacity = lights ? min(1.0, 2.5 * light) * mix(0.6, 1.0, faintness) : selected > 0.0 ? 0.9 : faintness;
  if (!lights && selected > 0.0) colour = mix(colour, vec3(1), 0.35);
  gl_PointSize = nearness * (lights ? size * (1.0 + 4.0 * light * sqrt(light)) : size);
  if (ring == 1) gl_PointSize = max(gl_PointSize, 4.5 * size);
  if (lights && level == 0.0 && ring == 0) gl_Position = vec4(2, 2, 2, 1);
}`;

const FRAGMENT = `#version 300 es
precision mediump float;
in vec3 colour;
in float opacity, core;
flat in int ring;
out vec4 pixel;

void main() {
  float r = 2.0 * length(gl_PointCoord - 0.5);
  float shape = core > 0.0 ? pow(max(1.0 - r * r, 0.0), 2.5) : 1.0 - smoothstep(0.7, 1.1, r);
  vec3 shade = mix(colour, vec3(1), core * shape * shape) * shape * opacity;
  if (ring == 1) shade = max(shade, vec3(0.8) * (1.0 - smoothstep(0.05, 0.2, abs(r - 0.8))));
  // Light covers part of what is behind it, so that a crowd keeps its colour and does not burn to white.
  pixel = vec4(shade, shape * opacity * (core > 0.0 ? 0.7 : 1.0));
}`;

export class Points {
  #gl; #program; #buffers; #count = 0;

  // Throws if the browser has no WebGL 2.
  constructor(canvas) {
    // A kept buffer lets "Save image as" work.
    const gl = (this.#gl = canvas.getContext("webgl2", { alpha: false, antialias: false, depth: false, preserveDrawingBuffer: true }));
    if (!gl) throw new Error("This browser has no WebGL 2, so it cannot draw the neurons.");
    this.#program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.#program, shader);
    }
    gl.linkProgram(this.#program);
    gl.useProgram(this.#program);
    this.#buffers = [3, 1, 1, 1].map((width, location) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, width, location ? gl.UNSIGNED_BYTE : gl.SHORT, false, 0, 0);
      return buffer;
    });
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  }

  #uniform(name) { return this.#gl.getUniformLocation(this.#program, name); }

  #fill(location, values) {
    this.#gl.bindBuffer(this.#gl.ARRAY_BUFFER, this.#buffers[location]);
    this.#gl.bufferData(this.#gl.ARRAY_BUFFER, values, this.#gl.DYNAMIC_DRAW);
  }

  setNeurons(positions, groups, colours) {
    this.#count = groups.length;
    this.#fill(0, positions);
    this.#fill(1, groups);
    const parts = colours.flatMap((colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16) / 255));
    this.#gl.uniform3fv(this.#uniform("colours"), parts);
  }

  // From 0 to 15 for each neuron.
  setLevels(levels) { this.#fill(2, levels); }

  // For each neuron 0, or 1 to brighten it, or 2 to ring it too.
  setSelected(marks) { this.#fill(3, marks); }

  // `turn` is a rotation by rows, `scale` is pixels to the radius, and `shift` and the sizes are in pixels.
  draw({ turn, scale, shift, restSize, restOpacity, lightSize, lightStrength }) {
    const gl = this.#gl, canvas = gl.canvas, [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const pixels = [width, height].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
    gl.viewport(0, 0, ...pixels);
    gl.clearColor(7 / 255, 9 / 255, 14 / 255, 1);
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.uniformMatrix3fv(this.#uniform("turn"), true, turn.flat());
    gl.uniform2f(this.#uniform("scale"), 2 * scale / width, -2 * scale / height);
    gl.uniform2f(this.#uniform("shift"), 2 * shift[0] / width, -2 * shift[1] / height);
    for (const [lights, size, faintness] of [[0, restSize, restOpacity], [1, lightSize, lightStrength]]) {
      gl.uniform1i(this.#uniform("lights"), lights);
      gl.uniform1f(this.#uniform("size"), size * devicePixelRatio);
      gl.uniform1f(this.#uniform("faintness"), faintness);
      gl.drawArrays(gl.POINTS, 0, this.#count);
    }
  }
}
