import { Refused, chunks, models, useKey } from "./api.js";

const SENT_TURNS = 200;
const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));

// Each bot's turns, {role, content, sources, corrected}. They last as long as the tab.
const conversations = new Map(JSON.parse(sessionStorage.getItem("lalia.conversations") ?? "[]"));
let bots = [];
let replying = null;

const bot = () => bots[page.bot.selectedIndex];
const turns = () => conversations.get(bot()?.id) ?? [];
const messages = () => turns().map(({ role, content }) => ({ role, content }));

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text, dir: "auto" });
}

function changed() {
  page.welcome.hidden = turns().length > 0;
  page.send.textContent = replying ? "Stop" : "Send";
  page.bot.disabled = Boolean(replying);
  page.download.disabled = page.clear.disabled = Boolean(replying) || !turns().length;
  if (replying) return;
  sessionStorage.setItem("lalia.bot", page.bot.value);
  sessionStorage.setItem("lalia.conversations", JSON.stringify([...conversations]));
}

function scrollDown() {
  const main = page.turns.parentElement;
  main.scrollTop = main.scrollHeight;
}

function draw(turn) {
  const view = page.turn.content.firstElementChild.cloneNode(true);
  view.className = turn.role;
  view.ariaLabel = turn.role === "user" ? "You" : bot().id;
  view.querySelector(".text").lang = bot().language;
  view.querySelector(".correct").onclick = () => correct(turn, view);
  view.querySelector(".again").onclick = again;
  page.turns.append(view);
  fill(turn, view);
  scrollDown();
  return view;
}

function fill(turn, view) {
  const sources = view.querySelector(".sources");
  view.querySelector(".text").textContent = turn.content;
  view.querySelector(".tools").hidden = turn.role === "user" || !turn.content;
  view.querySelector(".corrected").hidden = !turn.corrected;
  const found = turn.sources ?? [];
  sources.hidden = !found.length;
  sources.replaceChildren(element("summary", found.length === 1 ? "1 source" : `${found.length} sources`));
  for (const source of found) {
    sources.appendChild(element("blockquote", source.text)).append(element("cite", source.document));
  }
}

function sendOnEnter(box) {
  box.onkeydown = (event) => {
    // Safari ends an input method's composition before its Enter arrives, and marks that key with 229.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    if (box !== page.message || !replying) box.form.requestSubmit();
  };
}

function correct(turn, view) {
  const [text, editor, tools] = [".text", ".editor", ".tools"].map((name) => view.querySelector(name));
  const box = editor.querySelector("textarea");
  const editing = (on) => {
    text.hidden = tools.hidden = on;
    editor.hidden = !on;
    (on ? box : tools.firstElementChild).focus();
  };
  box.value = turn.content;
  sendOnEnter(box);
  editor.onreset = () => editing(false);
  editor.onkeydown = (event) => {
    if (event.key === "Escape") editor.reset();
  };
  editor.onsubmit = (event) => {
    event.preventDefault();
    const content = box.value.trim();
    if (content && content !== turn.content) Object.assign(turn, { content, corrected: true, sources: [] });
    fill(turn, view);
    editing(false);
    changed();
  };
  editing(true);
  box.select();
}

/** Adds the bot's answer to the conversation, and tells whether there is one. */
async function answer() {
  const request = { model: bot().id, messages: messages().slice(-SENT_TURNS) };
  for (const name of ["mode", "style"]) if (page[name].value) request[name] = page[name].value;
  const turn = { role: "assistant", content: "" };
  const view = draw(turn);
  view.ariaBusy = "true";
  page.problem.textContent = "";
  replying = new AbortController();
  changed();
  try {
    for await (const chunk of chunks(request, replying.signal)) {
      turn.content += chunk.choices[0].delta.content ?? "";
      turn.sources = chunk.sources;
      view.querySelector(".text").textContent = turn.content;
      scrollDown();
    }
  } catch (error) {
    if (error.name !== "AbortError") {
      turn.content = "";
      complain(error);
    }
  }
  replying = view.ariaBusy = null;
  if (turn.content) turns().push(turn);
  else view.remove();
  fill(turn, view);
  scrollDown();
  return Boolean(turn.content);
}

function takeBack() {
  page.turns.lastElementChild.remove();
  return turns().pop();
}

async function again() {
  const earlier = takeBack();
  page.message.focus();
  if (!(await answer())) {
    turns().push(earlier);
    draw(earlier);
  }
  changed();
}

async function send(event) {
  event.preventDefault();
  if (replying) return replying.abort();
  const turn = { role: "user", content: page.message.value.trim() };
  if (!turn.content) return;
  if (!bot()) return start();
  conversations.set(bot().id, [...turns(), turn]);
  draw(turn);
  page.message.value = "";
  page.message.focus();
  if (!(await answer())) page.message.value = `${takeBack().content} ${page.message.value}`.trim();
  changed();
}

function download() {
  const dialogue = { lang: bot().language, messages: messages(), style: page.style.value || undefined };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`${JSON.stringify(dialogue)}\n`], { type: "application/jsonl" }));
  link.download = `${bot().id}-${new Date().toISOString().slice(0, 19).replace(/[T:]/g, "-")}.jsonl`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function complain(error) {
  page.problem.textContent = error instanceof Refused ? error.message : "The server cannot be reached. Try again.";
  if (error.status === 401) page.lock.showModal();
}

function open() {
  const { id, styles, language_name: language } = bot();
  document.title = `${id} · Lalia`;
  page.invitation.textContent = `Say something in ${language}`;
  page.styles.hidden = !styles.length;
  page.style.replaceChildren(new Option("Plain", ""), ...styles.map((name) => new Option(name, name)));
  page.turns.replaceChildren();
  turns().forEach(draw);
  changed();
}

async function start() {
  try {
    bots = await models();
  } catch (error) {
    return complain(error);
  }
  const last = sessionStorage.getItem("lalia.bot");
  page.problem.textContent = "";
  page.bot.replaceChildren(...bots.map(({ id }) => new Option(id, id, false, id === last)));
  open();
}

sendOnEnter(page.message);
page.composer.onsubmit = send;
page.bot.onchange = open;
page.download.onclick = download;
page.clear.onclick = () => {
  if (turns().some((turn) => turn.corrected) && !confirm("Discard this conversation and its corrections?")) return;
  conversations.delete(bot().id);
  open();
  page.message.focus();
};
page.lock.firstElementChild.onsubmit = () => {
  useKey(page.key.value);
  start();
};
document.addEventListener("keydown", (event) => event.key === "Escape" && replying?.abort());
start();
