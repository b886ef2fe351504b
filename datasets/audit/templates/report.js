// Shows a stratum's pictures beside its heat map, and switches the heat maps and pictures between splits.
// Without this script each cell is still a link to those pictures.

const picturesOf = (cell) => document.getElementById(cell.hash.slice(1));

function preview(cell) {
  const scenario = cell.closest(".scenario");
  const card = picturesOf(cell).cloneNode(true);
  card.removeAttribute("id");
  // Otherwise a printed or captured page has no pictures, and links to later sections land short as they load.
  for (const image of card.querySelectorAll("img")) image.loading = "eager";
  scenario.querySelector(".preview").replaceChildren(card);
  scenario.querySelector(".chosen")?.classList.remove("chosen");
  cell.classList.add("chosen");
}

function showPictures(article, split, splitName, count) {
  for (const figure of article.querySelectorAll("figure")) figure.hidden = split !== "" && figure.dataset.split !== split;
  const cause = count ? "its files could not be drawn, or the page is full" : "nothing was recorded";
  const words = `No picture${split === "" ? "" : ` in ${splitName}`}: ${cause}.`;
  article.querySelector(".no-picture").textContent = article.querySelector("figure:not([hidden])") ? "" : words;
}

function showSplit(scenario, split, splitName, thinBelow) {
  const cells = [...scenario.querySelectorAll("a.cell")];
  const counts = cells.map((cell) => {
    const bySplit = cell.dataset.splits.split(" ").map(Number);
    return split === "" ? bySplit.reduce((a, b) => a + b) : bySplit[split];
  });
  for (const holes of scenario.querySelectorAll(".holes")) holes.hidden = holes.dataset.split !== split;
  const most = Math.max(1, ...counts);
  cells.forEach((cell, place) => {
    const count = counts[place];
    const isApart = split !== "" && cell.dataset.apart?.split(" ").includes(split) === true;
    const isThin = split === "" ? cell.dataset.status === "thin" : count > 0 && count < thinBelow;
    cell.textContent = isApart && count === 0 ? "–" : count.toLocaleString("en");
    cell.style.setProperty("--level", count / most);
    cell.classList.toggle("empty", count === 0 && !isApart);
    cell.classList.toggle("thin", isThin && !isApart);
    showPictures(picturesOf(cell), split, splitName, count);
  });
  preview(clicked.get(scenario) ?? cells[Math.max(counts.findIndex(Boolean), 0)]);
}

function switchTo(split) {
  const choice = splitSwitch.querySelector(`[value="${split}"]`);
  choice.checked = true;
  for (const scenario of scenarios) showSplit(scenario, split, choice.parentElement.textContent, Number(splitSwitch.dataset.thin));
}

const splitSwitch = document.getElementById("split-switch");
const scenarios = document.querySelectorAll(".scenario");
const clicked = new Map();
for (const scenario of scenarios) {
  scenario.addEventListener("click", (click) => {
    if (!click.target.matches("a.cell")) return;
    click.preventDefault();
    clicked.set(scenario, click.target);
    preview(click.target);
  });
}
for (const link of document.querySelectorAll(".holes-by-scenario a")) link.addEventListener("click", () => switchTo(link.dataset.split));
splitSwitch.addEventListener("change", (change) => switchTo(change.target.value));
switchTo("");
