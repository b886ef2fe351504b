// Small pieces that every part of the page uses. Text from the dataset only ever becomes text nodes.

const LONGEST_ADDRESS = 60_000; // The server reads 65,536 bytes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const fitsAddress = (query) => `${new URLSearchParams(query)}`.length < LONGEST_ADDRESS;

export async function ask(path, query = {}) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("The viewer does not answer. Run `isoloom view` again.");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

export function showProblem(error, id = "problem") {
  byId(id).hidden = !error;
  byId(id).textContent = error?.message ?? "";
}

export function fillTable(table, rows, classOf = () => "") {
  if (!rows.length) {
    table.replaceChildren(element("tr", {}, element("td", { className: "quiet" }, "None")));
    return;
  }
  const cells = (tag, values) => values.map((value) => element(tag, {}, String(value)));
  table.replaceChildren(
    element("thead", {}, element("tr", {}, ...cells("th", Object.keys(rows[0])))),
    element("tbody", {}, ...rows.map((row) => element("tr", { className: classOf(row) }, ...cells("td", Object.values(row))))),
  );
}
