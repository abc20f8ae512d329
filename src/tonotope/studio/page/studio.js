// Ties the page together: a source and the controls go to the server, and its answer to the player and the pictures.

import { ask, byId, clearProblem, clock, element, latestOnly, showProblem } from "./common.js";
import { Controls } from "./controls.js";
import { Live } from "./live.js";
import { Pictures } from "./pictures.js";
import { Player } from "./player.js";
import { fileSource, limits, record, sampleSource } from "./sources.js";

const SCORING_PAUSE_MS = 300;
const sourceButtons = document.querySelectorAll(".sources button"), downloadButtons = document.querySelectorAll("[data-download]");

const player = new Player(), pictures = new Pictures();
const controls = new Controls(() => (live ? live.retune(controls.text) : simulate()));
// The source that was chosen, what was last made of a source, and the microphone's two uses
let chosen = null, shown = null, live = null, recording = null;
// Counts the choices of a source, so that a slow one cannot overtake a later one.
let turn = 0;
let refusedText = null, frame = 0, scoring = 0;

const hearing = () => document.querySelector("[name=hear]:checked").value;

// Simulating

const simulate = latestOnly(async () => {
  const source = chosen, { text, twoEars } = controls;
  if (!source) return;
  byId("stage").ariaBusy = true;
  const slow = setTimeout(() => (byId("status").textContent ||= "Working…"), 400);
  try {
    const samples = await source.samples(twoEars), { facts, bytes } = await ask("simulate", { controls: text }, samples);
    if (source === chosen && !live) show({ source, samples, text }, facts, bytes);
  } catch (error) {
    if (error.isRefusal) refused(error.message, text);
    else showProblem(error.message);
  } finally {
    clearTimeout(slow);
    byId("status").textContent = "";
    byId("stage").ariaBusy = false;
  }
});

function show(made, facts, bytes) {
  const sampleCount = 2 * facts.ears * facts.length, isNew = made.source !== shown?.source;
  shown = made;
  player.load(new Float32Array(bytes, 0, sampleCount), facts, isNew);
  if (made.source.playsAtOnce && !recording) player.play();
  made.source.playsAtOnce = false;
  accepted(made.text, facts);
  pictures.show(new Uint8Array(bytes, 4 * sampleCount));
  byId("command").textContent = facts.command;
  showTransport();
  requestScores();
}

function accepted(text, facts) {
  if (text === controls.text) clearProblem();
  controls.accept(text, facts.form);
  pictures.setChannels(facts);
}

function refused(message, text) {
  refusedText = text;
  if (text === controls.text) showProblem(`That does not work, so you still hear the last settings that did: ${message}`, controls.undo);
}

// Playing

function showTransport() {
  const active = live ? byId("go-live") : chosen?.button;
  for (const button of sourceButtons) button.ariaPressed = button === active;
  for (const button of downloadButtons) button.disabled = Boolean(live) || !shown;
  document.body.classList.toggle("is-live", Boolean(live));
  byId("live").hidden = !live;
  byId("source-name").textContent = live ? "Your microphone, live" : (shown?.source.name ?? "");
  byId("play").textContent = live ? "Stop" : player.playing ? "Pause" : "Play";
  byId("play").disabled = Boolean(recording) || !(live || shown);
  byId("play").classList.toggle("playing", player.playing);
  followPlayer();
}

function followPlayer() {
  cancelAnimationFrame(frame);
  if (live || !shown) return;
  const { positionS, durationS } = player;
  pictures.pointAt(positionS / durationS);
  byId("seek").value = positionS / durationS;
  byId("seek").ariaValueText = byId("time").textContent = `${clock(positionS)} of ${clock(Math.ceil(durationS))}`;
  if (player.playing) frame = requestAnimationFrame(followPlayer);
}

byId("play").onclick = () => {
  if (live) stopLive();
  else if (player.playing) player.pause();
  else player.play();
  showTransport();
};
byId("hear").onchange = () => {
  player.hear(hearing());
  live?.hear(hearing());
};
byId("seek").oninput = ({ target }) => {
  player.seek(target.valueAsNumber * player.durationS);
  followPlayer();
};

// Choosing a source

