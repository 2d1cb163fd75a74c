// Keeps the live parts of a page fresh, and says so when it can't. Pages work without it.
"use strict";

const failures = new Map(); // why a source could not be refreshed, by its address

// Changes only what differs, so that focus, selected text and scroll positions survive.
function update(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-version")) return updateForms(old, fresh);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  freshes.forEach((child, n) => (n < olds.length ? update(olds[n], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

// An open form keeps what was typed, and the attempt or pause that it was opened for. Updating
// that silently would apply the operator's decision to something they have not seen.
function updateForms(old, fresh) {
  const isOutdated = old.dataset.version !== fresh.dataset.version;
  if (isOutdated && !old.querySelector("details[open]")) old.replaceWith(fresh);
  else old.querySelector(".notice").hidden = !isOutdated;
}

// When rows come or go, the focused link may now lead elsewhere. The focus follows its old target.
function keepingFocus(change) {
  const target = document.activeElement?.getAttribute("href");
  change();
  if (target && document.activeElement.getAttribute("href") !== target) {
    document.activeElement.blur();
    document.querySelector(`main a[href="${CSS.escape(target)}"]`)?.focus({ preventScroll: true });
  }
}

// Returns why it failed, if it did.
async function load(source, ids) {
  let response, page;
  try {
    response = await fetch(source, { signal: AbortSignal.timeout(20000) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return "The dashboard does not answer.";
  }
  if (response.status === 401) return "Your sign-in has ended. Reload to sign in again.";
  const parts = ids.map((id) => [document.getElementById(id), page.getElementById(id)]);
  if (!response.ok || parts.some(([, fresh]) => fresh === null)) {
    return page.getElementById("problem")?.textContent ?? "Another page answered. Reload to see it.";
  }
  keepingFocus(() => parts.forEach(([old, fresh]) => update(old, fresh)));
}

async function refresh(source, ids) {
  const failure = await load(source, ids);
  if (failure) failures.set(source, failure);
  else failures.delete(source);
  const banner = document.getElementById("stale");
  banner.hidden = failures.size === 0;
  banner.querySelector("span").textContent = [...new Set(failures.values())].join(" ");
}

async function keepFresh(source, ids, seconds, atOnce) {
  if (atOnce) await refresh(source, ids);
  // A receipt stops being live when its action has finished.
  while (document.getElementById(ids[0]).matches("[data-live], [data-source]")) {
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    if (document.hidden) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    }
    await refresh(source, ids);
  }
}

const live = [...document.querySelectorAll("[data-live]")];
if (live.length > 0) {
  const seconds = Number(live[0].dataset.live) || 10;
  keepFresh(location.href, [...live.map((element) => element.id), "clock"], seconds, false);
}
for (const element of document.querySelectorAll("[data-source]")) {
  const { source, every } = element.dataset;
  keepFresh(source, [element.id], Number(every), element.classList.contains("loading"));
}
