// An element names its action in data-action, data-change or data-submit. Users' text is only ever set as text.

import { call, key, post, send } from "./service.js";

const find = (selector) => document.querySelector(selector);
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const takesRecords = () => Boolean(find("fieldset:enabled[data-records]"));
const running = new Set();
let latestPreview = 0;

async function attempt(source, action) {
  find("#problem").textContent = "";
  running.add(source);
  document.body.setAttribute("aria-busy", "true");
  try {
    await action();
  } catch (error) {
    find("#problem").textContent = error.message;
  } finally {
    running.delete(source);
    if (!running.size) document.body.removeAttribute("aria-busy");
  }
}

async function reload() {
  const page = new DOMParser().parseFromString(await (await send(location.href)).text(), "text/html");
  if (!page.querySelector("main")) throw new Error("The service is not available. Try again in a moment.");
  document.title = page.title;
  find("main").replaceWith(page.querySelector("main"));
  await enliven();
}

async function enliven() {
  if (find("#key-form")) {
    key.forget();
    find("#key-form").hidden = false;
    find("#key").focus();
  }
  find("#forget-key").hidden = !key.get();
  for (const time of document.querySelectorAll("time"))
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  if (find("progress")) follow(find("progress"));
  const frame = find("iframe");
  if (frame) frame.src = URL.createObjectURL(await (await call(frame.dataset.path)).blob());
}

async function follow(bar) {
  while (bar.isConnected) {
    const response = await send(bar.dataset.path, { headers: { Prefer: "wait=0.5" } }).catch(() => null);
    if (response && response.status < 429) {
      const job = await response.json();
      if (!["queued", "running"].includes(job.status)) return bar.isConnected && attempt(bar, reload);
      bar.value = job.progress;
      find("h1 .status").textContent = job.status;
    }
    await pause(response?.ok ? 0.1 : 2);
  }
}

function filledIn(form) {
  const data = new FormData();
  for (const [name, value] of new FormData(form)) if (value.name ?? value.trim()) data.append(name, value);
  return data;
}

function useFiles(files) {
  find("#file").files = files;
  return actions.preview();
}

const asText = (value) => (value && typeof value === "object" ? Object.values(value).map(asText).join(" ") : `${value ?? ""}`);
const rounded = (value) => (typeof value === "number" ? +value.toPrecision(Math.abs(value) < 100 ? 3 : 10) : value);

async function showHits(route, query, caption) {
  const { path, textFields } = find("#lookup").dataset;
  const fields = (JSON.parse(textFields) ?? ["text"]).map((name) => name.replace(/\^[\d.]+$/, ""));
  const { results } = await post(`${path}/${route}`, { ...query, fields, explain: true });
  const items = results.map((hit) => {
    const item = find("#hit").content.cloneNode(true);
    const text = Object.values(hit.document).map(asText).filter(Boolean).join(" · ");
    item.querySelector(".status").textContent = hit.score.toFixed(2);
    item.querySelector(".id").textContent = item.querySelector("button").value = hit.id;
    item.querySelector(".text").textContent = text.length > 400 ? `${text.slice(0, 400)}…` : text;
    const terms = Object.entries(hit.terms).sort((a, b) => b[1] - a[1]).map(([term]) => term);
    item.querySelector(".note").textContent = `Matches on: ${terms.slice(0, 8).join(", ")}`;
    return item;
  });
  find("#hits").replaceChildren(...items);
  find("#found").textContent = results.length ? caption : "No document shares a term with that.";
}

