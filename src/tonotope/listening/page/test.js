// The server holds all state. This page shows its current trial, and moves on only once an answer is stored.
const $ = (id) => document.getElementById(id);
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const clicked = (button) => new Promise((resolve) => (button.onclick = resolve));

let token = "";
let audio;
let choose = null; // Set only while an answer is awaited.

class Refusal extends Error {}

function report(problem) {
  $("problem").textContent = problem;
  $("problem").hidden = !problem;
}

// Keeps trying while the server is away. Sending an answer twice is harmless.
async function request(path, body) {
  const headers = { "X-Participant": token, "Content-Type": "application/json" };
  for (;;) {
    try {
      const response = await fetch(`api/${path}`, { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) });
      if (response.status >= 500) throw new Error(response.statusText);
      const isSound = response.headers.get("Content-Type") === "audio/wav";
      const content = await (isSound ? response.arrayBuffer() : response.json());
      if (!response.ok) throw new Refusal(content.detail);
      report("");
      return content;
    } catch (error) {
      if (error instanceof Refusal) throw error;
      report("The test's server does not answer. Nothing is lost. Please tell the experimenter; this page keeps trying.");
      await sleep(1);
    }
  }
}

function show(id) {
  if (!$(id).hidden) return;
  for (const screen of document.querySelectorAll(".screen")) screen.hidden = screen.id !== id;
  ($(id).querySelector("[data-focus]") ?? $(id).querySelector("h1")).focus();
}

async function loadSound(path) {
  audio ??= new AudioContext();
  await audio.resume();
  return audio.decodeAudioData(await request(path));
}

function play(buffer) {
  const source = new AudioBufferSourceNode(audio, { buffer });
  source.connect(audio.destination);
  source.start();
  return new Promise((resolve) => (source.onended = resolve));
}

async function signIn() {
  // Kept for this tab only, so that a reload goes on and other tabs are free for other people.
  let code = sessionStorage.getItem("code");
  for (;; code = null) {
    if (code === null) {
      $("code").focus();
      await new Promise((resolve) => ($("sign-in").onsubmit = (event) => resolve(event.preventDefault())));
      code = $("code").value;
    }
    $("preparing").textContent = "Preparing your sounds…";
    try {
      const state = await request("sign-in", { code });
      token = state.token;
      sessionStorage.setItem("code", code);
      $("who").textContent = `Participant ${state.code}`;
      return state;
    } catch (refusal) {
      $("preparing").textContent = "";
      report(refusal.message);
    }
  }
}

async function checkVolume() {
  $("volume-set").disabled = true;
  show("volume");
  let playing = null;
  $("play-noise").onclick = () => {
    playing ??= loadSound("volume-check").then(play).finally(() => (playing = null));
    $("volume-set").disabled = false;
  };
  await clicked($("volume-set"));
  await playing;
}

async function message(heading, text, button) {
  $("message-heading").textContent = heading;
  $("message-text").textContent = text;
  $("go-on").textContent = button;
  show("message");
  await clicked($("go-on"));
}

function instruct(state) {
  const times = state.plays === 1 ? "once" : `${state.plays} times`;
  const feedback = state.is_training ? "You will see the right answer each time." : "You will not see the right answers.";
  return message(
    `${state.is_training ? "Practice" : "Test"}: ${state.block}`,
    `Each sound plays ${times}. Then click what you heard, or press the key shown on its button. Guess if you are unsure. ${feedback}`,
    "Start",
  );
}

function showTrial(state) {
  const sitting = state.sittings > 1 ? ` · sitting ${state.sitting} of ${state.sittings}` : "";
  const count = `${state.done_in_sitting + 1} of ${state.trials_in_sitting}`;
  $("progress-text").textContent = `${state.is_training ? "Practice" : "Test"} · ${count}${sitting}`;
  Object.assign($("progress"), { max: state.trials_in_sitting, value: state.done_in_sitting });
  $("question").textContent = state.question;
  // The buttons stay from trial to trial, so that keyboard focus does too.
  if ($("choices").dataset.block !== state.block) {
    $("choices").dataset.block = state.block;
    $("choices").replaceChildren(...state.labels.map((label, index) => answerButton(label, state.keys[index], index)));
  }
  for (const button of $("choices").children) button.className = "";
  allowAnswers(null);
  show("trial");
}

function answerButton(label, key, index) {
  const button = Object.assign(document.createElement("button"), { ariaKeyShortcuts: key, onclick: () => choose?.(index) });
  const text = Object.assign(document.createElement("bdi"), { textContent: label });
  button.append(text, Object.assign(document.createElement("kbd"), { textContent: key.toUpperCase(), ariaHidden: "true" }));
  return button;
}

function allowAnswers(handler) {
  choose = handler;
  for (const button of $("choices").children) button.ariaDisabled = String(!handler);
}

async function runTrial(state) {
  // The status is not read aloud while sounds play, since a screen reader would talk over them.
  Object.assign($("status"), { ariaLive: "off", textContent: "Listen…" });
  showTrial(state);
  const sound = await loadSound(`sound/${state.trial}`);
  for (let count = 1; count <= state.plays; count++) {
    if (state.plays > 1) $("status").textContent = `Listen… ${count} of ${state.plays}`;
    await sleep(state.pause_s);
    await play(sound);
  }
  Object.assign($("status"), { ariaLive: "polite", textContent: "Your answer?" });
  const askedAt = performance.now();
  const choice = await new Promise(allowAnswers);
  const response_time_ms = Math.round(performance.now() - askedAt);
  allowAnswers(null);
  const buttons = $("choices").children;
  buttons[choice].className = "chosen";
  const next = await request("answer", { trial: state.trial, choice, response_time_ms });
  if (next.right_choice === null) {
    await sleep(0.15);
  } else {
    buttons[choice].className = "wrong";
    buttons[next.right_choice].className = "right";
    $("status").textContent = choice === next.right_choice ? "Right." : `It was “${state.labels[next.right_choice]}”.`;
    await sleep(1.2);
  }
  return next;
}

async function runTest(state) {
  if (!state.finished) await checkVolume();
  for (let isFirst = true; !state.finished; isFirst = false) {
    const wantsPause = $("pause").ariaPressed === "true";
    $("pause").ariaPressed = "false";
    if (!isFirst && state.starts_sitting) {
      sessionStorage.removeItem("code");
      await message(
        `Sitting ${state.sitting - 1} of ${state.sittings} is done`,
        "Your answers are saved. Come back with the same code for the next one.",
        "Start the next sitting now",
      );
      sessionStorage.setItem("code", state.code);
      await checkVolume();
    } else if (!isFirst && (state.break_before || wantsPause)) {
      await message("Take a break", "Rest your ears for as long as you like. Your answers are saved.", "Go on");
    }
    if (isFirst || state.starts_part || state.starts_sitting) await instruct(state);
    state = await runTrial(state);
  }
  sessionStorage.removeItem("code");
  show("finished");
}

$("pause").onclick = () => ($("pause").ariaPressed = String($("pause").ariaPressed !== "true"));
document.addEventListener("keydown", (event) => {
  if ($("trial").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.repeat) return event.preventDefault();
  if (event.key === "Escape") return $("pause").click();
  // On a layout without Latin letters, the key's position counts.
  const key = /^[a-z0-9]$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  [...$("choices").children].find((button) => button.ariaKeyShortcuts === key.toLowerCase())?.click();
});

request("title").then(({ title }) => (document.title = $("title").textContent = title));
signIn().then(runTest).catch((error) => report(`The test stopped: ${error.message}. Reload the page to go on.`));
