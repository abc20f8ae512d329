// The settings, and their two views: the simple cards and the expert's form.

import { byId, element } from "./common.js";

const NOISES = [[null, "None"], [20, "A murmur"], [10, "An office"], [5, "A classroom"], [0, "A restaurant"], [-5, "A party"]];
// These hold a value for each band, or depend on the number of bands.
const BY_BAND = ["electrodes", "maxima", "band_edges_hz", "band_gains_db", "threshold_levels", "comfort_levels"];
const CHOICE_NAMES = new Map([[null, "none"], [false, "off"], [true, "default"]]);

const untouched = () => ({ scene: {}, map: {}, chain: {}, link: {}, vocoder: {} });

export class Controls {
  #state = untouched();
  #accepted = JSON.stringify(this.#state);
  #layout = "";
  #changed;

  constructor(changed) {
    this.#changed = changed;
    byId("channels").oninput = ({ target }) => {
      this.#forget(BY_BAND);
      delete this.#state.vocoder.dead_electrodes;
      this.#showChannels(target.valueAsNumber);
      this.#set(null, "channels", target.valueAsNumber);
    };
    byId("noise").oninput = ({ target }) => {
      this.#showNoise(NOISES[target.value][0]);
      this.#set("scene", "snr_db", NOISES[target.value][0]);
    };
    byId("shift").oninput = ({ target }) => {
      this.#showShift(target.valueAsNumber);
      this.#set("vocoder", "shift_mm", target.valueAsNumber);
    };
    byId("denoise").onchange = ({ target }) => this.#set("chain", "denoise", JSON.parse(target.value));
    byId("reset").onclick = () => this.#replace(untouched());
  }

  get text() {
    return JSON.stringify(this.#state);
  }

  get twoEars() {
    return Boolean(this.#state.scene.two_ears);
  }

  /** Back to the last settings that the server took. */
  undo = () => this.#replace(JSON.parse(this.#accepted));

  /** The server has taken `text`, and `form` holds every value in force. */
  accept(text, form) {
    this.#accepted = text;
    if (text !== this.text) return;
    const fields = form.flatMap((group) => group.fields);
    const layout = fields.map(idOf).join();
    if (layout !== this.#layout) this.#build(form);
    this.#layout = layout;
    for (const field of fields) showValue(byId(idOf(field)), field);

    const valueOf = (key) => fields.find((field) => field.key === key).value;
    this.#showChannels(valueOf("electrodes").length);
    this.#showNoise(valueOf("snr_db"));
    this.#showShift(valueOf("shift_mm"));
    for (const radio of document.getElementsByName("denoise")) radio.checked = JSON.parse(radio.value) === valueOf("denoise");
  }

  #set(table, key, value) {
    if (key === "preset") Object.assign(this.#state, { map: {}, channels: null });
    if (key === "device") this.#forget(["threshold_levels", "comfort_levels"]);
    if (key === "denoise" && !value) delete this.#state.chain.denoise_limit_db;
    (table ? this.#state[table] : this.#state)[key] = value;
    this.#changed();
  }

  #forget(mapKeys) {
    for (const key of mapKeys) delete this.#state.map[key];
  }

  #replace(state) {
    this.#state = state;
    this.#changed();
  }

  #build(form) {
    const focused = document.activeElement.id;
    const groups = form.map(({ title, fields }) =>
      element("fieldset", {}, element("legend", {}, title), ...fields.map((field) => this.#row(field))));
    byId("form").replaceChildren(...groups);
    byId(focused)?.focus({ preventScroll: true });
  }

  #row(field) {
    const input = inputFor(field);
    input.id = idOf(field);
    input.oninput = () => (input.isBeingTyped = true);
    input.onchange = () => {
      input.isBeingTyped = false;
      this.#set(field.table, field.key, readValue(input, field));
    };
    const words = field.key.split(/(?<=_)/).flatMap((word) => [word, element("wbr")]);
    const row = element("div", { className: "field" }, element("label", { htmlFor: input.id }, ...words), input);
    if (field.help) {
      row.append(element("p", { className: "help", id: `${input.id}-help` }, field.help));
      input.setAttribute("aria-describedby", `${input.id}-help`);
    }
    return row;
  }

  #showChannels(count) {
    showSlider("channels", count, count === 1 ? "1 channel" : `${count} channels`);
  }

  #showNoise(snrDb) {
    const distances = NOISES.map(([step]) => (step === null ? (snrDb === null ? -1 : 999) : Math.abs(step - snrDb)));
    const nearest = distances.indexOf(Math.min(...distances));
    showSlider("noise", nearest, NOISES[nearest][0] === snrDb ? NOISES[nearest][1] : `${snrDb} dB SNR`);
  }

  #showShift(mm) {
    showSlider("shift", mm, mm === 0 ? "Fully inserted" : `${Math.abs(mm)} mm ${mm > 0 ? "short" : "too deep"}`);
  }
}

const idOf = (field) => `${field.table ?? "key"}-${field.key}`;

function showSlider(id, value, words) {
  byId(id).value = value;
  byId(id).setAttribute("aria-valuetext", words);
  byId(`${id}-value`).textContent = words;
}

function inputFor({ choices, types, least, most }) {
  if (choices) return element("select", {}, ...choices.map((choice) => element("option", {}, CHOICE_NAMES.get(choice) ?? choice)));
  if (types.includes("boolean")) return element("input", { type: "checkbox" });
  const placeholder = types.includes("array") ? "1, 2, …" : types.includes("null") ? "none" : "";
  if (types.includes("array") || types.includes("string")) return element("input", { type: "text", placeholder, spellcheck: false });
  return element("input", { type: "number", placeholder, step: types.includes("integer") ? 1 : "any", min: least ?? "", max: most ?? "" });
}

function showValue(input, { choices, value }) {
  if (choices) input.selectedIndex = choices.indexOf(value);
  else if (input.type === "checkbox") input.checked = value;
  else if (!input.isBeingTyped) input.value = Array.isArray(value) ? value.join(", ") : (value ?? "");
}

/** What is no number goes as it was typed, so that the settings word the error. */
function readValue(input, { choices, types }) {
  if (choices) return choices[input.selectedIndex];
  if (input.type === "checkbox") return input.checked;
  if (input.validity.badInput) return "not a number";
  const words = input.value.toLowerCase().split(/[\s,;[\]]+/).filter(Boolean);
  const values = words.map((word) => (Number.isFinite(Number(word)) ? Number(word) : word));
  if (!values.length && types.includes("null")) return null;
  if (!types.includes("array")) return values.length === 1 ? values[0] : input.value;
  return values.length === 1 && types.some((type) => type === "number" || type === "integer") ? values[0] : values;
}