async function choose(source, button, playsAtOnce = true) {
  const own = ++turn;
  try {
    await source.samples(controls.twoEars);
  } catch (error) {
    return showProblem(`“${source.name}” cannot be used: ${error.message}`);
  }
  if (own !== turn) return;
  chosen = Object.assign(source, { button, playsAtOnce });
  if (live) stopLive();
  // A new source should be heard, even while the settings are ones that do not work.
  if (controls.text === refusedText) controls.undo();
  else simulate();
}

const chooseSample = (button, playsAtOnce) => choose(sampleSource(button.dataset.sample, button.textContent), button, playsAtOnce);
const chooseFile = (file) => file && choose(fileSource(file, file.name), byId("open"));

for (const button of document.querySelectorAll("[data-sample]")) button.onclick = () => chooseSample(button);
byId("open").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  chooseFile(target.files[0]);
  target.value = "";
};
document.ondragenter = document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  byId("drop").hidden = false;
};
byId("drop").ondragleave = () => (byId("drop").hidden = true);
document.ondrop = (event) => {
  event.preventDefault();
  byId("drop").hidden = true;
  chooseFile(event.dataTransfer.files[0]);
};

byId("record").onclick = async ({ target: button }) => {
  if (recording) return recording.stop?.();
  recording = {};
  if (live) stopLive();
  player.pause();
  let file;
  try {
    const showTime = (seconds) => (button.textContent = `Stop ${clock(seconds)}`);
    recording = await record(showTime);
    showTime(0);
    button.classList.add("recording");
    for (const other of sourceButtons) other.disabled = other !== button;
    showTransport();
    file = await recording.finished;
  } catch (error) {
    showProblem(error.message);
  }
  recording = null;
  Object.assign(button, { textContent: "Record", className: "" });
  for (const other of sourceButtons) other.disabled = false;
  showTransport();
  if (file) choose(fileSource(file, "Your recording"), button);
};

// Live sound

byId("go-live").onclick = () => {
  if (live) return stopLive();
  byId("headphones").returnValue = "";
  byId("headphones").showModal();
};
byId("headphones").onclose = async ({ target }) => {
  if (target.returnValue !== "start") return;
  const own = ++turn;
  try {
    const started = await Live.start(pictures, hearing(), {
      accepted: (facts) => accepted(facts.controls, facts),
      refused,
      ended: (message) => {
        stopLive().then(() => showProblem(message));
      },
    });
    if (own !== turn || recording) return started.stop();
    player.pause();
    live = started;
    if (controls.text === refusedText) controls.undo();
    else live.retune(controls.text);
  } catch (error) {
    showProblem(error.message);
  }
  showTransport();
};

function stopLive() {
  live.stop();
  live = null;
  showTransport();
  return simulate();
}

// Scores and downloads

const score = latestOnly(async () => {
  const made = shown;
  let parts;
  try {
    const { ears } = (await ask("scores", { controls: made.text }, made.samples)).facts;
    parts = ears.flatMap((scores, ear) => [
      ...(ears.length > 1 ? [element("h3", {}, ear ? "Right ear" : "Left ear")] : []),
      element("dl", {}, ...Object.entries(scores).map(([name, value]) =>
        element("div", {}, element("dt", {}, name), element("dd", {}, value?.toFixed(3) ?? "–")))),
    ]);
  } catch (error) {
    parts = [element("p", {}, `No scores: ${error.message}`)];
  }
  if (made !== shown) return;
  byId("scores").replaceChildren(...parts);
  byId("scores").ariaBusy = false;
});

/** After a pause, so that scoring never slows a slider that is being dragged. */
function requestScores() {
  clearTimeout(scoring);
  byId("scores").ariaBusy = true;
  if (shown && byId("expert").open) scoring = setTimeout(score, SCORING_PAUSE_MS);
}

byId("expert").ontoggle = requestScores;

for (const button of downloadButtons) {
  button.onclick = async () => {
    await simulate.done;
    const { source, samples, text } = shown;
    try {
      const { facts, bytes } = await ask(`download/${button.dataset.download}`, { controls: text }, samples);
      const href = URL.createObjectURL(new Blob([bytes]));
      element("a", { href, download: `${source.name.replace(/\.\w+$/, "")}.${facts.ending}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      showProblem(error.message);
    }
  };
}

byId("dismiss").onclick = clearProblem;
byId("limits").textContent = `They may last ${limits.duration_s / 60} minutes, and hold ${limits.upload_bytes / 1e6} MB.`;
chooseSample(sourceButtons[0], false);
