// Text from the user or the model only ever goes into textContent, so it cannot become markup.
const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const MEANINGS = { exact_match: "chance of being exactly right", chrf: "expected overlap with a reference (chrF)" };
let model, turns = [], strokes = [], shown = 0;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// `input` is a File to upload, or anything that JSON can hold.
async function call(path, input, options = {}) {
  const request = { headers: $("token").value ? { Authorization: `Bearer ${$("token").value}` } : {} };
  if (input instanceof File) {
    Object.assign(request, { method: "POST", body: new FormData() });
    for (const [name, value] of Object.entries({ files: input, ...options })) request.body.append(name, value);
  } else if (input !== undefined) {
    Object.assign(request, { method: "POST", body: JSON.stringify({ inputs: [input], ...options }) });
  }
  const response = await fetch(path, request);
  const body = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

function textField(label) {
  const field = make("textarea", { rows: model.reads === "turns" ? 1 : 2, dir: "auto" });
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    $("go").click();
  };
  return make("label", {}, label, field);
}

function pad() {
  const canvas = make("canvas", { width: 700, height: 220 }), pen = canvas.getContext("2d");
  const point = (event) => [event.offsetX, event.offsetY].map((x) => Math.round((x * 700) / canvas.clientWidth));
  canvas.onpointerdown = (event) => strokes.push([point(event)]);
  canvas.onpointermove = (event) => {
    if (!event.buttons || !strokes.length) return;
    pen.lineWidth = 2;
    pen.stroke(new Path2D(`M${strokes.at(-1).at(-1)}L${point(event)}`));
    strokes.at(-1).push(point(event));
  };
  return make("label", {}, "Write here", canvas);
}

function fields() {
  const upload = (label, kind) => make("label", {}, label, make("input", { type: "file", accept: `${kind}/*` }));
  if (model.reads === "text") return model.columns.map((name, n, all) => textField(name || (all[1] === "" ? `Column ${n + 1}` : "Input")));
  if (model.reads === "turns") return [textField("Say something")];
  if (model.reads === "strokes") return [pad()];
  if (model.reads !== "nothing") return [upload("Choose a file", model.reads)];
  if (model.writes === "image") return [upload("A picture to complete, if you like", "image")];
  return model.writes === "text" ? [textField("A beginning, if you like")] : [];
}

function currentInput() {
  const texts = [...$("fields").querySelectorAll("textarea")].map((field) => field.value);
  const file = $("fields").querySelector("input")?.files[0];
  if (model.reads === "strokes") return structuredClone(strokes);
  if (model.reads === "turns") return [...turns, texts[0]];
  if (!file && !texts.length && model.reads !== "nothing") throw new Error("Choose a file first.");
  return file ?? (texts.length > 1 ? texts : texts[0] ?? "");
}

// The source, with a span for each column of the attention.
function sourceView(input, { source_tokens: tokens, boxes }) {
  const marks = tokens.map((token) => make("span", { textContent: /^(text|turns)$/.test(model.reads) ? token : "" }));
  if (marks[0].textContent) marks[0].textContent = marks[0].textContent.trimStart();
  if (/^(text|turns)$/.test(model.reads)) return [marks, marks];
  const src = input instanceof File ? URL.createObjectURL(input) : "";
  if (!boxes) {
    const player = src ? [make(model.reads, { src, controls: true })] : [];
    return [marks, [...player, make("div", { className: "strip", title: "From start to end" }, ...marks)]];
  }
  boxes.forEach(([left, top, right, bottom], n) => {
    marks[n].style.inset = [top, 1 - right, 1 - bottom, left].map((x) => `${100 * x}%`).join(" ");
    marks[n].hidden = (right - left) * (bottom - top) > 0.99 && boxes.length > 1;
  });
  return [marks, [make("div", { className: "photo" }, make("img", { src, alt: "The input" }), ...marks)]];
}

