// Keeps the live parts of a page fresh, and says so when it can't. Pages work without it.
"use strict";

const failing = new Set();

function isInUse(element) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(element, true);
  return isSelected || element.querySelector(":focus-visible") !== null;
}

async function refresh(source, ids) {
  try {
    const response = await fetch(source, { signal: AbortSignal.timeout(20000) });
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const id of ids) {
      const old = document.getElementById(id);
      const fresh = page.getElementById(id);
      if (fresh === null) throw new Error("another page answered");
      if (!old.isEqualNode(fresh) && !isInUse(old)) old.replaceWith(fresh);
    }
    failing.delete(source);
  } catch {
    failing.add(source);
  }
  document.getElementById("stale").hidden = failing.size === 0;
}

async function keepFresh(source, ids, seconds, atOnce) {
  if (atOnce) await refresh(source, ids);
  for (;;) {
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    if (document.hidden) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    }
    await refresh(source, ids);
  }
}

const live = [...document.querySelectorAll("[data-live]")].map((element) => element.id);
if (live.length > 0) keepFresh(location.href, [...live, "clock"], 10, false);
for (const element of document.querySelectorAll("[data-source]")) {
  const { source, every } = element.dataset;
  keepFresh(source, [element.id], Number(every), element.classList.contains("loading"));
}