const actions = {
  useKey() {
    key.set(find("#key").value.trim());
    return reload();
  },

  forgetKey() {
    key.forget();
    location.reload();
  },

  async useSample() {
    const transfer = new DataTransfer();
    transfer.items.add(new File([await (await call("/console/sample.ndjson")).blob()], "sample_tickets.ndjson"));
    await useFiles(transfer.files);
  },

  async preview() {
    const [file] = find("#file").files;
    const [body, turn] = [new FormData(), ++latestPreview];
    find("#file-name").textContent = file?.name ?? "Drop a file here, or choose one";
    find("#preview").replaceChildren();
    find("#job-choice").hidden = true;
    if (!file) return;
    for (const input of document.querySelectorAll("#file-options input")) if (input.value) body.set(input.name, input.value);
    body.set("file", file);
    const columns = await (await call("/console/columns", { method: "POST", body })).text();
    if (turn !== latestPreview) return;
    find("#preview").innerHTML = columns; // rendered, and escaped, by the service
    find("#job-choice").hidden = !find("#preview table");
    if (/encoding|sheet/.test(find("#preview .problem")?.textContent)) find("#file-options").open = true;
    actions.chooseType(find("[name=type]:checked"));
  },

  chooseType(choice) {
    for (const inputs of choice.form.querySelectorAll("fieldset")) inputs.disabled = inputs.dataset.type !== choice.value;
    for (const part of choice.form.querySelectorAll("[name=text_fields], #ticking")) part.hidden = part.disabled = takesRecords();
  },

  // An id, a target or a `within` field is not also the text, unless nothing else is.
  untick(input) {
    const names = [input.value, ...input.value.split(",")].map((name) => name.trim().toLowerCase());
    const ticked = [...document.querySelectorAll("[name=text_fields]:checked")];
    const named = ticked.filter((box) => names.includes(box.value.toLowerCase()));
    if (named.length < ticked.length) for (const box of named) box.checked = false;
  },

  async submitFile(form) {
    if (find("#job-choice").hidden) return actions.preview(); // Enter in the sheet or the encoding
    const data = filledIn(form);
    const [texts, name] = [data.getAll("text_fields"), data.get("name")];
    if (!texts.length && !takesRecords()) throw new Error("Tick at least one column that holds the text.");
    if (data.getAll("against").length > 1) throw new Error("Give either a collection or a file to compare against.");
    if (texts.length) data.set("text_fields", texts.some((text) => text.includes(",")) ? JSON.stringify(texts) : texts.join());
    data.set("file", find("#file").files[0]);
    if (data.has("type")) return location.assign(`/console/jobs/${(await post("/v1/jobs", data)).id}`);
    data.delete("name");
    await post(`/v1/collections/${encodeURIComponent(name)}/documents`, data);
    location.assign(`/console/collections/${encodeURIComponent(name)}`);
  },

  async submitJob(form) {
    const response = await call(`/v1/jobs?${new URLSearchParams(filledIn(form))}`, { method: "POST" });
    location.assign(`/console/jobs/${(await response.json()).id}`);
  },

  cancel: (button) => call(`${button.dataset.path}/cancel`, { method: "POST" }),

  async remove(button) {
    await call(button.dataset.path, { method: "DELETE" });
    location.assign(button.dataset.next);
  },

  async download(link) {
    const href = URL.createObjectURL(await (await call(link.href)).blob());
    Object.assign(document.createElement("a"), { href, download: link.download }).click();
    pause(60).then(() => URL.revokeObjectURL(href));
  },

  lookUp(_, event) {
    const text = find("#query").value;
    return event.submitter.value === "search"
      ? showHits("search", { query: text }, "By keywords, best first:")
      : showHits("similar", { text }, "The most similar first:");
  },

  async moreLike(button) {
    await showHits("similar", { id: button.value }, `Most like ${button.value}:`);
    find("#query").focus();
  },

  async predict(form) {
    const { rows } = await post(form.dataset.path, { documents: [find("#query").value] });
    const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
    const shown = Object.entries(rows[0]).filter(([name]) => !["id", "probabilities"].includes(name));
    const terms = shown.flatMap(([name, value]) => [element("dt", name), element("dd", `${rounded(value) ?? "none"}`)]);
    find("#prediction").replaceChildren(...terms);
  },
};

for (const [type, attribute] of Object.entries({ click: "action", change: "change", submit: "submit" }))
  document.addEventListener(type, (event) => {
    const source = event.target.closest(`[data-${attribute}]`);
    if (!source) return;
    event.preventDefault();
    // A double click must not submit a job twice.
    if (type === "change" || !running.has(source)) attempt(source, () => actions[source.dataset[attribute]](source, event));
  });

for (const type of ["dragover", "dragleave", "drop"])
  document.addEventListener(type, (event) => {
    if (event.target.matches?.("fieldset [type=file]")) return; // it takes a dropped file by itself
    if (!find("#file") || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type !== "drop") return;
    const { files } = event.dataTransfer;
    attempt(event, () => {
      if (files.length !== 1) throw new Error("Drop one file. Many text files can go in one zip.");
      return useFiles(files);
    });
  });

// After Back, a browser fills the inputs in again, and leaves the rest as the page came.
addEventListener("pageshow", (event) => {
  if (find("[name=type]:checked")) actions.chooseType(find("[name=type]:checked"));
  if (!event.persisted && find("#file")?.files.length) attempt(event, actions.preview);
});

attempt(document, find("#key-form") && key.get() ? reload : enliven);