async function showAttention(input, prediction) {
  const mine = shown, target = model.abilities.includes("stepwise") ? { target: prediction.output } : {};
  const explained = await call("explain", input, target).catch(() => null); // not every model has any to show
  if (mine !== shown || !explained?.attention.length || !model.abilities.includes("stepwise")) return;
  const [marks, view] = sourceView(input, explained);
  const light = (weights) => {
    const most = Math.max(1e-6, ...weights.filter((_, n) => !marks[n].hidden));
    marks.forEach((mark, n) => mark.style.setProperty("--weight", weights[n] / most));
  };
  const tokens = explained.output_tokens.slice(0, -1);
  const words = tokens.map((token, step) => {
    const point = () => light(explained.attention[step]);
    return make("span", { textContent: step ? token : token.replace(/^[ ;]/, ""), tabIndex: 0, onpointerenter: point, onfocus: point });
  });
  if (tokens.includes("⟨unseen⟩")) return; // they would not spell the output
  $("output").replaceChildren(...words);
  $("source").replaceChildren(...view);
  $("looking").hidden = false;
  light(explained.attention[0]);
}

function show(input, prediction, first) {
  shown += 1;
  const { media, confidence } = prediction, sound = media?.startsWith("data:audio");
  const made = media && make(sound ? "audio" : "img", { src: media, controls: true, alt: "The output" });
  $("output").replaceChildren(made || prediction.output);
  const remarks = [
    confidence !== null && `Confidence ${percent(confidence)}: ${MEANINGS[model.confidence] ?? "the model's own probability"}.`,
    !prediction.finished && "It was cut at the length limit.",
    first.looked_up && "From the lexicon.",
    first.unknown && `Never seen in training: ${first.unknown.join(" ")}`,
    prediction.unplaced && `Could not place: ${prediction.unplaced.join(", ")}`,
  ];
  $("remarks").textContent = remarks.filter(Boolean).join(" ");
  const others = (first.nbest ?? []).map((each) => {
    const meter = make("meter", { value: each.confidence ?? 0 }), text = make("span", { dir: "auto" }, each.output);
    const button = make("button", { type: "button", onclick: () => show(input, each, first) }, text, meter);
    button.append(make("small", {}, percent(each.confidence ?? 0)));
    button.ariaPressed = each.output === prediction.output;
    return make("li", {}, button);
  });
  $("alternatives").replaceChildren(...others);
  [$("result").hidden, $("looking").hidden, $("others").hidden] = [false, true, others.length < 2];
  if (model.reads === "turns") {
    turns = [...input, prediction.output];
    $("turns").replaceChildren(...turns.map((turn) => make("li", { dir: "auto" }, turn)));
  }
  if (prediction.output && model.reads !== "nothing") showAttention(input, prediction);
}

async function predict(event) {
  event.preventDefault();
  [$("problem").textContent, $("go").disabled] = ["", true];
  try {
    const input = currentInput(), options = model.alternatives > 1 ? { nbest: model.alternatives } : {};
    const [prediction] = (await call("predict", input, options)).predictions;
    if (prediction.error) throw new Error(`This input was refused: ${prediction.error}.`);
    if (model.reads === "turns") $("fields").querySelector("textarea").value = "";
    show(input, prediction, prediction);
  } catch (error) {
    [$("problem").textContent, $("result").hidden] = [error.message, true];
  }
  $("go").disabled = false;
}

function clear() {
  [turns, strokes, $("result").hidden, $("problem").textContent] = [[], [], true, ""];
  $("turns").replaceChildren();
  $("fields").replaceChildren(...fields());
  $("fields").querySelector("textarea")?.focus();
}

async function open(event) {
  event?.preventDefault();
  try {
    model = await call("model");
  } catch (error) {
    $("login").hidden = error.status !== 401;
    $("problem").textContent = error.status !== 401 ? error.message : event ? "That is not the token." : "";
    return;
  }
  [$("login").hidden, $("ask").hidden, $("clear").hidden] = [true, false, !/^(turns|strokes)$/.test(model.reads)];
  document.title = $("name").textContent = model.name;
  $("about").textContent = `${model.recipe}: ${model.reads} to ${model.writes}`;
  $("go").textContent = { turns: "Send", nothing: "Generate" }[model.reads] ?? "Predict";
  clear();
}

[$("ask").onsubmit, $("login").onsubmit, $("clear").onclick] = [predict, open, clear];
open();
