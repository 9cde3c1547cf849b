// Draws a report's charts as they come into view, and follows the run by reading this file again.
const main = document.querySelector("main");
const grid = { gridcolor: "#eef0f3", zerolinecolor: "#dde1e7", automargin: true };
const template = {
  layout: {
    font: { family: "system-ui, sans-serif", size: 12, color: "#374151" },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: grid,
    yaxis: grid,
  },
};

function draw(chart) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  const config = { responsive: true, displayModeBar: false, showTips: false };
  // With the same `uirevision`, hidden series and zooms outlast an update.
  Plotly.react(chart, data, { ...layout, template, uirevision: 1 }, config);
}

const watcher = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && !target.data && draw(target)),
  { rootMargin: "400px" },
);
const watch = () => main.querySelectorAll(".chart").forEach((chart) => watcher.observe(chart));

// Changes only what differs, so that a video goes on and a table stays where it was scrolled to.
function merge(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.dataset.figure) {
    const hasChanged = old.dataset.figure !== fresh.dataset.figure;
    old.dataset.figure = fresh.dataset.figure;
    old.style.height = fresh.style.height;
    return void (hasChanged && old.data && draw(old));
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  after.forEach((node, i) => (before[i] ? merge(before[i], node) : old.append(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

// A page on a disk may not fetch a file, but it may load itself in a frame.
const inNotebook = location.href === "about:srcdoc";
let frame;
function poll() {
  if (!document.hidden) {
    frame?.remove();
    frame = Object.assign(document.createElement("iframe"), { hidden: true, name: "news" });
    frame.src = `${location.pathname}?${Date.now()}`;
    document.body.append(frame);
  }
  setTimeout(poll, main.dataset.finished === "True" ? 15000 : 2000);
}

addEventListener("message", ({ source, data }) => {
  if (source !== (inNotebook ? parent : frame?.contentWindow) || typeof data !== "string") return;
  const fresh = new DOMParser().parseFromString(data, "text/html").querySelector("main");
  if (fresh) merge(main, fresh);
  watch();
});
watch();
if (!inNotebook && main.dataset.finished) setTimeout(poll, 2000);
