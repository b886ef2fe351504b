// Shows a stratum's pictures beside its heat map, and switches the heat maps between splits.
// Without this script each cell is still a link to those pictures.

function preview(cell) {
  const scenario = cell.closest(".scenario");
  const card = document.getElementById(cell.hash.slice(1)).cloneNode(true);
  card.removeAttribute("id");
  // Otherwise a printed or captured page has no pictures, and links to later sections land short as they load.
  for (const image of card.querySelectorAll("img")) image.loading = "eager";
  scenario.querySelector(".preview").replaceChildren(card);
  scenario.querySelector(".chosen")?.classList.remove("chosen");
  cell.classList.add("chosen");
}

function showSplit(scenario, split, thinBelow) {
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
  });
}

const scenarios = document.querySelectorAll(".scenario");
for (const scenario of scenarios) {
  preview(scenario.querySelector("a.cell:not(.empty)") ?? scenario.querySelector("a.cell"));
  scenario.addEventListener("click", (click) => {
    if (!click.target.matches("a.cell")) return;
    click.preventDefault();
    preview(click.target);
  });
}

const splitSwitch = document.getElementById("split-switch");
splitSwitch.reset();
splitSwitch.addEventListener("change", (change) => {
  for (const scenario of scenarios) showSplit(scenario, change.target.value, Number(splitSwitch.dataset.thin));
});
