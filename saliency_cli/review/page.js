// File names are untrusted, so they are only ever inserted as text, never as markup.
"use strict";

const MAX_RESULT_COUNT = 6;

const findElement = (selector, parent = document) => parent.querySelector(selector);
const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);
const foldName = (name) => name.normalize().toLowerCase();

// `run` has only the first page, which is shown before the browser reads the remainder.
const run = JSON.parse(findElement("#run").textContent);
const pageLength = run.rows.length;

function showPage(rows, start, rowCount = rows.length) {
  const pageRows = rows.slice(start, start + pageLength);
  const end = start + pageRows.length;
  findElement("main").replaceChildren(...pageRows.map(createArticle));
  findElement("#page-range").textContent = end ? `${start + 1}–${end} of ${rowCount}` : "none";
  Object.assign(findElement("#previous"), {
    disabled: start === 0,
    onclick: () => showPage(rows, start - pageLength),
  });
  Object.assign(findElement("#next"), {
    disabled: end === rowCount,
    onclick: () => showPage(rows, end),
  });
  scrollTo(0, 0);
}

function createArticle(row) {
  const article = findElement("template").content.firstElementChild.cloneNode(true);
  const createImage = (src) =>
    createElement("img", { loading: "lazy", alt: "The result file is missing", src });
  findElement("img", article).src = row.sourceUrl;
  findElement(".name", article).textContent = row.label;
  findElement(".status", article).textContent = row.status === "unreviewed" ? "" : row.status;
  findElement(".confidence", article).textContent = row.confidence?.toFixed(2) ?? "";
  findElement(".confidence", article).classList.toggle("low", row.hasLowConfidence);
  findElement(".results", article).append(
    ...row.resultUrls.slice(0, MAX_RESULT_COUNT).map(createImage),
  );
  return article;
}

function readRemainder() {
  const { rows, failures } = JSON.parse(findElement("#remainder").textContent);
  run.rows = run.rows.concat(rows);
  findElement("#next").onclick = () => showPage(run.rows, pageLength);
  findElement("#search").oninput = ({ target }) => {
    const query = foldName(target.value);
    showPage(run.rows.filter((row) => foldName(row.label).includes(query)), 0);
  };
  findElement("#failures").hidden = failures.length === 0;
  findElement("#failures summary").textContent = `${failures.length} failed`;
  for (const textContent of failures) {
    findElement("#failures ul").append(createElement("li", { textContent }));
  }
}

findElement("#summary").textContent = run.summary;
findElement("#note").textContent = run.note;
showPage(run.rows, 0, run.count);
addEventListener("DOMContentLoaded", readRemainder);
