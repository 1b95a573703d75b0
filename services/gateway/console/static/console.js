// Every page works without this script. It keeps a live page up to date, goes on with a long search, and shows that the
// next page is on its way.
"use strict";

const main = document.querySelector("main");
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

// load returns a page, or null if the log has not moved beyond the position seen.
async function load(address, seen = "") {
  const reply = await fetch(address, { headers: { "Decklog-Seen": seen || "none" }, signal: AbortSignal.timeout(30000) });
  if (!reply.ok) throw reply;
  return reply.status === 204 ? null : new DOMParser().parseFromString(await reply.text(), "text/html");
}

// refresh keeps each child that is as it was, and with it the focus and the selection.
function refresh(region, next) {
  const kept = new Map([...region.children].map((child) => [child.outerHTML.replace(" arrived", ""), child]));
  const wanted = [...next.children].map((child) => {
    const same = kept.get(child.outerHTML);
    kept.delete(child.outerHTML);
    if (!same && child.matches(".entry")) child.classList.add("arrived");
    return same ?? child;
  });
  for (const child of [...region.children]) if (!wanted.includes(child)) child.remove();
  wanted.forEach((child, i) => region.children[i] === child || region.insertBefore(child, region.children[i] ?? null));
}

async function stayLive(indicator) {
  const [status, toggle] = indicator.children;
  let paused = false;

  const say = (text, tone = "") => {
    if (status.textContent !== text) status.textContent = text;
    indicator.className = `live ${tone}`;
  };
  toggle.addEventListener("click", () => {
    paused = !paused;
    toggle.textContent = paused ? "Resume" : "Pause";
    say(paused ? "Paused" : "Live", paused ? "" : "good");
  });
  indicator.hidden = false;
  say("Live", "good");

  while (main.dataset.live) {
    await pause(2000);
    if (paused || document.hidden) continue;
    try {
      const page = await load(location.href, main.dataset.live === "log" ? main.dataset.seen : "");
      if (paused) continue;
      say("Live", "good");
      if (!page) continue;
      const regions = [...main.querySelectorAll("[data-fresh]")];
      // The page has become another, as that of an object does when it is deleted.
      if (regions.some((region) => !page.getElementById(region.id))) return location.reload();
      for (const region of regions) refresh(region, page.getElementById(region.id));
      const { live = "", seen } = page.querySelector("main").dataset;
      Object.assign(main.dataset, { live, seen });
    } catch (failure) {
      if (![401, 403, 404].includes(failure.status)) {
        say("Reconnecting…", "warn");
        continue;
      }
      toggle.textContent = failure.status === 401 ? "Log in again" : "Reload";
      toggle.replaceWith(Object.assign(toggle.cloneNode(true), { onclick: () => location.reload() }));
      return say(failure.status === 401 ? "Your session has ended" : "This is no longer available", "bad");
    }
  }
  indicator.hidden = true;
}

// search passes the stretches in which nothing matches. Another click stops it where it has got to.
async function search(link) {
  link.textContent = "Searching… stop here";
  link.removeAttribute("data-search");
  delete main.dataset.live;
  for (;;) {
    const page = await load(link.href).catch(() => null);
    const next = page?.querySelector(".empty") && page.querySelector("[data-search]");
    if (!next) return location.assign(link.href);
    link.href = next.getAttribute("href");
  }
}

const loading = (is) => document.body.classList.toggle("loading", is);

document.addEventListener("click", (click) => {
  const link = click.target.closest("a:not([download], .skip)");
  if (!link || click.ctrlKey || click.metaKey || click.shiftKey || link.getAttribute("href").endsWith("/proof")) return;
  loading(true);
  if (link.matches("[data-search]")) {
    click.preventDefault();
    search(link);
  }
});

document.addEventListener("submit", (submit) => {
  const form = submit.target;
  if (form.matches("[data-download]")) return;
  if (form.method === "post" && form.ariaBusy) return submit.preventDefault();
  form.ariaBusy = "true";
  loading(true);
});

// Empty filters stay out of an address that may be shared.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

addEventListener("pageshow", () => {
  loading(false);
  for (const form of document.forms) form.ariaBusy = null;
});

document.addEventListener("keydown", (key) => {
  const input = main.querySelector("[role=search] input");
  if (key.key !== "/" || !input || key.target.matches("input") || key.ctrlKey || key.metaKey) return;
  key.preventDefault();
  input.focus();
});

const indicator = main.querySelector(".live");
if (indicator) stayLive(indicator);
