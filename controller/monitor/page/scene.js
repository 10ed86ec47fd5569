// The cart and the pole, to scale, with the limits. The origin is the middle of the rail.

import { $, degrees } from "./page.js";

const CART = { width: 52, height: 24 }; // px; a rig file gives the cart no size
const LABEL = 50; // px that a label on the ruler needs
const FULL_FORCE = 70; // px of arrow for a command of 1
const POINTER = "M0 14 l-7 12 h14 Z"; // just under the cart

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

/** The largest of 1, 2 and 5 times a power of ten that does not exceed `most`. */
function roundStep(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * [5, 2, 1].find((factor) => factor * power <= most);
}

export class Scene {
  constructor(svg) {
    this.svg = svg;
    this.drawing = svg.querySelector("#drawing");
    new ResizeObserver(() => this.build()).observe(svg);
  }

  setRig(rig) {
    this.rig = rig;
    this.build();
  }

  build() {
    const { svg, rig } = this;
    const { width, height } = svg.getBoundingClientRect();
    if (!rig || width < 2 * CART.width || height < 40) return;
    this.scale = Math.min( // px/m
      (width - CART.width - 16) / (2 * rig.end), // the track
      (width - 8) / (2 * (rig.end + rig.reach)), // a level pole, at an end of it
      (height - 36) / (2 * rig.reach), // the pole's circle
    );
    svg.setAttribute("viewBox", `${-width / 2} ${-height / 2 - 8} ${width} ${height}`);
    this.drawing.replaceChildren();
    this.buildTrack();
    this.buildTargets();
    this.buildCart();
    this.showChoice(this.choice);
    if (this.frame) this.show(this.frame);
  }

  buildTrack() {
    const { drawing, rig, scale } = this;
    const [end, edge] = [rig.end, rig.edge].map((x) => x * scale + CART.width / 2);
    add(drawing, "line", { class: "rail", x1: -end, x2: end });
    for (const side of [-1, 1]) {
      const half = add(drawing, "g", { transform: `scale(${side} 1)` });
      add(half, "rect", { class: "zone", x: edge, y: -9, width: end - edge, height: 18 });
      add(half, "rect", { class: "end", x: end, y: -17, width: 6, height: 34, rx: 2 });
    }
    const step = roundStep(Math.min(rig.end, 2.5 * (LABEL / scale)));
    for (let n = -Math.floor(rig.end / step); n * step <= rig.end; n++) {
      const x = n * step * scale;
      const label = String(Number((n * step).toPrecision(6))).replace("-", "−");
      add(drawing, "line", { class: "mark", x1: x, x2: x, y1: 19, y2: 25 });
      if (n % Math.ceil(LABEL / (step * scale))) continue;
      add(drawing, "text", { x, y: 39 }, n ? `${label} m` : "0");
    }
  }

  /** The lane takes the clicks. It is not rebuilt, so that it keeps the focus. */
  buildTargets() {
    const [end, furthest] = [this.rig.end, this.rig.furthest].map((x) => x * this.scale);
    $("lane").setAttribute("x", -end - CART.width / 2);
    $("lane").setAttribute("width", 2 * end + CART.width);
    const band = { x: -furthest, y: -20, width: 2 * furthest, height: 40, rx: 4 };
    add(this.drawing, "rect", { class: "reach", ...band });
    this.target = add(this.drawing, "path", { id: "target-mark", d: POINTER });
    this.chosen = add(this.drawing, "path", { id: "choice-mark", d: POINTER });
  }

  /** The place on the track, in metres, that is under the pointer. */
  placeOf({ clientX }) {
    const { left, width } = this.svg.getBoundingClientRect();
    return (clientX - left - width / 2) / this.scale;
  }

  /** A target that has not been sent yet, or none. */
  showChoice(x = null) {
    this.choice = x;
    if (this.chosen) this.point(this.chosen, x);
  }

  point(mark, x) {
    mark.setAttribute("visibility", x === null ? "hidden" : "visible");
    mark.setAttribute("transform", `translate(${x * this.scale} 0)`);
  }

  buildCart() {
    const { rig, scale } = this;
    const reach = rig.reach * scale;
    const [dx, dy] = [Math.sin(rig.fallen) * reach, -Math.cos(rig.fallen) * reach];
    const cart = (this.cart = add(this.drawing, "g", { id: "cart" }));
    add(cart, "circle", { class: "sweep", r: reach });
    const cone = `M0 0 L${-dx} ${dy} A${reach} ${reach} 0 0 1 ${dx} ${dy} Z`;
    add(cart, "path", { class: "cone", d: cone });
    add(cart, "text", { y: -reach - 10 }, `±${Math.round(degrees(rig.fallen))}°`);
    this.force = add(cart, "path", { class: "force" });
    add(cart, "rect", { class: "cart", x: -CART.width / 2, y: -CART.height / 2, rx: 6, ...CART });
    this.pole = add(cart, "g", { id: "pole" });
    add(this.pole, "line", { class: "pole", y2: -reach });
    add(this.pole, "circle", { class: "mass", cy: -rig.com * scale, r: 7 });
    add(cart, "circle", { class: "pivot", r: 5 });
  }

  show(frame) {
    this.frame = frame;
    if (!this.cart) return;
    this.svg.classList.toggle("unhomed", !frame.homed);
    this.point(this.target, frame.mode === "running" ? frame.target : null);
    this.cart.classList.toggle("braked", frame.braked);
    this.cart.setAttribute("transform", `translate(${frame.x * this.scale} 0)`);
    this.pole.setAttribute("transform", `rotate(${degrees(frame.theta)})`);
    const side = Math.sign(frame.command);
    const tip = side * (CART.width / 2 + 6) + frame.command * FULL_FORCE;
    const head = `M${tip - 5 * side} -5 L${tip} 0 L${tip - 5 * side} 5`;
    this.force.setAttribute("d", Math.abs(frame.command) > 0.02 ? `M0 0 H${tip} ${head}` : "");
  }
}
