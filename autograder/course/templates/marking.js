const {question, most, version} = document.querySelector("main").dataset;
const cards = [...document.querySelectorAll("article")].map(element => ({
  element,
  key: `trpo-lab:${element.id}`,  // a changed answer has another, and so starts unmarked
  points: element.querySelector(".points"),
  comment: element.querySelector(".comment"),
}));
const earlier = Object.assign(document.createElement("div"), {id: "earlier"});
let unsaved = false, canKeep = true;

// Each answer has its own key, so that two tabs never overwrite each other.
function stored(key, value) {
  try {
    if (value !== undefined) localStorage.setItem(key, JSON.stringify(value));
    return JSON.parse(localStorage.getItem(key));
  } catch {
    canKeep = false;
    return null;
  }
}

function pointsOf(card) {
  const text = card.points.value.normalize("NFKC").trim().replace(",", ".");
  return /^(\d+\.?\d*|\.\d+)$/.test(text) && +text <= +most ? +text : null;
}
const isWrong = card => card.points.value.trim() !== "" && pointsOf(card) === null;

function show() {
  for (const card of cards) {
    card.points.setCustomValidity(isWrong(card) ? `A number from 0 to ${most}` : "");
    card.element.classList.toggle("done", pointsOf(card) !== null);
  }
  const done = cards.filter(card => pointsOf(card) !== null).length;
  document.querySelector("#progress").textContent = `${done} of ${cards.length} marked`;
  document.querySelector("#warning").textContent =
    !canKeep ? "This browser cannot keep marks. Save before you leave."
    : unsaved ? "Not saved as a file yet." : "";
}

function restore() {
  for (const card of cards) {
    const kept = stored(card.key);
    if (kept) [card.points.value, card.comment.value] = kept;
  }
  unsaved = Boolean(stored(`trpo-lab:unsaved:${question}`));
  show();
}

function keep(card) {
  stored(card.key, [card.points.value, card.comment.value]);
  stored(`trpo-lab:unsaved:${question}`, unsaved = true);
  show();
}

// The other answers' comments that hold `typed`, the commonest first.
function offers(card, typed) {
  const found = new Map();
  for (const other of cards) {
    const text = other.comment.value.trim();
    if (other !== card && text && text.toLowerCase().includes(typed.trim().toLowerCase())) {
      found.set(text, {text, points: other.points.value, count: 1 + (found.get(text)?.count ?? 0)});
    }
  }
  return [...found.values()].sort((a, b) => b.count - a.count);
}

function take(card, offer) {
  card.comment.value = offer.text;
  if (card.borrowed || !card.points.value) [card.points.value, card.borrowed] = [offer.points, true];
  keep(card);
}

function offer(card) {
  [card.typed, card.offered] = [card.comment.value, -1];
  earlier.replaceChildren(...offers(card, card.typed).slice(0, 6).map(one => {
    const button = document.createElement("button");
    return Object.assign(button, {
      textContent: `${one.points || "–"}: ${one.text}`,
      tabIndex: -1,
      onmousedown: event => event.preventDefault(),
      onclick: () => take(card, one),
    });
  }));
  card.element.append(earlier);
}

function visit(card) {
  card.points.focus({preventScroll: true});
  card.points.select();
  card.element.scrollIntoView({block: "start"});
}

function save() {
  const wrong = cards.find(isWrong);
  if (wrong) return visit(wrong), wrong.points.reportValidity();
  // By these, grading tells one marker's later save from another marker's.
  const fresh = "b" + Math.random().toString(36).slice(2, 10);
  const browser = stored("trpo-lab:browser") ?? stored("trpo-lab:browser", fresh) ?? fresh;
  const saved = `${browser}-${Date.now()}`;
  const quoted = text => `"${text.trim().replace(/^[-=+@]/, "'$&").replaceAll('"', '""')}"`;
  const rows = cards.map(card =>
    [question, card.element.id, pointsOf(card) ?? "", quoted(card.comment.value), saved, version]);
  const text = ["\ufeffquestion,answer,points,comment,saved,version", ...rows, ""].join("\r\n");
  const href = URL.createObjectURL(new Blob([text], {type: "text/csv"}));
  Object.assign(document.createElement("a"), {href, download: `marks-${question}.csv`}).click();
  stored(`trpo-lab:unsaved:${question}`, unsaved = false);
  show();
}

cards.forEach((card, index) => {
  card.points.oninput = () => { card.borrowed = false; keep(card); };
  card.comment.oninput = () => { keep(card); offer(card); };
  card.points.onfocus = card.comment.onfocus = () => offer(card);
  card.element.querySelector(".mark").onkeydown = event => {
    if (event.isComposing) return;
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (event.key === "Enter" && isWrong(card)) {
      card.points.reportValidity();
    } else if (event.key === "Enter") {
      const onward = [...cards.slice(index + 1), ...cards.slice(0, index + 1)];
      const next = event.shiftKey ? cards[index - 1] : onward.find(x => pointsOf(x) === null);
      if (next) visit(next);
      else if (!event.shiftKey) document.querySelector("#save").focus({preventScroll: true});
    } else if (step && event.target === card.comment) {
      const choices = offers(card, card.typed);
      card.offered = Math.max(0, Math.min(choices.length - 1, card.offered + step));
      if (choices.length) take(card, choices[card.offered]);
    } else {
      return;
    }
    event.preventDefault();
  };
});

document.querySelector("#save").onclick = save;
addEventListener("keydown", event => {
  if ((event.ctrlKey || event.metaKey) && event.key === "s") { event.preventDefault(); save(); }
});
addEventListener("storage", restore);
addEventListener("beforeunload", event => { if (unsaved && !canKeep) event.preventDefault(); });
restore();
const first = cards.find(card => pointsOf(card) === null);
if (first && first !== cards[0]) visit(first);
else first?.points.focus({preventScroll: true});
